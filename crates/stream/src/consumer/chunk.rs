//! Decoded messages that are stored, and later committed, together.

use std::collections::BTreeMap;

use crate::dead_letters::letter::Aside;
use crate::decode::{Decoded, Reading, TakenRank};
use crate::kafka::{Message, Offsets};
use crate::order::{Ahead, Seal};
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_core::model::Record;

const CHUNK_MESSAGES: usize = 4096;
const CHUNK_BYTES: usize = 4 << 20;

/// The message of a record, in case Cassandra refuses it.
pub struct Origin {
    pub message: Message,
    pub rank: Option<TakenRank>,
    /// The record's tick, or its Kafka timestamp if it has none.
    pub date: Option<i64>,
}

#[derive(Default)]
pub struct Chunk {
    pub records: Vec<Record>,
    /// One for each record; `None` for the delete of a row that an update has left.
    pub origins: Vec<Option<Origin>>,
    /// Each with the number of records that came before it.
    pub rejects: Vec<(usize, Aside)>,
    /// The partition and offset of every message, in the order of reading.
    pub trail: Vec<(i32, i64)>,
    pub skipped: usize,
    bytes: usize,
    pub ends: Offsets,
    /// How the order stands at those ends.
    pub seals: BTreeMap<i32, Seal>,
    /// To be stored before any record is.
    pub ahead: Vec<(i32, Ahead)>,
    pub leads: Vec<RaisedVersions>,
    /// Whether some field may be meant for a column that has been added.
    pub has_unused_fields: bool,
}

impl Chunk {
    pub fn push(&mut self, message: Message, reading: Reading) {
        self.reach(message.partition, message.offset + 1);
        self.trail.push((message.partition, message.offset));
        self.bytes += message.size();
        let (rank, date) = (reading.taken_rank(), reading.change.map(|change| change.tick.micros()));
        if let Some(old_row) = reading.old_row {
            self.records.push(old_row);
            self.origins.push(None);
        }
        match reading.decoded {
            Decoded::Record(record) => {
                self.bytes += record.cells.as_bytes().len();
                self.records.push(record);
                self.origins.push(Some(Origin { date: date.or(message.timestamp_micros()), message, rank }));
            }
            Decoded::Skipped => self.skipped += 1,
            Decoded::Rejected(reject) => {
                self.rejects.push((self.records.len(), Aside { message, reject, rank, arrival: None }))
            }
        }
    }

    /// Makes the chunk answer for a partition's offsets up to `end`.
    pub fn reach(&mut self, partition: i32, end: i64) {
        self.ends.insert(partition, end);
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.trail.len() >= CHUNK_MESSAGES || self.bytes >= CHUNK_BYTES
    }
}
