//! Cassandra shows no tombstone's time, and forgets it in the end. So a writer [notes](crate::table::deletes) them.

use futures::future::try_join_all;

use crate::store::Store;
use crate::table::Table;
use crate::table::deletes::{DeleteNotes, Tombstones};
use lastword_core::error::Result;
use lastword_core::model::{Cell, Record, now, value};

#[derive(Default)]
pub struct TombstoneNotes {
    deletes: DeleteNotes,
    nulls: DeleteNotes,
    blanks: DeleteNotes,
}

impl TombstoneNotes {
    /// For records that are being written.
    pub async fn note(&self, store: &Store, table: &Table, records: &[Record]) -> Result<()> {
        if !table.needs.by_cell() {
            return Ok(());
        }
        let (now, mut delete, mut null, mut blank) = (now(), None, None, None);
        for record in records {
            let data = || record.cells.iter().skip(table.layout.key_len).zip(table.layout.data());
            if record.removes(now) {
                raise(&mut delete, record);
                continue;
            }
            // Setting a non-frozen collection deletes its earlier elements.
            if data()
                .any(|(cell, column)| cell == Cell::Null || (cell != Cell::Unset && column.cql_type.is_multi_cell()))
            {
                raise(&mut null, record);
            }
            if data().next().is_some() && data().all(|(cell, column)| value::same(cell.value(), None, &column.cql_type))
            {
                raise(&mut blank, record);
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

fn raise<'a>(highest: &mut Option<&'a Record>, record: &'a Record) {
    *highest = highest.filter(|highest| highest.version >= record.version).or(Some(record));
}
