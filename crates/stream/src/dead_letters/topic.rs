//! Reads a table's dead-letter topic, to count, list or replay its dead letters.
//!
//! The topic is never changed. The ids of the dead letters that have been replayed are saved in `lastword_state`.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::dead_letter::DeadLetter;
use crate::kafka::{Brokers, Message, Offsets};
use lastword_cassandra::replay::RejectGroups;
use lastword_cassandra::store::{StateDocument, Store};
use lastword_core::config::{Config, StreamSettings};
use lastword_core::error::Result;
use lastword_core::model::{Reject, TableName};

/// `status` does not read a dead-letter topic with more messages than this.
const MOST_COUNTED: u64 = 10_000;

/// How many dead letters a table has, as `status` reports it.
#[derive(Serialize)]
pub struct DeadLetterCount {
    /// The names of the dead-letter topics, with commas between them.
    pub topic: String,
    /// The number of messages in the topic, including duplicates and those that have been replayed.
    pub held: u64,
    /// How many are still to be replayed, if they were counted.
    pub waiting: Option<u64>,
}

/// Counts a table's dead letters. `store` is needed to tell which of them have been replayed.
pub async fn count_dead_letters(
    brokers: Arc<Brokers>,
    store: Option<&Store>,
    table: &TableName,
    stream: &StreamSettings,
) -> Result<DeadLetterCount> {
    let topic = stream.dead_letter_topics().join(", ");
    let Some(dead_letters) = DeadLetterTopic::with_brokers(brokers, store, table, stream).await? else {
        return Ok(DeadLetterCount { topic, held: 0, waiting: Some(0) });
    };
    let sizes = dead_letters
        .extents
        .iter()
        .flat_map(|(_, (starts, ends))| ends.iter().map(|(partition, end)| end.distance_from(starts[partition])));
    let held = sizes.sum::<i64>().unsigned_abs();
    let waiting =
        store.filter(|_| held <= MOST_COUNTED).map(|_| dead_letters.list(&mut RejectGroups::default())).transpose()?;
    Ok(DeadLetterCount { topic, held, waiting })
}

/// The ids of some dead letters that need no further replay.
#[derive(Serialize, Deserialize)]
pub(super) struct ReplayReceipt {
    #[serde(rename = "letters")]
    pub dead_letters: Vec<u64>,
}

impl StateDocument for ReplayReceipt {
    const KIND: &'static str = "replayed";
    const FORMAT: u64 = 1;
}

/// A table's dead-letter topics, opened for listing or replaying.
pub struct DeadLetterTopic {
    pub(super) brokers: Arc<Brokers>,
    table: TableName,
    /// The topics that the table reads.
    pub(super) sources: Vec<String>,
    /// Each dead-letter topic that exists, with its partitions' start and end offsets when the command began. Later
    /// dead letters wait for the next command.
    extents: Vec<(String, (Offsets, Offsets))>,
    done: HashSet<u64>,
}

impl DeadLetterTopic {
    /// `None` if the table has no stream, or has never had a dead letter.
    pub async fn open(config: &Config, store: &Store, table: &TableName) -> Result<Option<Self>> {
        let Some(stream) = &config.table(table)?.stream else { return Ok(None) };
        let brokers = block_in_place(|| Brokers::connect(config.kafka()?))?;
        Self::with_brokers(Arc::new(brokers), Some(store), table, stream).await
    }

    /// Without `store`, every dead letter counts as not yet replayed.
    async fn with_brokers(
        brokers: Arc<Brokers>,
        store: Option<&Store>,
        table: &TableName,
        stream: &StreamSettings,
    ) -> Result<Option<Self>> {
        let mut extents = Vec::new();
        for topic in stream.dead_letter_topics() {
            extents.extend(block_in_place(|| brokers.extent(&topic))?.map(|extent| (topic, extent)));
        }
        if extents.is_empty() {
            return Ok(None);
        }
        let receipts = match store.map(|store| store.state(table)) {
            Some(state) if state.exists().await? => state.all::<ReplayReceipt>().await?,
            _ => Vec::new(),
        };
        let done = receipts.into_iter().flat_map(|(_, receipt)| receipt.dead_letters).collect();
        Ok(Some(Self { brokers, table: table.clone(), sources: stream.topics.clone(), extents, done }))
    }

    /// Calls `take` once for each dead letter that is still to be replayed, however many copies it has, and with its
    /// whole message. Returns the references whose messages are gone.
    pub(super) fn for_each_pending(&self, mut take: impl FnMut(DeadLetter) -> Result<()>) -> Result<Vec<DeadLetter>> {
        let (mut taken, mut gone) = (HashSet::new(), BTreeMap::new());
        self.for_each_copy(|mut dead_letter, pending| {
            if !pending || taken.contains(&dead_letter.id) {
                return Ok(());
            }
            if !self.fetch_if_absent(&mut dead_letter)? {
                gone.insert(dead_letter.id, dead_letter);
                return Ok(());
            }
            // A later copy is whole if the topic's limit had been raised by then.
            gone.remove(&dead_letter.id);
            taken.insert(dead_letter.id);
            take(dead_letter)
        })?;
        Ok(gone.into_values().collect())
    }

    /// Fetches the message of a reference. Returns whether the dead letter has its message now. Blocks.
    pub(super) fn fetch_if_absent(&self, dead_letter: &mut DeadLetter) -> Result<bool> {
        if dead_letter.absent_bytes.is_none() {
            return Ok(true);
        }
        let Message { partition, offset, .. } = dead_letter.message;
        let (starts, ends) = self.brokers.extent(&dead_letter.topic)?.unwrap_or_default();
        let is_held = starts.get(&partition).is_some_and(|start| *start <= offset && offset < ends[&partition]);
        if is_held && let Some(found) = self.brokers.first_in(&dead_letter.topic, partition, offset..offset.next())? {
            dead_letter.restore(found);
        }
        Ok(dead_letter.absent_bytes.is_none())
    }

    /// Calls `take` with each copy of each dead letter, and with whether it is still to be replayed.
    pub(super) fn for_each_copy(&self, mut take: impl FnMut(DeadLetter, bool) -> Result<()>) -> Result<()> {
        for (topic, (starts, ends)) in &self.extents {
            let mut from = starts.clone();
            from.retain(|partition, start| *start < ends[partition]);
            block_in_place(|| {
                self.brokers.read(topic, from, ends, |message| {
                    let dead_letter = DeadLetter::parse(message, &self.table).map_err(|error| error.within(topic))?;
                    let Some(dead_letter) = dead_letter else { return Ok(()) };
                    let pending = !self.done.contains(&dead_letter.id);
                    take(dead_letter, pending)
                })
            })?;
        }
        Ok(())
    }

    /// Adds the dead letters that are still to be replayed to `reasons`, and returns their number.
    pub fn list(&self, reasons: &mut RejectGroups) -> Result<u64> {
        let mut listed = HashSet::new();
        self.for_each_copy(|dead_letter, pending| {
            if pending && listed.insert(dead_letter.id) {
                add_reason(reasons, &dead_letter, &dead_letter.reject);
            }
            Ok(())
        })?;
        Ok(listed.len() as u64)
    }
}

/// Counts `reject` among the reasons, with the dead letter as an example of it.
pub(super) fn add_reason(reasons: &mut RejectGroups, dead_letter: &DeadLetter, reject: &Reject) {
    let DeadLetter { topic, message, absent_bytes, .. } = dead_letter;
    let origin = || {
        let note = absent_bytes.map(|bytes| format!(" ({bytes} bytes, too large to copy)")).unwrap_or_default();
        format!("topic {topic}, partition {}, offset {}{note}", message.partition, message.offset)
    };
    reasons.add(reject, message.value.as_deref().unwrap_or_default(), origin);
}
