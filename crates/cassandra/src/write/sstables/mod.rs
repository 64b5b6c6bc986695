//! The write path's other end: SSTables that hold what the strategy's statements would have stored.
//!
//! Every cell has its version as its write time, so an imported file merges with the stream's writes as a load by CQL
//! does, whenever it arrives.
//!
//! | Module | Job |
//! |---|---|
//! | [`schema`] | Columns and values in the format's terms |
//! | [`row`] | A key's statements as one stored row |
//! | [`files`] | Rows into files of bounded size |
//! | [`sample`] | The writes by which an import is checked |

mod files;
mod row;
mod sample;
mod schema;

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Record, Token};
pub use lastword_sstable::{Finished, is_component};

pub use self::files::{FileContents, SstableFolder, SstableWriter};
use self::row::StampedStatement;
pub use self::sample::Witness;
use super::Writer;
use crate::merge::{Action, PlannedWrite};
use crate::store::Store;
use crate::strategy::{Content, Stamp, Statement, Step};
use crate::table::Table;
use crate::table::erasures::ErasedKeys;

/// Fails, with the reason, if the table cannot be loaded by SSTables.
pub async fn check_table(store: &Store, table: &Table) -> Result<()> {
    let cause = if !table.mode.commutes() {
        format!(
            "its strategy, `{}`, depends on the order of writes. `timestamp` and `split-row` do not",
            table.strategy.name()
        )
    } else if !table.follower_tables.is_empty() {
        "it has followers, whose old rows must be read and removed with each write".into()
    } else if table.layout.owners.is_some() {
        "it has several sources, and each write depends on what the others have stored".into()
    } else if let Some(obstacle) = store.import_obstacle(&table.name).await? {
        format!("it has {obstacle}")
    } else {
        return Ok(());
    };
    Err(Error::new(
        Code::Arguments,
        format!("table {} cannot take SSTables: {cause}. Load it without --sstables", table.name),
    ))
}

/// Why a record cannot go into a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NeedsCql {
    Erased,
    UnmappedColumns,
    ReaddedColumn,
    Strategy,
}

impl NeedsCql {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Erased => "a row of an erased key must be removed",
            Self::UnmappedColumns => {
                "a delete must also remove what other clients have written to the unmapped columns"
            }
            Self::ReaddedColumn => "a row is dated before one of its columns was dropped and added again",
            Self::Strategy => "the strategy makes a write that a file cannot hold",
        }
    }
}

/// A record, with the statements that store it.
pub struct FileWrite {
    token: Token,
    record: Record,
    statements: Vec<StampedStatement>,
    /// The moment from which its TTLs count.
    stamped_at: i64,
    /// Whether a read can tell that it has arrived.
    shows_arrival: bool,
}

impl Writer {
    /// Records what must be on record before these records reach the table, as [`Writer::write`] does.
    pub async fn announce(&self, records: &[Record]) -> Result<()> {
        self.permit.before_write(records).await?;
        self.tombstones.note(&self.store, &self.table, records).await
    }

    /// The statements for a record, if a file can hold them. `now` decides whether it has expired.
    pub fn file_statements(&self, record: &Record, erased: &ErasedKeys, now: i64) -> Result<Vec<Statement>, NeedsCql> {
        let Step::Send(statements) = self.table.strategy.step(&self.describe(record, now), None) else {
            return Err(NeedsCql::Strategy);
        };
        let fits = |statement: &Statement| {
            matches!(statement.stamp, Stamp::At(_))
                && statement.content != Content::Blank
                && statement.channel != Some(Channel::Stream)
        };
        if erased.has(&self.table.layout, &record.cells) {
            Err(NeedsCql::Erased)
        } else if !statements.iter().all(fits) {
            Err(NeedsCql::Strategy)
        } else if self.table.hides(record, &statements).is_some() {
            Err(NeedsCql::ReaddedColumn)
        } else if self.is_shared && self.table.mode.has_cell_versions() && record.removes(now) {
            Err(NeedsCql::UnmappedColumns)
        } else {
            Ok(statements)
        }
    }

    /// Binds the answer of [`Writer::file_statements`] to its record.
    pub fn file_write(&self, write: PlannedWrite, statements: Vec<Statement>, now: i64) -> FileWrite {
        let PlannedWrite { token, action, record } = write;
        // No read can tell if the row has this version already, or a later one, or was gone before its delete.
        let shows_arrival = match action {
            Action::Fill | Action::FillNulls | Action::Leftover => false,
            Action::Renew => !self.table.mode.has_cell_versions(),
            Action::Refresh => !record.removes(now),
            _ => true,
        };
        let stamp = |statement: Statement| {
            let Stamp::At(timestamp) = statement.stamp else { return None };
            let ttl = self.sender.ttl(&statement, &record, now).unwrap_or(self.table.shape.default_ttl);
            Some(StampedStatement::new(statement, timestamp, ttl, now))
        };
        let statements = statements.into_iter().filter_map(stamp).collect();
        FileWrite { token, record, statements, stamped_at: now, shows_arrival }
    }
}
