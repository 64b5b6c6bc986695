//! A histogram of local deletion times, from which Cassandra guesses how much a compaction could drop.

/// Cassandra's own histograms have as many bins, and round as much.
const MOST_BINS: usize = 100;
const ROUNDING_SECONDS: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Bin {
    time: u64,
    count: u64,
}

#[derive(Default)]
pub(super) struct TombstoneHistogram {
    /// In order of time.
    bins: Vec<Bin>,
    /// The last time that came, and the place of the bin that took it. The cells of a row mostly share their time.
    latest: Option<(i64, usize)>,
}

impl TombstoneHistogram {
    pub fn add(&mut self, seconds: i64) {
        let place = match self.latest {
            Some((latest, place)) if latest == seconds => place,
            _ => self.bin_for(seconds.unsigned_abs().next_multiple_of(ROUNDING_SECONDS)),
        };
        self.bins[place].count += 1;
        self.latest = Some((seconds, place));
    }

    /// Finds or makes a bin. If that is one too many, the two closest bins become one.
    fn bin_for(&mut self, time: u64) -> usize {
        let place = match self.bins.binary_search_by_key(&time, |bin| bin.time) {
            Ok(place) => return place,
            Err(place) => place,
        };
        self.bins.insert(place, Bin { time, count: 0 });
        if self.bins.len() <= MOST_BINS {
            return place;
        }
        let gaps = self.bins.windows(2).map(|pair| pair[1].time - pair[0].time);
        let lower = gaps.enumerate().min_by_key(|(_, gap)| *gap).map_or(0, |(lower, _)| lower);
        let upper = self.bins.remove(lower + 1);
        self.bins[lower].absorb(upper);
        if place > lower { place - 1 } else { place }
    }

    pub fn serialize(&self, out: &mut Vec<u8>) {
        out.extend((MOST_BINS as u32).to_be_bytes());
        out.extend((self.bins.len() as u32).to_be_bytes());
        for bin in &self.bins {
            out.extend((bin.time as f64).to_be_bytes());
            out.extend(bin.count.to_be_bytes());
        }
    }
}

impl Bin {
    /// Takes in a later bin, and moves to the mean time of both. At most one of them is new, and so empty.
    fn absorb(&mut self, later: Bin) {
        self.count += later.count;
        let later_share = later.count as f64 / self.count as f64;
        self.time += ((later.time - self.time) as f64 * later_share) as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_times_fit_in_a_hundred_bins_that_keep_their_number_and_their_spread() {
        const HOUR: i64 = 3_600;
        let mut histogram = TombstoneHistogram::default();
        // Each of 5,000 hours twice, in a scattered order, and half as many tombstones long before.
        for step in 0..5_000 {
            let expiry = (10_000 + step * 1_237 % 5_000) * HOUR;
            for seconds in [expiry, expiry, 1] {
                histogram.add(seconds);
            }
        }
        let bins = &histogram.bins;
        let until =
            |hour: i64| bins.iter().filter(|bin| bin.time as i64 <= hour * HOUR).map(|bin| bin.count).sum::<u64>();
        assert_eq!((bins.len(), bins[0], until(15_000)), (MOST_BINS, Bin { time: 60, count: 5_000 }, 15_000));
        assert!(bins.is_sorted_by(|earlier, later| earlier.time < later.time));
        assert!((9_800..10_200).contains(&until(12_500)));
    }
}
