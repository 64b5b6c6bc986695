//! Gives a version to the dead letters that took none, and moves the later changes of their keys above them.
//!
//! A message whose key or date could not be read got no version, so the later changes of its key left no gap for it.
//! With all three in one tick:
//!
//! | Offset | At first | Stored at | Once the cause is fixed |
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

use super::slot::{DeadLetterInfo, ReplaySlot};
use crate::decode::{AddedColumns, Decoded, DecodedMessage, Decoder, RereadRange, Rereading};
use crate::kafka::{Brokers, Offset};
use crate::order::{History, Order, OrderRules};
use crate::subscription::{Position, Subscription};
use lastword_cassandra::replay::{Corrected, Replay};
use lastword_core::error::Result;
use lastword_core::model::{Outcome, Rank, Record};

/// Ranks one partition of the source topic again.
pub struct Reranking<'a> {
    pub replay: &'a Replay<'a>,
    pub brokers: &'a Brokers,
    pub topic: &'a str,
    pub rules: OrderRules,
    pub partition: i32,
    /// The offsets that Kafka still has for the partition.
    pub held: Range<Offset>,
    /// The subscription and the partition's position, or `None` if only release 0.1.0 has read it.
    pub read_by: Option<(&'a Subscription, &'a Position)>,
}

/// The changes of one key, from its first dead letter of uncertain rank on.
#[derive(Default)]
struct KeyChanges {
    /// Each dead letter's id and rank.
    dead_letters: Vec<(u64, Rank)>,
    /// The records that lie above their lowest version, and so may have been pushed up.
    later: Vec<Record>,
    blocked: bool,
}

impl Reranking<'_> {
    /// Updates `slots`. `dead_letters` are all of the partition's, and `uncertain` has the offsets of those to be
    /// ranked.
    pub async fn run(
        &self,
        dead_letters: &[&DeadLetterInfo],
        uncertain: &HashSet<Offset>,
        slots: &mut HashMap<u64, ReplaySlot>,
    ) -> Result<()> {
        let Self { replay, brokers, topic, rules, partition, .. } = *self;
        let (store, table) = (replay.store, replay.table);
        let Some(from) = uncertain.iter().copied().filter(|offset| self.held.contains(offset)).min() else {
            return Ok(());
        };
        let (history, to) = match self.read_by {
            Some((subscription, position)) => {
                let last_letter = uncertain.iter().fold(position.reached, |to, offset| to.max(offset.next()));
                (subscription.history(store, table, position, from).await?, last_letter.min(self.held.end))
            }
            None => (History { reached: self.held.end, ..History::default() }, self.held.end),
        };

        let pending = dead_letters
            .iter()
            .filter(|dead_letter| dead_letter.pending)
            .map(|dead_letter| (dead_letter.offset, *dead_letter));
        let (pending, mut runs): (HashMap<Offset, &DeadLetterInfo>, HashMap<u64, KeyChanges>) =
            (pending.collect(), HashMap::new());
        // Release 0.1.0 may have dated the events of a change log by a column.
        let may_lie_lower =
            |offset| rules.change_log && self.read_by.is_none_or(|(_, position)| offset < position.inherited_below);
        let mut gather = |offset: Offset, reading: DecodedMessage| {
            let (Some(change), Some(taken)) = (reading.change, reading.taken_rank()) else { return };
            match pending.get(&offset) {
                Some(dead_letter) if dead_letter.tie != Some(taken.tie) || !dead_letter.writable => {}
                Some(dead_letter) if uncertain.contains(&offset) || runs.contains_key(&change.key) => {
                    let rank = taken.rank.max(dead_letter.rank.unwrap_or(Rank::ZERO));
                    runs.entry(change.key).or_default().dead_letters.push((dead_letter.id, rank));
                }
                Some(_) => {}
                None => match (runs.get_mut(&change.key), reading.decoded) {
                    (Some(_), _)
                        if reading.version == Some(rules.band.next_above(change.above)) && !may_lie_lower(offset) => {}
                    (Some(run), Decoded::Record(record)) => run.later.push(record),
                    (Some(run), Decoded::Rejected(_) | Decoded::Skipped) => run.blocked = true,
                    (None, _) | (_, Decoded::Filtered) => {}
                },
            }
        };
        let decoder = &mut Decoder::of(table, brokers, AddedColumns::read(store, table, topic).await?)?;
        let range = RereadRange { partition, history, log_start: self.held.start, from, to };
        let order = block_in_place(|| {
            Rereading { brokers, topic, rules, decoder }.run(vec![range], |message, reading| {
                gather(message.offset, reading);
                Ok(())
            })
        })?;
        if !runs.is_empty() && !replay.options.dry_run {
            self.tell_the_consumers(order, to).await?;
        }
        move_up(replay, runs.into_values().collect(), slots).await
    }

    /// Saves a checkpoint and asks the consumers to write again from `end`, so that later messages exceed the raised
    /// versions.
    async fn tell_the_consumers(&self, mut order: Order, end: Offset) -> Result<()> {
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

/// Writes each key's later changes at their new versions. The last goes first, so that no two ever share a version.
async fn move_up(replay: &Replay<'_>, mut runs: Vec<KeyChanges>, slots: &mut HashMap<u64, ReplaySlot>) -> Result<()> {
    for run in &runs {
        let slot = if run.later.is_empty() { ReplaySlot::Rank } else { ReplaySlot::Vacated };
        slots.extend(run.dead_letters.iter().map(|(id, rank)| (*id, slot(*rank))));
    }
    // In a dry run nothing moves, so each record would seem to conflict with the next. That check is left out.
    let corrected =
        |record| if replay.options.dry_run { Corrected { record, rivals: None } } else { Corrected::new(record) };
    while !runs.is_empty() {
        for run in runs.extract_if(.., |run| run.blocked) {
            slots.extend(run.dead_letters.iter().map(|(id, _)| (*id, ReplaySlot::Blocked)));
        }
        runs.retain(|run| !run.later.is_empty());
        let results = replay.write(runs.iter_mut().filter_map(|run| run.later.pop()).map(corrected).collect()).await?;
        for (run, result) in runs.iter_mut().zip(results) {
            run.blocked = matches!(result, Err(_) | Ok(Outcome::Conflict));
        }
    }
    Ok(())
}
