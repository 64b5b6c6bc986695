//! Finds out whether a table has rows from before its contract, which would have to be adopted.

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::StoredRow;

use crate::store::Store;
use crate::table::Table;
use crate::table::adoption::{Unadopted, is_misversioned};
use crate::table::generation::Generation;
use crate::table::marks::{Inherited, LoadedMark, RestatedMark};
use crate::table::watermark;

/// In a table with a version column, this many rows are searched for one that lastword cannot have written.
const SAMPLE: usize = 1_000;

impl Unadopted {
    /// Samples a table that lastword has not yet written under its present strategy. `truncated` is an earlier
    /// generation whose loads may have left rows behind.
    pub(super) async fn find(store: &Store, table: &Table, truncated: Option<&Generation>) -> Result<Self> {
        // Where the last write wins, an earlier client's rows are simply the earlier writes.
        if !table.mode.uses_dates() {
            return Ok(Self::default());
        }
        let loaded = match truncated {
            Some(generation) => watermark::read(store, table, generation).await?,
            None => None,
        };
        let any_row_is_foreign = table.mode.has_cell_versions() && loaded.is_none();
        let sample = store
            .sample(&table.layout, if any_row_is_foreign && table.layout.keeps_blank_rows() { 1 } else { SAMPLE })
            .await?;
        // A row of nulls counts too: they may be tombstones of any time.
        let is_loaded = |row: &StoredRow| {
            let mut times = row.cells.iter().filter_map(|cell| cell.written);
            row.last_written().is_some() && times.all(|written| LoadedMark::explains(loaded, table, written))
        };
        let is_foreign =
            |row| if table.mode.has_cell_versions() { !is_loaded(row) } else { is_misversioned(table, row) };
        let has_rows = sample.rows.iter().any(is_foreign);
        match sample.failure {
            _ if has_rows => Ok(Self::everything()),
            None => Ok(Self::default()),
            // Another client's deletes outrank records just as its rows do.
            Some(cause) if cause.too_many_tombstones && table.layout.keeps_blank_rows() => Ok(Self::everything()),
            // They are those of the main source.
            Some(cause) if cause.too_many_tombstones => Ok(Self::default()),
            Some(cause) => Err(Error::new(
                Code::CassandraUnavailable,
                format!(
                    "table {}: cannot tell whether another client has written to it: {cause}; try again",
                    table.name
                ),
            )),
        }
    }

    /// Works out the unadopted tokens of a format 1 contract, which kept them in separate marks.
    pub(super) async fn from_notes(store: &Store, table: &Table) -> Result<Self> {
        let state = store.state(&table.name);
        let Some(inherited) = state.get::<Inherited>("").await? else { return Ok(Self::default()) };
        if !table.mode.has_cell_versions() {
            return Self::find(store, table, None).await;
        }
        let mut unadopted = Self::everything();
        for (_, restated) in state.all::<RestatedMark>().await? {
            if inherited.write_times.iter().all(|written| *written <= restated.cut) {
                unadopted.remove(&restated.tokens);
            }
        }
        Ok(unadopted)
    }
}
