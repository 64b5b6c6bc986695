//! The state of one pass over all the files of a load.

use std::sync::Arc;

use lastword_core::error::Result;
use xxhash_rust::xxh3::Xxh3;

use super::chunk::Chunk;
use super::options::FileOptions;

/// Splits files into chunks, numbers their rows, and keeps a digest of their content.
pub struct Chunker<'a> {
    pub(super) options: &'a Arc<FileOptions>,
    pub(super) chunk_bytes: usize,
    /// The memory of the whole load, or 0 if none is stated.
    pub(super) memory: usize,
    pub(super) each: &'a mut dyn FnMut(Chunk) -> Result<()>,
    /// How many rows the chunks so far have.
    pub(super) rows: u64,
    pub(super) digest: Xxh3,
}

impl<'a> Chunker<'a> {
    /// `each` takes the chunks in order. They have about `chunk_bytes`.
    pub fn new(
        options: &'a Arc<FileOptions>,
        chunk_bytes: usize,
        each: &'a mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Self {
        Self { options, chunk_bytes, memory: 0, each, rows: 0, digest: Xxh3::new() }
    }

    /// Lets a page of Parquet, which cannot be divided, take up to `memory` if that is more than its usual limit.
    pub fn with_memory(self, memory: usize) -> Self {
        Self { memory, ..self }
    }

    /// Of all that has been read.
    pub fn digest(&self) -> u128 {
        self.digest.digest128()
    }
}
