//! `Filter.db`: a Bloom filter, by which a read passes over the SSTables that lack its key.

use std::io;

use crate::files::{Component, Files};
use crate::hash::KeyHash;

/// These two let about this share of absent keys through, which is Cassandra's default.
const BITS_PER_KEY: u64 = 10;
const HASHES: u32 = 5;
pub(crate) const FALSE_POSITIVE_CHANCE: f64 = 0.01;

/// The filter is a whole number of 64-bit words.
const WORD_LENGTH: usize = 8;

/// 64 MiB, for over 50 million keys. With more keys than it was made for, a filter is less useful but still right.
const MOST_WORDS: u64 = 8 << 20;

/// The bits of this many keys are set in one go, so that the processor can wait for several cache misses at once.
const BATCH: usize = 128;

pub(crate) struct Filter {
    bits: Vec<u8>,
    waiting: Vec<KeyHash>,
    keys: u64,
}

impl Filter {
    pub fn new(expected_keys: u64) -> Filter {
        let needed = expected_keys.saturating_mul(BITS_PER_KEY).div_ceil(64).clamp(1, MOST_WORDS);
        // At most an eighth more gives a number that `shrink` can halve many times.
        let words = needed.next_multiple_of(1 << needed.ilog2().saturating_sub(3));
        Filter { bits: vec![0; words as usize * WORD_LENGTH], waiting: Vec::with_capacity(BATCH), keys: 0 }
    }

    pub fn add(&mut self, hash: KeyHash) {
        self.keys += 1;
        self.waiting.push(hash);
        if self.waiting.len() == BATCH {
            self.set_waiting();
        }
    }

    fn set_waiting(&mut self) {
        for hash in self.waiting.drain(..) {
            for bit in bits_of(hash, self.bits.len()) {
                self.bits[bit / 8] |= 1 << (bit % 8);
            }
        }
    }

    pub fn finish(mut self, files: &mut Files) -> io::Result<()> {
        self.set_waiting();
        self.shrink();
        let words = (self.bits.len() / WORD_LENGTH) as u32;
        files.write(Component::Filter, &[&HASHES.to_be_bytes(), &words.to_be_bytes(), &self.bits])
    }

    /// Halves a filter that got far fewer keys than expected, since a node keeps all of it in memory.
    ///
    /// A key's bits are remainders by the filter's size, so the two halves laid over each other are the smaller filter.
    fn shrink(&mut self) {
        loop {
            let half = self.bits.len() / 2;
            if !half.is_multiple_of(WORD_LENGTH) || (half as u64) * 8 < self.keys * BITS_PER_KEY {
                return;
            }
            let (lower, upper) = self.bits.split_at_mut(half);
            for (kept, folded) in lower.iter_mut().zip(upper) {
                *kept |= *folded;
            }
            self.bits.truncate(half);
        }
    }
}

/// The bits that stand for a key, in a filter of `bytes`.
fn bits_of(hash: KeyHash, bytes: usize) -> impl Iterator<Item = usize> {
    (0..HASHES).map(move |round| {
        let number = hash.second.wrapping_add(hash.first.wrapping_mul(round.into()));
        (number.unsigned_abs() % (bytes as u64 * 8)) as usize
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_has_every_key_and_few_others_however_many_more_were_expected() {
        let hash = |key: u32| KeyHash::of(&key.to_be_bytes());
        for expected in [2_000, 5_001, 300_000] {
            let folder = tempfile::tempdir().unwrap();
            let mut files = Files::new(folder.path(), 1).unwrap();
            let mut filter = Filter::new(expected);
            (0..2_000).for_each(|key| filter.add(hash(key)));
            filter.finish(&mut files).unwrap();

            let file = std::fs::read(folder.path().join("unfinished.1.Filter.db.tmp")).unwrap();
            let (head, bits) = file.split_at(8);
            assert_eq!(head, [5, bits.len() as u32 / 8].map(u32::to_be_bytes).as_flattened());
            assert!((2_500..5_000).contains(&bits.len()));

            let passes = |key: &u32| bits_of(hash(*key), bits.len()).all(|bit| bits[bit / 8] & (1 << (bit % 8)) != 0);
            assert_eq!((0..2_000).filter(passes).count(), 2_000);
            assert!((2_000..12_000).filter(passes).count() < 130);
        }
    }
}
