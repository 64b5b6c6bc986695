//! A histogram of sizes, in which each bucket reaches a fifth higher than the one before.

use std::iter::successors;

pub(super) struct SizeHistogram {
    /// The highest size in each bucket.
    bounds: Vec<u64>,
    /// One more than there are bounds: the last counts what is above them all.
    counts: Vec<u64>,
}

impl SizeHistogram {
    pub fn new(buckets: usize) -> SizeHistogram {
        let next = |bound: &u64| Some(((*bound as f64 * 1.2).round() as u64).max(bound + 1));
        SizeHistogram { bounds: successors(Some(1), next).take(buckets).collect(), counts: vec![0; buckets + 1] }
    }

    pub fn add(&mut self, size: u64) {
        self.counts[self.bounds.partition_point(|bound| *bound < size)] += 1;
    }

    /// Each count comes after the bound below its bucket. The first has none below, and takes its own.
    pub fn serialize(&self, out: &mut Vec<u8>) {
        out.extend((self.counts.len() as u32).to_be_bytes());
        for (bucket, count) in self.counts.iter().enumerate() {
            out.extend(self.bounds[bucket.saturating_sub(1)].to_be_bytes());
            out.extend(count.to_be_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_counted_in_the_first_bucket_that_reaches_it() {
        let mut histogram = SizeHistogram::new(12);
        assert_eq!(histogram.bounds, [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17]);
        for size in [0, 1, 9, 10, 17, 18] {
            histogram.add(size);
        }
        assert_eq!(histogram.counts, [2, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 1, 1]);
    }
}
