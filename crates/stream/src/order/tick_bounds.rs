//! An upper bound on the versions given so far, for each tick and all older ones. It takes a few hundred bytes.
//!
//! It is kept as spans of ticks, each with the highest rank that was given in it:
//!
//! | Span | Rank | So a change of tick | must lie above |
//! |---|---|---|---|
//! | 1,000 to 9,000 | 2 | 4,000 | 4,002 |
//! | 5,000 to 5,000 | 1,500 | 6,000 | 6,500 |
//! | | | 20,000 | 9,002, which it does anyway |
//!
//! When there are too many spans, two are joined. That can only raise a bound, so it never breaks the order of a key.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use lastword_core::model::{MICROS_PER_SECOND, Rank, Tick, Version};

const MOST_SPANS: usize = 16;

/// A span grows to take in a later tick of its own rank if that lies this near.
const NEAR: i64 = 60 * MICROS_PER_SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Span {
    first: Tick,
    last: Tick,
    rank: Rank,
}

impl Span {
    fn covers(self, other: Self) -> bool {
        self.first <= other.first && other.last <= self.last && other.rank <= self.rank
    }

    fn joined(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last), rank: self.rank.max(other.rank) }
    }

    /// The measure by which spans are chosen for joining. High ranks weigh most, so that a burst of changes in one tick
    /// does not raise the bounds of other ticks.
    fn weight(self) -> f64 {
        (self.last.micros() as f64 - self.first.micros() as f64 + 1.0) * (self.rank.get() as f64).powi(2)
    }
}

/// The bounds, as a short list of spans.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TickBounds(Vec<Span>);

impl TickBounds {
    /// The bound for `tick`, or `None` if no change with this tick or an older one has been added.
    pub fn at(&self, tick: Tick) -> Option<Version> {
        let reached = self.0.iter().filter(|span| span.first <= tick);
        reached.map(|span| Version::of(span.last.min(tick), span.rank)).max()
    }

    pub fn last_tick(&self) -> Option<Tick> {
        self.0.iter().map(|span| span.last).max()
    }

    pub fn add(&mut self, tick: Tick, version: Version) {
        self.cover(Span { first: tick, last: tick, rank: version.rank_above(tick) });
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|span| self.cover(*span));
    }

    fn cover(&mut self, new: Span) {
        if self.0.iter().any(|span| span.covers(new)) {
            return;
        }
        let leads_up_to_it = |span: &&mut Span| {
            span.rank == new.rank && (0..=NEAR).contains(&new.first.micros().saturating_sub(span.last.micros()))
        };
        if let Some(span) = self.0.iter_mut().find(leads_up_to_it) {
            span.last = new.last;
            return;
        }
        self.0.push(new);
        if self.0.len() > MOST_SPANS {
            self.join_the_closest();
        }
    }

    fn join_the_closest(&mut self) {
        let cost = |[one, other]: &[usize; 2]| {
            let (one, other) = (self.0[*one], self.0[*other]);
            one.joined(other).weight() - one.weight() - other.weight()
        };
        let pairs = (0..self.0.len()).array_combinations().map(|pair| (cost(&pair), pair));
        if let Some((_, [kept, removed])) = pairs.min_by(|a, b| a.0.total_cmp(&b.0)) {
            self.0[kept] = self.0[kept].joined(self.0[removed]);
            self.0.remove(removed);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HOUR: i64 = 3600 * MICROS_PER_SECOND;

    fn add(tick_bounds: &mut TickBounds, tick: i64, version: i64) {
        tick_bounds.add(Tick::from_micros(tick), Version::from_micros(version));
    }

    fn at(tick_bounds: &TickBounds, tick: i64) -> Option<i64> {
        tick_bounds.at(Tick::from_micros(tick)).map(Version::micros)
    }

    #[test]
    fn the_example_above() {
        let mut tick_bounds = TickBounds::default();
        [(1000, 1002), (9000, 9002), (5000, 6500)]
            .into_iter()
            .for_each(|(tick, version)| add(&mut tick_bounds, tick, version));
        assert_eq!(
            [0, 4000, 6000, 20_000].map(|tick| at(&tick_bounds, tick)),
            [None, Some(4002), Some(6500), Some(9002)]
        );
    }

    #[test]
    fn a_burst_stays_in_its_own_tick_through_a_year_of_other_changes() {
        let mut tick_bounds = TickBounds::default();
        for hour in 0..9000 {
            add(&mut tick_bounds, hour * HOUR, hour * HOUR + if hour == 100 { 5000 } else { 1 + hour % 3 });
        }
        assert_eq!(at(&tick_bounds, 100 * HOUR), Some(100 * HOUR + 5000));
        assert!(
            [99, 101, 8000].iter().all(|hour| at(&tick_bounds, hour * HOUR) <= Some(hour * HOUR + 3)),
            "{tick_bounds:?}"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn a_floor_is_never_too_low_and_the_spans_stay_few(
            changes in prop::collection::vec((0..200_i64, 1..3000_i64, any::<bool>()), 0..200),
        ) {
            let (mut tick_bounds, mut others) = (TickBounds::default(), TickBounds::default());
            for (hour, rank, apart) in &changes {
                let target = if *apart { &mut others } else { &mut tick_bounds };
                add(target, hour * HOUR, hour * HOUR + rank);
            }
            tick_bounds.merge(&others);
            prop_assert!(tick_bounds.0.len() <= MOST_SPANS);
            for (hour, rank, _) in &changes {
                for later in [0, 1, HOUR] {
                    prop_assert!(at(&tick_bounds, hour * HOUR + later) >= Some(hour * HOUR + rank));
                }
            }
        }
    }
}
