//! Records the tombstones that a writer creates, as Cassandra shows no tombstone's time and purges it in the end. See
//! [`crate::table::deletes`].

use futures::future::try_join_all;
use lastword_core::error::Result;
use lastword_core::model::{Cell, Column, Record, now};

use crate::store::Store;
use crate::table::Table;
use crate::table::deletes::{DeleteNotes, Tombstones};

/// One writer's notes for each kind of tombstone.
#[derive(Default)]
pub struct TombstoneNotes {
    deletes: DeleteNotes,
    nulls: DeleteNotes,
    blanks: DeleteNotes,
}

impl TombstoneNotes {
    /// Records the highest version of each kind of tombstone among records that are being written.
    pub async fn note(&self, store: &Store, table: &Table, records: &[Record]) -> Result<()> {
        if !table.mode.has_cell_versions() {
            return Ok(());
        }
        let (now, mut delete, mut null, mut blank) = (now(), None, None, None);
        for record in records {
            let data = || record.cells.iter().skip(table.layout.key_len).zip(table.layout.data());
            if record.removes(now) {
                if is_above(record, delete) {
                    delete = Some(record);
                }
                continue;
            }
            // Only the highest version of each kind is noted, so most records need not be looked into.
            // Setting a non-frozen collection deletes its earlier elements.
            let clears = |(cell, column): (Cell<'_>, &Column)| {
                cell == Cell::Null || (cell != Cell::Unset && column.cql_type.is_multi_cell())
            };
            if is_above(record, null) && data().any(clears) {
                null = Some(record);
            }
            if is_above(record, blank) && table.layout.is_blank(&record.cells) && data().next().is_some() {
                blank = Some(record);
            }
        }
        let highest = [
            delete.map(|record| (&self.deletes, Tombstones::Rows(record.channel), record)),
            null.map(|record| (&self.nulls, Tombstones::Nulls, record)),
            blank.map(|record| (&self.blanks, Tombstones::Blanks, record)),
        ];
        let noting = highest.into_iter().flatten().map(|(notes, kind, record)| notes.note(store, table, kind, record));
        try_join_all(Vec::from_iter(noting)).await.map(drop)
    }
}

fn is_above(record: &Record, highest: Option<&Record>) -> bool {
    highest.is_none_or(|highest| record.version > highest.version)
}
