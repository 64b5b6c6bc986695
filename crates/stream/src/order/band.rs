//! Keeps the versions of a table's topics apart, so that two topics never write one row at the same version.
//!
//! Each topic is ranked by itself, perhaps in another process. So the 1,000 microseconds of every millisecond are
//! divided among them:
//!
//! | Microseconds | Used by |
//! |---|---|
//! | 0 to 99 | files, and what the table's stream wrote while it had only one topic |
//! | 100 to 174 | the topic with band 0 |
//! | 175 to 249 | the topic with band 1, and so on |
//!
//! A topic that has used up its band goes on in the same band of the next millisecond.

use super::MILLISECOND;
use lastword_core::model::Version;

const FIRST_BAND_START: i64 = 100;
const WIDTH: i64 = 75;

/// The microseconds of each millisecond in which one topic's versions may lie.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Band {
    start: i64,
    end: i64,
}

impl Band {
    /// That of a table that has never had more than one topic at a time.
    pub const WHOLE: Self = Self { start: 0, end: MILLISECOND };

    /// How many numbered bands there are.
    pub const COUNT: usize = ((MILLISECOND - FIRST_BAND_START) / WIDTH) as usize;

    /// `number` must be below [`Band::COUNT`].
    pub fn numbered(number: usize) -> Self {
        let start = FIRST_BAND_START + number as i64 * WIDTH;
        Self { start, end: start + WIDTH }
    }

    /// The lowest version in the band that beats `version`.
    pub fn next_above(self, version: Version) -> Version {
        let next = version.next();
        if self == Self::WHOLE {
            return next;
        }
        match next.micros().rem_euclid(MILLISECOND) {
            within if within < self.start => next.raised_by(self.start - within),
            within if within < self.end => next,
            within => next.raised_by(MILLISECOND - within + self.start),
        }
    }

    /// The same among every `stride`th version of the band, counted from its version number `first`.
    pub fn next_above_in_stride(self, version: Version, stride: i64, first: i64) -> Version {
        let next = self.next_above(version);
        if stride == 1 {
            return next;
        }
        let (width, micros) = (self.end - self.start, next.micros());
        let number = micros.div_euclid(MILLISECOND) * width + micros.rem_euclid(MILLISECOND) - self.start;
        let number = number + (first - number).rem_euclid(stride);
        Version::from_micros(number.div_euclid(width) * MILLISECOND + self.start + number.rem_euclid(width))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn bands_share_no_version_and_each_begins_within_the_tick() {
        let mut taken = HashSet::new();
        for band in (0..Band::COUNT).map(Band::numbered) {
            let mut version = Version::from_micros(-2000);
            assert!((-1900..-1000).contains(&band.next_above(version).micros()));
            for _ in 0..4 * WIDTH {
                let next = band.next_above(version);
                assert!(next > version && next.micros() < 2000 && taken.insert(next), "{band:?}: {next:?}");
                version = next;
            }
        }
    }

    #[test]
    fn strides_share_no_version_and_stay_in_their_band() {
        for band in [Band::WHOLE, Band::numbered(2)] {
            let mut taken = HashSet::new();
            for first in 0..100 {
                let mut version = Version::from_micros(5_000);
                for _ in 0..30 {
                    let next = band.next_above_in_stride(version, 100, first);
                    assert!(next > version && band.next_above(next.previous()) == next && taken.insert(next));
                    version = next;
                }
            }
        }
    }
}
