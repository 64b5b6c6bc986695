//! The requests that following makes. The simulation answers them from a model.

use lastword_core::error::Result;
use lastword_core::model::{Cells, Record, Reject, StoredRow};

/// A table, or a part of one. The number is a follower's place in `Followers::all`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Claims,
    Rows(usize),
    Statics(usize),
}

/// Reads answer in the order of their keys, and see every write that has been acknowledged before.
#[expect(async_fn_in_trait, reason = "it is used only with known types, whose futures can be sent")]
pub trait Tables {
    fn now(&self) -> i64;

    async fn sleep(&self, micros: i64);

    /// Writes each record, or deletes its row, with its version as the write time. Answers with the index of each that
    /// Cassandra refuses.
    async fn write(&self, target: Target, records: &[Record]) -> Result<Vec<(usize, Reject)>>;

    async fn read(&self, target: Target, keys: &[&Cells]) -> Result<Vec<Option<StoredRow>>>;

    /// The live rows of the leader, as [`Table::as_record`](crate::table::Table::as_record) gives them.
    async fn read_leader(&self, keys: &[&Cells]) -> Result<Vec<Option<Record>>>;

    /// The keys of the rows in one partition of a follower.
    async fn keys_in(&self, follower: usize, partition: &Cells) -> Result<Vec<Cells>>;
}
