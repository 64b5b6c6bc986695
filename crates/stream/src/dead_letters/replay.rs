//! Replays dead letters: decodes them with the current settings, and writes those that have become valid.

use std::collections::{BTreeMap, HashMap};

use tokio::runtime::Handle;

use super::dead_letter::DeadLetter;
use super::ranks;
use super::slot::{DeadLetterInfo, ReplaySlot};
use super::topic::{DeadLetterTopic, ReplayReceipt, add_reason};
use crate::decode::{self, AddedColumns, Decoded, DecodedMessage, Decoder};
use crate::kafka::{Brokers, Message};
use crate::subscription::{Position, ReplayedSpan, Subscription};
use lastword_cassandra::replay::{Corrected, Replay, ReplayReport, is_portion};
use lastword_core::error::Result;
use lastword_core::model::{Cause, Outcome, Record, Reject, Version, now};

const GONE: &str = "the message was too large for the dead-letter topic, and its own topic no longer has it; have its \
                    producer send the row again, or load a fresh export with --as-of";

/// What is needed to decode the dead letters of one of the table's topics.
struct SourceTopic {
    decoder: Decoder,
    positions: BTreeMap<i32, Position>,
}

impl SourceTopic {
    async fn open(replay: &Replay<'_>, brokers: &Brokers, topic: &str) -> Result<Self> {
        let (store, table) = (replay.store, replay.table);
        let positions = match Subscription::current(store, table, topic).await? {
            Some(subscription) => subscription.positions(store, table).await?,
            None => BTreeMap::new(),
        };
        Ok(Self { decoder: Decoder::of(table, brokers, AddedColumns::read(store, table, topic).await?)?, positions })
    }
}

impl DeadLetterTopic {
    /// Decodes the pending dead letters with the current settings, and writes those that are now valid.
    pub async fn replay(&self, replay: &Replay<'_>, report: &mut ReplayReport) -> Result<()> {
        let mut sources = Vec::new();
        for topic in &self.sources {
            sources.push(SourceTopic::open(replay, &self.brokers, topic).await?);
        }
        let slots = match decode::rules(replay.table) {
            Some(rules) => {
                let infos = self.describe_all(replay, &mut sources)?;
                Some(ranks::find_slots(replay, &self.brokers, &self.sources, rules, &infos).await?)
            }
            None => None,
        };

        let mut batch = ReplayBatch::default();
        let gone = self.for_each_pending(|dead_letter| {
            let slot = match &slots {
                Some(slots) => slots.get(&dead_letter.id).copied().unwrap_or(ReplaySlot::Unknown),
                None => ReplaySlot::Arrival(dead_letter.arrival),
            };
            let SourceTopic { decoder, positions } = &mut sources[self.source_of(&dead_letter).unwrap_or(0)];
            let DecodedMessage { decoded, change, old_row, .. } =
                reject_unless_writable(replay, decoder.decode(&dead_letter.message, replay.now)?, &dead_letter);
            match decoded {
                Decoded::Record(record) => {
                    let corrected =
                        slot.assign_version(record, change.map_or(Version::UNDATED, |change| change.above), replay);
                    // If an update changed the primary key, the consumer has already deleted the old row, provided that
                    // it could rank the message. Release 0.1.0 never did.
                    let Message { partition, offset, .. } = &dead_letter.message;
                    let is_inherited = positions.get(partition).is_none_or(|read| *offset < read.inherited_below);
                    let old_row =
                        old_row.filter(|_| dead_letter.rank.is_none() || is_inherited).zip(corrected.as_ref().ok());
                    batch.old_rows.extend(old_row.map(|(old, new)| Record { version: new.record.version, ..old }));
                    batch.push(dead_letter, corrected, report);
                }
                Decoded::Rejected(reject) => report_unwritten(report, &dead_letter, Outcome::Rejected, &reject),
                Decoded::Skipped => {
                    report.counts[Outcome::Skipped] += 1;
                    batch.done.push(dead_letter.id);
                }
                Decoded::Filtered => {
                    report.counts[Outcome::Filtered] += 1;
                    batch.done.push(dead_letter.id);
                }
            }
            if is_portion(batch.dead_letters.len() + batch.done.len(), batch.bytes) {
                Handle::current().block_on(std::mem::take(&mut batch).write(replay, report))?;
            }
            Ok(())
        })?;
        for dead_letter in &gone {
            report_unwritten(report, dead_letter, Outcome::Rejected, &Reject::new(Cause::Size, GONE));
        }
        batch.write(replay, report).await
    }

    /// The index of the dead letter's topic. If the table no longer reads that, it is decoded as one of the first's.
    fn source_of(&self, dead_letter: &DeadLetter) -> Option<usize> {
        self.sources.iter().position(|source| *source == dead_letter.topic)
    }

    fn describe_all(&self, replay: &Replay<'_>, sources: &mut [SourceTopic]) -> Result<Vec<DeadLetterInfo>> {
        let mut infos: HashMap<u64, DeadLetterInfo> = HashMap::new();
        self.for_each_copy(|mut dead_letter, pending| {
            // A message that was read again may have taken a higher rank, along with the changes before it.
            if let Some(first) = infos.get_mut(&dead_letter.id) {
                first.rank =
                    first.rank.max(dead_letter.rank.filter(|rank| Some(rank.tie) == first.tie).map(|rank| rank.rank));
                return Ok(());
            }
            if !self.fetch_if_absent(&mut dead_letter)? {
                return Ok(());
            }
            let source = self.source_of(&dead_letter);
            let reading = sources[source.unwrap_or(0)].decoder.decode(&dead_letter.message, replay.now)?;
            let tie = reading.tie.filter(|_| matches!(reading.decoded, Decoded::Record(_)));
            infos.insert(
                dead_letter.id,
                DeadLetterInfo {
                    id: dead_letter.id,
                    partition: dead_letter.message.partition,
                    offset: dead_letter.message.offset,
                    source,
                    tie,
                    rank: dead_letter.rank.filter(|rank| Some(rank.tie) == tie).map(|rank| rank.rank),
                    pending,
                    writable: pending
                        && matches!(reject_unless_writable(replay, reading, &dead_letter).decoded, Decoded::Record(_)),
                },
            );
            Ok(())
        })?;
        Ok(infos.into_values().collect())
    }
}

/// Turns the dead letter's record into a reject if writing it would be unsafe.
fn reject_unless_writable(replay: &Replay<'_>, reading: DecodedMessage, dead_letter: &DeadLetter) -> DecodedMessage {
    let Decoded::Record(record) = &reading.decoded else { return reading };
    let hazard = reading.hazard.as_ref().map(|hazard| Reject::new(Cause::Key, hazard));
    match hazard.or_else(|| replay.admit(record, dead_letter.rejected_at).err()) {
        Some(reject) => reading.rejected(reject),
        None => reading,
    }
}

/// Dead letters that are written together, and then recorded as replayed in one receipt.
#[derive(Default)]
struct ReplayBatch {
    dead_letters: Vec<DeadLetter>,
    records: Vec<Corrected>,
    /// The deletes of the old rows, for updates that changed the primary key.
    old_rows: Vec<Record>,
    bytes: usize,
    done: Vec<u64>,
}

impl ReplayBatch {
    fn push(&mut self, dead_letter: DeadLetter, corrected: Result<Corrected, Reject>, report: &mut ReplayReport) {
        match corrected {
            Ok(corrected) => {
                self.bytes += dead_letter.message.size() + corrected.record.cells.as_bytes().len();
                self.dead_letters.push(dead_letter);
                self.records.push(corrected);
            }
            Err(reject) => report_unwritten(report, &dead_letter, Outcome::Conflict, &reject),
        }
    }

    /// Records which settings write these messages, as a restate must know that.
    async fn note_settings(&self, replay: &Replay<'_>) -> Result<()> {
        let mut spans = BTreeMap::new();
        for DeadLetter { topic, message: Message { partition, offset, .. }, .. } in &self.dead_letters {
            let span = spans.entry((topic, *partition)).or_insert(*offset..offset.next());
            *span = span.start.min(*offset)..span.end.max(offset.next());
        }
        for ((topic, partition), offsets) in spans {
            replay.agree().await?;
            ReplayedSpan::save(replay.store, replay.table, topic, partition, offsets).await?;
        }
        Ok(())
    }

    async fn write(mut self, replay: &Replay<'_>, report: &mut ReplayReport) -> Result<()> {
        if !replay.options.dry_run {
            self.note_settings(replay).await?;
        }
        replay.write(self.old_rows.into_iter().map(|record| Corrected { record, rivals: None }).collect()).await?;
        for (dead_letter, result) in self.dead_letters.iter().zip(replay.write(self.records).await?) {
            match result {
                Ok(Outcome::Conflict) => report_unwritten(report, dead_letter, Outcome::Conflict, &replay.conflict()),
                Ok(outcome) => {
                    report.counts[outcome] += 1;
                    self.done.push(dead_letter.id);
                }
                Err(reject) => report_unwritten(report, dead_letter, reject.outcome(), &reject),
            }
        }
        let Some(first) = self.done.first().filter(|_| !replay.options.dry_run) else { return Ok(()) };
        let state = replay.store.state(&replay.table.name);
        state.put(&format!("{first:016x}"), &ReplayReceipt { dead_letters: self.done }, now()).await
    }
}

fn report_unwritten(report: &mut ReplayReport, dead_letter: &DeadLetter, outcome: Outcome, reject: &Reject) {
    report.counts[outcome] += 1;
    add_reason(&mut report.left, dead_letter, reject);
}
