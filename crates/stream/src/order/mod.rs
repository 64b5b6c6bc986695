//! Gives each message a version, its Cassandra write time, that lies above the earlier changes of its key. No I/O.
//!
//! # How a tie is settled
//!
//! A version is a *tick*, the record's date rounded down to the table's precision, plus a *rank* in microseconds.
//! Suppose that the precision is a millisecond, and that these messages arrive in one partition:
//!
//! | Offset | Key | Date in µs | Tick | Must lie above | Rank | Version |
//! |---|---|---|---|---|---|---|
//! | 10 | a | 5,200 | 5,000 | its tick | 1 | 5,001 |
//! | 11 | b | 5,200 | 5,000 | its tick | 1 | 5,001 |
//! | 12 | a | 5,200 | 5,000 | offset 10 | 2 | 5,002 |
//! | 13 | a | 4,700 | 4,000 | its tick | 1 | 4,001 |
//!
//! Offsets 10 and 12 tie: they have the same key and tick. With equal write times Cassandra would keep the greater
//! value of each cell, and mix the two rows. The rank makes offset 12 win whole, in whichever order the writes land.
//! Offset 13 has an older date and loses to both. A file's row dated 5,000 has rank 0, and loses to offset 10.
//!
//! # The rule
//!
//! | The topic is | A message lies above |
//! |---|---|
//! | a change log, such as Debezium's | every earlier message of its key, whatever their dates |
//! | any other | the earlier messages of its key that have its tick or an older one |
//!
//! A version is the lowest that keeps this rule. It therefore nearly always lies in the message's own tick, and dates
//! still decide between the stream and files. A [`Ranker`] keeps the rule within one partition, in bounded memory.
//! [`Order`] adds the keys that appear in more than one. A [`Band`] keeps the versions of several topics apart.

mod band;
mod change;
mod history;
mod key_bounds;
mod ranker;
mod recent_changes;
mod tick_bounds;

use std::collections::BTreeMap;

pub use self::band::Band;
pub use self::change::{Change, OrderRules, Placement, StaticChange};
pub use self::history::{Checkpoint, History, OrderAtCommit, Summary, VersionBoost, VersionFloor, WriteAheadSummary};
pub use self::ranker::Ranker;
use self::recent_changes::{RecentChange, RecentChanges};
use lastword_core::model::Tick;

/// In microseconds.
const MILLISECOND: i64 = 1000;

/// The order of the partitions that one consumer reads.
pub struct Order {
    rules: OrderRules,
    rankers: BTreeMap<i32, Ranker>,
    recent_changes: RecentChanges,
}

impl Order {
    pub fn new(rules: OrderRules, rankers: BTreeMap<i32, Ranker>) -> Self {
        Self { rules, rankers, recent_changes: RecentChanges::new(rules.window as usize) }
    }

    /// The ranker of a partition that was given to [`Order::new`].
    pub fn ranker(&mut self, partition: i32) -> Option<&mut Ranker> {
        self.rankers.get_mut(&partition)
    }

    pub fn rankers(&mut self) -> impl Iterator<Item = (i32, &mut Ranker)> {
        self.rankers.iter_mut().map(|(partition, ranker)| (*partition, ranker))
    }

    /// Places a change of the message that its partition's ranker has [arrived at](Ranker::on_message).
    pub fn place(&mut self, mut change: Change) -> Placement {
        if self.rankers.len() == 1 {
            return self.place_in_its_partition(change);
        }
        let tie = (change.key, if self.rules.change_log { Tick::default() } else { change.tick });
        let Some(rival) = self.recent_changes.in_another_partition(tie, change.partition) else {
            return self.place_and_remember(tie, change);
        };
        // The key was last seen in another partition, so the Kafka timestamps decide which change is the later.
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
        // This change is the earlier one, so it must stay below its rival.
        match self.place_in_its_partition(change) {
            Placement::At(version) if version < rival.tick.first_version() => Placement::At(version),
            _ if rival.whole => Placement::Superseded,
            _ => Placement::Unknown,
        }
    }

    /// Places a change to static columns. Where it is not known which of two came later, either may win.
    pub fn place_statics(&mut self, change: Change) -> Placement {
        match self.place(change) {
            Placement::Unknown => self.place_in_its_partition(change),
            placement => placement,
        }
    }

    /// Whether another of these partitions may have had a change with this key and tick that is no longer remembered.
    pub fn may_miss_a_tie(&self, change: &Change) -> bool {
        let mut others = self.rankers.iter().filter(|(partition, _)| **partition != change.partition);
        self.recent_changes.has_forgotten(change.tick) || others.any(|(_, ranker)| ranker.began_after(change.tick))
    }

    fn place_and_remember(&mut self, tie: (u64, Tick), change: Change) -> Placement {
        let placement = self.place_in_its_partition(change);
        if let Placement::At(version) = placement {
            let Change { partition, published, tick, whole, .. } = change;
            self.recent_changes.remember(tie, RecentChange { partition, published, tick, version, whole });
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
    use crate::kafka::Offset;
    use lastword_core::model::Version;

    fn order(change_log: bool, window: i64) -> Order {
        let rules = OrderRules { window, change_log, band: Band::WHOLE };
        Order::new(
            rules,
            [0, 1].map(|partition| (partition, Ranker::resume(rules, History::default(), Offset::ZERO))).into(),
        )
    }

    fn at(version: i64) -> Placement {
        Placement::At(Version::from_micros(version))
    }

    fn change(partition: i32, published: i64, tick: i64, whole: bool) -> Change {
        let tick = Tick::from_micros(tick);
        Change {
            statics: None,
            partition,
            offset: Offset::ZERO,
            published: Some(published),
            key: 7,
            tick,
            above: tick.first_version(),
            whole,
        }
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
