//! A write to one row, described as data. The key always comes from the record.

use lastword_core::model::Channel;

/// A record's position in its key's history: its tick, in microseconds since 1970, plus its rank.
pub type Version = i64;

/// One write to the row of a record's key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statement {
    /// What happens to the mapped columns.
    pub content: Content,
    /// The write time.
    pub stamp: Stamp,
    /// When the written cells expire.
    pub expiry: Expiry,
    /// A value for the version column.
    pub version: Option<Version>,
    /// A value for the deleted column.
    pub deleted: Option<bool>,
    /// Which of the key's rows is meant, in a table with a channel column.
    pub channel: Option<Channel>,
}

/// What a statement does to the mapped columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Content {
    /// Write the record's cells.
    Record,
    /// Clear them all, and keep the row.
    Nulls,
    /// Clear them all, and the columns that only other clients write, and keep the row.
    Blank,
    /// Leave them alone.
    Untouched,
    /// Delete the row.
    Delete,
}

/// A statement's write time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stamp {
    /// This version.
    At(Version),
    /// The moment of sending, later with every statement.
    Arrival,
    /// Cassandra's choice, which a conditional write requires.
    Server,
}

/// When a statement's cells expire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expiry {
    /// With the record; by the table's default TTL if the record has no expiry.
    WithRecord,
    /// Never.
    Never,
}

/// What must hold of the version column for a conditional write to apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Condition {
    /// It is null, or there is no row.
    NoVersion,
    /// It is below this.
    VersionBelow(Version),
}

impl Statement {
    /// A statement that touches none of lastword's own columns.
    pub fn new(content: Content, stamp: Stamp) -> Self {
        Self { content, stamp, expiry: Expiry::WithRecord, version: None, deleted: None, channel: None }
    }
}
