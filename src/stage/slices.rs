//! The token ring in 4,096 equal slices: the unit in which a load is stored and shared out.

use std::ops::Range;

const BITS: u32 = 12;
pub const SLICES: usize = 1 << BITS;

/// Enough rows to keep many requests in flight, and few enough that progress is steady.
const ROWS_PER_SPAN: u64 = 4096;
const FEWEST_SPANS: u64 = 64;

pub fn slice_of(token: i64) -> usize {
    (token.abs_diff(i64::MIN) >> (u64::BITS - BITS)) as usize
}

/// Neighbouring slices.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slices(pub Range<usize>);

impl Slices {
    pub const ALL: Self = Self(0..SLICES);

    /// The part numbered `index` of `count` that are as equal as can be.
    pub fn part(&self, index: usize, count: usize) -> Self {
        let bound = |index: usize| self.0.start + self.0.len() * index / count;
        Self(bound(index)..bound(index + 1))
    }

    /// Spans for a load of `rows`, in an order that jumps about the ring so that every node is busy.
    pub fn spans(&self, rows: u64) -> Vec<Self> {
        let count = (rows / ROWS_PER_SPAN).clamp(FEWEST_SPANS, SLICES as u64).next_power_of_two() as usize;
        let scattered = (0..count).map(|index| index.reverse_bits() >> (usize::BITS - count.ilog2()));
        scattered.map(|index| self.part(index, count)).filter(|span| !span.0.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn slices_follow_the_ring() {
        assert_eq!([i64::MIN, -1, 0, i64::MAX].map(slice_of), [0, 2047, 2048, 4095]);
    }

    #[test]
    fn spans_have_each_slice_once() {
        for (slices, rows) in
            [(Slices::ALL, 0), (Slices::ALL, u64::MAX), (Slices(5..8), 1_000_000), (Slices(1365..2730), 9)]
        {
            assert!(slices.spans(rows).into_iter().flat_map(|span| span.0).sorted().eq(slices.0));
        }
    }
}
