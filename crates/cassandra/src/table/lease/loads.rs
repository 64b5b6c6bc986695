//! The history of loads under `pause`, from which a consumer works out how far to rewind a partition. No I/O.
//!
//! Suppose that loads 6, 7 and 8 had the times 02:00, 01:00 and 03:00. A partition that last rewound for load 5 or 6
//! goes back to 01:00, one that did for load 7 goes back to 03:00, and one that did for load 8 stays.

use serde::{Deserialize, Serialize};

const LOADS_KEPT: usize = 64;

/// The numbers and `--as-of` times of a table's latest loads.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loads {
    /// Identifies this sequence of load numbers, which starts again if the lease is deleted.
    series: String,
    latest: u64,
    /// Each load's number and time, oldest first. The first entry also stands for all earlier loads, and has the
    /// earliest of their times.
    times: Vec<(u64, i64)>,
}

/// The last load for which a partition has rewound.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastRewind {
    series: String,
    load: u64,
}

impl Loads {
    pub fn latest(&self) -> u64 {
        self.latest
    }

    pub fn latest_time(&self) -> Option<i64> {
        self.times.last().map(|(_, time)| *time)
    }

    /// What a partition records once it has rewound for all these loads.
    pub fn honoured(&self) -> LastRewind {
        LastRewind { series: self.series.clone(), load: self.latest }
    }

    /// The time to which a partition must rewind: the earliest among the loads since its last rewind, if there are any.
    pub fn owed(&self, honoured: &LastRewind) -> Option<i64> {
        let last = if honoured.series == self.series { honoured.load } else { 0 };
        self.times.iter().filter(|(number, _)| *number > last).map(|(_, time)| *time).min()
    }

    /// Adds a load. The lease holder of the first load gives the series its name.
    pub(super) fn and(mut self, time: i64, holder: &str) -> Self {
        if self.latest == 0 {
            self.series = holder.into();
        }
        self.latest += 1;
        self.times.push((self.latest, time));
        if self.times.len() > LOADS_KEPT {
            let (_, oldest) = self.times.remove(0);
            self.times[0].1 = self.times[0].1.min(oldest);
        }
        self
    }

    /// Forgets the latest load's export time. Its number stays used.
    pub(super) fn without_latest(mut self) -> Self {
        self.times.retain(|(number, _)| *number != self.latest);
        self
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_number_of_another_series_counts_for_nothing() {
        let old = Loads::default().and(10, "a").and(20, "b");
        let new = Loads::default().and(30, "c");
        assert_eq!((new.owed(&old.honoured()), new.owed(&new.honoured())), (Some(30), None));
    }

    #[test]
    fn a_load_that_wrote_nothing_is_owed_nothing() {
        let first = Loads::default().and(20, "a");
        let second = first.clone().and(10, "b").without_latest();
        assert_eq!((second.owed(&first.honoured()), second.owed(&LastRewind::default())), (None, Some(20)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_bounded_history_never_rewinds_too_little(times in prop::collection::vec(0..1000_i64, 0..200)) {
            let (mut loads, mut marks) = (Loads::default(), vec![LastRewind::default()]);
            for time in &times {
                loads = loads.and(*time, "a");
                marks.push(loads.honoured());
            }
            prop_assert!(loads.times.len() <= LOADS_KEPT);
            for (seen, mark) in marks.iter().enumerate() {
                let (owed, exact) = (loads.owed(mark), times[seen..].iter().copied().min());
                if times.len() - seen < LOADS_KEPT {
                    prop_assert_eq!(owed, exact);
                } else {
                    prop_assert!(owed.is_some() && owed <= exact);
                }
            }
        }
    }
}
