//! Holds reads against the records, by the promise that the manual makes for a strategy. No I/O.
//!
//! A key's records stand in the order in which they win. Each read puts the key at one of them, and it may not stand
//! below an earlier read, nor below a record that is known to be stored. With the records A, B, a delete and C:
//!
//! | Committed | Read | Verdict |
//! |---|---|---|
//! | A | B | right: a write may show before its commit |
//! | A | A | back in time |
//! | B and the delete | B | a deleted row is back |
//! | all | no row | C is lost |
//! | all | C's name with B's number | blended |

mod tests;

use std::collections::HashMap;

use itertools::Itertools;

use crate::workload::{Record, Row};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise {
    /// At every moment, the newest by date; on equal dates the stream's, and then the later offset.
    Newest,
    /// The source's last change, once the stream has caught up.
    OnceCaughtUp,
    /// The source's last change, after the next load. Until then some whole record of the key.
    AfterNextLoad,
}

impl Promise {
    pub fn of(strategy: &str) -> Self {
        match strategy {
            "timestamp" | "lwt" | "split-row" => Self::Newest,
            "pause" => Self::OnceCaughtUp,
            "eventual" => Self::AfterNextLoad,
            _ => panic!("the judge knows no promise of `{strategy}`"),
        }
    }
}

/// How far the night had come when a read began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// With the commit of the key's partition, and whether the load had ended well.
    During {
        committed: i64,
        loaded: bool,
    },
    CaughtUp,
    Reloaded,
}

/// A read at QUORUM. Each has ended before the next begins.
#[derive(Clone, Debug)]
pub struct Read {
    pub key: i32,
    pub row: Option<Row>,
    pub moment: Moment,
    /// How many records the source had made when it ended.
    pub made: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Wrong {
    Lost,
    Blended,
    Undeleted,
    BackInTime,
}

impl Wrong {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lost => "a record is lost",
            Self::Blended => "a row mixes two records",
            Self::Undeleted => "a deleted row is back",
            Self::BackInTime => "a read went back in time",
        }
    }
}

#[derive(Debug)]
pub struct Finding {
    pub wrong: Wrong,
    pub key: i32,
    pub evidence: String,
}

/// Every read that breaks the promise.
pub fn judge(promise: Promise, records: &[Record], reads: &[Read]) -> Vec<Finding> {
    let mut keys = HashMap::<i32, Key>::new();
    let by_date = |index: &usize| (records[*index].date, records[*index].offset);
    let mut order = (0..records.len()).collect_vec();
    if promise == Promise::Newest {
        order.sort_by_key(by_date);
    }
    order
        .into_iter()
        .for_each(|index| keys.entry(records[index].key).or_default().records.push((index, &records[index])));
    let check = |read: &Read| {
        let key = keys.entry(read.key).or_default();
        let wrong = key.check(promise, read).err()?;
        let evidence = format!("{read:?}, where the key's records, the winner last, are {:?}", key.records);
        Some(Finding { wrong, key: read.key, evidence })
    };
    reads.iter().filter_map(check).collect()
}

#[derive(Default)]
struct Key<'a> {
    /// Each with its index, the winner last.
    records: Vec<(usize, &'a Record)>,
    /// The place in `records` that earlier reads have reached.
    seen: Option<usize>,
}

impl Key<'_> {
    fn check(&mut self, promise: Promise, read: &Read) -> Result<(), Wrong> {
        let due = self.due(promise, read.moment);
        let floor = due.max(self.seen);
        let mut made = self.records.iter().enumerate().filter(|(_, (index, _))| *index < read.made);
        let place = match &read.row {
            Some(row) => {
                let is_whole = |index, record: &Record| !record.delete && *row == Row::of(index);
                Some(made.find(|(_, (index, record))| is_whole(*index, record)).ok_or(Wrong::Blended)?.0)
            }
            None if floor.is_none() => None,
            // The earliest delete that explains it, which asks the least of later reads.
            None => made.find(|(place, (_, record))| record.delete && Some(*place) >= floor).map(|(place, _)| place),
        };
        match floor.filter(|_| place < floor) {
            Some(floor) if self.records[floor].1.delete => Err(Wrong::Undeleted),
            Some(_) if place < self.seen => Err(Wrong::BackInTime),
            Some(_) => Err(Wrong::Lost),
            None => {
                self.seen = place.filter(|_| promise == Promise::Newest);
                Ok(())
            }
        }
    }

    /// The place that the key must have reached.
    fn due(&self, promise: Promise, moment: Moment) -> Option<usize> {
        match (promise, moment) {
            (Promise::Newest, Moment::During { committed, loaded }) => self.records.iter().rposition(|(_, record)| {
                record.offset.is_some_and(|offset| offset < committed) || (record.in_file && loaded)
            }),
            (_, Moment::During { .. }) => None,
            // Any record may have arrived last, but one has.
            (Promise::AfterNextLoad, Moment::CaughtUp) => self.records.first().map(|_| 0),
            (_, Moment::CaughtUp | Moment::Reloaded) => self.records.len().checked_sub(1),
        }
    }
}
