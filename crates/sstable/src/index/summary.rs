//! `Summary.db`: every 128th key with its position in `Index.db`, and the first and last key.
//!
//! A node copies the samples straight into memory, so their numbers are little-endian, unlike all around them.

use std::io;

use crate::Error;
use crate::files::{Component, Files};

/// The default of a table's `min_index_interval`. For a table with another, Cassandra makes the summary again.
const INTERVAL: u32 = 128;

/// On Cassandra's scale of 1 to 128, this says that no sample was dropped to save memory.
const FULL_SAMPLING: u32 = 128;

#[derive(Default)]
pub(super) struct Summary {
    keys: u64,
    /// Each is a key and its position.
    samples: Vec<u8>,
    sample_offsets: Vec<u32>,
    first_key: Vec<u8>,
    last_key: Vec<u8>,
}

impl Summary {
    pub fn add(&mut self, key: &[u8], index_position: u64) -> Result<(), Error> {
        if self.keys == 0 {
            key.clone_into(&mut self.first_key);
        }
        key.clone_into(&mut self.last_key);
        if self.keys.is_multiple_of(INTERVAL.into()) {
            self.sample_offsets.push(self.samples.len() as u32);
            self.samples.extend_from_slice(key);
            self.samples.extend(index_position.to_le_bytes());
            Error::check_length("the summary of an index", self.length(), i32::MAX as usize)?;
        }
        self.keys += 1;
        Ok(())
    }

    /// The bytes of the offsets and the samples.
    fn length(&self) -> usize {
        4 * self.sample_offsets.len() + self.samples.len()
    }

    pub fn finish(self, files: &mut Files) -> io::Result<()> {
        let count = self.sample_offsets.len() as u32;
        let count_at_full_sampling = count;

        let mut head = Vec::new();
        head.extend(INTERVAL.to_be_bytes());
        head.extend(count.to_be_bytes());
        head.extend((self.length() as u64).to_be_bytes());
        head.extend(FULL_SAMPLING.to_be_bytes());
        head.extend(count_at_full_sampling.to_be_bytes());
        // In the file, an offset counts from the start of the offsets themselves.
        head.extend(self.sample_offsets.iter().flat_map(|offset| (4 * count + offset).to_le_bytes()));

        let mut bounds = Vec::new();
        for key in [&self.first_key, &self.last_key] {
            bounds.extend((key.len() as u32).to_be_bytes());
            bounds.extend_from_slice(key);
        }
        files.write(Component::Summary, &[&head, &self.samples, &bounds])
    }
}
