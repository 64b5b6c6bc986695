//! Enforces `max-rejects`: an occasional bad message is dead-lettered, but a long run of them stops the table.
//!
//! Each partition has a leaky bucket. A dead letter raises its *reject level* by one, and every message lowers it by
//! the share that `max-rejects` allows. The table stops at the bad message that would take the level past 1,000 such
//! shares. At 10%, the limit is 100:
//!
//! | Messages | Reject level |
//! |---|---|
//! | 50 bad | 45.1 |
//! | 200 good | 25.1 |
//! | 83 bad | 99.8 |
//! | a bad one | would be 100.7: neither dead-lettered nor committed |
//!
//! The level is committed with the offset, so a restart or another member stops at the same message.

use std::collections::BTreeMap;

use tokio::sync::oneshot;

use super::dead_letter::RejectedMessage;
use crate::kafka::Message;
use lastword_core::error::{Code, Error};
use lastword_core::model::TableName;

/// Levels are counted in millionths of a dead letter.
const ONE: u64 = 1_000_000;

/// The bucket holds the shares of this many messages.
const BURST: u64 = 1000;

/// How many more dead letters the partitions of one assignment may have.
#[derive(Debug, Clone)]
pub struct RejectBudget {
    share: u64,
    /// The size of the bucket. It holds at least one dead letter, unless `max-rejects` is zero.
    highest_level: u64,
    reject_levels: BTreeMap<i32, u64>,
}

impl RejectBudget {
    pub fn new(percent: f64, reject_levels: impl IntoIterator<Item = (i32, u64)>) -> Self {
        let rounded = (percent / 100.0 * ONE as f64).round() as u64;
        // A tiny percentage must not round down to "no dead letters at all".
        let share = if percent > 0.0 { rounded.max(1) } else { rounded };
        let highest_level = if share == 0 { 0 } else { (BURST * share).max(ONE) };
        Self {
            share,
            highest_level,
            reject_levels: reject_levels
                .into_iter()
                .map(|(partition, reject_level)| (partition, reject_level.min(highest_level)))
                .collect(),
        }
    }

    pub fn reject_level(&self, partition: i32) -> u64 {
        self.reject_levels.get(&partition).copied().unwrap_or(0)
    }

    /// Counts a partition's next message. Returns false, and counts nothing, if it would exceed the budget.
    pub fn try_count(&mut self, partition: i32, is_bad: bool) -> bool {
        let reject_level = self.reject_levels.entry(partition).or_default();
        let after = reject_level.saturating_sub(self.share) + if is_bad { ONE } else { 0 };
        let admitted = after <= self.highest_level;
        if admitted {
            *reject_level = after;
        }
        admitted
    }
}

/// Logs the message that the budget has no room for, and returns the error that stops the table.
pub fn exceeded_by(rejected: &RejectedMessage, table: &TableName, topic: &str, max_rejects: f64) -> Error {
    let RejectedMessage { message: Message { partition, offset, .. }, reject, .. } = rejected;
    tracing::warn!("{}: the message at offset {offset} of partition {partition} is bad: {reject}", table);
    Error::new(
        Code::DeadLetters,
        format!(
            "too many bad messages: partition {partition} of topic `{topic}` has more than `max-rejects` \
             ({max_rejects}%) allows, and stays uncommitted from offset {offset}, whose error is in the log. `lastword \
             rejects list {}` shows those before it. Fix the settings or the table and start again; or, to dead-letter \
             the rest, set max-rejects = \"100%\" in the stream section until they are past",
            table
        ),
    )
}

/// Passes the budget from each chunk to the next. Chunks are written concurrently, but must be counted in order.
pub struct BudgetRelay(oneshot::Receiver<RejectBudget>);

/// One chunk's link in the relay. If it never passes the budget on, no later chunk is dead-lettered or committed.
pub struct BudgetTurn {
    pub before: oneshot::Receiver<RejectBudget>,
    pub after: oneshot::Sender<RejectBudget>,
}

impl BudgetRelay {
    pub fn new(budget: RejectBudget) -> Self {
        let (sender, first) = oneshot::channel();
        // This cannot fail, because the receiver is still alive.
        let _ = sender.send(budget);
        Self(first)
    }

    pub fn join(&mut self) -> BudgetTurn {
        let (after, next) = oneshot::channel();
        BudgetTurn { before: std::mem::replace(&mut self.0, next), after }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// How many of `count` messages are admitted.
    fn offer(budget: &mut RejectBudget, partition: i32, is_bad: bool, count: usize) -> usize {
        (0..count).take_while(|_| budget.try_count(partition, is_bad)).count()
    }

    #[test]
    fn the_example_above() {
        let budget = &mut RejectBudget::new(10.0, []);
        let admitted = [(true, 50), (false, 200), (true, 500)].map(|(bad, count)| offer(budget, 0, bad, count));
        assert_eq!((admitted, budget.reject_level(0)), ([50, 200, 83], 99_800_000));
        assert_eq!(offer(budget, 1, true, 500), 111);
    }

    #[test]
    fn the_ends_of_the_range_take_none_and_all_whatever_the_level() {
        for reject_level in [0, u64::MAX] {
            let [none, all] = &mut [0.0, 100.0].map(|percent| RejectBudget::new(percent, [(0, reject_level)]));
            assert_eq!([offer(none, 0, false, 9), offer(none, 0, true, 9), offer(all, 0, true, 5000)], [9, 0, 5000]);
        }
    }

    #[test]
    fn a_small_share_takes_one_bad_message_now_and_then() {
        let budget = &mut RejectBudget::new(0.01, []);
        let turns = [(true, 5), (false, 9_998), (true, 1), (false, 1), (true, 5)];
        assert_eq!(turns.map(|(bad, count)| offer(budget, 0, bad, count)), [1, 9_998, 0, 1, 1]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn it_stops_at_the_first_stretch_over_the_limit_however_often_it_restarts(
            percent in 0..6_usize,
            messages in prop::collection::vec((prop::bool::weighted(0.12), prop::bool::weighted(0.1)), 0..600),
        ) {
            let mut budget = RejectBudget::new(percent as f64, []);
            let stopped_at = messages.iter().position(|(is_bad, restarts)| {
                if *restarts {
                    budget = RejectBudget::new(percent as f64, [(0, budget.reject_level(0))]);
                }
                !budget.try_count(0, *is_bad)
            });
            let exceeds_the_budget = |last: &usize| {
                let mut bad = 0;
                messages[..=*last].iter().rev().enumerate().any(|(back, (is_bad, _))| {
                    bad += usize::from(*is_bad);
                    100 * bad > percent * (1000 + back)
                })
            };
            prop_assert_eq!(stopped_at, (0..messages.len()).find(exceeds_the_budget));
        }
    }
}
