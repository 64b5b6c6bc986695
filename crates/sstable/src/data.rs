//! `Data.db`, which is compressed in chunks, and the two files that describe them.
//!
//! A chunk on disk is its length before compression, an LZ4 block, and the CRC-32 of both.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use lz4_flex::block::{compress_into, get_maximum_output_size};

use crate::files::{Component, Files, sync};

/// Bytes before compression. Only the last chunk may be shorter.
const CHUNK_LENGTH: usize = 16 << 10;

pub(crate) struct Data {
    file: BufWriter<File>,
    chunk: Vec<u8>,
    compressed: Vec<u8>,
    /// Where each chunk starts in the file.
    chunk_offsets: Vec<u64>,
    file_length: u64,
    file_checksum: crc32fast::Hasher,
    position: u64,
}

impl Data {
    pub fn create(files: &mut Files) -> io::Result<Data> {
        Ok(Data {
            file: files.create(Component::Data)?,
            chunk: Vec::with_capacity(CHUNK_LENGTH),
            compressed: vec![0; get_maximum_output_size(CHUNK_LENGTH)],
            chunk_offsets: Vec::new(),
            file_length: 0,
            file_checksum: crc32fast::Hasher::new(),
            position: 0,
        })
    }

    /// The bytes so far, before compression. The index points at such positions.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.position += bytes.len() as u64;
        while let Some((filling, rest)) = bytes.split_at_checked(CHUNK_LENGTH - self.chunk.len()) {
            self.chunk.extend_from_slice(filling);
            self.write_chunk()?;
            bytes = rest;
        }
        self.chunk.extend_from_slice(bytes);
        Ok(())
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        let length = (self.chunk.len() as u32).to_le_bytes();
        let block_length = compress_into(&self.chunk, &mut self.compressed).map_err(io::Error::other)?;
        let block = &self.compressed[..block_length];
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&length);
        checksum.update(block);

        self.chunk_offsets.push(self.file_length);
        for part in [&length, block, &checksum.finalize().to_be_bytes()] {
            self.file.write_all(part)?;
            self.file_checksum.update(part);
            self.file_length += part.len() as u64;
        }
        self.chunk.clear();
        Ok(())
    }

    /// Returns the size after compression, as a share of the size before.
    pub fn finish(mut self, files: &mut Files) -> io::Result<f64> {
        if !self.chunk.is_empty() {
            self.write_chunk()?;
        }
        files.write(Component::CompressionInfo, &[&self.compression_info()])?;
        files.write(Component::Digest, &[self.file_checksum.finalize().to_string().as_bytes()])?;
        sync(self.file)?;
        Ok(self.file_length as f64 / self.position as f64)
    }

    fn compression_info(&self) -> Vec<u8> {
        const COMPRESSOR: &str = "LZ4Compressor";
        const COMPRESSOR_OPTIONS: u32 = 0;
        /// A chunk of this length or more would be one that was stored without compression. None is.
        const LONGEST_COMPRESSED_CHUNK: i32 = i32::MAX;

        let mut out = Vec::new();
        out.extend((COMPRESSOR.len() as u16).to_be_bytes());
        out.extend(COMPRESSOR.as_bytes());
        out.extend(COMPRESSOR_OPTIONS.to_be_bytes());
        out.extend((CHUNK_LENGTH as u32).to_be_bytes());
        out.extend(LONGEST_COMPRESSED_CHUNK.to_be_bytes());
        out.extend(self.position.to_be_bytes());
        out.extend((self.chunk_offsets.len() as u32).to_be_bytes());
        out.extend(self.chunk_offsets.iter().flat_map(|offset| offset.to_be_bytes()));
        out
    }
}
