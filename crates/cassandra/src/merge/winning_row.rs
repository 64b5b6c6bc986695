//! The stored row against which a record is compared.

use lastword_core::model::{StoredRow, Version};

use crate::store::is_untimed;
use crate::table::Table;

/// The one of a key's stored rows that the strategy picks as the winner.
#[derive(Debug, Clone, Copy)]
pub struct WinningRow<'a> {
    pub row: &'a StoredRow,
    pub version: Option<Version>,
    /// False for a delete-flag row, which is the row that a delete or an expiry leaves under some strategies.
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

    /// Whether it has only values that show no write time. Where times are borrowed, another client has written it.
    pub fn is_untimed(self) -> bool {
        self.row.cells.iter().any(is_untimed)
    }

    /// Whether it holds a user's data: a live row, or one from before the table had a version column.
    pub fn has_data(self) -> bool {
        self.live || self.version.is_none()
    }
}
