//! One column of a row group: checks each page, and weighs each row, before the library decodes them.
//!
//! The library allocates for as many values as a page claims, and a failure of that allocation cannot be caught.

use std::collections::VecDeque;
use std::sync::Arc;

use parquet::basic::{ConvertedType, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::delta::{self, Prefixes};
use super::feed::{DataPage, Feed, HeldPages};
use super::levels::Levels;
use super::pages::Pages;

/// The most memory that one decoded row may take.
pub const LARGEST_ROW: u64 = 128 << 20;

/// What a decoded value or null takes beside its own bytes, however well it is packed in the file.
const VALUE_BYTES: u64 = 16;

/// What each list or map around a value adds to that.
const NESTING_BYTES: u64 = 4;

/// What the library holds for each value of a delta-encoded page: the lengths of its prefix and of its rest.
const LENGTH_BYTES: u64 = 8;

pub struct Leaf {
    file: Arc<Pages>,
    source: SerializedPageReader<Pages>,
    column: ColumnDescPtr,
    /// Of those that the footer counts for the column.
    values_left: i64,
    group_rows: usize,
    rows_weighed: usize,
    /// The sizes of the rows that are weighed and not yet decoded.
    sizes: VecDeque<u64>,
    /// What each value takes, beside its share of its page.
    value_bytes: u64,
    /// Of the last page that was read.
    unweighed: Unweighed,
    held: HeldPages,
}

/// The values of a page that no weighed row has.
#[derive(Default)]
struct Unweighed {
    levels: Levels,
    value_bytes: u64,
    prefixes: Prefixes,
}

impl Unweighed {
    /// The size of the values that `take` takes.
    fn weigh(&mut self, take: fn(&mut Levels) -> Option<usize>) -> Result<u64> {
        let count = take(&mut self.levels).ok_or_else(damaged_levels)? as u64;
        let prefixes = count.saturating_mul(self.prefixes.longest).min(self.prefixes.total);
        Ok(count.saturating_mul(self.value_bytes).saturating_add(prefixes))
    }
}

impl Leaf {
    pub fn open(file: &Arc<Pages>, chunk: &ColumnChunkMetaData, group_rows: usize) -> Result<Self> {
        let column = chunk.column_descr_ptr();
        // Where values have a fixed length, a null takes that too.
        let fixed_length = u64::try_from(column.type_length()).unwrap_or(0);
        Ok(Self {
            file: Arc::clone(file),
            source: SerializedPageReader::new(Arc::clone(file), chunk, group_rows, None)?,
            value_bytes: VALUE_BYTES + fixed_length + NESTING_BYTES * u64::from(column.max_rep_level().unsigned_abs()),
            column,
            values_left: chunk.num_values(),
            group_rows,
            rows_weighed: 0,
            sizes: VecDeque::new(),
            unweighed: Unweighed::default(),
            held: HeldPages::default(),
        })
    }

    /// About how much memory a row will take in this column. The first row that is not yet decoded has the `index` 0.
    /// Weighing stops within a row that is over [`LARGEST_ROW`], so no later one may be asked for.
    pub fn size_of_row(&mut self, index: usize) -> Result<u64> {
        while self.sizes.len() <= index {
            let size = self.weigh_next_row()?;
            self.sizes.push_back(size);
        }
        Ok(self.sizes[index])
    }

    /// Takes note that the next `count` rows are decoded.
    pub fn pass(&mut self, count: usize) {
        self.sizes.drain(..count);
        self.held.release(self.rows_weighed - self.sizes.len());
    }

    pub fn new_feed(&mut self) -> Feed {
        self.held.new_feed()
    }

    fn weigh_next_row(&mut self) -> Result<u64> {
        if !self.has_values()? {
            return Err(damaged("a column has fewer rows than its group"));
        }
        self.rows_weighed += 1;
        let mut size = self.unweighed.weigh(Levels::take_row)?;
        // A list may go on in the next page.
        while size <= LARGEST_ROW && self.is_repeated() && self.unweighed.levels.is_empty() && self.read_page()? {
            size = size.saturating_add(self.unweighed.weigh(Levels::take_rest_of_row)?);
        }
        if size <= LARGEST_ROW && self.rows_weighed == self.group_rows && self.has_values()? {
            return Err(damaged("a column has more rows than its group"));
        }
        Ok(size)
    }

    fn is_repeated(&self) -> bool {
        self.column.max_rep_level() > 0
    }

    fn has_values(&mut self) -> Result<bool> {
        Ok(!self.unweighed.levels.is_empty() || self.read_page()?)
    }

    /// Reads up to the next page that has values, and answers whether there is one.
    fn read_page(&mut self) -> Result<bool> {
        while let Some(page) = self.source.get_next_page()? {
            if page.is_dictionary_page() {
                self.add_dictionary(page)?;
            } else if page.num_values() > 0 {
                return self.add_values(page).map(|()| true);
            }
        }
        Ok(false)
    }

    fn add_dictionary(&mut self, page: Page) -> Result<()> {
        // An entry takes a byte at least, but for the two booleans, which share one.
        if page.num_values() as usize > page.buffer().len() + 1 {
            return Err(overcounted());
        }
        // Text and bytes are views into the dictionary, but the digits of a decimal are copied.
        let column = &self.column;
        if column.physical_type() == Physical::BYTE_ARRAY && column.converted_type() == ConvertedType::DECIMAL {
            self.value_bytes += longest_entry(page.buffer());
        }
        self.held.add_dictionary(page)
    }

    fn add_values(&mut self, page: Page) -> Result<()> {
        let (count, lengths) = (u64::from(page.num_values()), delta::most_lengths(&page, &self.column) as u64);
        self.values_left = self.values_left.saturating_sub(page.num_values().into());
        if self.values_left < 0 || lengths > count {
            return Err(overcounted());
        }
        self.file.check_page_size(lengths * LENGTH_BYTES)?;

        let mut levels = Levels::of(&page, &self.column).ok_or_else(damaged_levels)?;
        let continues_row = levels.continues_row().ok_or_else(damaged_levels)?;
        let value_bytes = self.value_bytes + (page.buffer().len() as u64).div_ceil(count);
        self.unweighed = Unweighed { levels, value_bytes, prefixes: Prefixes::of(&page, &self.column) };
        let is_last = self.is_repeated() && (self.values_left == 0 || self.source.peek_next_page()?.is_none());
        self.held.add(DataPage { page, rows_before: self.rows_weighed, continues_row, is_last });
        Ok(())
    }
}

/// In a dictionary of byte strings, each follows its length.
fn longest_entry(mut entries: &[u8]) -> u64 {
    let mut longest = 0;
    while let Some((length, rest)) = entries.split_first_chunk() {
        let length = u32::from_le_bytes(*length);
        let Some(rest) = rest.get(length as usize..) else { break };
        (longest, entries) = (length.max(longest), rest);
    }
    longest.into()
}

fn damaged(cause: &str) -> ParquetError {
    ParquetError::General(cause.into())
}

fn damaged_levels() -> ParquetError {
    damaged("a page has fewer levels than values")
}

fn overcounted() -> ParquetError {
    damaged("a page counts more values than it holds")
}
