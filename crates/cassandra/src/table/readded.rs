//! Columns that were dropped and added again.
//!
//! Cassandra keeps the time of the drop, and hides every cell of the column whose write time is not above it. It
//! accepts such a write without an error. A version is a date at the source, so it may well lie before the drop.

use lastword_core::model::{Cause, Record, Reject, show_date};

use super::Table;
use crate::strategy::{Content, Stamp, Statement};

impl Table {
    /// Rejects a record if Cassandra would hide one of its values, because it is dated before that column was dropped.
    pub fn hides(&self, record: &Record, statements: &[Statement]) -> Option<Reject> {
        let is_hidden = |(name, dropped): &(&String, &i64)| {
            let is_before_drop =
                |statement: &&Statement| matches!(statement.stamp, Stamp::At(version) if version <= **dropped);
            statements.iter().filter(is_before_drop).any(|statement| self.writes_value_to(name, record, statement))
        };
        let (name, dropped) = self.shape.readded.iter().find(is_hidden)?;
        Some(Reject::new(Cause::Refused, hidden(name, *dropped)))
    }

    /// A warning for each mapped column that was dropped and added again. `lastword check` prints these.
    pub fn readded_columns(&self) -> impl Iterator<Item = String> {
        let is_mapped = |name: &String| self.layout.data().iter().any(|column| column.name == *name);
        let stamps_by_date = self.mode.commutes();
        let readded = self.shape.readded.iter().filter(move |(name, _)| stamps_by_date && is_mapped(name));
        readded.map(|(name, dropped)| hidden(name, *dropped))
    }

    fn writes_value_to(&self, name: &String, record: &Record, statement: &Statement) -> bool {
        let own = &self.layout.own;
        let mut cells = self.layout.columns.iter().zip(record.cells.iter());
        (statement.version.is_some() && own.version.as_ref() == Some(name))
            || (statement.deleted.is_some() && own.deleted.as_ref() == Some(name))
            || (statement.content == Content::Record
                && cells.any(|(column, cell)| column.name == *name && cell.value().is_some()))
    }
}

fn hidden(name: &str, dropped: i64) -> String {
    format!(
        "the column `{name}` was dropped at {} and added again, and Cassandra hides every value of it that is dated \
         before then. Only a snapshot can store older records: load an export with a later `--as-of <EXPORT_TIME>` and \
         `--restate`",
        show_date(dropped - dropped.rem_euclid(1_000))
    )
}
