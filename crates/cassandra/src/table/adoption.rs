//! Rows that a table had before its contract, and what it takes to adopt them.
//!
//! An ordinary client stamps a write with its clock. Say it wrote a row at 02:00, and a record dated 01:55 then
//! arrives: Cassandra takes the write, and keeps the old cell. Nothing in a write time says who chose it. So a table
//! that has rows when its contract is recorded is closed to every writer, until a snapshot has restated them all.

use std::ops::RangeInclusive;

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{StoredRow, Token};
use serde::{Deserialize, Serialize};

use super::{Mode, Table};
use crate::ring::TokenRanges;

pub const WHOLE_RING: RangeInclusive<Token> = Token::MIN..=Token::MAX;

/// The tokens whose rows are older than the contract, and have not been restated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unadopted(TokenRanges);

impl Unadopted {
    pub(super) fn everything() -> Self {
        Self(TokenRanges::of(WHOLE_RING))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a range of tokens out of the unadopted ones.
    pub(super) fn remove(&mut self, adopted: &RangeInclusive<Token>) {
        self.0.remove(adopted);
    }

    /// If the table is closed to writers, a message that says why and what to do.
    pub fn fault(&self, table: &Table) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let name = &table.name;
        let restate = "To adopt the table: stop the other writer, export the source, and load the export with \
            `--as-of <EXPORT_TIME> --restate --sweep`. If the table has a stream, then start its consumer once with \
            `--from <EXPORT_TIME>`";
        let shards = if *self == Self::everything() { "" } else { "; only some shards have been restated" };
        Some(if table.mode.has_cell_versions() {
            format!(
                "it has rows or deletes from before its contract{shards}. What was written by wall clock outranks \
                 every record that is dated before that write. {restate}. If their write times are already the \
                 source's dates, say so with `lastword init {name} --stamped-by-date`"
            )
        } else if can_restate(table) {
            format!(
                "it has rows with no version from before its contract, which lastword's readers do not \
                 show{shards}. {restate}"
            )
        } else {
            format!(
                "it has rows from before its contract that have no version or were written by wall clock, and so \
                 outrank records. {START_AFRESH}"
            )
        })
    }

    /// Fails if any token is still unadopted.
    pub fn refuse(&self, table: &Table) -> Result<()> {
        let refusal = |fault| Error::new(Code::NotAdopted, format!("table {} is not adopted: {fault}", table.name));
        self.fault(table).map(refusal).map_or(Ok(()), Err)
    }
}

/// The advice for a table whose rows no snapshot can overrule.
pub const START_AFRESH: &str = "No load can overrule them: drop the table, create it again, and load an export";

/// Whether a snapshot can overrule another client's row. It cannot if it reads versions from a column while Cassandra
/// decides by write times.
pub fn can_restate(table: &Table) -> bool {
    table.mode != Mode::VersionColumn { commutes: true }
}

/// For a table with a version column: whether the row has no version, or has cells whose write times would beat a
/// higher version.
pub fn is_misversioned(table: &Table, row: &StoredRow) -> bool {
    row.version.is_none() || (table.mode.commutes() && row.newest_cell() > row.column_version())
}
