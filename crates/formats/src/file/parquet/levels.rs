//! Where the rows of a page begin.
//!
//! Each value of a list or a map has a repetition level, which is 0 for the first value of a row. The rows `[a, b, c]`
//! and `[d]` have the levels 0, 1, 1, 0. Levels are stored in runs, so a few bytes can stand for billions of values.

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::packed::{bits, varint};

/// The parts of a data page. Between them lie its definition levels, which mark the nulls.
pub struct Sections<'a> {
    repetition_levels: &'a [u8],
    pub values: &'a [u8],
}

impl<'a> Sections<'a> {
    /// `None` if the page is too short for them.
    pub fn of(page: &'a Page, column: &ColumnDescriptor) -> Option<Self> {
        let mut rest: &[u8] = page.buffer();
        match *page {
            Page::DataPage { num_values, rep_level_encoding, def_level_encoding, .. } => {
                let repetition_levels = take_levels(&mut rest, num_values, column.max_rep_level(), rep_level_encoding)?;
                take_levels(&mut rest, num_values, column.max_def_level(), def_level_encoding)?;
                Some(Self { repetition_levels, values: rest })
            }
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                let repetition_levels = rest.split_off(..rep_levels_byte_len as usize)?;
                Some(Self { repetition_levels, values: rest.get(def_levels_byte_len as usize..)? })
            }
            Page::DictionaryPage { .. } => None,
        }
    }
}

fn take_levels<'a>(rest: &mut &'a [u8], count: u32, highest: i16, encoding: Encoding) -> Option<&'a [u8]> {
    let length = match encoding {
        _ if highest == 0 => 0,
        Encoding::RLE => u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?) as usize,
        _ => (count as usize * width_of(highest)).div_ceil(8),
    };
    rest.split_off(..length)
}

/// How many bits a level takes.
fn width_of(highest: i16) -> usize {
    highest.ilog2() as usize + 1
}

/// The repetition levels of one page that have not been taken yet. A method answers `None` if they are damaged.
#[derive(Default)]
pub struct Levels {
    data: Bytes,
    width: usize,
    /// The first bit of `data` that has not been read.
    bit: usize,
    left: usize,
    /// The next level, and how often it is known to come.
    level: u32,
    repeats: usize,
    /// How many bit-packed levels follow those, before the header of the next run.
    packed: usize,
}

impl Levels {
    pub fn of(page: &Page, column: &ColumnDescriptor) -> Option<Self> {
        let left = page.num_values() as usize;
        if column.max_rep_level() == 0 {
            return Some(Self { left, repeats: left, ..Self::default() });
        }
        // The oldest encoding is one bit-packed run with no header.
        let has_no_header =
            matches!(page, Page::DataPage { rep_level_encoding, .. } if *rep_level_encoding != Encoding::RLE);
        Some(Self {
            data: page.buffer().slice_ref(Sections::of(page, column)?.repetition_levels),
            width: width_of(column.max_rep_level()),
            left,
            packed: if has_no_header { left } else { 0 },
            ..Self::default()
        })
    }

    pub fn is_empty(&self) -> bool {
        self.left == 0
    }

    /// Whether there is a next value, and it belongs to the same row as the one before.
    pub fn continues_row(&mut self) -> Option<bool> {
        Some(!self.is_empty() && self.next_level()? > 0)
    }

    /// Takes the values that the page has of its next row, and counts them. It must have one.
    pub fn take_row(&mut self) -> Option<usize> {
        self.next_level()?;
        self.take(1);
        Some(1 + self.take_rest_of_row()?)
    }

    /// Takes the values before the next row begins, and counts them.
    pub fn take_rest_of_row(&mut self) -> Option<usize> {
        let before = self.left;
        while self.continues_row()? {
            self.take(self.repeats.min(self.left));
        }
        Some(before - self.left)
    }

    fn take(&mut self, count: usize) {
        self.repeats -= count;
        self.left -= count;
    }

    fn next_level(&mut self) -> Option<u32> {
        while self.repeats == 0 {
            if self.packed == 0 {
                self.open_run()?;
            } else {
                (self.level, self.repeats) = (bits(&self.data, self.bit, self.width)?, 1);
                self.bit += self.width;
                self.packed -= 1;
            }
        }
        Some(self.level)
    }

    /// An even header counts the repeats of the level in the next byte. An odd one counts groups of eight packed levels.
    fn open_run(&mut self) -> Option<()> {
        let mut rest = self.data.get(self.bit / 8..)?;
        let header = varint(&mut rest).filter(|header| *header > 0)?;
        if header & 1 == 0 {
            (self.level, self.repeats) = (u32::from(*rest.split_off_first()?), header / 2);
        } else {
            self.packed = (header / 2).checked_mul(8)?;
        }
        self.bit = 8 * (self.data.len() - rest.len());
        Some(())
    }
}
