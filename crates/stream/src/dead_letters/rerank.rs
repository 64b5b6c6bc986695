//! Gives a version to the dead letters that took none, and moves the later changes of their keys above them.
//!
//! A message whose key or date could not be read took no version, and the later changes of its key closed the gap.
//! With all three in one tick:
//!
//! | Offset | At first | Stored at | Once the cause is mended |
//! |---|---|---|---|
//! | 7 | written | rank 1 | rank 1 |
//! | 8 | its date cannot be read | | rank 2 |
//! | 9 | written | rank 2 | rank 3 |
//!
//! No rank lies between 1 and 2. So the partition is ranked again from offset 8 on, as the consumer would rank it now,
//! and 9 is written again at rank 3 before 8 gets rank 2. The table ends as if nothing had been rejected.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use tokio::task::block_in_place;

use super::order::{Place, Sighting};
use crate::decode::{AddedColumns, Decoded, Decoder, Reading, Rereading, Stretch};
use crate::kafka::Brokers;
use crate::order::{History, Order, Rules};
use crate::subscription::{Position, Subscription};
use lastword_cassandra::replay::{Corrected, Replay};
use lastword_core::error::Result;
use lastword_core::model::{Outcome, Rank, Record};

/// One partition of the source topic.
pub struct Reranking<'a> {
    pub replay: &'a Replay<'a>,
    pub brokers: &'a Brokers,
    pub topic: &'a str,
    pub rules: Rules,
    pub partition: i32,
    /// The offsets that it holds.
    pub held: Range<i64>,
    /// `None` if only release 0.1.0 has read it.
    pub read_by: Option<(&'a Subscription, &'a Position)>,
}

/// The changes of one key, from its first doubtful letter on.
#[derive(Default)]
struct Run {
    /// Each letter's id and rank.
    letters: Vec<(u64, Rank)>,
    /// The records that lie above their lowest version, and so may have been pushed up.
    later: Vec<Record>,
    blocked: bool,
}

impl Reranking<'_> {
    /// `letters` are all of the partition's, and `doubtful` the offsets of those whose rank is not known.
    pub async fn run(
        &self,
        letters: &[&Sighting],
        doubtful: &HashSet<i64>,
        places: &mut HashMap<u64, Place>,
    ) -> Result<()> {
        let Self { replay, brokers, topic, rules, partition, .. } = *self;
        let (store, table) = (replay.store, replay.table);
        let Some(from) = doubtful.iter().copied().filter(|offset| self.held.contains(offset)).min() else {
            return Ok(());
        };
        let (history, to) = match self.read_by {
            Some((subscription, position)) => {
                let last_letter = doubtful.iter().fold(position.reached, |to, offset| to.max(offset + 1));
                (subscription.history(store, table, position, from).await?, last_letter.min(self.held.end))
            }
            None => (History { reached: self.held.end, ..History::default() }, self.held.end),
        };

        let pending = letters.iter().filter(|letter| letter.pending).map(|letter| (letter.offset, *letter));
        let (pending, mut runs): (HashMap<i64, &Sighting>, HashMap<u64, Run>) = (pending.collect(), HashMap::new());
        // Release 0.1.0 may have dated the events of a change log by a column.
        let may_lie_lower =
            |offset| rules.change_log && self.read_by.is_none_or(|(_, position)| offset < position.inherited_below);
        let mut gather = |offset: i64, reading: Reading| {
            let (Some(change), Some(taken)) = (reading.change, reading.taken_rank()) else { return };
            match pending.get(&offset) {
                Some(letter) if letter.tie != Some(taken.tie) || !letter.due => {}
                Some(letter) if doubtful.contains(&offset) || runs.contains_key(&change.key) => {
                    let rank = taken.rank.max(letter.rank.unwrap_or(Rank::ZERO));
                    runs.entry(change.key).or_default().letters.push((letter.id, rank));
                }
                Some(_) => {}
                None => match (runs.get_mut(&change.key), reading.decoded) {
                    (Some(_), _) if reading.version == Some(change.above.next()) && !may_lie_lower(offset) => {}
                    (Some(run), Decoded::Record(record)) => run.later.push(record),
                    (Some(run), Decoded::Rejected(_) | Decoded::Skipped) => run.blocked = true,
                    (None, _) => {}
                },
            }
        };
        let decoder = &mut Decoder::of(table, brokers, AddedColumns::read(store, table).await?)?;
        let stretch = Stretch { partition, history, log_start: self.held.start, from, to };
        let order = block_in_place(|| {
            Rereading { brokers, topic, rules, decoder }.run(vec![stretch], |message, reading| {
                gather(message.offset, reading);
                Ok(())
            })
        })?;
        if !runs.is_empty() && !replay.options.dry_run {
            self.tell_the_consumers(order, to).await?;
        }
        move_up(replay, runs.into_values().collect(), places).await
    }

    /// The messages from `end` on must clear the versions that have risen.
    async fn tell_the_consumers(&self, mut order: Order, end: i64) -> Result<()> {
        let (store, table) = (self.replay.store, self.replay.table);
        let (Some((subscription, _)), Some(ranker)) = (self.read_by, order.ranker(self.partition)) else {
            return Ok(());
        };
        for checkpoint in ranker.take_checkpoints().iter().chain([&ranker.checkpoint(end)]) {
            subscription.save_checkpoint(store, table, self.partition, checkpoint).await?;
        }
        let from = [(self.partition, end)].into();
        subscription.clone().change(store, table, self.topic, |subscription| subscription.ask_redo(&from)).await
    }
}

/// Writes each run's later changes at their new versions, the last first, so that no two ever share one.
async fn move_up(replay: &Replay<'_>, mut runs: Vec<Run>, places: &mut HashMap<u64, Place>) -> Result<()> {
    for run in &runs {
        let place = if run.later.is_empty() { Place::Rank } else { Place::Vacated };
        places.extend(run.letters.iter().map(|(id, rank)| (*id, place(*rank))));
    }
    // In a dry run nothing moves, so each record would meet the one after it.
    let mended =
        |record| if replay.options.dry_run { Corrected { record, rivals: None } } else { Corrected::new(record) };
    while !runs.is_empty() {
        for run in runs.extract_if(.., |run| run.blocked) {
            places.extend(run.letters.iter().map(|(id, _)| (*id, Place::Blocked)));
        }
        runs.retain(|run| !run.later.is_empty());
        let results = replay.write(runs.iter_mut().filter_map(|run| run.later.pop()).map(mended).collect()).await?;
        for (run, result) in runs.iter_mut().zip(results) {
            run.blocked = matches!(result, Err(_) | Ok(Outcome::Conflict));
        }
    }
    Ok(())
}
