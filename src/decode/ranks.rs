//! Ranks: the order of one key's records within one tick.
//!
//! A record's rank is 1 plus the number of records with its key and tick among the previous `width`
//! offsets of its partition. With a width of 4, all in one tick:
//!
//! | Offset | Key | Counted | Rank |
//! |---|---|---|---|
//! | 10 | a | | 1 |
//! | 11 | b | | 1 |
//! | 13 | a | 10 | 2 |
//! | 14 | a | 10, 13 | 3 |
//! | 16 | b | 11 is too far back | 1 |
//!
//! A rank depends on the log alone, not on earlier ranks or on where reading began. A consumer that takes
//! over at offset 14 reads 10 to 13 again, and gives 14 the same rank.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A record's rank among those with the same `tie`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rank {
    pub tie: u64,
    pub rank: i64,
}

/// The hash of a key and a tick. Dead letters keep it.
pub fn tie(key: &[u8], tick: i64) -> u64 {
    // Seeds that lie close together, as ticks do, are spread by a hash of their own.
    xxh3_64_with_seed(key, xxh3_64_with_seed(&tick.to_be_bytes(), 0))
}

/// The keys and ticks of a partition's last offsets.
pub struct Window {
    width: i64,
    /// Each record's offset, and the hash of its key and tick.
    recent: VecDeque<(i64, u64)>,
    counts: HashMap<u64, u32>,
}

impl Window {
    pub fn new(width: i64) -> Self {
        Self { width, recent: VecDeque::new(), counts: HashMap::new() }
    }

    /// Adds a record, which must lie after all those added so far, and gives its rank.
    pub fn rank(&mut self, offset: i64, key: &[u8], tick: i64) -> Rank {
        while let Some((_, old)) = self.recent.pop_front_if(|(old, _)| *old < offset - self.width) {
            if let Entry::Occupied(mut count) = self.counts.entry(old) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
        let tie = tie(key, tick);
        self.recent.push_back((offset, tie));
        let count = self.counts.entry(tie).or_default();
        *count += 1;
        Rank { tie, rank: i64::from(*count) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// An offset, a key and a tick.
    type Line = (i64, u8, i64);

    fn ranks(log: &[Line], width: i64) -> Vec<i64> {
        let mut window = Window::new(width);
        log.iter().map(|(offset, key, tick)| window.rank(*offset, &[*key], *tick).rank).collect()
    }

    fn logs_with_gaps() -> impl Strategy<Value = Vec<Line>> {
        prop::collection::vec((1..4_i64, 0..3_u8, 0..3_i64), 1..60).prop_map(|mut log| {
            (1..log.len()).for_each(|i| log[i].0 += log[i - 1].0);
            log
        })
    }

    #[test]
    fn the_worked_example() {
        let log = [(10, b'a', 0), (11, b'b', 0), (13, b'a', 0), (14, b'a', 0), (16, b'b', 0)];
        assert_eq!(ranks(&log, 4), [1, 1, 2, 3, 1]);
    }

    #[test]
    fn the_window_forgets_what_it_has_passed() {
        let mut window = Window::new(10);
        for offset in 0..1000_i64 {
            window.rank(offset, &offset.to_be_bytes(), 0);
        }
        assert_eq!((window.recent.len(), window.counts.len()), (11, 11));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn a_rank_is_the_plain_count(log in logs_with_gaps(), width in 1..40_i64) {
            let counted = log.iter().map(|(offset, key, tick)| {
                let ties = log.iter().filter(|other| (other.1, other.2) == (*key, *tick));
                1 + ties.filter(|other| (offset - width..*offset).contains(&other.0)).count() as i64
            });
            prop_assert_eq!(ranks(&log, width), counted.collect::<Vec<_>>());
        }

        #[test]
        fn a_restart_at_any_offset_gives_the_same_ranks(log in logs_with_gaps(), width in 1..40_i64) {
            let unbroken = ranks(&log, width);
            for restart in 0..=log[log.len() - 1].0 {
                let read_from = log.partition_point(|line| line.0 < restart - width);
                let written_from = log.partition_point(|line| line.0 < restart);
                let again = ranks(&log[read_from..], width);
                prop_assert_eq!(&again[written_from - read_from..], &unbroken[written_from..]);
            }
        }
    }
}
