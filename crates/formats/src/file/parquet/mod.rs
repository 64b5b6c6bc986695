//! Parquet files, read a batch of rows at a time. Only the columns that feed something are decoded.

mod delta;
mod direct;
mod feed;
mod group;
mod json;
mod leaf;
mod levels;
mod packed;
mod pages;
mod panics;
mod schema;
mod wire;

use std::sync::Arc;

use arrow_array::{Array, StructArray};

pub use pages::Ranges;

use self::direct::Direct;
use self::group::GroupReader;
use self::pages::Pages;
use self::panics::guarded;
use self::schema::{Content, Footer};
use crate::file::typed::{Batch, BatchChunker, RowSink};
use lastword_core::error::Result;

/// How far the columns together are read ahead, in chunks.
const READ_AHEAD: u64 = 16;

/// Reads one file.
pub fn read_parquet(mut output: BatchChunker<'_, '_>, file: Ranges) -> Result<()> {
    let pages = Pages::new(file, READ_AHEAD * output.chunker.chunk_bytes as u64, output.chunker.memory as u64);
    let outcome = read_groups(&mut output, &pages);
    output.chunker.digest.update(&pages.digest().to_le_bytes());
    if let Some(bytes) = pages.oversized() {
        let mebibytes = bytes.div_ceil(1 << 20);
        return Err(output.at.refuse(format!(
            "a page takes {mebibytes} MiB in memory, and the limit is 256 MiB or --memory; write fewer rows to a page, \
             as pyarrow does with write_batch_size=1, or load it with --memory {mebibytes}MiB"
        )));
    }
    pages.failure().map_or(outcome, |failure| Err(output.at.unreadable(failure)))
}

fn read_groups(output: &mut BatchChunker<'_, '_>, pages: &Pages) -> Result<()> {
    let footer = Footer::read(pages, output)?;
    let groups = footer.metadata.metadata().row_groups();
    let total = footer.metadata.metadata().file_metadata().num_rows().unsigned_abs();
    if groups.iter().map(|group| i128::from(group.num_rows())).sum::<i128>() != total.into() {
        return Err(output.at.damaged("Parquet", "the counts of rows in its footer do not add up"));
    }
    let batch_bytes = output.chunker.chunk_bytes as u64;
    for group in groups.iter().filter(|group| group.num_rows() != 0) {
        let reader = guarded(|| GroupReader::open(pages, &footer, group, batch_bytes));
        let mut reader = reader.map_err(|cause| output.at.damaged("Parquet", cause))?;
        while let Some((batch, bytes)) = reader.next_batch(&output.at)? {
            let count = batch.num_rows() as u64;
            let done = output.at.rows + count;
            let progress = u128::from(pages.size()) * u128::from(done) / u128::from(total.max(done));
            let columns = Columns { rows: batch.into(), bytes: bytes as usize, contents: Arc::clone(&footer.contents) };
            output.push(columns, count, progress as u64)?;
        }
    }
    Ok(())
}

/// Decoded rows.
#[derive(Debug)]
struct Columns {
    rows: StructArray,
    bytes: usize,
    contents: Arc<[Content]>,
}

impl Batch for Columns {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn write_rows(&self, rows: &mut RowSink<'_>) -> Result<()> {
        let write_json = json::json_writer(&self.rows, &mut self.contents.iter().copied());
        let write_json = write_json.map_err(|cause| rows.at.refuse(cause))?;
        let mut direct = Direct::new(&self.rows, &self.contents, rows.partitions, rows.at.mappings());
        for index in 0..self.rows.len() {
            if !direct.as_mut().map_or(Ok(false), |direct| direct.offer(index, rows))? {
                write_json(index, &mut rows.row);
                rows.push()?;
            }
        }
        Ok(())
    }
}
