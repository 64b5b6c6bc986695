//! Parquet files, read a batch of rows at a time. Only the columns that are mapped to something are decoded.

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
mod table;
mod wire;

use std::sync::Arc;

use arrow_array::{Array, StructArray};

pub use pages::Ranges;

use self::direct::Direct;
use self::group::GroupReader;
use self::pages::Pages;
use self::panics::guarded;
use self::schema::{Content, Footer};
use self::table::TableView;
use crate::file::table_file::TableFile;
use crate::file::typed::{Batch, BatchChunker, RowSink};
use lastword_core::error::Result;

/// How far the columns together are read ahead, in chunks.
const READ_AHEAD: u64 = 16;

/// Reads one file, by itself or as a part of a `table`.
pub fn read_parquet(mut output: BatchChunker<'_, '_>, file: Ranges, table: Option<TableFile<'_>>) -> Result<()> {
    let pages = Pages::new(file, READ_AHEAD * output.chunker.chunk_bytes as u64, output.chunker.memory as u64);
    let outcome = read_groups(&mut output, &pages, table);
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

fn read_groups(output: &mut BatchChunker<'_, '_>, pages: &Pages, table: Option<TableFile<'_>>) -> Result<()> {
    let (footer, mut view) = match table {
        Some(file) => TableView::open(pages, output, file).map(|(footer, view)| (footer, Some(view)))?,
        None => (Footer::read(pages, output)?, None),
    };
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
            let stored = StructArray::from(batch);
            let (rows, deleted) = match &mut view {
                Some(view) => view.show(&stored, &output.at)?,
                None => (stored, Vec::new()),
            };
            let columns = Columns { rows, deleted, bytes: bytes as usize, contents: Arc::clone(&footer.contents) };
            output.push(columns, count, progress as u64)?;
        }
    }
    view.map_or(Ok(()), |view| view.finish(&output.at))
}

/// Decoded rows.
#[derive(Debug)]
struct Columns {
    rows: StructArray,
    /// The indexes of the rows that their table has deleted, in order. They keep their numbers, and are passed over.
    deleted: Vec<usize>,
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
            if self.deleted.binary_search(&index).is_ok() {
                rows.at.rows += 1;
            } else if !direct.as_mut().map_or(Ok(false), |direct| direct.offer(index, rows))? {
                write_json(index, &mut rows.row);
                rows.push()?;
            }
        }
        Ok(())
    }
}
