//! Remembers when a partition's messages were published, to tell whether retention has removed any since some time.
//!
//! Kafka does not say how old a removed message was. If the oldest message that it still has is from 09:00, it may
//! have removed one from 08:59, or nothing since last week. So the consumer notes the long silences that it sees.

use serde::{Deserialize, Serialize};

use crate::kafka::Offset;
use lastword_core::model::MICROS_PER_SECOND;

const SHORTEST_SILENCE: i64 = 60 * MICROS_PER_SECOND;
const MOST_SILENCES: usize = 8;

/// A long period in which the partition had no message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Silence {
    /// The offset of the message that ended it.
    offset: Offset,
    /// No message below `offset` is later than this.
    from: i64,
    until: i64,
}

/// The newest timestamp of a partition, and a few of its silences.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    /// No message so far is later than this.
    newest: Option<i64>,
    silences: Vec<Silence>,
}

impl Timeline {
    /// Records that the message at `offset` has the Kafka timestamp `published`.
    pub fn see(&mut self, offset: Offset, published: i64) {
        if let Some(from) = self.newest.filter(|newest| published.saturating_sub(*newest) >= SHORTEST_SILENCE) {
            self.silences.push(Silence { offset, from, until: published });
        }
        if self.silences.len() > MOST_SILENCES {
            // Drop the silence that is shortest for its age. The useful one lasts from the edge of retention until
            // about now.
            let worth = |one: &Silence| (one.until as f64 - one.from as f64) / (published as f64 - one.from as f64);
            self.silences.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
            self.silences.pop();
        }
        self.skip_to(published);
    }

    /// Notes that messages up to this time have been passed over.
    pub fn skip_to(&mut self, time: i64) {
        self.newest = self.newest.max(Some(time));
    }

    /// Whether every message below `start` is known to be older than `time`. All below `reached` have been seen.
    pub fn all_older(&self, start: Offset, time: i64, reached: Offset) -> bool {
        let saw_them_all = start <= reached && self.newest.is_some_and(|newest| newest < time);
        saw_them_all || self.silences.iter().any(|silence| start <= silence.offset && silence.from < time)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const HOUR: i64 = 3600 * MICROS_PER_SECOND;

    #[test]
    fn a_quiet_week_is_remembered_through_a_busy_night() {
        let mut timeline = Timeline::default();
        let times = (0..100).map(|hour| hour * HOUR).chain((0..100).map(|step| 300 * HOUR + step * HOUR / 20));
        (0..).zip(times).for_each(|(offset, time)| timeline.see(Offset::new(offset), time));
        assert!(timeline.all_older(Offset::new(100), 299 * HOUR, Offset::new(200)));
        assert!(
            !timeline.all_older(Offset::new(100), 99 * HOUR, Offset::new(200))
                && !timeline.all_older(Offset::new(101), 299 * HOUR, Offset::new(200))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_never_vouches_for_a_later_or_an_unseen_message(
            hours in prop::collection::vec(0..60_i64, 0..40), start in 0..45_usize, time in 0..60_i64,
        ) {
            let mut timeline = Timeline::default();
            (0..).zip(&hours).for_each(|(offset, hour)| timeline.see(Offset::new(offset), hour * HOUR));
            if timeline.all_older(Offset::new(start as i64), time * HOUR, Offset::new(hours.len() as i64)) {
                prop_assert!(start <= hours.len() && hours[..start].iter().all(|hour| *hour < time));
            }
        }
    }
}
