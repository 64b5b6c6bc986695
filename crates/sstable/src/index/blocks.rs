//! The index of the rows of a wide partition, which Cassandra calls its promoted index.
//!
//! The rows are split into blocks of about 64 KiB. A slice finds its first block by the clustering values at each
//! block's ends, and a reversed slice reads block by block from the back. Every offset here counts from the start
//! of the partition.

use std::ops::Range;

use crate::vint;

/// A block ends with the row that brings it to this length. Its length is stored as the distance from this.
const BLOCK_LENGTH: u64 = 64 << 10;

/// Says that clustering values are those of a row, and not the bound of a range.
const KIND_ROW: u8 = 4;

/// Says that no deletion of a range of rows goes on past the block.
const NO_OPEN_DELETION: u8 = 0;

/// The blocks of one partition at a time.
#[derive(Default)]
pub(crate) struct Blocks {
    first_row_offset: u64,
    /// Where the block starts that is being filled.
    open_block: Option<u64>,
    descriptions: Vec<u8>,
    description_offsets: Vec<u32>,
    serialized: Vec<u8>,
}

impl Blocks {
    pub fn add_row(&mut self, clustering: &[u8], row: Range<u64>) {
        if self.description_offsets.is_empty() {
            self.first_row_offset = row.start;
        }
        if self.open_block.is_none() {
            self.open_block = Some(row.start);
            self.description_offsets.push(self.descriptions.len() as u32);
            self.put_clustering(clustering);
        }
        if self.open_block.is_some_and(|start| row.end - start >= BLOCK_LENGTH) {
            self.close_block(clustering, row.end);
        }
    }

    /// Ends a partition of `length`, and returns what its index entry says of its blocks: nothing, unless there are several.
    pub fn finish(&mut self, last_clustering: &[u8], length: u64, partition_deletion: &[u8]) -> &[u8] {
        self.close_block(last_clustering, length);
        self.serialized.clear();
        if self.description_offsets.len() > 1 {
            vint::put(&mut self.serialized, self.first_row_offset);
            self.serialized.extend_from_slice(partition_deletion);
            vint::put(&mut self.serialized, self.description_offsets.len() as u64);
            self.serialized.extend_from_slice(&self.descriptions);
            self.serialized.extend(self.description_offsets.iter().flat_map(|offset| offset.to_be_bytes()));
        }
        self.descriptions.clear();
        self.description_offsets.clear();
        &self.serialized
    }

    fn close_block(&mut self, last_clustering: &[u8], end: u64) {
        let Some(start) = self.open_block.take() else { return };
        self.put_clustering(last_clustering);
        vint::put(&mut self.descriptions, start);
        vint::put_signed(&mut self.descriptions, (end - start) as i64 - BLOCK_LENGTH as i64);
        self.descriptions.push(NO_OPEN_DELETION);
    }

    fn put_clustering(&mut self, clustering: &[u8]) {
        self.descriptions.push(KIND_ROW);
        self.descriptions.extend_from_slice(clustering);
    }
}
