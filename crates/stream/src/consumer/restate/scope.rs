//! Finds the offsets that a restate must write again, and the settings that have written them. It blocks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::needs_export;
use crate::consumer::identity::{CheckDepth, check_topic};
use crate::consumer::sink::Sink;
use crate::consumer::starting_point::{OffsetAtTime, StartingPoint};
use crate::consumer::timeouts::block_on_cassandra;
use crate::kafka::Offset;
use crate::subscription::{ReplayedSpan, SettingsSpan, Subscription};
use lastword_cassandra::table::{Table, contract};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, show_date};

const NOT_ON_RECORD: &str = "the settings that wrote the messages are not on record, as when release 0.1.0 did that";

/// What a restate of one topic covers.
pub struct Scope {
    pub subscription: Subscription,
    pub partitions: Vec<PartitionScope>,
    /// The table as each of the spans' settings open it, by the name of those settings.
    pub writers: BTreeMap<String, Arc<Table>>,
}

/// What it covers of one partition.
pub struct PartitionScope {
    /// Where a consumer would go on without the restate.
    pub start: StartingPoint,
    /// The offsets to write again. They reach to the end, as any of them may have been written and not committed.
    pub offsets: Range<Offset>,
    spans: Vec<SettingsSpan>,
}

impl PartitionScope {
    pub fn number(&self) -> i32 {
        self.start.position.partition
    }

    /// Each span's settings, with its part of the offsets to write again, if it has any.
    pub fn written(&self) -> impl Iterator<Item = (Option<&str>, Range<Offset>)> {
        self.spans.iter().filter_map(|SettingsSpan { settings, offsets, .. }| {
            let common = offsets.start.max(self.offsets.start)..offsets.end.min(self.offsets.end);
            (!common.is_empty()).then_some((settings.as_deref(), common))
        })
    }
}

impl Scope {
    /// Returns `None` for a topic that the table has never read.
    pub fn find(sink: &Sink, time: i64, keep_earlier: bool) -> Result<Option<Self>> {
        let Sink { store, table, topic, .. } = sink;
        let Some(subscription) = block_on_cassandra(Subscription::current(store, table, topic))? else {
            return check_never_written(sink).map(|()| None);
        };
        let partitions = partitions(sink, &subscription, time)?;
        let may_keep_earlier = keep_earlier || precedes_a_deploy(sink, &partitions, time)?;
        let mut writers = BTreeMap::new();
        for partition in &partitions {
            check_existed_before(&subscription, partition)?;
            check_reaches_the_deploy(sink, partition, time, may_keep_earlier)?;
            for (settings, _) in partition.written() {
                let name = settings.ok_or_else(|| needs_export(NOT_ON_RECORD))?;
                if !writers.contains_key(name) {
                    writers.insert(name.to_owned(), open_with(sink, name)?);
                }
            }
        }
        Ok(Some(Self { subscription, partitions, writers }))
    }

    /// Whether other settings than the present ones may have made other records of the messages.
    pub fn has_another_mapping(&self, sink: &Sink) -> bool {
        self.writers.values().any(|writer| !writer.settings.maps_like(&sink.table.settings, Channel::Stream))
    }
}

/// What has no position has not been written, unless release 0.1.0 has had the table.
fn check_never_written(Sink { store, table, .. }: &Sink) -> Result<()> {
    let contract = block_on_cassandra(contract::stored(store, table))?;
    if contract.is_some_and(|contract| contract.began_in_format_1()) {
        Err(needs_export(NOT_ON_RECORD))
    } else {
        Ok(())
    }
}

fn partitions(sink: &Sink, subscription: &Subscription, time: i64) -> Result<Vec<PartitionScope>> {
    let Sink { store, table, topic, brokers, .. } = sink;
    let mut positions = block_on_cassandra(subscription.positions(store, table))?;
    if let Some(fingerprint) = positions.values().find_map(|it| Some((it.partition, it.fingerprint?))) {
        check_topic(brokers, topic, fingerprint, CheckDepth::Thorough)?;
    }
    let replayed = block_on_cassandra(ReplayedSpan::all(store, table, topic))?;
    let (starts, ends) = brokers.extent(topic)?.unwrap_or_default();
    let since_time = brokers.offsets_at(topic, &Vec::from_iter(starts.keys().copied()), time)?;

    let mut partitions = Vec::new();
    for (number, since_time) in since_time {
        let held = starts[&number]..ends[&number];
        if !positions.contains_key(&number) && !held.is_empty() {
            check_never_written(sink)?;
        }
        let start = StartingPoint::new(subscription, number, held.clone(), positions.remove(&number), None);
        let position = &start.position;
        // Nothing is skipped: neither unread messages from before the `--from` time, nor those that an earlier restate
        // still owes.
        let owed = subscription.pending_restate(position).map_or(position.offset, |pending| pending.offsets.start);
        let first = since_time.min(position.offset).min(owed);
        let mut spans = position.spans.all(position.reached);
        spans.extend(replayed.iter().filter(|one| one.partition == number).map(|one| one.span.clone()));
        let has_lost_written = spans.iter().any(|span| span.offsets.start < held.start);
        let reaches_back = start.check_reaches_back(OffsetAtTime { time, offset: since_time }, "it").is_ok();
        if first < held.start || (has_lost_written && !reaches_back) {
            return Err(needs_export(format_args!(
                "retention has removed the offsets below {} of partition {number}, and some of them may have been \
                 published since {}",
                held.start,
                show_date(time)
            )));
        }
        partitions.push(PartitionScope { start, offsets: first..held.end, spans });
    }
    Ok(partitions)
}

/// Keys move when a topic gains partitions, and a second reading would not keep their changes in order.
fn check_existed_before(subscription: &Subscription, partition: &PartitionScope) -> Result<()> {
    let is_added = partition.number() as usize >= subscription.first_partitions;
    if is_added && partition.offsets.start == Offset::ZERO && !partition.offsets.is_empty() {
        return Err(needs_export(format_args!("the topic has gained partition {} meanwhile", partition.number())));
    }
    Ok(())
}

/// Whether another mapping than the present one came into use after `time`. That is then the one to undo.
fn precedes_a_deploy(sink: &Sink, partitions: &[PartitionScope], time: i64) -> Result<bool> {
    let later = partitions.iter().flat_map(|partition| &partition.spans).filter(|span| span.began >= time);
    for name in later.filter_map(|span| span.settings.as_ref()) {
        if !sink.maps_like(name)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Refuses a time that would leave some of the wrong settings' rows. It may lie after their deploy, or before it if the
/// consumer lagged, and so wrote messages from before its own start.
fn check_reaches_the_deploy(sink: &Sink, partition: &PartitionScope, time: i64, may_keep_earlier: bool) -> Result<()> {
    let (number, first) = (partition.number(), partition.offsets.start);
    for SettingsSpan { settings, offsets, began } in &partition.spans {
        let is_relevant = offsets.start < first && (*began >= time || offsets.end > first);
        let Some(name) = settings.as_ref().filter(|_| is_relevant) else { continue };
        if sink.maps_like(name)? {
            continue;
        }
        let fact = format!(
            "other settings, in use from {}, also wrote partition {number} from offset {}, which was published before {}",
            show_date(*began),
            offsets.start,
            show_date(time)
        );
        if *began < time && may_keep_earlier {
            tracing::info!("{}: {fact}; those rows stay as they are", sink.subject());
            continue;
        }
        let or_keep = if *began < time { " (if they were right until then, add --keep-earlier)" } else { "" };
        if offsets.start < partition.start.held.start {
            return Err(needs_export(format_args!("{fact}, and which retention has removed{or_keep}")));
        }
        let earliest = sink.brokers.first_in(&sink.topic, number, offsets.start..first)?;
        let Some(published) = earliest.and_then(|message| message.timestamp_micros()) else { continue };
        let remedy = format!("give --from {} or an earlier time", show_date(published));
        return Err(Error::new(Code::CannotRestate, format!("cannot restate: {fact}{or_keep}; {remedy}")));
    }
    Ok(())
}

/// Opens the table with stored settings. Fails unless their versions compare with those of the present ones.
fn open_with(sink: &Sink, name: &str) -> Result<Arc<Table>> {
    let unfit = |error: Error| match error.is_retryable() {
        true => error,
        false => needs_export(format_args!("the settings that wrote the messages no longer fit the table ({error})")),
    };
    let (former, present) = (sink.open_with(name).map_err(unfit)?, &sink.table);
    let ordering = |table: &Table| {
        (table.strategy.name(), table.settings.precision, table.settings.has_commit_times(Channel::Stream))
    };
    if ordering(&former) != ordering(present) {
        return Err(needs_export("the strategy, the precision or the source of the dates has changed"));
    }
    Ok(former)
}
