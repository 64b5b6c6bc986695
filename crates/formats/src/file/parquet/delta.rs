//! What a page of delta-encoded text will take once it is decoded.
//!
//! After its levels, such a page has a run of lengths, or two if values share prefixes. A run is a header, which
//! counts the lengths and holds the first, and then blocks of bit-packed differences.
//!
//! Damage is left for the library to name.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::levels::Sections;
use super::packed::{bits, varint};

/// The most lengths that a run of the page counts. The library makes room for them all at once.
pub fn most_lengths(page: &Page, column: &ColumnDescriptor) -> usize {
    let has_two_runs = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => false,
        Encoding::DELTA_BYTE_ARRAY => true,
        _ => return 0,
    };
    let Some((first, mut rest)) = first_run(page, column) else { return 0 };
    if !has_two_runs || first.walk(&mut rest, |_| Some(())).is_none() {
        return first.count;
    }
    first.count.max(Run::open(&mut rest).map_or(0, |second| second.count))
}

/// The bytes that values share with the value before. The page has them once, and each decoded value has a copy.
#[derive(Clone, Copy, Default)]
pub struct Prefixes {
    pub longest: u64,
    pub total: u64,
}

impl Prefixes {
    pub fn of(page: &Page, column: &ColumnDescriptor) -> Self {
        let mut prefixes = Self::default();
        if page.encoding() != Encoding::DELTA_BYTE_ARRAY {
            return prefixes;
        }
        let Some((run, mut rest)) = first_run(page, column) else { return prefixes };
        let mut length = run.first;
        run.walk(&mut rest, |Part { least_difference, width, count, bytes }| {
            for index in 0..count {
                length = length.wrapping_add(least_difference).wrapping_add(bits(bytes, index * width, width)? as i32);
                let shared = u64::try_from(length).ok()?;
                prefixes = Self { longest: prefixes.longest.max(shared), total: prefixes.total + shared };
            }
            Some(())
        });
        prefixes
    }
}

/// The first run, and what follows its header.
fn first_run<'a>(page: &'a Page, column: &ColumnDescriptor) -> Option<(Run, &'a [u8])> {
    let mut rest = Sections::of(page, column)?.values;
    let run = Run::open(&mut rest)?;
    Some((run, rest))
}

struct Run {
    count: usize,
    first: i32,
    /// A block has so many parts, each with its own width in bits.
    parts: usize,
    per_part: usize,
}

/// Differences that are packed alike.
struct Part<'a> {
    /// This is to be added to each.
    least_difference: i32,
    width: usize,
    count: usize,
    bytes: &'a [u8],
}

impl Run {
    fn open(rest: &mut &[u8]) -> Option<Self> {
        let [per_block, parts, count, first] = [varint(rest)?, varint(rest)?, varint(rest)?, varint(rest)?];
        Some(Self { count, first: signed(first), parts, per_part: per_block.checked_div(parts)? })
    }

    /// Takes the run's blocks, and hands over their parts.
    fn walk(&self, rest: &mut &[u8], mut each: impl FnMut(Part<'_>) -> Option<()>) -> Option<()> {
        let mut left = self.count.saturating_sub(1);
        while left > 0 {
            let least_difference = signed(varint(rest)?);
            for width in rest.split_off(..self.parts)? {
                if left > 0 {
                    let (width, count) = (usize::from(*width), left.min(self.per_part));
                    let bytes = rest.split_off(..self.per_part.checked_mul(width)? / 8)?;
                    each(Part { least_difference, width, count, bytes })?;
                    left -= count;
                }
            }
        }
        Some(())
    }
}

/// The lowest bit is the sign.
fn signed(zigzag: usize) -> i32 {
    let half = (zigzag >> 1) as i32;
    if zigzag & 1 == 0 { half } else { !half }
}
