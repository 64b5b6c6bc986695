//! What became of a record.

use std::fmt;
use std::ops::{AddAssign, Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::Reason;

/// The fate of one record. Every record that is read has exactly one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// Sent to the table.
    Written,
    /// Sent as a delete, or expired already.
    Deleted,
    /// The table has this content already.
    Unchanged,
    /// The table has something newer.
    Stale,
    /// The table was wrong for the record's date, and has been repaired.
    Repaired,
    /// The table was wrong for the record's date, and the repair did not take.
    Conflict,
    /// Another row of the same load has the same key and wins.
    Superseded,
    /// Not this run's to write.
    Skipped,
    /// Bad data, set aside with its reason.
    Rejected,
    /// Not about this table, according to its `only` setting.
    Filtered,
    /// From another source, for a row that the main source does not have. It is set aside, to be replayed.
    Orphan,
    /// Its key has been erased, so nothing of it is kept.
    Erased,
}

impl Outcome {
    #[doc(hidden)]
    pub const ALL: [Self; 12] = [
        Self::Written,
        Self::Deleted,
        Self::Unchanged,
        Self::Stale,
        Self::Repaired,
        Self::Conflict,
        Self::Superseded,
        Self::Skipped,
        Self::Rejected,
        Self::Filtered,
        Self::Orphan,
        Self::Erased,
    ];

    /// The name in summaries and metric labels.
    pub fn name(self) -> &'static str {
        match self {
            Self::Written => "written",
            Self::Deleted => "deleted",
            Self::Unchanged => "unchanged",
            Self::Stale => "stale",
            Self::Repaired => "repaired",
            Self::Conflict => "conflict",
            Self::Superseded => "superseded",
            Self::Skipped => "skipped",
            Self::Rejected => "rejected",
            Self::Filtered => "filtered",
            Self::Orphan => "orphan",
            Self::Erased => "erased",
        }
    }
}

/// How many records had each outcome.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts([u64; Outcome::ALL.len()]);

impl Counts {
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// Each outcome's name and count. `unknowable` are those that the run could not tell.
    pub fn named(self, unknowable: &[Outcome]) -> [(&'static str, Option<u64>); Outcome::ALL.len()] {
        let known = |outcome| (self[outcome] > 0 || !unknowable.contains(&outcome)).then(|| self[outcome]);
        Outcome::ALL.map(|outcome| (outcome.name(), known(outcome)))
    }
}

impl Index<Outcome> for Counts {
    type Output = u64;

    fn index(&self, outcome: Outcome) -> &u64 {
        &self.0[outcome as usize]
    }
}

impl IndexMut<Outcome> for Counts {
    fn index_mut(&mut self, outcome: Outcome) -> &mut u64 {
        &mut self.0[outcome as usize]
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}

/// The kind of error for which a record is set aside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// The bytes are not a record of the format.
    Syntax,
    /// The record is past a limit of size or nesting.
    Size,
    /// The primary key is missing or cannot be stored.
    Key,
    /// The date is missing, unreadable or implausible.
    Date,
    /// A value does not fit its column.
    Value,
    /// The table needs whole rows, and a column is left out.
    Incomplete,
    /// Cassandra would not take the record.
    Refused,
    /// Nothing is wrong with the record, but the main source does not have its row.
    Orphan,
}

/// Why a record is set aside. It prints without the record's values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reject {
    pub cause: Cause,
    pub field: Option<String>,
    /// What is wrong, and what would fix it.
    pub message: Reason,
}

impl Reject {
    pub fn new(cause: Cause, message: impl Into<Reason>) -> Self {
        Self { cause, field: None, message: message.into() }
    }

    pub fn in_field(cause: Cause, field: &str, message: impl Into<Reason>) -> Self {
        Self { field: Some(field.to_owned()), ..Self::new(cause, message) }
    }

    /// How the record is counted.
    pub fn outcome(&self) -> Outcome {
        if self.cause == Cause::Orphan { Outcome::Orphan } else { Outcome::Rejected }
    }

    /// The message, after its field.
    pub fn reason(&self) -> Reason {
        match &self.field {
            Some(field) => self.message.map(|message| format!("field `{}`: {message}", field.escape_debug())),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.reason(), f)
    }
}
