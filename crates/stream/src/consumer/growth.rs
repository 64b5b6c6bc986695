//! Joins up the order of a topic that has gained partitions.
//!
//! Keys then move, so a key's next change may come in a partition that knows nothing of its last. The first message
//! of a new partition marks the moment. There every partition gets the same checkpoint, which sums up all that any of
//! them had before, and whatever has been written since is written again above it.
//!
//! Where the last write wins there are no checkpoints. Once all that came before is stored, the rest is written again.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::ask_cassandra;
use super::sink::Sink;
use crate::decode::{AddedColumns, Decoder, Rereading, Stretch};
use crate::kafka::Offsets;
use crate::order::{Checkpoint, Rules, Summary};
use crate::subscription::{Position, Subscription};
use lastword_core::error::Result;

/// A partition may begin with this many offsets of aborted messages.
const SEARCHED: i64 = 10_000;

/// The partitions that have been added and have messages.
pub fn new_partitions(known: usize, (starts, ends): &(Offsets, Offsets)) -> Vec<i32> {
    ends.keys().copied().skip(known).filter(|partition| starts[partition] < ends[partition]).collect()
}

/// Does nothing until a new partition has a message. Blocks.
pub fn join(
    sink: &Sink,
    rules: Option<Rules>,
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
        brokers.first_in(topic, *partition, start..ends[partition].min(start + SEARCHED))
    };
    let firsts: Vec<_> = new.iter().map(first_of).flatten_ok().try_collect()?;
    let old: Vec<i32> = ends.keys().copied().take(subscription.partitions).collect();
    let ends_before = match firsts.iter().filter_map(|message| message.timestamp_micros()).min() {
        Some(moment) => brokers.offsets_at(topic, &old, moment + 1000)?,
        None => brokers.ends(topic, &old)?,
    };

    let positions = ask_cassandra(subscription.positions(store, table))?;
    let mut boundaries = ends_before.clone();
    boundaries.extend(ends.keys().skip(subscription.partitions).map(|partition| (*partition, 0)));
    let is_stored = |(partition, end): (&i32, &i64)| {
        positions.get(partition).map_or(starts[partition], |position| position.offset) >= *end
    };
    match rules {
        Some(rules) => {
            let summary = sum_up(sink, rules, subscription, &positions, starts, &ends_before)?;
            for (&partition, &offset) in &boundaries {
                let checkpoint = Checkpoint { offset, summary: summary.clone() };
                ask_cassandra(subscription.save_checkpoint(store, table, partition, &checkpoint))?;
            }
        }
        None if ends_before.iter().all(is_stored) => {}
        None => return Ok(()),
    }
    tracing::info!("{}: topic `{topic}` has grown to {} partitions", table.name, ends.len());
    ask_cassandra(subscription.change(store, table, topic, |subscription| {
        if subscription.partitions < ends.len() {
            subscription.partitions = ends.len();
            subscription.ask_redo(&boundaries);
        }
    }))
}

/// The summary of every partition's messages below its end.
fn sum_up(
    sink: &Sink,
    rules: Rules,
    subscription: &Subscription,
    positions: &BTreeMap<i32, Position>,
    starts: &Offsets,
    ends: &Offsets,
) -> Result<Summary> {
    let Sink { store, table, topic, brokers, .. } = sink;
    let stretch = |(&partition, &end): (&i32, &i64)| {
        let position = positions.get(&partition).cloned().unwrap_or(Position { partition, ..Position::default() });
        let from = end.min(position.reached);
        let history = ask_cassandra(subscription.history(store, table, &position, from))?;
        Ok(Stretch { partition, history, log_start: starts[&partition], from, to: end })
    };
    let stretches = ends.iter().map(stretch).collect::<Result<_>>()?;
    let decoder = &mut Decoder::of(&sink.target().table, brokers, AddedColumns::default())?;
    let mut order = Rereading { brokers, topic, rules, decoder }.run(stretches, |_, _| Ok(()))?;
    let mut summary = Summary::default();
    order.rankers().for_each(|(_, ranker)| summary.merge(ranker.summary()));
    Ok(summary)
}
