//! One record against the stored row of its key. [`decide`] has the table of cases, and [`tie`] settles a tie.

mod action;
mod conflict;
mod dates;
mod decide;
mod merger;
mod planned;
mod resolution;
mod review;
mod rules;
mod settle;
mod tie;

pub use action::{Action, Decision};
pub use conflict::{Conflict, ConflictCounts};
pub use dates::DateSummary;
pub use decide::{removes, spare_newer_collections};
pub use merger::RecordMerger;
pub use planned::PlannedWrite;
pub use resolution::Resolution;
pub use review::Review;
pub use rules::MergeRules;
pub use settle::{FinalResult, ReadBack};
pub use tie::settle_tie;

use crate::table::Table;
use lastword_core::model::{Cell, Layout, Record, StoredRow, Version, value};

/// A scan passes about this many rows in the time that a read by key takes.
pub const ROWS_PER_READ: u64 = 8;

/// The stored row that counts for a key.
#[derive(Debug, Clone, Copy)]
pub struct WinningRow<'a> {
    pub row: &'a StoredRow,
    pub version: Option<Version>,
    /// False for a marker.
    pub live: bool,
}

impl<'a> WinningRow<'a> {
    pub fn of(table: &Table, rows: &'a [StoredRow]) -> Option<Self> {
        let winner = table.strategy.winner(rows)?;
        Some(Self {
            row: rows.get(winner.index)?,
            version: winner.version.map(Version::from_micros),
            live: winner.live,
        })
    }

    /// Whether it holds a user's data: a live row, or one from before the table had a version column.
    pub fn has_data(self) -> bool {
        self.live || self.version.is_none()
    }
}

/// A column in which a record differs from a stored row.
#[derive(Debug, Clone, Copy)]
pub struct Difference<'a> {
    /// Its place among the columns after the key.
    pub index: usize,
    pub file: Option<&'a [u8]>,
    pub stored: Option<&'a [u8]>,
}

/// The columns that a record sets to something other than the row has.
pub fn differences<'a>(
    layout: &'a Layout,
    record: &'a Record,
    row: &'a StoredRow,
) -> impl Iterator<Item = Difference<'a>> {
    let cells = record.cells.iter().skip(layout.key_len).zip(&row.cells).zip(layout.data()).enumerate();
    cells.filter_map(|(index, ((cell, stored), column))| {
        let (file, stored) = (cell.value(), stored.value.as_deref());
        (cell != Cell::Unset && !value::same(file, stored, &column.cql_type)).then_some(Difference {
            index,
            file,
            stored,
        })
    })
}
