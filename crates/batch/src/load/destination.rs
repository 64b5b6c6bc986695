//! Where a load's writes go.

use futures::future::BoxFuture;
use lastword_cassandra::merge::{Action, FinalResult, PlannedWrite};
use lastword_core::error::Result;
use lastword_core::model::Record;

use crate::stage::{Entry, Group, Place};

/// Takes the writes that a load has decided on.
pub trait Destination: Send + Sync {
    /// Stores a portion, and answers for each of its `changes`, in their order.
    ///
    /// What it has answered for must be durable, as a checkpoint may follow. It must be safe to store a portion again,
    /// and to store those of different spans at once. A change that is refused for its data is an answer, not an error.
    fn store<'a>(&'a self, portion: &'a Portion) -> BoxFuture<'a, Result<Vec<FinalResult>>>;
}

/// As many of a span's writes as fit in memory, in ring order.
pub struct Portion {
    pub changes: Vec<Change>,
    /// What the file says of the keys whose rows the strategy may make fewer, once the changes are stored.
    pub untidy: Vec<Record>,
    /// How many rows the whole span had before the load, if they were counted; else 0.
    pub stored_in_span: u64,
}

/// One write, with what it takes to count it.
pub struct Change {
    pub write: PlannedWrite,
    pub place: Place,
    /// What still counts of the key's other rows, newest first.
    pub leftovers: Vec<Record>,
    /// How many other rows the key has.
    pub superseded: u64,
}

impl Change {
    /// For the rows of a key that has not been compared with the table.
    pub fn unread(Group { winner, leftovers, superseded, .. }: Group) -> Self {
        let write = PlannedWrite { token: winner.token, action: Action::Write, record: winner.record };
        Self { write, place: winner.place, leftovers, superseded }
    }

    pub fn planned(Entry { token, place, kind, record }: Entry<Action>) -> Self {
        Self { write: PlannedWrite { token, action: kind, record }, place, leftovers: Vec::new(), superseded: 0 }
    }

    /// In the order in which they are to be written.
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.leftovers.iter().rev().chain([&self.write.record])
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.records().map(|record| size_of::<Self>() + record.cells.as_bytes().len()).sum()
    }
}
