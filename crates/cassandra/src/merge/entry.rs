//! A record with its token, and its place in the input.

use lastword_core::model::Record;

/// The tag of a staged row.
pub const ROW: u8 = 0;

/// Where a row stands in a load's input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Place {
    /// Counted from 0 over all files.
    pub row: u64,
    pub line: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub token: i64,
    pub place: Place,
    /// What the entry is, to whoever has sorted it.
    pub tag: u8,
    pub record: Record,
}
