//! The counts inside a page of delta-encoded text.
//!
//! After its levels, such a page has a run of lengths, or two if values share prefixes. A run is a header, which
//! counts the lengths and holds the first, and then blocks of bit-packed differences.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

/// Whether a run counts more lengths than its page has values. Other damage is left for the library to name.
pub fn overcounts(page: &Page, column: &ColumnDescriptor) -> bool {
    let runs = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return false,
    };
    let Some(mut rest) = after_levels(page, column) else { return false };
    for runs_after in (0..runs).rev() {
        let Some(run) = Run::open(&mut rest) else { break };
        if run.count > page.num_values() as usize {
            return true;
        }
        if runs_after == 0 || run.skip(&mut rest).is_none() {
            break;
        }
    }
    false
}

fn after_levels<'a>(page: &'a Page, column: &ColumnDescriptor) -> Option<&'a [u8]> {
    let mut rest = &page.buffer()[..];
    match *page {
        Page::DataPage { num_values, rep_level_encoding, def_level_encoding, .. } => {
            let levels = [(column.max_rep_level(), rep_level_encoding), (column.max_def_level(), def_level_encoding)];
            for (highest, encoding) in levels.into_iter().filter(|(highest, _)| *highest > 0) {
                let length = match encoding {
                    Encoding::RLE => 4 + u32::from_le_bytes(*rest.first_chunk()?) as usize,
                    _ => (num_values as usize * (highest.ilog2() as usize + 1)).div_ceil(8),
                };
                rest = rest.get(length..)?;
            }
            Some(rest)
        }
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            rest.get(rep_levels_byte_len as usize + def_levels_byte_len as usize..)
        }
        Page::DictionaryPage { .. } => None,
    }
}

struct Run {
    count: usize,
    /// A block has so many parts, each with its own width in bits.
    parts: usize,
    per_part: usize,
}

impl Run {
    fn open(rest: &mut &[u8]) -> Option<Self> {
        let [per_block, parts, count, _first] = [varint(rest)?, varint(rest)?, varint(rest)?, varint(rest)?];
        Some(Self { count, parts, per_part: per_block.checked_div(parts)? })
    }

    fn skip(&self, rest: &mut &[u8]) -> Option<()> {
        let mut left = self.count.saturating_sub(1);
        while left > 0 {
            let _least_difference = varint(rest)?;
            for width in rest.split_off(..self.parts)? {
                if left > 0 {
                    rest.split_off(..self.per_part.checked_mul(usize::from(*width))? / 8)?;
                    left = left.saturating_sub(self.per_part);
                }
            }
        }
        Some(())
    }
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let bytes = rest.split_off(..=rest.iter().position(|byte| *byte < 0x80)?)?;
    Some(bytes.iter().rfold(0, |high, byte| high << 7 | usize::from(byte & 0x7f)))
}
