//! The pages of one row group, each checked before it is decoded: the library allocates for as many values as a
//! page claims, and a failure of that allocation cannot be caught.

use std::iter;
use std::sync::Arc;

use itertools::Itertools;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::delta;
use super::pages::Pages;
use super::schema::Footer;

/// Decodes the wanted columns of the group at `index`.
pub fn open(pages: &Pages, footer: &Footer, index: usize, batch_rows: usize) -> Result<ParquetRecordBatchReader> {
    let (file, schema) = (footer.metadata.metadata(), footer.metadata.parquet_schema());
    let group = file.row_group(index);
    let extents = footer.leaves.iter().map(|leaf| group.column(*leaf).byte_range());
    let pages = pages.reading_ahead(extents.map(|(start, length)| start..start + length).collect_vec());
    let wanted = ProjectionMask::leaves(schema, footer.leaves.iter().copied());
    let levels = parquet_to_arrow_field_levels(schema, wanted, Some(footer.metadata.schema().fields()))?;
    let group = Group { pages: Arc::new(pages), file, group };
    ParquetRecordBatchReader::try_new_with_row_groups(&levels, &group, batch_rows, None)
}

struct Group<'a> {
    pages: Arc<Pages>,
    file: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
}

impl RowGroups for Group<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let chunk = self.group.column(leaf);
        let pages = SerializedPageReader::new(Arc::clone(&self.pages), chunk, self.num_rows(), None)?;
        let checked = Checked { pages, column: chunk.column_descr_ptr(), values_left: chunk.num_values() };
        Ok(Box::new(OneChunk(Some(checked))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.file
    }
}

struct OneChunk(Option<Checked>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}

struct Checked {
    pages: SerializedPageReader<Pages>,
    column: ColumnDescPtr,
    /// Of those that the footer counts for the column.
    values_left: i64,
}

impl PageReader for Checked {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(page) = self.pages.get_next_page()? else { return Ok(None) };
        let fits = if page.is_dictionary_page() {
            // An entry takes a byte at least, but for the two booleans, which share one.
            page.num_values() as usize <= page.buffer().len() + 1
        } else {
            self.values_left = self.values_left.saturating_sub(page.num_values().into());
            self.values_left >= 0 && !delta::overcounts(&page, &self.column)
        };
        if fits { Ok(Some(page)) } else { Err(ParquetError::General("a page counts more values than it holds".into())) }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for Checked {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
