//! Tells a flood of bad messages from the odd one.
//!
//! Each partition has a debt. A dead letter adds one to it, and every message pays off the share that `max-rejects`
//! allows. A bad message that would take the debt past 1,000 such shares is where the table stops. At 10%:
//!
//! | Messages | Debt |
//! |---|---|
//! | 50 bad | 45.1 |
//! | 200 good | 25.1 |
//! | 83 bad | 99.8 |
//! | a bad one | would be 100.7: neither dead-lettered nor committed |
//!
//! The debt is [committed with the offset](super::note), so a restart or another member stops at the same message.

use std::collections::BTreeMap;

use tokio::sync::oneshot;

/// Debts are counted in millionths of a dead letter.
const ONE: u64 = 1_000_000;

/// A partition may have the share of this many messages at once.
const BURST: u64 = 1000;

/// How many more dead letters the partitions of one assignment may have.
#[derive(Debug, Clone)]
pub struct Allowance {
    share: u64,
    /// The highest debt, which has room for one dead letter unless the share is none.
    most: u64,
    debts: BTreeMap<i32, u64>,
}

impl Allowance {
    pub fn new(percent: f64, debts: impl IntoIterator<Item = (i32, u64)>) -> Self {
        let share = (percent / 100.0 * ONE as f64).round().max(if percent > 0.0 { 1.0 } else { 0.0 }) as u64;
        let most = if share == 0 { 0 } else { (BURST * share).max(ONE) };
        Self { share, most, debts: debts.into_iter().map(|(partition, debt)| (partition, debt.min(most))).collect() }
    }

    pub fn debt(&self, partition: i32) -> u64 {
        self.debts.get(&partition).copied().unwrap_or(0)
    }

    /// Counts a partition's next message, unless it is one bad message too many.
    pub fn admits(&mut self, partition: i32, is_bad: bool) -> bool {
        let debt = self.debts.entry(partition).or_default();
        let after = debt.saturating_sub(self.share) + if is_bad { ONE } else { 0 };
        let admitted = after <= self.most;
        if admitted {
            *debt = after;
        }
        admitted
    }
}

/// Hands the allowance from each chunk to the next. Their writes run side by side, but they are judged in order.
pub struct Queue(oneshot::Receiver<Allowance>);

/// One chunk's place in the queue. If it never passes the allowance on, no later chunk is judged.
pub struct Turn {
    pub before: oneshot::Receiver<Allowance>,
    pub after: oneshot::Sender<Allowance>,
}

impl Queue {
    pub fn new(allowance: Allowance) -> Self {
        let (sender, first) = oneshot::channel();
        // The receiver is at hand.
        let _ = sender.send(allowance);
        Self(first)
    }

    pub fn join(&mut self) -> Turn {
        let (after, next) = oneshot::channel();
        Turn { before: std::mem::replace(&mut self.0, next), after }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// How many of `count` messages are admitted.
    fn offer(allowance: &mut Allowance, partition: i32, is_bad: bool, count: usize) -> usize {
        (0..count).take_while(|_| allowance.admits(partition, is_bad)).count()
    }

    #[test]
    fn the_example_above() {
        let allowance = &mut Allowance::new(10.0, []);
        let admitted = [(true, 50), (false, 200), (true, 500)].map(|(bad, count)| offer(allowance, 0, bad, count));
        assert_eq!((admitted, allowance.debt(0)), ([50, 200, 83], 99_800_000));
        assert_eq!(offer(allowance, 1, true, 500), 111);
    }

    #[test]
    fn the_ends_of_the_range_take_none_and_all_whatever_the_debt() {
        for debt in [0, u64::MAX] {
            let [none, all] = &mut [0.0, 100.0].map(|percent| Allowance::new(percent, [(0, debt)]));
            assert_eq!([offer(none, 0, false, 9), offer(none, 0, true, 9), offer(all, 0, true, 5000)], [9, 0, 5000]);
        }
    }

    #[test]
    fn a_small_share_takes_one_bad_message_now_and_then() {
        let allowance = &mut Allowance::new(0.01, []);
        let turns = [(true, 5), (false, 9_998), (true, 1), (false, 1), (true, 5)];
        assert_eq!(turns.map(|(bad, count)| offer(allowance, 0, bad, count)), [1, 9_998, 0, 1, 1]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn it_stops_at_the_first_stretch_over_the_limit_however_often_it_restarts(
            percent in 0..6_usize,
            messages in prop::collection::vec((prop::bool::weighted(0.12), prop::bool::weighted(0.1)), 0..600),
        ) {
            let mut allowance = Allowance::new(percent as f64, []);
            let stopped_at = messages.iter().position(|(is_bad, restarts)| {
                if *restarts {
                    allowance = Allowance::new(percent as f64, [(0, allowance.debt(0))]);
                }
                !allowance.admits(0, *is_bad)
            });
            let ends_a_flood = |last: &usize| {
                let mut bad = 0;
                messages[..=*last].iter().rev().enumerate().any(|(back, (is_bad, _))| {
                    bad += usize::from(*is_bad);
                    100 * bad > percent * (1000 + back)
                })
            };
            prop_assert_eq!(stopped_at, (0..messages.len()).find(ends_a_flood));
        }
    }
}
