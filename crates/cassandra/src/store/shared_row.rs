//! Reads who has a row that several sources write, and removes what is left of one that nobody has.
//!
//! A row that the main source has given only nulls looks like one that it has deleted, as long as another source has a
//! value in it: CQL shows neither a row marker nor a tombstone. So the main source leaves a [`RowNote`] for its deletes,
//! and for its records that have no value. If the row has none of its values, one of those was its newest record.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Cell, Cells, Column, Layout, Owners, Part, StoredRow, Version};
use serde::{Deserialize, Serialize};

use super::Store;
use super::read::{Key, equal_to};
use super::state::{State, StateDocument};

/// The main source's newest record of a row that was a delete or had no value. Its write time is its version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowNote {
    pub state: RowState,
    pub version: Version,
}

/// Of two notes with one write time Cassandra keeps the greater text, so the later of these names wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RowState {
    Blank,
    /// The main source's columns are deleted.
    Deleted,
    /// The whole row is deleted, which hides the older cells of every source.
    Tombstone,
}

impl StateDocument for RowNote {
    const KIND: &'static str = "row";
    const FORMAT: u64 = 1;
}

/// What the sources have in one row.
#[derive(Debug, Default)]
pub struct SharedRow<'a> {
    /// Whether CQL shows the row at all.
    pub is_visible: bool,
    pub has_main_value: bool,
    pub has_creating_value: bool,
    /// Each dependent column that has a value, with its write time.
    pub dependent: Vec<(&'a Column, i64)>,
    /// It is read only if the main source has no value in the row.
    pub note: Option<RowNote>,
}

impl SharedRow<'_> {
    /// Whether nothing but a row marker keeps it visible.
    pub fn is_bare(&self) -> bool {
        self.is_visible && !self.has_main_value && !self.has_creating_value && self.dependent.is_empty()
    }

    pub fn is_in_main_source(&self) -> bool {
        match self.note {
            _ if self.has_main_value => true,
            Some(note) => self.is_visible && note.state == RowState::Blank,
            // It was written before the table had other sources.
            None => self.is_bare(),
        }
    }

    /// Whether the row should exist.
    pub fn is_live(&self) -> bool {
        self.is_in_main_source() || self.has_creating_value
    }
}

impl Store {
    pub async fn shared_row<'a>(&self, layout: &Layout, owners: &'a Owners, cells: &Cells) -> Result<SharedRow<'a>> {
        let columns = owners.main.iter().chain(&owners.creating).chain(&owners.dependent).collect_vec();
        let Some(times) = self.times_of(layout, &columns, cells).await? else { return Ok(SharedRow::default()) };
        let (main, others) = times.split_at(owners.main.len());
        let (creating, dependent) = others.split_at(owners.creating.len());
        let has_main_value = main.iter().any(Option::is_some);
        // A note is written before its record and read after the row, so it is never the older of the two.
        let note = if has_main_value { None } else { self.row_note(layout, owners, cells).await? };
        Ok(SharedRow {
            is_visible: true,
            has_main_value,
            has_creating_value: creating.iter().any(Option::is_some),
            dependent: owners
                .dependent
                .iter()
                .zip(dependent)
                .filter_map(|(column, time)| Some((column, (*time)?)))
                .collect(),
            note,
        })
    }

    fn notes<'a>(&'a self, layout: &'a Layout, owners: &Owners, cells: &Cells) -> State<'a> {
        self.state_of_row(&layout.name, &owners.generation, cells.prefix(layout.key_len))
    }

    pub async fn row_note(&self, layout: &Layout, owners: &Owners, cells: &Cells) -> Result<Option<RowNote>> {
        self.notes(layout, owners, cells).get("").await
    }

    /// A `life` of zero is for ever.
    pub async fn note_row(
        &self,
        layout: &Layout,
        owners: &Owners,
        cells: &Cells,
        note: RowNote,
        life: Duration,
    ) -> Result<()> {
        self.notes(layout, owners, cells).put_for("", &note, note.version.micros(), life).await
    }

    /// Deletes a whole row, with its row marker.
    pub async fn delete_row(&self, layout: &Layout, cells: &Cells, version: Version) -> Result<()> {
        let key = equal_to(layout.key());
        let cql = format!("DELETE FROM {} USING TIMESTAMP ? WHERE {key}", layout.name.cql());
        let version = version.micros().to_be_bytes();
        let values: Cells = [Cell::Value(&version)].into_iter().chain(cells.iter().take(layout.key_len)).collect();
        Box::pin(self.execute(&cql, Key(values.as_bytes()))).await.map(drop)
    }

    /// Leaves out the rows that Cassandra shows only because somebody else has written to them.
    pub(super) async fn own_rows(&self, layout: &Layout, mut rows: Vec<StoredRow>) -> Result<Vec<StoredRow>> {
        let has_value = |row: &StoredRow| row.cells.iter().any(|cell| cell.value.is_some());
        if layout.part != Part::Rows {
            rows.retain(has_value);
            return Ok(rows);
        }
        let Some(owners) = layout.owners.as_ref().filter(|owners| !owners.creating.is_empty()) else { return Ok(rows) };
        // A row that nobody has is kept, so that a sweep removes it.
        let keep = async |row: StoredRow| {
            if has_value(&row) {
                return Ok(Some(row));
            }
            let shared = self.shared_row(layout, owners, &row.key).await?;
            Ok((shared.is_in_main_source() || !shared.has_creating_value).then_some(row))
        };
        let kept = stream::iter(rows.into_iter().map(keep).collect_vec()).buffered(self.reads_in_flight());
        let kept: Result<Vec<Option<StoredRow>>> = Box::pin(kept.try_collect()).await;
        Ok(kept?.into_iter().flatten().collect())
    }
}
