//! One row group, split into batches by the memory that its rows will take.
//!
//! The footer tells only the average row, and a group may have a thousand huge rows among a million small ones. So
//! the rows are weighed first, and a decoder is opened for as many at a time as fit.

use std::cell::RefCell;
use std::collections::HashMap;
use std::iter;
use std::sync::Arc;

use arrow_array::RecordBatch;
use itertools::Itertools;
use lastword_core::error::Result;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::feed::Feed;
use super::leaf::{LARGEST_ROW, Leaf};
use super::pages::Pages;
use super::panics::guarded;
use super::schema::Footer;
use crate::file::typed::Position;

/// The most rows that are decoded at once.
pub const BATCH_ROWS: usize = 1024;

/// A new decoder reads the dictionaries again, so one is replaced for larger batches only after it has made so many.
const LEAST_BATCHES: usize = 64;

/// Decodes the wanted columns of one row group.
pub struct GroupReader<'a> {
    footer: &'a Footer,
    group: &'a RowGroupMetaData,
    leaves: Vec<Leaf>,
    rows: usize,
    rows_done: usize,
    /// What a batch may take beside its largest row.
    batch_bytes: u64,
    decoder: Option<Decoder>,
}

struct Decoder {
    batches: ParquetRecordBatchReader,
    batch_rows: usize,
    batches_made: usize,
}

impl Decoder {
    /// Whether to go on with it when `fitting` of the `left` rows fit into a batch.
    fn suits(&self, fitting: usize, left: usize) -> bool {
        let is_outgrown = self.batches_made >= LEAST_BATCHES && fitting >= 2 * self.batch_rows;
        self.batch_rows.min(left) <= fitting && !is_outgrown
    }
}

impl<'a> GroupReader<'a> {
    pub fn open(
        pages: &Pages,
        footer: &'a Footer,
        group: &'a RowGroupMetaData,
        batch_bytes: u64,
    ) -> ParquetResult<Self> {
        let rows = group.num_rows().unsigned_abs() as usize;
        let chunks = || footer.leaves.iter().map(|leaf| group.column(*leaf));
        let extents = chunks().map(|chunk| chunk.byte_range()).map(|(start, length)| start..start + length);
        let pages = Arc::new(pages.reading_ahead(extents.collect_vec()));
        let leaves = chunks().map(|chunk| Leaf::open(&pages, chunk, rows)).collect::<ParquetResult<_>>()?;
        Ok(Self { footer, group, leaves, rows, rows_done: 0, batch_bytes, decoder: None })
    }

    /// The next rows, which follow `at`, and about how much memory they take.
    pub fn next_batch(&mut self, at: &Position) -> Result<Option<(RecordBatch, u64)>> {
        if self.rows_done == self.rows {
            return Ok(None);
        }
        let damaged = |cause: String| at.damaged("Parquet", cause);
        let sizes = guarded(|| self.weigh()).map_err(damaged)?;
        if let Some(index) = sizes.iter().position(|size| *size > LARGEST_ROW) {
            return Err(at.refuse(format!(
                "row {} takes over {} MiB in memory, which is the limit; shorten its lists or values, or drop it",
                at.rows + index as u64 + 1,
                LARGEST_ROW >> 20
            )));
        }
        let batch = guarded(|| self.decode(sizes.len())).map_err(damaged)?;
        let bytes: u64 = sizes.iter().take(batch.num_rows()).sum();
        Ok(Some((batch, bytes)))
    }

    /// The sizes of as many of the next rows as fit into a batch, which is one at least. If a row is over the limit,
    /// they end with it.
    fn weigh(&mut self) -> ParquetResult<Vec<u64>> {
        let mut sizes = vec![0_u64; BATCH_ROWS.min(self.rows - self.rows_done)];
        for leaf in &mut self.leaves {
            let (mut fitting, mut total, mut largest) = (0_usize, 0_u64, 0_u64);
            while let Some(size) = sizes.get_mut(fitting) {
                *size = size.saturating_add(leaf.size_of_row(fitting)?);
                if *size > LARGEST_ROW {
                    sizes.truncate(fitting + 1);
                    return Ok(sizes);
                }
                // Leaving out the largest row spares a new decoder for one that stands alone among small ones.
                total += *size;
                largest = largest.max(*size);
                if total - largest > self.batch_bytes {
                    break;
                }
                fitting += 1;
            }
            sizes.truncate(fitting);
        }
        Ok(sizes)
    }

    /// Decodes some of the next `fitting` rows.
    fn decode(&mut self, fitting: usize) -> ParquetResult<RecordBatch> {
        let left = self.rows - self.rows_done;
        let mut decoder = match self.decoder.take().filter(|decoder| decoder.suits(fitting, left)) {
            Some(decoder) => decoder,
            None if fitting == left => self.new_decoder(left)?,
            // A power of two, so that rows which grow slowly need few decoders.
            None => self.new_decoder(1 << fitting.ilog2())?,
        };
        let count = decoder.batch_rows.min(left);
        let batch = decoder.batches.next().transpose()?.filter(|batch| batch.num_rows() == count);
        let batch = batch.ok_or_else(|| ParquetError::General("a group holds other rows than it counts".into()))?;
        decoder.batches_made += 1;
        self.decoder = Some(decoder);
        self.rows_done += count;
        self.leaves.iter_mut().for_each(|leaf| leaf.pass(count));
        Ok(batch)
    }

    /// A decoder that begins with the first row that is not done.
    fn new_decoder(&mut self, batch_rows: usize) -> ParquetResult<Decoder> {
        let Footer { metadata, leaves: numbers, .. } = self.footer;
        let wanted = ProjectionMask::leaves(metadata.parquet_schema(), numbers.iter().copied());
        let levels =
            parquet_to_arrow_field_levels(metadata.parquet_schema(), wanted, Some(metadata.schema().fields()))?;
        let feeds = numbers.iter().copied().zip(self.leaves.iter_mut().map(Leaf::new_feed)).collect();
        let feeds = Feeds { feeds: RefCell::new(feeds), file: metadata.metadata(), group: self.group };
        let (done, left) = (self.rows_done, self.rows - self.rows_done);
        let rest = (done > 0).then(|| RowSelection::from(vec![RowSelector::skip(done), RowSelector::select(left)]));
        let batches = ParquetRecordBatchReader::try_new_with_row_groups(&levels, &feeds, batch_rows, rest)?;
        Ok(Decoder { batches, batch_rows, batches_made: 0 })
    }
}

/// A row group as a new decoder sees it.
struct Feeds<'a> {
    /// By the number of the leaf.
    feeds: RefCell<HashMap<usize, Feed>>,
    file: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
}

impl RowGroups for Feeds<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows().unsigned_abs() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(self.feeds.borrow_mut().remove(&leaf))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.file
    }
}

struct OneChunk(Option<Feed>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}
