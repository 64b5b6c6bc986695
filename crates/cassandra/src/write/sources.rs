//! Keeps a row that several sources write from outliving the main source's delete.
//!
//! The main source deletes a row at 10:00, and another has given it a score at 10:01. A tombstone at 10:00 would leave a
//! row that has only the score. One at 10:01 would hide a new insert dated 10:00:30. So each writer reads the row after
//! its write, and if nobody has the row any more, deletes the remaining values at their own write times. Of two writers
//! that race, at least one sees the other's write.
//!
//! | Record | Before its write | After it |
//! |---|---|---|
//! | The main source's, with a value | | |
//! | The main source's, with none | leaves a [`RowNote`] | |
//! | The main source's delete | leaves a [`RowNote`] | tidies the row |
//! | Another source's | is an orphan if there is no row | tidies the row |
//!
//! With `creates-rows` a row may outlive the main source's delete, which then deletes only its own columns.

use std::time::Duration;

use lastword_core::error::Result;
use lastword_core::model::{Cause, Channel, Layout, Outcome, Owners, Part, Record, Reject, Version, now};
use lastword_core::model::{Cells, Column};

use super::result::WriteResult;
use crate::store::{RowNote, RowState, SharedRow, Store};

const ORPHAN: &str = "the table's main source has no such row; `lastword rejects replay` writes it once it has";
const HIDDEN: &str = "it is dated before a delete of its whole row, so Cassandra hides it; a snapshot of the source, \
                      loaded with a later --as-of, stores it";

/// The requests that the steps make. Each is about the row whose key starts `cells`.
pub trait SharedRows {
    async fn read<'a>(&self, layout: &Layout, owners: &'a Owners, cells: &Cells) -> Result<SharedRow<'a>>;
    async fn read_note(&self, layout: &Layout, owners: &Owners, cells: &Cells) -> Result<Option<RowNote>>;
    async fn write_note(
        &self,
        layout: &Layout,
        owners: &Owners,
        cells: &Cells,
        note: RowNote,
        life: Duration,
    ) -> Result<()>;
    async fn delete_cell(&self, layout: &Layout, cells: &Cells, column: &Column, written: i64) -> Result<()>;
    async fn delete_whole(&self, layout: &Layout, cells: &Cells, version: Version) -> Result<()>;
}

impl SharedRows for Store {
    async fn read<'a>(&self, layout: &Layout, owners: &'a Owners, cells: &Cells) -> Result<SharedRow<'a>> {
        self.shared_row(layout, owners, cells).await
    }

    async fn read_note(&self, layout: &Layout, owners: &Owners, cells: &Cells) -> Result<Option<RowNote>> {
        self.row_note(layout, owners, cells).await
    }

    async fn write_note(
        &self,
        layout: &Layout,
        owners: &Owners,
        cells: &Cells,
        note: RowNote,
        life: Duration,
    ) -> Result<()> {
        self.note_row(layout, owners, cells, note, life).await
    }

    async fn delete_cell(&self, layout: &Layout, cells: &Cells, column: &Column, written: i64) -> Result<()> {
        self.clear(layout, cells, column, written).await
    }

    async fn delete_whole(&self, layout: &Layout, cells: &Cells, version: Version) -> Result<()> {
        self.delete_row(layout, cells, version).await
    }
}

/// The steps around the writes to a table that has several sources.
pub struct SharedTable<'a, S> {
    pub store: &'a S,
    pub layout: &'a Layout,
    pub owners: &'a Owners,
    /// The table's `default_time_to_live`.
    pub default_life: Duration,
}

impl<S: SharedRows> SharedTable<'_, S> {
    /// Whether a record is written as in any other table.
    pub fn needs_nothing(&self, record: &Record) -> bool {
        self.layout.part == Part::Rows && self.has_value(record)
    }

    fn has_value(&self, record: &Record) -> bool {
        !record.removes(now()) && !self.layout.is_blank(&record.cells)
    }

    /// Answers with a reject if the record is not to be written.
    pub async fn before(&self, record: &Record) -> Result<Option<Reject>> {
        let Part::Source { creates_rows } = self.layout.part else { return self.note(record).await.map(|()| None) };
        // Nulls make no row, and must be there to hide an older orphan when that is replayed.
        if !self.has_value(record) {
            return Ok(None);
        }
        let row = self.read(record).await?;
        if row.is_bare() && row.note.is_none() {
            // The row is from before the table had other sources. Once it has a value, nothing else shows that.
            let note = RowNote { state: RowState::Blank, version: Version::UNDATED };
            self.store.write_note(self.layout, self.owners, &record.cells, note, self.default_life).await?;
        }
        if creates_rows || row.is_live() {
            return Ok(None);
        }
        self.tidy(record, &row).await?;
        Ok(Some(Reject::new(Cause::Orphan, ORPHAN)))
    }

    /// Answers with the record's result, if that is not the one of its write.
    pub async fn after(&self, record: &Record) -> Result<Option<WriteResult>> {
        let has_value = self.has_value(record);
        match self.layout.part {
            Part::Source { creates_rows: true } if has_value => self.check_not_hidden(record).await,
            Part::Source { creates_rows: false } if !has_value => Ok(None),
            Part::Rows if !record.removes(now()) => Ok(None),
            _ => {
                let row = self.read(record).await?;
                self.tidy(record, &row).await?;
                // The row was deleted during the write, and has taken the record with it.
                Ok((has_value && !row.is_live()).then_some(Ok(Outcome::Stale)))
            }
        }
    }

    async fn read(&self, record: &Record) -> Result<SharedRow<'_>> {
        self.store.read(self.layout, self.owners, &record.cells).await
    }

    async fn note(&self, record: &Record) -> Result<()> {
        let (state, life) = match (record.removes(now()), record.expires) {
            (true, _) if self.layout.deletes_whole_rows() => (RowState::Tombstone, Duration::ZERO),
            (true, _) => (RowState::Deleted, Duration::ZERO),
            (false, None) => (RowState::Blank, self.default_life),
            (false, Some(expires)) => {
                let left = Duration::from_micros((expires - now()).try_into().unwrap_or(0));
                (RowState::Blank, left.max(Duration::from_secs(1)))
            }
        };
        let note = RowNote { state, version: record.version };
        self.store.write_note(self.layout, self.owners, &record.cells, note, life).await
    }

    /// Removes what is left of a row that nobody has.
    async fn tidy(&self, record: &Record, row: &SharedRow<'_>) -> Result<()> {
        let Self { store, layout, owners, .. } = *self;
        if row.is_live() || !row.is_visible {
            return Ok(());
        }
        for (column, written) in &row.dependent {
            store.delete_cell(layout, &record.cells, column, *written).await?;
        }
        let Some(deleted) = row.note.filter(|_| !owners.creating.is_empty()) else { return Ok(()) };
        // A row marker is left if the row has once had no value, or is older than `creates-rows`. Only a tombstone
        // for the whole row removes that. It is announced first, so that a source whose record it hides finds out.
        let is_left = async || Ok(self.read(record).await?).map(|row| row.is_bare() && !row.is_live());
        if is_left().await? {
            let note = RowNote { state: RowState::Tombstone, ..deleted };
            store.write_note(layout, owners, &record.cells, note, Duration::ZERO).await?;
            let is_still_left: Result<bool> = is_left().await;
            if is_still_left? {
                store.delete_whole(layout, &record.cells, deleted.version).await?;
            }
        }
        Ok(())
    }

    /// A file's row is a conflict and not a reject, as a snapshot may still write it at its cutoff.
    async fn check_not_hidden(&self, record: &Record) -> Result<Option<WriteResult>> {
        let note = self.store.read_note(self.layout, self.owners, &record.cells).await?;
        let is_hidden = note.is_some_and(|note| note.state == RowState::Tombstone && note.version >= record.version);
        Ok(is_hidden.then(|| match record.channel {
            Channel::Batch => Ok(Outcome::Conflict),
            Channel::Stream => Err(Reject::new(Cause::Refused, HIDDEN)),
        }))
    }
}
