//! A table's dead letters: listing and replaying them.
//!
//! The topic is never changed. The letters that a replay has dealt with are noted in the keyspace.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::letter::Letter;
use super::order::{self, Place, Sighting};
use crate::decode::{self, AddedColumns, Decoded, Decoder, Reading};
use crate::kafka::{Brokers, Message, Offsets};
use crate::subscription::Subscription;
use lastword_cassandra::replay::{Corrected, Replay, is_portion};
use lastword_cassandra::replay::{RejectGroups, ReplayReport};
use lastword_cassandra::store::{StateDocument, Store};
use lastword_core::config::{Config, StreamSettings};
use lastword_core::error::Result;
use lastword_core::model::{Cause, Outcome, Record, Reject, TableName, Version, now};

/// A topic that holds more is not read for a status.
const MOST_COUNTED: u64 = 10_000;

#[derive(Serialize)]
pub struct DeadLetters {
    pub topic: String,
    /// The topic's messages, with copies and with those that have been replayed.
    pub held: u64,
    /// The table's letters that are still to be replayed, where that has been found out.
    pub waiting: Option<u64>,
}

pub async fn count_letters(
    brokers: Brokers,
    store: Option<&Store>,
    table: &TableName,
    stream: &StreamSettings,
) -> Result<DeadLetters> {
    let topic = stream.dead_letter_topic();
    let Some(letters) = Letters::on(brokers, store, table, stream).await? else {
        return Ok(DeadLetters { topic, held: 0, waiting: Some(0) });
    };
    let (starts, ends) = &letters.extent;
    let held = (ends.values().sum::<i64>() - starts.values().sum::<i64>()).unsigned_abs();
    let waiting =
        store.filter(|_| held <= MOST_COUNTED).map(|_| letters.list(&mut RejectGroups::default())).transpose()?;
    Ok(DeadLetters { topic, held, waiting })
}

/// Some letters that need no further replay.
#[derive(Serialize, Deserialize)]
struct Receipt {
    letters: Vec<u64>,
}

impl StateDocument for Receipt {
    const KIND: &'static str = "replayed";
    const FORMAT: u64 = 1;
}

pub struct Letters {
    brokers: Brokers,
    table: TableName,
    source: String,
    topic: String,
    /// Each partition's first offset and end when the command began. Letters that come later wait for the next.
    extent: (Offsets, Offsets),
    done: HashSet<u64>,
}

impl Letters {
    /// `None` if the table has no stream, or has never had a dead letter.
    pub async fn open(config: &Config, store: &Store, table: &TableName) -> Result<Option<Self>> {
        let Some(stream) = &config.table(table)?.stream else { return Ok(None) };
        Self::on(block_in_place(|| Brokers::connect(config.kafka()?))?, Some(store), table, stream).await
    }

    /// Without `store`, no letter is known to have been replayed.
    async fn on(
        brokers: Brokers,
        store: Option<&Store>,
        table: &TableName,
        stream: &StreamSettings,
    ) -> Result<Option<Self>> {
        let topic = stream.dead_letter_topic();
        let Some(extent) = block_in_place(|| brokers.extent(&topic))? else { return Ok(None) };
        let receipts = match store.map(|store| store.state(table)) {
            Some(state) if state.exists().await? => state.all::<Receipt>().await?,
            _ => Vec::new(),
        };
        let done = receipts.into_iter().flat_map(|(_, receipt)| receipt.letters).collect();
        Ok(Some(Self { brokers, table: table.clone(), source: stream.topic.clone(), topic, extent, done }))
    }

    /// Hands over each of the table's letters once, however many copies it has, and says if it is still to be replayed.
    fn each(&self, mut take: impl FnMut(Letter, bool) -> Result<()>) -> Result<()> {
        let mut seen = HashSet::new();
        self.each_copy(|letter, pending| if seen.insert(letter.id) { take(letter, pending) } else { Ok(()) })
    }

    fn each_copy(&self, mut take: impl FnMut(Letter, bool) -> Result<()>) -> Result<()> {
        let (mut from, ends) = self.extent.clone();
        from.retain(|partition, start| *start < ends[partition]);
        block_in_place(|| {
            self.brokers.read(&self.topic, from, &ends, |message| {
                let letter = Letter::open(message, &self.table).map_err(|error| error.within(&self.topic))?;
                let Some(letter) = letter else { return Ok(()) };
                let pending = !self.done.contains(&letter.id);
                take(letter, pending)
            })
        })
    }

    pub fn list(&self, reasons: &mut RejectGroups) -> Result<u64> {
        let mut count = 0;
        self.each(|letter, pending| {
            if pending {
                note(reasons, &letter, &letter.reject);
                count += 1;
            }
            Ok(())
        })?;
        Ok(count)
    }

    pub async fn replay(&self, replay: &Replay<'_>, report: &mut ReplayReport) -> Result<()> {
        let mut decoder =
            Decoder::of(replay.table, &self.brokers, AddedColumns::read(replay.store, replay.table).await?)?;
        let positions = match Subscription::current(replay.store, replay.table).await? {
            Some(subscription) => subscription.positions(replay.store, replay.table).await?,
            None => BTreeMap::new(),
        };
        let places = match decode::rules(replay.table) {
            Some(rules) => {
                let sightings = self.survey(replay, &mut decoder)?;
                Some(order::place(replay, &self.brokers, &self.source, rules, &sightings).await?)
            }
            None => None,
        };

        let mut portion = Portion::default();
        self.each(|letter, pending| {
            if !pending {
                return Ok(());
            }
            let place = match &places {
                Some(places) => places.get(&letter.id).copied().unwrap_or(Place::Unknown),
                None => Place::Arrival(letter.arrival),
            };
            let Reading { decoded, change, old_row, .. } =
                admitted(replay, decoder.decode(&letter.message, replay.now)?, &letter);
            match decoded {
                Decoded::Record(record) => {
                    let mended = place.give(record, change.map_or(Version::UNDATED, |change| change.above), replay);
                    // The consumer has deleted the old row of every update that it could rank. Release 0.1.0 did not.
                    let Message { partition, offset, .. } = &letter.message;
                    let is_inherited = positions.get(partition).is_none_or(|read| *offset < read.inherited_below);
                    let old_row = old_row.filter(|_| letter.rank.is_none() || is_inherited).zip(mended.as_ref().ok());
                    portion.old_rows.extend(old_row.map(|(old, new)| Record { version: new.record.version, ..old }));
                    portion.push(letter, mended, report);
                }
                Decoded::Rejected(reject) => leave(report, &letter, Outcome::Rejected, &reject),
                Decoded::Skipped => {
                    report.counts[Outcome::Skipped] += 1;
                    portion.done.push(letter.id);
                }
            }
            if is_portion(portion.letters.len() + portion.done.len(), portion.bytes) {
                Handle::current().block_on(std::mem::take(&mut portion).write(replay, report))?;
            }
            Ok(())
        })?;
        portion.write(replay, report).await
    }

    fn survey(&self, replay: &Replay<'_>, decoder: &mut Decoder) -> Result<Vec<Sighting>> {
        let mut sightings: HashMap<u64, Sighting> = HashMap::new();
        self.each_copy(|letter, pending| {
            // A message that was read again may have taken a higher rank, along with the changes before it.
            if let Some(first) = sightings.get_mut(&letter.id) {
                first.rank =
                    first.rank.max(letter.rank.filter(|rank| Some(rank.tie) == first.tie).map(|rank| rank.rank));
                return Ok(());
            }
            let reading = decoder.decode(&letter.message, replay.now)?;
            let tie = reading.tie.filter(|_| matches!(reading.decoded, Decoded::Record(_)));
            sightings.insert(
                letter.id,
                Sighting {
                    id: letter.id,
                    partition: letter.message.partition,
                    offset: letter.message.offset,
                    in_source: letter.topic == self.source,
                    tie,
                    rank: letter.rank.filter(|rank| Some(rank.tie) == tie).map(|rank| rank.rank),
                    pending,
                    due: pending && matches!(admitted(replay, reading, &letter).decoded, Decoded::Record(_)),
                },
            );
            Ok(())
        })?;
        Ok(sightings.into_values().collect())
    }
}

/// Rejects a letter's record unless it may be written.
fn admitted(replay: &Replay<'_>, reading: Reading, letter: &Letter) -> Reading {
    let Decoded::Record(record) = &reading.decoded else { return reading };
    let hazard = reading.hazard.as_ref().map(|hazard| Reject::new(Cause::Key, hazard));
    match hazard.or_else(|| replay.admit(record, letter.rejected_at).err()) {
        Some(reject) => Reading { decoded: Decoded::Rejected(reject), ..reading },
        None => reading,
    }
}

/// Letters that are written, and then noted, together.
#[derive(Default)]
struct Portion {
    letters: Vec<Letter>,
    records: Vec<Corrected>,
    /// The deletes of the rows that updates have left.
    old_rows: Vec<Record>,
    bytes: usize,
    done: Vec<u64>,
}

impl Portion {
    fn push(&mut self, letter: Letter, mended: Result<Corrected, Reject>, report: &mut ReplayReport) {
        match mended {
            Ok(mended) => {
                self.bytes += letter.message.size() + mended.record.cells.as_bytes().len();
                self.letters.push(letter);
                self.records.push(mended);
            }
            Err(reject) => leave(report, &letter, Outcome::Conflict, &reject),
        }
    }

    async fn write(mut self, replay: &Replay<'_>, report: &mut ReplayReport) -> Result<()> {
        replay.write(self.old_rows.into_iter().map(|record| Corrected { record, rivals: None }).collect()).await?;
        for (letter, result) in self.letters.iter().zip(replay.write(self.records).await?) {
            match result {
                Ok(Outcome::Conflict) => leave(report, letter, Outcome::Conflict, &replay.conflict()),
                Ok(outcome) => {
                    report.counts[outcome] += 1;
                    self.done.push(letter.id);
                }
                Err(reject) => leave(report, letter, Outcome::Rejected, &reject),
            }
        }
        let Some(first) = self.done.first().filter(|_| !replay.options.dry_run) else { return Ok(()) };
        let state = replay.store.state(&replay.table.name);
        state.put(&format!("{first:016x}"), &Receipt { letters: self.done }, now()).await
    }
}

fn leave(report: &mut ReplayReport, letter: &Letter, outcome: Outcome, reject: &Reject) {
    report.counts[outcome] += 1;
    note(&mut report.left, letter, reject);
}

fn note(reasons: &mut RejectGroups, Letter { topic, message, .. }: &Letter, reject: &Reject) {
    let place = || format!("topic {topic}, partition {}, offset {}", message.partition, message.offset);
    reasons.add(reject, message.value.as_deref().unwrap_or_default(), place);
}
