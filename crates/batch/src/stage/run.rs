//! A run: entries in ring order, in a file of compressed blocks that is indexed by slice.
//!
//! The file has no name, so it is gone when its process ends, however that happens.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use lastword_cassandra::ring::{SLICES, Slices, slice_of};

use super::private;
use super::sortable::Encoded;

pub const BLOCK_BYTES: usize = 32 * 1024;

/// A temporary file of sorted entries.
pub struct SortedRun {
    file: File,
    /// The offset of each slice's first block, and then the file's length.
    starts: Vec<u64>,
}

impl SortedRun {
    pub fn bytes(&self) -> u64 {
        self.starts[SLICES]
    }
}

/// Writes one sorted run.
pub struct RunWriter {
    file: BufWriter<File>,
    written: u64,
    starts: Vec<u64>,
    block: Vec<u8>,
}

impl RunWriter {
    pub fn create(dir: &Path) -> io::Result<Self> {
        let file = BufWriter::with_capacity(2 * BLOCK_BYTES, private::unnamed(dir)?);
        Ok(Self { file, written: 0, starts: Vec::with_capacity(SLICES + 1), block: Vec::new() })
    }

    /// Entries must come in ring order.
    pub fn push(&mut self, entry: Encoded<'_>) -> io::Result<()> {
        let slice = slice_of(entry.token());
        if slice >= self.starts.len() || self.block.len() >= BLOCK_BYTES {
            self.end_block()?;
            self.starts.resize(slice + 1, self.written);
        }
        self.block.extend_from_slice(&(entry.0.len() as u32).to_le_bytes());
        self.block.extend_from_slice(entry.0);
        Ok(())
    }

    fn end_block(&mut self) -> io::Result<()> {
        if !self.block.is_empty() {
            let packed = lz4_flex::compress_prepend_size(&self.block);
            self.file.write_all(&(packed.len() as u32).to_le_bytes())?;
            self.file.write_all(&packed)?;
            self.written += 4 + packed.len() as u64;
            self.block.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<SortedRun> {
        self.end_block()?;
        self.starts.resize(SLICES + 1, self.written);
        Ok(SortedRun { file: self.file.into_inner()?, starts: self.starts })
    }
}

/// Walks some slices of a run, one block in memory at a time.
pub struct Cursor {
    run: Arc<SortedRun>,
    unread: Range<u64>,
    block: Vec<u8>,
    current: Range<usize>,
}

impl Cursor {
    /// A cursor on the first entry of the slices, if they have one.
    pub fn open(run: Arc<SortedRun>, slices: &Slices) -> io::Result<Option<Self>> {
        let unread = run.starts[slices.0.start]..run.starts[slices.0.end];
        let mut cursor = Self { run, unread, block: Vec::new(), current: 0..0 };
        Ok(cursor.advance()?.then_some(cursor))
    }

    pub fn current(&self) -> Encoded<'_> {
        Encoded(&self.block[self.current.clone()])
    }

    /// Moves to the next entry, and says whether there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        if self.current.end == self.block.len() {
            if self.unread.is_empty() {
                return Ok(false);
            }
            self.read_block()?;
        }
        let length = self.block[self.current.end..].first_chunk().copied().ok_or(io::ErrorKind::UnexpectedEof)?;
        let start = self.current.end + 4;
        self.current = start..start + u32::from_le_bytes(length) as usize;
        Ok(true)
    }

    fn read_block(&mut self) -> io::Result<()> {
        let mut length = [0; 4];
        self.run.file.read_exact_at(&mut length, self.unread.start)?;
        let mut packed = vec![0; u32::from_le_bytes(length) as usize];
        self.run.file.read_exact_at(&mut packed, self.unread.start + 4)?;
        self.unread.start += 4 + packed.len() as u64;
        self.block = lz4_flex::decompress_size_prepended(&packed).map_err(io::Error::other)?;
        self.current = 0..0;
        Ok(())
    }
}
