//! Parquet files, read a batch of rows at a time. Only the columns that feed something are decoded.

mod delta;
mod direct;
mod group;
mod json;
mod pages;
mod panics;
mod schema;
mod wire;

use std::sync::Arc;

use arrow_array::{Array, StructArray};
use parquet::file::metadata::ColumnChunkMetaData;

pub use pages::Ranges;

use self::direct::Direct;
use self::pages::{LARGEST_READ, Pages};
use self::panics::guarded;
use self::schema::{Content, Footer};
use crate::file::typed::{Batch, BatchChunker, RowSink};
use lastword_core::error::Result;

/// The most rows that are decoded at once.
const BATCH_ROWS: u64 = 1024;

/// How far the columns together are read ahead, in chunks.
const READ_AHEAD: u64 = 16;

/// Reads one file.
pub fn read_parquet(mut output: BatchChunker<'_, '_>, file: Ranges) -> Result<()> {
    let pages = Pages::new(file, READ_AHEAD * output.chunker.chunk_bytes as u64);
    let outcome = read_groups(&mut output, &pages);
    output.chunker.digest.update(&pages.digest().to_le_bytes());
    pages.failure().map_or(outcome, |failure| Err(output.at.unreadable(failure)))
}

fn read_groups(output: &mut BatchChunker<'_, '_>, pages: &Pages) -> Result<()> {
    let footer = Footer::read(pages, output)?;
    let groups = footer.metadata.metadata().row_groups();
    let total = footer.metadata.metadata().file_metadata().num_rows().unsigned_abs();
    if groups.iter().map(|group| i128::from(group.num_rows())).sum::<i128>() != total.into() {
        return Err(output.at.damaged("Parquet", "the counts of rows in its footer do not add up"));
    }
    for (index, group) in groups.iter().enumerate().filter(|(_, group)| group.num_rows() != 0) {
        let (start, count) = (output.at.rows, group.num_rows().unsigned_abs());
        let chunks = footer.leaves.iter().filter_map(|leaf| group.columns().get(*leaf));
        let row_bytes = chunks.map(decoded_size).fold(0, u64::saturating_add) / count;
        if row_bytes > LARGEST_READ {
            return Err(output.at.refuse(format!(
                "from row {} on, its rows are on average over 32 MiB, the limit on a record's size; shorten them",
                start + 1
            )));
        }
        let batch_rows = (output.chunker.chunk_bytes as u64 / row_bytes.max(1)).clamp(1, BATCH_ROWS.min(count));
        let batches = guarded(|| group::open(pages, &footer, index, batch_rows as usize));
        let mut batches = batches.map_err(|cause| output.at.damaged("Parquet", cause))?;
        while let Some(batch) =
            guarded(|| batches.next().transpose()).map_err(|cause| output.at.damaged("Parquet", cause))?
        {
            let count = batch.num_rows() as u64;
            let done = output.at.rows + count;
            let progress = u128::from(pages.size()) * u128::from(done) / u128::from(total.max(done));
            output.push(
                Columns { rows: batch.into(), contents: Arc::clone(&footer.contents) },
                count,
                progress as u64,
            )?;
        }
        let found = output.at.rows - start;
        if found != count {
            return Err(output.at.damaged("Parquet", format!("a group of {count} rows holds {found}")));
        }
    }
    Ok(())
}

/// A value takes up to 16 bytes beside its text, however well it is packed in the file. Where values have a fixed
/// length, a null takes that too.
fn decoded_size(chunk: &ColumnChunkMetaData) -> u64 {
    let width = 16 + u64::try_from(chunk.column_descr().type_length()).unwrap_or(0);
    chunk.uncompressed_size().unsigned_abs().saturating_add(chunk.num_values().unsigned_abs().saturating_mul(width))
}

/// Decoded rows.
#[derive(Debug)]
struct Columns {
    rows: StructArray,
    contents: Arc<[Content]>,
}

impl Batch for Columns {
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
