//! The work on one set of partitions, from the rebalance that gave them to the one that takes them away.
//!
//! Messages gather in an open chunk. It is sent when it is full, or as soon as Kafka has nothing more at hand,
//! so a quiet topic sends chunks of one and a backlog full ones. Ranks, running writes and offsets all belong
//! to the assignment and go with it: a write that outlives it has nowhere to report, and can never commit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::chunk::Chunk;
use super::intake::{Intake, Item};
use super::ledger::Ledger;
use super::offsets::Progress;
use super::pipeline::Pipeline;
use super::resume::Resumed;
use super::sink::{Sink, Stored};
use super::wait_for;
use crate::dead_letters::flood::{Allowance, Queue};
use crate::kafka::{CommitNotes, Event, Member, Offsets};
use crate::subscription::Subscription;
use lastword_cassandra::table::lease::Loads;
use lastword_core::error::{Error, Result};
use lastword_core::model::now;

/// The longest wait in one poll.
pub const IDLE_POLL: Duration = Duration::from_millis(50);

/// How many chunks are written at once, where their order does not matter.
const CHUNKS_IN_FLIGHT: usize = 4;

/// A turn ends after this long, so that a stream that never rests cannot hold up commits or a stop.
const LONGEST_TURN: Duration = Duration::from_millis(100);

/// Pausing throws away what was prefetched, so a writer that is merely busy is waited for instead.
const PAUSE_AFTER: Duration = Duration::from_secs(2);

const COMMIT_EVERY: Duration = Duration::from_millis(200);

/// Each partition's position is a write of its own, so many partitions commit less often.
const PER_POSITION: Duration = Duration::from_millis(10);

/// How long Cassandra has to store the positions. The polls wait meanwhile.
const SAVE_TIME: Duration = Duration::from_secs(4);

/// How long a table that stops at a message gives the writes before it.
const LAST_WRITES: Duration = Duration::from_secs(5);

pub struct Assignment<'m> {
    member: &'m Member,
    sink: Arc<Sink>,
    intake: Intake,
    progress: Progress,
    ledger: Ledger,
    subscription: Arc<Subscription>,
    /// The loads that its starting places have honoured.
    loads: Loads,
    open: Chunk,
    pipeline: Pipeline<Stored>,
    queue: Queue,
    /// As it stands at the finished offsets.
    allowance: Allowance,
    paused: bool,
    next_commit: Instant,
    commit_fault: Option<Error>,
}

impl<'m> Assignment<'m> {
    pub fn start(member: &'m Member, sink: Arc<Sink>, resumed: Resumed, loads: Loads) -> Result<Self> {
        let Resumed { places, ledger, intake } = resumed;
        let starts = places.iter().map(|place| (place.position.partition, place.at()));
        let committed = starts.clone().zip(&places).filter(|(_, place)| place.is_committed());
        let progress = Progress::new(starts.collect(), committed.map(|(start, _)| start).collect());
        member.accept(progress.read())?;
        sink.status.set_reading(&places);
        sink.gate.iter().for_each(|gate| gate.open(&loads));
        let debts = places.iter().map(|place| (place.position.partition, place.position.note.debt));
        let allowance = Allowance::new(sink.max_rejects, debts);
        Ok(Self {
            member,
            intake,
            progress,
            subscription: Arc::new(ledger.subscription.clone()),
            ledger,
            loads,
            open: Chunk::default(),
            pipeline: Pipeline::new(if sink.table.mode.commutes() { CHUNKS_IN_FLIGHT } else { 1 }),
            queue: Queue::new(allowance.clone()),
            allowance,
            paused: false,
            next_commit: Instant::now(),
            commit_fault: None,
            sink,
        })
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn loads(&self) -> &Loads {
        &self.loads
    }

    pub fn subscription(&self) -> &Subscription {
        &self.subscription
    }

    /// Whether it must be given up: a load has begun or may have, or there is something new to go by.
    pub fn is_barred(&self) -> bool {
        self.sink.wants_retake() || self.sink.gate.as_ref().is_some_and(|gate| !gate.is_open())
    }

    /// Does a short stretch of work, and passes on any event that concerns the assignment as a whole.
    pub fn turn(&mut self) -> Result<Option<Event>> {
        self.collect(Duration::ZERO)?;
        if Instant::now() >= self.next_commit {
            self.commit()?;
        }
        self.intake.advance(&mut self.open);
        if let Some(refusal) = self.intake.refusal.clone() {
            return self.drain(LAST_WRITES).and(Err(refusal));
        }
        self.set_paused(self.intake.is_stalled() || (self.open.is_full() && !self.pipeline.has_room()))?;
        let event = self.gather()?;
        if event.is_none() && !self.open.is_empty() {
            let retry_limit = if self.open.is_full() && !self.paused { PAUSE_AFTER } else { IDLE_POLL };
            self.collect(if self.pipeline.has_room() { Duration::ZERO } else { retry_limit })?;
            self.send();
        }
        Ok(event)
    }

    /// Fills the open chunk until it is full, Kafka has no more at hand, or the turn is over.
    fn gather(&mut self) -> Result<Option<Event>> {
        let over = Instant::now() + LONGEST_TURN;
        loop {
            match self.member.poll(if self.open.is_empty() { IDLE_POLL } else { Duration::ZERO })? {
                Some(Event::Message(message)) => {
                    if self.progress.arrive(message.partition, message.offset) {
                        self.ledger.see(&self.sink, &message);
                        self.intake.add(Item::Message(message), &mut self.open);
                    }
                }
                Some(Event::End { partition, offset }) => {
                    if self.progress.arrive(partition, offset - 1) {
                        self.intake.add(Item::End { partition, offset }, &mut self.open);
                    }
                }
                other => return Ok(other),
            }
            if self.open.is_full() || self.intake.is_stalled() || Instant::now() >= over {
                return Ok(None);
            }
        }
    }

    /// Stores and commits all that was read. If `retry_limit` runs out first, says what is left undone.
    pub fn drain(&mut self, retry_limit: Duration) -> Result<Option<String>> {
        let deadline = Instant::now() + retry_limit;
        let left = || deadline.saturating_duration_since(Instant::now());
        self.send();
        while !self.pipeline.is_empty() && !left().is_zero() {
            self.collect(left()).inspect_err(|_| self.commit_finished())?;
            self.send();
        }
        self.commit()?;
        if self.commit_fault.is_some() && left() > SAVE_TIME {
            self.commit()?;
        }
        if self.sink.is_outdated() && self.progress.committed() != self.progress.read() {
            return Ok(Some("the table had gained a column".into()));
        }
        if !self.pipeline.is_empty() {
            return Ok(Some(format!("not all that was read could be stored within {} s", retry_limit.as_secs())));
        }
        Ok(self.commit_fault.as_ref().map(Error::to_string))
    }

    /// Keeps what was done before a failure, as far as Kafka lets it.
    pub fn commit_finished(&mut self) {
        if let Err(error) = self.commit() {
            tracing::warn!("{}: {error}", self.sink.table.name);
        }
    }

    pub fn set_paused(&mut self, paused: bool) -> Result<()> {
        if std::mem::replace(&mut self.paused, paused) != paused {
            self.member.set_paused(paused)?;
        }
        Ok(())
    }

    /// Starts to write the open chunk, if there is one and there is room.
    fn send(&mut self) {
        if !self.open.is_empty() && self.pipeline.has_room() {
            let mut chunk = std::mem::take(&mut self.open);
            self.intake.close(&mut chunk, self.sink.is_compacted);
            self.pipeline.start(self.sink.clone().store(chunk, self.subscription.clone(), self.queue.join()));
        }
    }

    /// Takes in the unbroken run of finished chunks, waiting up to `wait` for the first.
    fn collect(&mut self, mut wait: Duration) -> Result<()> {
        while let Some(Stored { ends, seals, allowance, flood }) = self.pipeline.next(std::mem::take(&mut wait))? {
            self.progress.finish(ends);
            self.ledger.seal(seals);
            self.allowance = allowance;
            flood.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// Commits what is finished. After a fault that may pass, the next commit makes up for this one.
    fn commit(&mut self) -> Result<()> {
        let offsets = self.progress.uncommitted();
        if offsets.is_empty() || self.sink.is_outdated() {
            return Ok(());
        }
        let began = now();
        let answer = match wait_for(SAVE_TIME, self.save_positions(&offsets)) {
            Ok(Some(notes)) => self.member.commit(&offsets, &notes),
            Ok(None) => return Ok(()),
            Err(error) => Err(error),
        };
        self.next_commit = Instant::now() + COMMIT_EVERY.max(PER_POSITION * offsets.len() as u32);
        match answer {
            Ok(()) => {
                self.ledger.was_owner_at(began);
                self.sink.status.note_committed(&offsets);
                self.progress.acknowledge(offsets);
                self.commit_fault = None;
            }
            Err(passing) if passing.is_retryable() => {
                if self.commit_fault.is_none() {
                    tracing::warn!("{}: {passing}", self.sink.table.name);
                }
                self.commit_fault = Some(passing);
            }
            Err(lasting) => return Err(lasting),
        }
        Ok(())
    }

    /// Gives the notes to commit, unless the messages must be read again for a column that has been added.
    async fn save_positions(&mut self, offsets: &Offsets) -> Result<Option<CommitNotes>> {
        if self.intake.decoder.has_unused_fields() {
            self.sink.look_for_columns().await?;
        }
        if self.sink.is_outdated() {
            return Ok(None);
        }
        self.intake.order.iter_mut().for_each(|order| self.ledger.keep_checkpoints(order));
        for (&partition, &offset) in offsets {
            let Some(position) = self.ledger.position(partition) else { continue };
            position.offset = offset;
            position.arrivals = self.intake.decoder.added.arrivals(partition);
            position.note.debt = self.allowance.debt(partition);
            position.note.clock = self.sink.gate.as_ref().map_or(0, |gate| gate.clock.reading());
        }
        self.ledger.save(&self.sink, &Vec::from_iter(offsets.keys().copied())).await.map(Some)
    }
}

impl Drop for Assignment<'_> {
    fn drop(&mut self) {
        self.sink.gate.iter().for_each(|gate| gate.shut());
    }
}
