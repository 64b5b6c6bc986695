//! `Statistics.db`: what Cassandra knows of an SSTable without reading its data.
//!
//! The ranges of times must be right. A read passes over an SSTable whose newest timestamp is too old to matter, and a
//! compaction drops one whole, unread, once its last local deletion time is past. The histograms and the number of
//! keys are only estimates, for metrics and for choosing what to compact.

mod cardinality;
mod sizes;
mod tombstones;

use cardinality::Cardinality;
use sizes::SizeHistogram;
use tombstones::TombstoneHistogram;

use crate::Stamp;
use crate::filter::FALSE_POSITIVE_CHANCE;
use crate::times::NEVER;

pub(crate) struct Statistics {
    timestamps: Extremes,
    local_deletion_times: Extremes,
    ttls: Extremes,
    tombstones: TombstoneHistogram,
    partition_lengths: SizeHistogram,
    partition_cells: SizeHistogram,
    keys: Cardinality,
    cells_in_partition: u64,
    rows: u64,
    columns_in_rows: u64,
}

impl Statistics {
    pub fn new() -> Statistics {
        Statistics {
            timestamps: Extremes::NONE,
            local_deletion_times: Extremes::NONE,
            ttls: Extremes::NONE,
            tombstones: TombstoneHistogram::default(),
            // As many buckets as Cassandra 4 has.
            partition_lengths: SizeHistogram::new(150),
            partition_cells: SizeHistogram::new(118),
            keys: Cardinality::new(),
            cells_in_partition: 0,
            rows: 0,
            columns_in_rows: 0,
        }
    }

    /// Notes the times of a row marker, or of a cell with a value.
    pub fn add_write(&mut self, stamp: Stamp) {
        self.timestamps.add(stamp.timestamp);
        match stamp.expiry {
            Some(expiry) => {
                self.ttls.add(expiry.ttl.into());
                self.local_deletion_times.add(expiry.at);
                self.tombstones.add(expiry.at);
            }
            None => {
                self.ttls.add(0);
                self.local_deletion_times.add(NEVER.into());
            }
        }
    }

    /// Notes the times of the deletion of a partition, a row, or all elements of a column.
    pub fn add_deletion(&mut self, timestamp: i64, now: i32) {
        self.timestamps.add(timestamp);
        self.local_deletion_times.add(now.into());
        self.tombstones.add(now.into());
    }

    pub fn add_cell_tombstone(&mut self, timestamp: i64, now: i32) {
        self.add_deletion(timestamp, now);
        self.ttls.add(0);
    }

    pub fn add_cell(&mut self) {
        self.cells_in_partition += 1;
    }

    /// Counts a column of a row that has at least one cell.
    pub fn add_column(&mut self) {
        self.columns_in_rows += 1;
    }

    pub fn add_row(&mut self) {
        self.rows += 1;
    }

    pub fn end_partition(&mut self, key: &[u8], length: u64) {
        self.keys.add(key);
        self.partition_lengths.add(length);
        self.partition_cells.add(std::mem::take(&mut self.cells_in_partition));
    }

    /// The file: the number of its parts, a table of their kinds and offsets, and the parts. A checksum follows each.
    pub fn serialize(&self, header: &[u8], compression_ratio: f64) -> Vec<u8> {
        // A part's kind is its place in this list.
        let parts = [&validation(), &self.keys.serialize(), &self.figures(compression_ratio), header];

        let count = (parts.len() as u32).to_be_bytes();
        let mut table = Vec::new();
        let mut offset = count.len() + 4 + 8 * parts.len() + 4;
        for (kind, part) in parts.iter().enumerate() {
            table.extend((kind as u32).to_be_bytes());
            table.extend((offset as u32).to_be_bytes());
            offset += part.len() + 4;
        }

        let mut out = count.to_vec();
        out.extend(crc32fast::hash(&count).to_be_bytes());
        out.extend(&table);
        // The table's checksum covers the count too.
        out.extend(crc32fast::hash(&[&count, table.as_slice()].concat()).to_be_bytes());
        for part in parts {
            out.extend(part);
            out.extend(crc32fast::hash(part).to_be_bytes());
        }
        out
    }

    fn figures(&self, compression_ratio: f64) -> Vec<u8> {
        /// Segment -1 and offset 0.
        const NO_COMMIT_LOG_POSITION: [u8; 12] = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];
        const LEVEL: u32 = 0;
        const NOT_REPAIRED: u64 = 0;
        const EMPTY_LIST: [u8; 4] = [0; 4];
        const NO: u8 = 0;

        let mut out = Vec::new();
        self.partition_lengths.serialize(&mut out);
        self.partition_cells.serialize(&mut out);
        out.extend(NO_COMMIT_LOG_POSITION); // The upper bound.
        out.extend(self.timestamps.or(0).map(i64::to_be_bytes).as_flattened());
        for extremes in [self.local_deletion_times.or(NEVER.into()), self.ttls.or(0)] {
            out.extend(extremes.map(|seconds| (seconds as i32).to_be_bytes()).as_flattened());
        }
        out.extend(compression_ratio.to_be_bytes());
        self.tombstones.serialize(&mut out);
        out.extend(LEVEL.to_be_bytes());
        out.extend(NOT_REPAIRED.to_be_bytes());
        out.extend(EMPTY_LIST); // The lowest clustering values. With none, every slice looks into this SSTable.
        out.extend(EMPTY_LIST); // The highest.
        out.push(NO); // Counters in their old form.
        out.extend(self.columns_in_rows.to_be_bytes());
        out.extend(self.rows.to_be_bytes());
        out.extend(NO_COMMIT_LOG_POSITION); // The lower bound.
        out.extend(EMPTY_LIST); // The parts of the commit log that it covers.
        out.push(NO); // A pending repair.
        out.push(NO); // Transient replication.
        out.push(NO); // A node that wrote it.
        out
    }
}

/// What Cassandra compares with the table before it opens the SSTable.
fn validation() -> Vec<u8> {
    const PARTITIONER: &str = "org.apache.cassandra.dht.Murmur3Partitioner";
    [&(PARTITIONER.len() as u16).to_be_bytes(), PARTITIONER.as_bytes(), &FALSE_POSITIVE_CHANCE.to_be_bytes()].concat()
}

/// The lowest and the highest of some numbers.
#[derive(Clone, Copy)]
struct Extremes {
    lowest: i64,
    highest: i64,
}

impl Extremes {
    const NONE: Extremes = Extremes { lowest: i64::MAX, highest: i64::MIN };

    fn add(&mut self, number: i64) {
        self.lowest = self.lowest.min(number);
        self.highest = self.highest.max(number);
    }

    /// Both, or `default` twice if there was no number.
    fn or(self, default: i64) -> [i64; 2] {
        if self.lowest <= self.highest { [self.lowest, self.highest] } else { [default; 2] }
    }
}
