//! An even sample of a file's writes, taken without knowing how many will come.

use lastword_core::model::{Cells, Layout, Record, Token};

use crate::table::imports::Expectation;

/// A larger record is kept as its key alone.
const LARGEST_KEPT: usize = 4 << 10;

/// A write that is looked for in the table, to see whether its file has arrived.
pub struct Witness {
    pub token: Token,
    pub expectation: Expectation,
    pub record: Record,
    /// False if the record has only its key.
    pub is_whole: bool,
}

impl Witness {
    pub(super) fn new(token: Token, record: &Record, expectation: Expectation) -> Self {
        Self { token, expectation, record: record.clone(), is_whole: true }
    }

    /// Keeps only the key of a large record.
    pub(super) fn bounded(self, layout: &Layout) -> Self {
        if self.record.cells.as_bytes().len() <= LARGEST_KEPT {
            return self;
        }
        let key = Cells::from_bytes(self.record.cells.prefix(layout.key_len).to_vec());
        let record = Record::of_key(key, self.record.delete);
        Self { record, is_whole: false, ..self }
    }
}

/// Keeps every `stride`th item, and doubles the stride whenever it has twice `size` of them.
pub(super) struct Sample<T> {
    size: usize,
    stride: u64,
    offered: u64,
    pub items: Vec<T>,
}

impl<T> Sample<T> {
    pub fn new(size: usize) -> Self {
        Self { size, stride: 1, offered: 0, items: Vec::new() }
    }

    pub fn offer(&mut self, item: impl FnOnce() -> Option<T>) {
        if self.offered.is_multiple_of(self.stride) {
            // The next item takes the turn of one that is of no use.
            let Some(item) = item() else { return };
            self.items.push(item);
        }
        self.offered += 1;
        if self.items.len() == 2 * self.size {
            self.items = std::mem::take(&mut self.items).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_bounded_and_evenly_spread() {
        for count in [1, 7, 8, 9, 1_000, 65_537] {
            let mut sample = Sample::new(4);
            (0..count).for_each(|item| sample.offer(|| Some(item)));
            assert!(sample.items.iter().copied().eq((0..count).step_by(sample.stride as usize)), "{count}");
            assert!((count.min(4)..8).contains(&sample.items.len()), "{count}");
        }
    }
}
