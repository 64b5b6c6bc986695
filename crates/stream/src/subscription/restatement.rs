//! The stored request to write a topic's messages again, over what wrong settings made of them.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Position, Subscription};
use crate::kafka::{Offset, Offsets};
use crate::order::{Summary, VersionFloor};

/// One `--restate` of one topic. It is part of the subscription, so all partitions get it or none does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restatement {
    /// Its number among the [requests to write again](Subscription::ask_redo).
    pub redo: u64,
    /// The name of the [settings](super::StoredSettings) that were found to undo the wrong ones.
    pub settings: String,
    /// Bounds on every version that the topic's messages had been given.
    pub written: Summary,
    pub partitions: BTreeMap<i32, RestatedPartition>,
}

/// What a restate asks of one partition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestatedPartition {
    pub offsets: Range<Offset>,
    /// The serial of its position when it was surveyed. Another one shows that a consumer has run since.
    pub serial: i64,
}

impl Restatement {
    /// Whether it still decides the version of a message that Kafka has, once `newer` is recorded.
    fn is_needed_beside(&self, newer: &Self, log_starts: &Offsets) -> bool {
        self.partitions.iter().any(|(partition, RestatedPartition { offsets, .. })| {
            let first_held = log_starts.get(partition).map_or(offsets.start, |start| offsets.start.max(*start));
            first_held < offsets.end && newer.partitions.get(partition).is_none_or(|new| first_held < new.offsets.start)
        })
    }
}

impl Subscription {
    /// Records a restate, and gives it its number.
    pub fn restate(&mut self, restatement: &Restatement, log_starts: &Offsets) {
        // The request has no offsets of its own. Its number tells which partitions have gone back for the restate.
        self.ask_redo(&Offsets::new());
        self.restatements.retain(|earlier| earlier.is_needed_beside(restatement, log_starts));
        self.restatements.push(Restatement { redo: self.redos(), ..restatement.clone() });
    }

    /// What the latest restate asks of a partition that has not gone back for it yet.
    pub fn pending_restate(&self, position: &Position) -> Option<&RestatedPartition> {
        let latest = self.restatements.last().filter(|latest| latest.redo > position.metadata.redone)?;
        latest.partitions.get(&position.partition)
    }

    pub(super) fn floors(&self, partition: i32) -> Vec<VersionFloor> {
        let floor = |restatement: &Restatement| {
            let offsets = restatement.partitions.get(&partition)?.offsets.clone();
            Some(VersionFloor { offsets, written: restatement.written.clone() })
        };
        self.restatements.iter().filter_map(floor).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restate_is_kept_while_it_alone_covers_a_message() {
        let mut subscription = Subscription::default();
        let mut restate = |offsets: Range<i64>, log_start: i64| {
            let partition =
                RestatedPartition { offsets: Offset::new(offsets.start)..Offset::new(offsets.end), serial: 0 };
            let partitions = [(0, partition)].into();
            let restatement = Restatement { redo: 0, settings: String::new(), written: Summary::default(), partitions };
            subscription.restate(&restatement, &[(0, Offset::new(log_start))].into());
            Vec::from_iter(subscription.restatements.iter().map(|kept| kept.redo))
        };
        assert_eq!(restate(10..20, 0), [1]);
        assert_eq!(restate(10..30, 0), [2]);
        assert_eq!(restate(25..40, 0), [2, 3]);
        assert_eq!(restate(50..60, 30), [3, 4]);
    }
}
