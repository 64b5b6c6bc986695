//! One table's place in its consumer group: joining, rebalances, catching up and stopping.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::ConsumeOptions;
use super::assignment::{Assignment, IDLE_POLL};
use super::offsets::{Progress, Resume};
use super::sink::Sink;
use crate::error::{Error, Result};
use crate::kafka::{Brokers, Event, Member, Offsets};

/// How long a stopping consumer waits for what it has read to be stored.
pub const DRAIN_TIME: Duration = Duration::from_secs(15);

/// The same at a rebalance, where the whole group waits.
const HANDOVER_TIME: Duration = Duration::from_secs(5);

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(500);

pub struct Consumer {
    sink: Arc<Sink>,
    brokers: Arc<Brokers>,
    group: String,
    from: Option<i64>,
    /// The partitions whose move to `from` has been committed.
    moved: BTreeSet<i32>,
    /// With `--until-caught-up`, the end that each partition with messages had at the start.
    goal: Option<Offsets>,
    goal_checked: Instant,
}

impl Consumer {
    /// Checks that the topic exists. Blocks.
    pub fn new(sink: Sink, brokers: Arc<Brokers>, group: String, options: ConsumeOptions) -> Result<Self> {
        let topic = &sink.topic;
        let count = brokers.partitions(topic)?.ok_or_else(|| {
            Error::Usage(format!("Kafka has no topic `{topic}`; create it, or mend `topic` in the stream section"))
        })?;
        let mut goal = None;
        if options.until_caught_up {
            let partitions: Vec<i32> = (0..).take(count).collect();
            let (starts, mut ends) = (brokers.starts(topic, &partitions)?, brokers.ends(topic, &partitions)?);
            ends.retain(|partition, end| starts[partition] < *end);
            goal = Some(ends);
        }
        let (sink, from) = (Arc::new(sink), options.from);
        Ok(Self { sink, brokers, group, from, moved: BTreeSet::new(), goal, goal_checked: Instant::now() })
    }

    pub fn sink(&self) -> &Arc<Sink> {
        &self.sink
    }

    /// Consumes until `stop`, the goal or a failure, and leaves the group. Blocks.
    pub fn run(mut self, stop: &CancellationToken) -> Result<()> {
        let member = self.brokers.join(&self.group, &self.sink.topic)?;
        let mut held = None;
        let result = self.follow(&member, &mut held, stop);
        self.sink.status.set_absent("stopping".into());
        let Some(mut assignment) = held else { return result };
        if result.is_err() {
            assignment.commit_finished();
            return result;
        }
        match assignment.drain(DRAIN_TIME)? {
            None => Ok(()),
            Some(left) => Err(Error::Failed(format!("on stopping, {left}; the next run goes on from the last commit"))),
        }
    }

    fn follow<'m>(
        &mut self,
        member: &'m Member,
        held: &mut Option<Assignment<'m>>,
        stop: &CancellationToken,
    ) -> Result<()> {
        while !stop.is_cancelled() {
            let event = match held {
                Some(assignment) => assignment.turn()?,
                None => member.poll(IDLE_POLL)?,
            };
            let wanted = match event {
                Some(Event::Offered(partitions)) => Some(partitions),
                // Taking the partitions again tells a lost offset from a lost start of the tie window.
                Some(Event::OutOfRange) if held.is_some() => Some(self.give_up(held)?),
                Some(Event::Revoked) => {
                    self.give_up(held)?;
                    member.release()?;
                    None
                }
                _ => None,
            };
            if let Some(partitions) = wanted {
                *held = self.take(member, &partitions, stop)?;
            }
            if held.as_ref().is_some_and(|assignment| self.has_caught_up(member, assignment.progress())) {
                break;
            }
        }
        Ok(())
    }

    /// Finishes what it can, cancels the rest, and names the partitions that were held.
    fn give_up(&mut self, held: &mut Option<Assignment<'_>>) -> Result<Vec<i32>> {
        self.sink.status.set_absent("waiting for its group to rebalance".into());
        let Some(mut assignment) = held.take() else { return Ok(Vec::new()) };
        if let Some(left) = assignment.drain(HANDOVER_TIME)? {
            tracing::warn!("{}: at a rebalance, {left}; some messages will be read again", self.sink.table.name);
        }
        assignment.set_paused(false)?;
        self.moved.extend(assignment.progress().committed().keys());
        Ok(assignment.progress().partitions())
    }

    /// Starts to read some partitions, waiting out an outage. Gives `None` if stopped meanwhile.
    fn take<'m>(
        &self,
        member: &'m Member,
        partitions: &[i32],
        stop: &CancellationToken,
    ) -> Result<Option<Assignment<'m>>> {
        let name = &self.sink.table.name;
        let mut warned = false;
        while !stop.is_cancelled() {
            match self.locate(member, partitions) {
                Ok(places) => {
                    tracing::info!("{name}: reading partitions {partitions:?} of topic `{}`", self.sink.topic);
                    return Assignment::start(member, self.sink.clone(), &places).map(Some);
                }
                Err(Error::Failed(cause)) => {
                    if !std::mem::replace(&mut warned, true) {
                        tracing::warn!("{name}: {cause}; trying again");
                    }
                    self.sink.status.set_absent(format!("stalled: {cause}"));
                    std::thread::sleep(ASK_AGAIN_AFTER);
                }
                Err(lasting) => return Err(lasting),
            }
        }
        Ok(None)
    }

    fn locate(&self, member: &Member, partitions: &[i32]) -> Result<Vec<Resume>> {
        let topic = &self.sink.topic;
        let committed = member.committed(partitions)?;
        let starts = self.brokers.starts(topic, partitions)?;
        let unmoved: Vec<i32> = partitions.iter().copied().filter(|one| !self.moved.contains(one)).collect();
        let moves = self.from.map(|time| self.brokers.offsets_at(topic, &unmoved, time)).transpose()?;
        // Asked last, so that no offset above can lie past its end merely by being newer.
        let ends = self.brokers.ends(topic, partitions)?;
        let place = |partition: &i32| {
            let moved_to = moves.as_ref().and_then(|moves| moves.get(partition));
            let held = starts[partition]..ends[partition];
            Resume::new(*partition, held, committed.get(partition).copied(), moved_to.copied())
                .map_err(|error| error.within(format_args!("partition {partition} of topic `{topic}`")))
        };
        partitions.iter().map(place).collect()
    }

    fn has_caught_up(&mut self, member: &Member, progress: &Progress) -> bool {
        let Some(goal) = &self.goal else { return false };
        if !progress.has_committed(goal) {
            return false;
        }
        let own = progress.committed();
        let others: Vec<i32> = goal.keys().copied().filter(|partition| !own.contains_key(partition)).collect();
        if others.is_empty() {
            return true;
        }
        if self.goal_checked.elapsed() < ASK_AGAIN_AFTER {
            return false;
        }
        // Having no answer counts as not yet.
        let committed = member.committed(&others).unwrap_or_default();
        self.goal_checked = Instant::now();
        others.iter().all(|partition| committed.get(partition) >= goal.get(partition))
    }
}
