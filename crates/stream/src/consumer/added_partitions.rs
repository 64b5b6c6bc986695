//! Keeps each key's changes in order when a topic gains partitions.
//!
//! Keys then hash to other partitions, so a key's next change may arrive in a partition that knows nothing of its last.
//! The timestamp of the first message in a new partition marks the moment of the change. At that moment every partition
//! gets the same checkpoint, which summarises what all of them had before. Messages that have been written since are
//! then written again, at versions above that checkpoint.
//!
//! Where the last write wins there are no checkpoints. The consumer waits until everything before that moment is
//! stored, and then writes everything after it again.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::sink::Sink;
use super::timeouts::block_on_cassandra;
use crate::decode::{AddedColumns, Decoder, RereadRange, Rereading};
use crate::kafka::{Offset, Offsets};
use crate::order::{Checkpoint, OrderRules, Summary};
use crate::subscription::{Position, Subscription};
use lastword_core::error::Result;

/// How many offsets are searched for a partition's first message. It may begin with aborted transactions.
const SEARCHED: i64 = 10_000;

/// The partitions that have been added and have messages.
pub fn new_partitions(known: usize, (starts, ends): &(Offsets, Offsets)) -> Vec<i32> {
    ends.keys().copied().skip(known).filter(|partition| starts[partition] < ends[partition]).collect()
}

/// Adds the new partitions to the subscription, as described above, once one of them has a message. Blocks.
pub fn join(
    sink: &Sink,
    rules: Option<OrderRules>,
    subscription: &mut Subscription,
    extent: &(Offsets, Offsets),
) -> Result<()> {
    let Sink { store, table, topic, brokers, .. } = sink;
    let (starts, ends) = extent;
    let new = new_partitions(subscription.partitions, extent);
    if new.is_empty() {
        return Ok(());
    }
    let first_of = |partition: &i32| {
        let start = starts[partition];
        brokers.first_in(topic, *partition, start..ends[partition].min(start.forward_by(SEARCHED)))
    };
    let firsts: Vec<_> = new.iter().map(first_of).flatten_ok().try_collect()?;
    let old: Vec<i32> = ends.keys().copied().take(subscription.partitions).collect();
    let ends_before = match firsts.iter().filter_map(|message| message.timestamp_micros()).min() {
        Some(moment) => brokers.offsets_at(topic, &old, moment + 1000)?,
        None => brokers.ends(topic, &old)?,
    };

    let positions = block_on_cassandra(subscription.positions(store, table))?;
    let mut boundaries = ends_before.clone();
    boundaries.extend(ends.keys().skip(subscription.partitions).map(|partition| (*partition, Offset::ZERO)));
    let is_stored = |(partition, end): (&i32, &Offset)| {
        positions.get(partition).map_or(starts[partition], |position| position.offset) >= *end
    };
    match rules {
        Some(rules) => {
            let summary = summarise_partitions(sink, rules, subscription, &positions, starts, &ends_before)?;
            for (&partition, &offset) in &boundaries {
                let checkpoint = Checkpoint { offset, summary: summary.clone() };
                block_on_cassandra(subscription.save_checkpoint(store, table, partition, &checkpoint))?;
            }
        }
        None if ends_before.iter().all(is_stored) => {}
        None => return Ok(()),
    }
    tracing::info!("{}: topic `{topic}` has grown to {} partitions", table.name, ends.len());
    block_on_cassandra(subscription.change(store, table, topic, |subscription| {
        if subscription.partitions < ends.len() {
            subscription.partitions = ends.len();
            subscription.ask_redo(&boundaries);
        }
    }))
}

/// The summary of every partition's messages below its end.
fn summarise_partitions(
    sink: &Sink,
    rules: OrderRules,
    subscription: &Subscription,
    positions: &BTreeMap<i32, Position>,
    starts: &Offsets,
    ends: &Offsets,
) -> Result<Summary> {
    let Sink { store, table, topic, brokers, .. } = sink;
    let range = |(&partition, &end): (&i32, &Offset)| {
        let position = positions.get(&partition).cloned().unwrap_or(Position { partition, ..Position::default() });
        let from = end.min(position.reached);
        let history = block_on_cassandra(subscription.history(store, table, &position, from))?;
        Ok(RereadRange { partition, history, log_start: starts[&partition], from, to: end })
    };
    let ranges = ends.iter().map(range).collect::<Result<_>>()?;
    let decoder = &mut Decoder::of(&sink.target().table, brokers, AddedColumns::default())?;
    let mut order = Rereading { brokers, topic, rules, decoder }.run(ranges, |_, _| Ok(()))?;
    let mut summary = Summary::default();
    for (_, ranker) in order.rankers() {
        summary.merge(ranker.summary());
    }
    Ok(summary)
}
