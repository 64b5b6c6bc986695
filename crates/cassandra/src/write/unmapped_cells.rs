//! Makes a delete also remove the cells that other clients keep in the row, even when it arrives late.
//!
//! The source deletes a row at 10:00, another client sets its `score` at 10:01, and the delete arrives at 10:05. A
//! tombstone at 10:00 would leave a row that has only the score. One at 10:01 would hide a new insert dated 10:00:30.
//! So the score is deleted separately, at its own write time.

use lastword_core::error::Result;
use lastword_core::model::{Layout, Record};

use crate::store::Store;

/// Clears the unmapped cells that are newer than a delete, where write times decide. It runs before the delete, so that
/// a retry still finds the mapped cells.
pub async fn before_delete(store: &Store, layout: &Layout, delete: &Record) -> Result<()> {
    let times = store.write_times(layout, &delete.cells).await?;
    // Nulls have no write time. A row of them may be newer than the delete, and its other cells must then stay.
    if times.mapped.is_none_or(|written| written > delete.version.micros()) {
        return Ok(());
    }
    for (column, written) in times.unmapped.into_iter().filter(|(_, written)| *written > delete.version.micros()) {
        store.clear(layout, &delete.cells, column, written).await?;
    }
    Ok(())
}

/// Clears the unmapped cells that are older than a delete which lost to a newer record. They belonged to the deleted
/// row.
pub async fn after_stale_delete(store: &Store, layout: &Layout, delete: &Record) -> Result<()> {
    for column in layout.unmapped() {
        store.clear(layout, &delete.cells, column, delete.version.micros()).await?;
    }
    Ok(())
}
