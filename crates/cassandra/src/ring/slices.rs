//! The token ring in 4,096 equal slices. A load stages its rows, and shares out its work, in whole slices.

use std::ops::{Range, RangeInclusive};

use lastword_core::model::Token;

const BITS: u32 = 12;
pub const SLICES: usize = 1 << BITS;

/// Enough rows to keep many requests in flight, and few enough that progress is steady.
const ROWS_PER_SPAN: u64 = 4096;
const FEWEST_SPANS: u64 = 64;

/// The index of the slice that contains a token.
pub fn slice_of(token: Token) -> usize {
    (token.distance_from_start() >> (u64::BITS - BITS)) as usize
}

/// A run of adjacent slices. One that is processed as a unit is called a span.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Slices(pub Range<usize>);

impl Slices {
    pub const ALL: Self = Self(0..SLICES);

    pub fn holds(&self, token: Token) -> bool {
        self.0.contains(&slice_of(token))
    }

    pub fn tokens(&self) -> RangeInclusive<Token> {
        let first = |slice: usize| Token::new(i64::MIN.wrapping_add_unsigned((slice as u64) << (u64::BITS - BITS)));
        first(self.0.start)..=first(self.0.end).previous()
    }

    /// Divides the slices into `count` nearly equal parts, and returns the one at `index`.
    pub fn part(&self, index: usize, count: usize) -> Self {
        let bound = |index: usize| self.0.start + self.0.len() * index / count;
        Self(bound(index)..bound(index + 1))
    }

    /// Divides the slices into spans for a load of `rows`. They are in ring order, so that the SSTables which a node
    /// flushes hardly overlap.
    pub fn spans(&self, rows: u64) -> Vec<Self> {
        let count = (rows / ROWS_PER_SPAN).clamp(FEWEST_SPANS, SLICES as u64).next_power_of_two() as usize;
        (0..count).map(|index| self.part(index, count)).filter(|span| !span.0.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_follow_the_ring() {
        assert_eq!([i64::MIN, -1, 0, i64::MAX].map(Token::new).map(slice_of), [0, 2047, 2048, 4095]);
        assert_eq!(Slices::ALL.tokens(), Token::MIN..=Token::MAX);
        assert_eq!(Slices(2048..2049).tokens(), Token::new(0)..=Token::new((1 << 52) - 1));
    }

    #[test]
    fn spans_have_each_slice_once_and_in_order() {
        for (slices, rows) in
            [(Slices::ALL, 0), (Slices::ALL, u64::MAX), (Slices(5..8), 1_000_000), (Slices(1365..2730), 9)]
        {
            assert!(slices.spans(rows).into_iter().flat_map(|span| span.0).eq(slices.0));
        }
    }
}
