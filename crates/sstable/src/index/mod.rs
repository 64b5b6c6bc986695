//! `Index.db`: an entry for each partition, in the order of the data.
//!
//! ```text
//! entry: key, position in the data, length of the rest, [the blocks of a wide partition]
//! ```

mod blocks;
mod summary;

use std::fs::File;
use std::io::{self, BufWriter, Write};

pub(crate) use blocks::Blocks;
use summary::Summary;

use crate::files::{Component, Files, sync};
use crate::{Error, vint};

pub(crate) struct Index {
    file: BufWriter<File>,
    position: u64,
    entry: Vec<u8>,
    summary: Summary,
}

impl Index {
    pub fn create(files: &mut Files) -> io::Result<Index> {
        let file = files.create(Component::Index)?;
        Ok(Index { file, position: 0, entry: Vec::new(), summary: Summary::default() })
    }

    /// `blocks` is from [`Blocks::finish`].
    pub fn add(&mut self, key: &[u8], data_position: u64, blocks: &[u8]) -> Result<(), Error> {
        Error::check_length("the index of one partition", blocks.len(), i32::MAX as usize)?;
        self.summary.add(key, self.position)?;

        self.entry.clear();
        self.entry.extend((key.len() as u16).to_be_bytes());
        self.entry.extend_from_slice(key);
        vint::put(&mut self.entry, data_position);
        vint::put_bytes(&mut self.entry, blocks);
        self.position += self.entry.len() as u64;
        Ok(self.file.write_all(&self.entry)?)
    }

    pub fn finish(self, files: &mut Files) -> io::Result<()> {
        sync(self.file)?;
        self.summary.finish(files)
    }
}
