//! Where a load's writes go.

use futures::future::BoxFuture;
use lastword_cassandra::merge::{Action, FinalResult, PlannedWrite};
use lastword_core::error::Result;
use lastword_core::model::{Record, Version};

use crate::stage::{Entry, Group, Place};

/// Takes the writes that a load has decided on.
pub trait Destination: Send + Sync {
    /// Stores a portion, and returns one result for each of its `changes`, in the same order.
    ///
    /// Writes must be durable once this returns, because a checkpoint may follow. Storing a portion twice must be safe,
    /// and so must storing portions of different spans concurrently. A write that is refused for its data must be
    /// reported in its result, not as an error.
    fn store<'a>(&'a self, portion: &'a Portion) -> BoxFuture<'a, Result<Vec<FinalResult>>>;

    /// The write time of a record that arrives now, where the last write wins.
    fn arrival(&self) -> Version;
}

/// As many of a span's writes as fit in memory, in ring order.
pub struct Portion {
    pub changes: Vec<KeyWrite>,
    /// The file's records for those keys whose stored rows the strategy may compact after the changes are stored.
    pub to_compact: Vec<Record>,
    /// How many rows the whole span had before the load, if they were counted; else 0.
    pub stored_in_span: u64,
}

impl Portion {
    /// How many of the staged rows it stands for.
    pub fn rows(&self) -> u64 {
        self.changes.iter().map(|change| 1 + change.superseded).sum::<u64>() + self.to_compact.len() as u64
    }
}

/// The write for one key, with the details that are needed to count it.
pub struct KeyWrite {
    pub write: PlannedWrite,
    pub place: Place,
    /// The parts of the key's older rows that must still be written, newest first.
    pub leftovers: Vec<Record>,
    /// How many other rows the key has.
    pub superseded: u64,
}

impl KeyWrite {
    /// The write for a key that has not been compared with the table.
    pub fn uncompared(Group { winner, leftovers, superseded, .. }: Group) -> Self {
        let write = PlannedWrite { token: winner.token, action: Action::Write, record: winner.record };
        Self { write, place: winner.place, leftovers, superseded }
    }

    pub fn planned(Entry { token, place, kind, record }: Entry<Action>) -> Self {
        Self { write: PlannedWrite { token, action: kind, record }, place, leftovers: Vec::new(), superseded: 0 }
    }

    /// The records, in the order in which they must be written.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.leftovers.iter().rev().chain([&self.write.record])
    }

    pub fn into_records(self) -> impl Iterator<Item = Record> {
        self.leftovers.into_iter().rev().chain([self.write.record])
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.records().map(|record| size_of::<Self>() + record.cells.as_bytes().len()).sum()
    }
}
