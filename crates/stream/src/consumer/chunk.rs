//! Decoded messages that are stored, and later committed, together.

use std::collections::BTreeMap;

use crate::dead_letters::dead_letter::RejectedMessage;
use crate::decode::{Decoded, DecodedMessage, TakenRank};
use crate::kafka::{Message, Offset, Offsets};
use crate::order::{OrderAtCommit, WriteAheadSummary};
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_core::model::{Counts, Outcome, Record};

const CHUNK_MESSAGES: usize = 4096;
const CHUNK_BYTES: usize = 4 << 20;

/// The message that a record came from. It is kept for the dead-letter topic, in case Cassandra refuses the record.
pub struct Origin {
    pub message: Message,
    pub rank: Option<TakenRank>,
    /// The record's tick, or its Kafka timestamp if it has none.
    pub date: Option<i64>,
}

/// A batch of consecutive messages from any of the assigned partitions.
#[derive(Default)]
pub struct Chunk {
    pub records: Vec<Record>,
    /// One for each record. It is `None` for the delete of the old row when an update has changed the primary key.
    pub origins: Vec<Option<Origin>>,
    /// The rejected messages, each with the number of records that came before it.
    pub rejects: Vec<(usize, RejectedMessage)>,
    /// The partition and offset of every message, in the order of reading.
    pub message_offsets: Vec<(i32, Offset)>,
    /// The messages that give no record, and are not rejected.
    pub passed_over: Counts,
    bytes: usize,
    /// For each partition, the offset that may be committed once the chunk is stored.
    pub ends: Offsets,
    /// The state of each partition's ordering at those offsets.
    pub snapshots: BTreeMap<i32, OrderAtCommit>,
    /// For a compacted topic, the summaries that must be saved before any record is written.
    pub ahead: Vec<(i32, WriteAheadSummary)>,
    /// The versions that ran past their tick. These too are saved before any record is written.
    pub raised_versions: Vec<RaisedVersions>,
    /// Whether some field may be meant for a column that has been added.
    pub has_unused_fields: bool,
}

impl Chunk {
    pub fn push(&mut self, message: Message, reading: DecodedMessage) {
        self.reach(message.partition, message.offset.next());
        self.message_offsets.push((message.partition, message.offset));
        self.bytes += message.size();
        let (rank, date) = (reading.taken_rank(), reading.change.map(|change| change.tick.micros()));
        if let Some(old_row) = reading.old_row {
            self.records.push(old_row);
            self.origins.push(None);
        }
        match reading.decoded {
            Decoded::Record(record) => {
                self.bytes += record.cells.as_bytes().len()
                    + record.statics.as_ref().map_or(0, |statics| statics.cells.as_bytes().len());
                self.records.push(record);
                self.origins.push(Some(Origin { date: date.or(message.timestamp_micros()), message, rank }));
            }
            Decoded::Skipped => self.passed_over[Outcome::Skipped] += 1,
            Decoded::Filtered => self.passed_over[Outcome::Filtered] += 1,
            Decoded::Rejected(reject) => {
                self.rejects.push((self.records.len(), RejectedMessage { message, reject, rank, arrival: None }))
            }
        }
    }

    /// Extends the chunk to cover a partition's offsets below `end`.
    pub fn reach(&mut self, partition: i32, end: Offset) {
        self.ends.insert(partition, end);
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.is_full_with(0, 0)
    }

    /// Whether it would be full with so many more messages and bytes.
    pub fn is_full_with(&self, messages: usize, bytes: usize) -> bool {
        self.message_offsets.len() + messages >= CHUNK_MESSAGES || self.bytes + bytes >= CHUNK_BYTES
    }
}
