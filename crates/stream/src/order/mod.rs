//! Gives each message a version that lies above the earlier changes of its key. No I/O.
//!
//! | The topic is | A message lies above |
//! |---|---|
//! | a change log, such as Debezium's | every earlier message of its key, whatever their dates |
//! | any other | the earlier messages of its key that have its tick or an older one |
//!
//! A version is the lowest that keeps this rule, so it nearly always lies in the message's own tick, and dates go on
//! settling the stream against files. A [`Ranker`] keeps the rule within one partition, in bounded memory.
//! [`crossings`] settles the keys that turn up in two.

mod crossings;
mod floors;
mod history;
mod peaks;
mod ranker;

use std::collections::BTreeMap;

use self::crossings::{Crossings, Seen};
pub use self::history::{Ahead, Checkpoint, History, Lift, Seal, Summary};
pub use self::ranker::Ranker;
use lastword_core::model::{Tick, Version};

/// How one table's topic is ordered.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// How many offsets of a partition are remembered key by key.
    pub window: i64,
    /// Whether the last message of a key wins whatever its date.
    pub change_log: bool,
}

/// What the order needs to know of a message.
#[derive(Debug, Clone, Copy)]
pub struct Change {
    pub partition: i32,
    pub offset: i64,
    /// Its Kafka timestamp.
    pub published: Option<i64>,
    /// A hash of the row's key.
    pub key: u64,
    pub tick: Tick,
    /// Its version must lie above this, which is its tick or more.
    pub above: Version,
    /// Whether it leaves nothing of the key's older changes, as a delete and a whole row do.
    pub whole: bool,
}

/// Where a change belongs in its key's history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    At(Version),
    /// No version is free below a newer change, which leaves nothing of this one anyway.
    Superseded,
    /// No version would put it in its place.
    Unknown,
}

/// The order of the partitions that one consumer reads.
pub struct Order {
    rules: Rules,
    rankers: BTreeMap<i32, Ranker>,
    crossings: Crossings,
}

impl Order {
    pub fn new(rules: Rules, rankers: BTreeMap<i32, Ranker>) -> Self {
        Self { rules, rankers, crossings: Crossings::new(rules.window as usize) }
    }

    /// The ranker of a partition that was given to [`Order::new`].
    pub fn ranker(&mut self, partition: i32) -> Option<&mut Ranker> {
        self.rankers.get_mut(&partition)
    }

    pub fn rankers(&mut self) -> impl Iterator<Item = (i32, &mut Ranker)> {
        self.rankers.iter_mut().map(|(partition, ranker)| (*partition, ranker))
    }

    /// Places a change of the message that its partition's ranker has [arrived at](Ranker::arrive).
    pub fn place(&mut self, mut change: Change) -> Placement {
        if self.rankers.len() == 1 {
            return self.place_in_its_partition(change);
        }
        let tie = (change.key, if self.rules.change_log { Tick::default() } else { change.tick });
        let Some(rival) = self.crossings.in_another_partition(tie, change.partition) else {
            return self.place_and_remember(tie, change);
        };
        if change.published > rival.published {
            let ranker = &self.rankers[&rival.partition];
            change.above = change.above.max(rival.version).max(ranker.floor(&change));
            return self.place_and_remember(tie, change);
        }
        if change.published == rival.published && change.tick >= rival.tick {
            return if change.tick > rival.tick {
                self.place_and_remember(tie, Change { above: change.above.max(rival.version), ..change })
            } else {
                Placement::Unknown
            };
        }
        match self.place_in_its_partition(change) {
            Placement::At(version) if version < rival.tick.first_version() => Placement::At(version),
            _ if rival.whole => Placement::Superseded,
            _ => Placement::Unknown,
        }
    }

    /// Whether a change of this key and tick could lie in another of these partitions, and not be remembered.
    pub fn may_miss_a_tie(&self, change: &Change) -> bool {
        let mut others = self.rankers.iter().filter(|(partition, _)| **partition != change.partition);
        self.crossings.has_forgotten(change.tick) || others.any(|(_, ranker)| ranker.began_after(change.tick))
    }

    fn place_and_remember(&mut self, tie: (u64, Tick), change: Change) -> Placement {
        let placement = self.place_in_its_partition(change);
        if let Placement::At(version) = placement {
            let Change { partition, published, tick, whole, .. } = change;
            self.crossings.remember(tie, Seen { partition, published, tick, version, whole });
        }
        placement
    }

    fn place_in_its_partition(&mut self, change: Change) -> Placement {
        self.ranker(change.partition).map_or(Placement::Unknown, |ranker| ranker.place(change))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(change_log: bool, window: i64) -> Order {
        let rules = Rules { window, change_log };
        Order::new(rules, [0, 1].map(|partition| (partition, Ranker::resume(rules, History::default(), 0))).into())
    }

    fn at(version: i64) -> Placement {
        Placement::At(Version::from_micros(version))
    }

    fn change(partition: i32, published: i64, tick: i64, whole: bool) -> Change {
        let tick = Tick::from_micros(tick);
        Change { partition, offset: 0, published: Some(published), key: 7, tick, above: tick.first_version(), whole }
    }

    #[test]
    fn a_tie_between_partitions_goes_by_kafkas_timestamps() {
        let second = |published, whole| {
            let mut order = order(false, 100);
            assert_eq!(order.place(change(0, 50, 1000, whole)), at(1001));
            order.place(change(1, published, 1000, true))
        };
        assert_eq!(second(51, true), at(1002));
        assert_eq!(second(49, true), Placement::Superseded);
        assert_eq!([second(49, false), second(50, true)], [Placement::Unknown; 2]);
    }

    #[test]
    fn in_a_change_log_the_later_published_event_of_a_moved_key_wins() {
        let second = |published, tick| {
            let mut order = order(true, 100);
            order.place(change(0, 50, 5000, true));
            order.place(change(1, published, tick, true))
        };
        assert_eq!([second(51, 1000), second(50, 6000)], [at(5002), at(6001)]);
        assert_eq!([second(49, 1000), second(49, 6000)], [at(1001), Placement::Superseded]);
    }

    #[test]
    fn it_knows_which_ticks_it_has_forgotten() {
        let mut order = order(false, 2);
        for key in 0..6 {
            assert!(key > 4 || !order.may_miss_a_tie(&change(1, 0, 0, true)), "{key}");
            order.place(Change { key, ..change(0, 0, key as i64 * 1000, true) });
        }
        assert!(order.may_miss_a_tie(&change(1, 0, 1000, true)));
        assert!(!order.may_miss_a_tie(&change(1, 0, 2000, true)));
    }
}
