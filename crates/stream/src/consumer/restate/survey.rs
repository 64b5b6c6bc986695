//! Reads the messages of a restate, and writes nothing: first to find the floor, and then to see that writing them above
//! it leaves every row right. It blocks.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use super::effects::{disagreement, effects};
use super::leftovers::{Leftovers, MOST_KEYS, Obstacle, Place};
use super::needs_export;
use super::scope::{PartitionScope, Scope};
use crate::consumer::safeguards::Safeguards;
use crate::consumer::sink::Sink;
use crate::consumer::timeouts::block_on_cassandra;
use crate::decode::{self, AddedColumns, DecodedMessage, Decoder, RereadRange, Rereading};
use crate::kafka::{Message, Offset};
use crate::order::{History, OrderRules, Summary, VersionFloor};
use crate::subscription::{RestatedPartition, Restatement, StoredSettings, TopicBands};
use lastword_cassandra::table::Table;
use lastword_cassandra::table::deletes::PurgeableDeletes;
use lastword_core::error::{Error, Result};
use lastword_core::model::now;

/// Returns the restate to record, or the reason why none would be right.
pub fn run(sink: &Sink, scope: &Scope, allow_old: bool) -> Result<Restatement> {
    let bands = block_on_cassandra(TopicBands::read(&sink.store, &sink.table))?;
    let survey = Survey { sink, scope, bands };
    let written = survey.versions_written()?;
    survey.compare(&written, allow_old)?;
    let asked =
        |one: &PartitionScope| RestatedPartition { offsets: one.offsets.clone(), serial: one.start.last_serial };
    let partitions = scope.partitions.iter().map(|one| (one.number(), asked(one))).collect();
    Ok(Restatement { redo: 0, settings: StoredSettings::name_of(&sink.table), written, partitions })
}

struct Survey<'a> {
    sink: &'a Sink,
    scope: &'a Scope,
    bands: TopicBands,
}

impl Survey<'_> {
    /// Bounds on every version so far. The stored ones lack what was never committed, so that is ranked again.
    fn versions_written(&self) -> Result<Summary> {
        let (Sink { brokers, topic, .. }, mut written) = (self.sink, Summary::default());
        for partition in &self.scope.partitions {
            written.merge(&self.history(partition, partition.offsets.start)?.summary());
        }
        for (name, writer) in &self.scope.writers {
            let Some(rules) = self.rules(writer) else { continue };
            let mut ranges = Vec::new();
            for partition in &self.scope.partitions {
                let own = partition.written().filter(|(settings, _)| *settings == Some(name.as_str()));
                let all = own.map(|(_, offsets)| offsets).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
                ranges.extend(all.map(|offsets| self.range(partition, offsets)).transpose()?);
            }
            let decoder = &mut self.decoder(writer)?;
            let mut order = Rereading { brokers, topic, rules, decoder }.run(ranges, |_, _| Ok(()))?;
            order.rankers().for_each(|(_, ranker)| written.merge(ranker.summary()));
        }
        Ok(written)
    }

    /// Reads each message as the restate would, and as each of the settings that may have written it did.
    fn compare(&self, written: &Summary, allow_old: bool) -> Result<()> {
        let (table, now) = (&self.sink.table, now());
        let (mut safeguards, mut leftovers) = (self.safeguards(allow_old)?, Leftovers::new(table.layout.is_shared()));
        let (mut former_decoders, mut counts) = (BTreeMap::new(), BTreeMap::<i32, i64>::new());
        for (name, writer) in &self.scope.writers {
            former_decoders.insert(name.as_str(), (&*writer.layout, self.decoder(writer)?));
        }
        self.read_restated(written, |message, present| {
            let partition = &self.scope.partitions[message.partition as usize];
            if message.offset < partition.offsets.start {
                return Ok(());
            }
            let place = (message.partition, message.offset);
            *counts.entry(message.partition).or_default() += 1;
            safeguards.check(message, &present, None)?;
            let mut former_effects = Vec::new();
            for (name, (layout, decoder)) in &mut former_decoders {
                if !partition.written().any(|(by, offsets)| by == Some(*name) && offsets.contains(&message.offset)) {
                    continue;
                }
                let former = decoder.decode(message, now)?;
                if let Some(what) = disagreement(layout, &former, &present) {
                    return Err(needs_export(format_args!("{} was written with another {what}", show(place))));
                }
                former_effects.extend(effects(layout, &former, now));
            }
            leftovers.see(place, former_effects, &effects(&table.layout, &present, now)).map_err(refusal)
        })?;
        self.check_not_compacted(&counts)?;
        leftovers.finish().map_err(refusal)
    }

    /// Calls `each` with every message as the restate would write it. A few from before its offsets may come first.
    fn read_restated(
        &self,
        written: &Summary,
        mut each: impl FnMut(&Message, DecodedMessage) -> Result<()>,
    ) -> Result<()> {
        let Sink { table, brokers, topic, .. } = self.sink;
        let decoder = &mut self.decoder(table)?;
        let partitions = self.scope.partitions.iter().filter(|partition| !partition.offsets.is_empty());
        let Some(rules) = self.rules(table) else {
            let starts = partitions.clone().map(|one| (one.number(), one.offsets.start)).collect();
            let ends = partitions.map(|one| (one.number(), one.offsets.end)).collect();
            return brokers.read(topic, starts, &ends, |message| each(&message, decoder.decode(&message, now())?));
        };
        let mut ranges = Vec::new();
        for partition in partitions {
            let mut range = self.range(partition, partition.offsets.clone())?;
            range.history.floors.push(VersionFloor { offsets: partition.offsets.clone(), written: written.clone() });
            ranges.push(range);
        }
        Rereading { brokers, topic, rules, decoder }.run(ranges, each).map(drop)
    }

    /// Nothing tells what a message wrote that compaction has taken. `counts` are the messages that each partition had.
    fn check_not_compacted(&self, counts: &BTreeMap<i32, i64>) -> Result<()> {
        let Sink { brokers, topic, .. } = self.sink;
        if !brokers.may_compact(topic)? {
            return Ok(());
        }
        for partition in self.scope.partitions.iter().filter(|partition| !partition.offsets.is_empty()) {
            let (number, Range { start, end }) = (partition.number(), partition.offsets.clone());
            // A gap just before the first message may hide others that were published since the `--from` time.
            let follows_a_gap = start > partition.start.held.start
                && brokers.first_in(topic, number, start.previous()..start)?.is_none();
            if follows_a_gap || counts.get(&number) != Some(&end.distance_from(start)) {
                return Err(needs_export(format_args!(
                    "partition {number} has gaps, and compaction may have taken messages that were written wrongly \
                     (without the right DescribeConfigs, any topic counts as compacted)"
                )));
            }
        }
        Ok(())
    }

    /// The consumer's own checks, so that none of them stops the restate halfway.
    fn safeguards(&self, allow_old: bool) -> Result<Safeguards> {
        let Sink { store, table, .. } = self.sink;
        let forgotten = match table.mode.has_cell_versions() && !allow_old {
            true => block_on_cassandra(PurgeableDeletes::read(store, table))?,
            false => PurgeableDeletes::default(),
        };
        let starts = self.scope.partitions.iter().map(|partition| partition.start.clone()).collect_vec();
        Ok(Safeguards::new(table, &starts, starts.len(), forgotten, !self.bands.is_empty()))
    }

    fn rules(&self, table: &Table) -> Option<OrderRules> {
        decode::rules(table).map(|rules| OrderRules { band: self.bands.band_of(&self.sink.topic), ..rules })
    }

    fn decoder(&self, table: &Table) -> Result<Decoder> {
        let positions = self.scope.partitions.iter().map(|partition| &partition.start.position);
        Decoder::of(table, &self.sink.brokers, AddedColumns::new(table, &self.scope.subscription, positions))
    }

    fn history(&self, partition: &PartitionScope, at: Offset) -> Result<History> {
        let Sink { store, table, .. } = self.sink;
        block_on_cassandra(self.scope.subscription.history(store, table, &partition.start.position, at))
    }

    fn range(&self, partition: &PartitionScope, offsets: Range<Offset>) -> Result<RereadRange> {
        Ok(RereadRange {
            partition: partition.number(),
            history: self.history(partition, offsets.start)?,
            log_start: partition.start.held.start,
            from: offsets.start,
            to: offsets.end,
        })
    }
}

fn show((partition, offset): Place) -> String {
    format!("offset {offset} of partition {partition}")
}

fn refusal(obstacle: Obstacle<'_>) -> Error {
    needs_export(match obstacle {
        Obstacle::LeftOver { place, column: Some(column) } => format!(
            "{} has changed or deleted `{column}` in its row, and with these settings no message writes that again, so \
             its former value is lost",
            show(place)
        ),
        Obstacle::LeftOver { place, column: None } => {
            format!("{} has written or deleted a row, and with these settings no message decides on it", show(place))
        }
        Obstacle::ComesBack { place } => format!(
            "{} brings back a deleted row, and to write that delete again would remove the columns that other sources \
             or clients have filled since",
            show(place)
        ),
        Obstacle::TooManyKeys => format!("over {MOST_KEYS} rows are deleted, or depend on later messages"),
    })
}
