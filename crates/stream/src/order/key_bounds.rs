//! An upper bound on the versions given so far, for each key of a change log. It takes a few hundred bytes.
//!
//! The few keys with the highest versions have a bound each, and all others share one. So a few rows with very late
//! dates raise only the versions of their own keys.

use serde::{Deserialize, Serialize};

use lastword_core::model::Version;

const MOST_KEYS: usize = 16;

/// The bounds, by the hash of the key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyBounds {
    /// Versions with their keys, the lowest first. All lie above `others`.
    keys: Vec<(Version, u64)>,
    others: Option<Version>,
}

impl KeyBounds {
    pub fn of(&self, key: u64) -> Option<Version> {
        self.keys.iter().find(|(_, known)| *known == key).map(|(version, _)| *version).or(self.others)
    }

    pub fn highest(&self) -> Option<Version> {
        self.keys.last().map(|(version, _)| *version).or(self.others)
    }

    pub fn add(&mut self, key: u64, version: Version) {
        if Some(version) <= self.of(key) {
            return;
        }
        self.keys.retain(|(_, known)| *known != key);
        self.keys.insert(self.keys.partition_point(|lower| *lower < (version, key)), (version, key));
        if self.keys.len() > MOST_KEYS {
            self.add_for_any_key(self.keys[0].0);
        }
    }

    pub fn add_for_any_key(&mut self, version: Version) {
        self.others = self.others.max(Some(version));
        self.keys.retain(|(higher, _)| *higher > version);
    }

    pub fn merge(&mut self, other: &Self) {
        if let Some(version) = other.others {
            self.add_for_any_key(version);
        }
        for (version, key) in &other.keys {
            self.add(*key, *version);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn one_late_row_lifts_no_other_key() {
        let mut key_bounds = KeyBounds::default();
        key_bounds.add(0, Version::from_micros(9000));
        (1..100).for_each(|key| key_bounds.add(key, Version::from_micros(key as i64)));
        assert_eq!([0, 99, 1, 500].map(|key| key_bounds.of(key).map(Version::micros)), [9000, 99, 84, 84].map(Some));
    }

    proptest! {
            #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

            #[test]
            fn a_peak_is_never_too_low_and_does_not_depend_on_the_order(
                events in prop::collection::vec((0..40_u64, (0..100_i64).prop_map(Version::from_micros), any::<bool>()), 0..200),
            ) {
                let [mut whole, mut some, mut rest]: [KeyBounds; 3] = Default::default();
                for (key, version, apart) in &events {
                    whole.add(*key, *version);
                    let part = if *apart { &mut rest } else { &mut some };
    part.add(*key, *version);
                }
                some.merge(&rest);
                prop_assert_eq!(&some, &whole);
                prop_assert!(whole.keys.len() <= MOST_KEYS);
                prop_assert!(events.iter().all(|(key, version, _)| whole.of(*key) >= Some(*version)));
            }
        }
}
