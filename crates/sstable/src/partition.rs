//! The partition that is being written, as `Data.db` frames it.
//!
//! ```text
//! key, deletion, [static row, if the header has static columns], rows, end
//! ```
//!
//! Nothing of a partition is written before it has content, since Cassandra never stores an empty one.

use std::io;

use crate::Error;
use crate::data::Data;
use crate::hash::KeyHash;
use crate::index::{Blocks, Index};
use crate::times::Times;

/// Stands where the flags of another row would.
const END_OF_PARTITION: u8 = 0x01;

/// One value serves all partitions in turn, so that its buffers are allocated once.
#[derive(Default)]
pub(crate) struct Partition {
    /// Empty before the first partition.
    pub key: Vec<u8>,
    pub hash: KeyHash,
    /// Where it starts in the data, once it is open.
    start: Option<u64>,
    deletion: [u8; 12],
    has_row: bool,
    last_clustering: Vec<u8>,
    /// From the start of the partition.
    last_row_offset: u64,
    blocks: Blocks,
}

impl Partition {
    /// Goes on to the next key, once the partition before is closed.
    pub fn advance(&mut self, key: &[u8]) -> Result<(), Error> {
        if key.is_empty() {
            return Err(Error::EmptyKey);
        }
        Error::check_length("a partition key", key.len(), u16::MAX.into())?;
        let hash = KeyHash::of(key);
        if !self.key.is_empty() && (hash.token(), key) <= (self.hash.token(), self.key.as_slice()) {
            return Err(Error::PartitionOrder);
        }
        key.clone_into(&mut self.key);
        self.hash = hash;
        self.has_row = false;
        self.last_row_offset = 0;
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.start.is_some()
    }

    /// Writes the key and the deletion.
    pub fn open(&mut self, data: &mut Data, times: Times, deleted_at: Option<i64>) -> io::Result<()> {
        self.start = Some(data.position());
        self.deletion = times.partition_deletion(deleted_at);
        data.write(&(self.key.len() as u16).to_be_bytes())?;
        data.write(&self.key)?;
        data.write(&self.deletion)
    }

    /// Takes the clustering values of the next row that has anything to write.
    pub fn start_row(&mut self, clustering: &[u8]) -> Result<(), Error> {
        if self.key.is_empty() {
            return Err(Error::Misuse("a row came before its partition"));
        }
        if self.has_row && self.last_clustering == clustering {
            return Err(Error::RepeatedRow);
        }
        self.has_row = true;
        clustering.clone_into(&mut self.last_clustering);
        Ok(())
    }

    /// How far back the previous row starts, or the partition if there is none.
    pub fn distance_to_previous_row(&self, data: &Data) -> u64 {
        self.length(data) - self.last_row_offset
    }

    /// Writes the row that was started.
    pub fn write_row(&mut self, data: &mut Data, [head, body]: [&[u8]; 2]) -> io::Result<()> {
        self.last_row_offset = self.length(data);
        data.write(head)?;
        data.write(body)?;
        self.blocks.add_row(&self.last_clustering, self.last_row_offset..self.length(data));
        Ok(())
    }

    /// Ends an open partition, adds it to the index, and returns its length.
    pub fn close(&mut self, data: &mut Data, index: &mut Index) -> Result<u64, Error> {
        data.write(&[END_OF_PARTITION])?;
        let length = self.length(data);
        self.start = None;
        let blocks = self.blocks.finish(&self.last_clustering, length, &self.deletion);
        index.add(&self.key, data.position() - length, blocks)?;
        Ok(length)
    }

    fn length(&self, data: &Data) -> u64 {
        self.start.map_or(0, |start| data.position() - start)
    }
}
