//! Puts one swept row back.
//!
//! Each value is written just above the delete that took it, so every change since then beats it. A column that has a
//! value now has had such a change, and is left alone. The swept source's own columns go first. The other sources' and
//! clients' follow only if the row is there then, as a later delete may have removed it.

use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::ring::Shard;
use lastword_cassandra::store::{Store, token};
use lastword_cassandra::table::confirmed::Confirmations;
use lastword_cassandra::table::erasures::ErasedKeys;
use lastword_cassandra::table::history::{LoadOutcome, LoadRecord};
use lastword_cassandra::table::state::TableState;
use lastword_cassandra::table::{Lifetime, Mode, Table};
use lastword_cassandra::write::{WritePermit, Writer, seconds_left};
use lastword_core::config::CLOCK_SKEW;
use lastword_core::error::Result;
use lastword_core::model::{
    Cause, Cell, Cells, Column, ColumnKind, Layout, Outcome, Part, Record, Reject, StoredCell, StoredRow, Version, now,
    value,
};

use super::file::{SavedCell, SavedRow};
use super::whole;

/// What has become of a swept row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Restored,
    /// The table has all its values already.
    Unchanged,
    /// Later changes have deleted it, or replaced all that it would add.
    Newer,
    Expired,
    Erased,
    /// It is not back whole, for this reason.
    Conflict(&'static str),
}

const LATER_EXPORT: &str = "a later whole export lacks the row too. If that one was also short, add --allow-old";
const NO_EXPIRY: &str = "the row had only nulls, so it did not show when it expires. Load a whole export";
const UNTIMED: &str = "Cassandra 4 showed neither the write time nor the TTL of another client's non-frozen value, so that is not put back. It is in the file";
const MASKED: &str = "the loader's role could not read a masked column, so its value was not saved";
const OF_ANOTHER_CLIENT: &str = "under `split-row`, another client's value in a row of the stream cannot be put back";
const GAINED_TTL: &str = "a value that had no TTL now has the table's default, as the table has followers";
const MADE_AGAIN: &str = "under `lwt`, a row that has changed since the sweep may also have been deleted in between, and must then not get other clients' old values. If keys are not used again, add --allow-old";
const REFUSED: &str =
    "Cassandra refuses or hides a value, as it does where a column was dropped since. Load a whole export";

/// How far back the history of loads is searched.
const LOADS_SEARCHED: i32 = 1000;

/// The main source of a table, another source, or the static columns.
struct PartWriter {
    table: Arc<Table>,
    whole: Layout,
    writer: Writer,
    state: TableState,
    /// The latest loads that had `--sweep`, and got to their end.
    sweeping_loads: Vec<LoadRecord>,
}

pub struct Restorer<'a> {
    store: &'a Store,
    parts: Vec<PartWriter>,
    erased_at_start: Arc<ErasedKeys>,
    allow_old: bool,
}

impl<'a> Restorer<'a> {
    /// The first of the `parts` is the main source's.
    pub async fn new(store: &'a Arc<Store>, parts: &[Arc<Table>], allow_old: bool) -> Result<Self> {
        let mut writers = Vec::new();
        for table in parts {
            let permit = Arc::new(WritePermit::new(store, table));
            let writer = Writer::new(store.clone(), table.clone(), permit, store.retry_limit).without_default_ttl();
            Confirmations::admit_old_rows(store, table, allow_old.then_some(Version::MIN)).await?;
            let state = TableState::read(store, table).await?;
            let mut sweeping_loads = LoadRecord::latest(store, &table.name, LOADS_SEARCHED).await?;
            sweeping_loads
                .retain(|load| load.sweeps && matches!(load.outcome, LoadOutcome::Done | LoadOutcome::Conflicts));
            let whole = whole::layout_of(table);
            writers.push(PartWriter { table: table.clone(), whole, writer, state, sweeping_loads });
        }
        Ok(Self { store, parts: writers, erased_at_start: parts[0].read_erasures(store).await?, allow_old })
    }

    pub async fn restore(&self, saved: &SavedRow) -> Result<Fate> {
        let swept = &self.parts[saved.part];
        let before = self.read(swept, saved).await?;
        let is_there = self.own_row(swept, saved).await?.is_some();
        if let Some(fate) = self.reason_to_leave(swept, saved, is_there).await? {
            return Ok(fate);
        }
        let is_null_now = |cell: &&SavedCell| swept.stored(before.as_ref(), &cell.column).is_none();
        let missing = saved.cells.iter().filter(|cell| !has_expired(cell)).filter(is_null_now).collect_vec();
        let cleared_at = self.time_of_conditional_delete(swept, saved, before.is_some()).await?;

        let mut results = Vec::new();
        // A row that is there is newer in all its columns if one version stands for them, or a later export has
        // confirmed them.
        if !is_there || (swept.table.layout.own.version.is_none() && !swept.is_confirmed_since(saved)) {
            results.extend(swept.write(saved, &missing, !is_there).await?);
        }
        if let Some(row) = self.own_row(swept, saved).await? {
            // The time of a conditional delete is lost with its delete-flag row. Only the very next version rules out a
            // second delete.
            let may_be_made_again = cleared_at.is_some() && row.column_version() != Some(saved.version.next());
            let lacks_others_values = missing.iter().any(|cell| !swept.table.layout.columns.contains(&cell.column));
            if may_be_made_again && lacks_others_values && !self.allow_old {
                results.push(Fate::Conflict(MADE_AGAIN));
            } else {
                results.extend(self.restore_dependents(swept, saved, &missing, cleared_at).await?);
            }
        } else if let Some(following) = &swept.writer.following {
            following.take_back(&[&Record::of_key(saved.key.clone(), true)]).await?;
        }
        let (after, is_back) = (self.read(swept, saved).await?, self.own_row(swept, saved).await?.is_some());
        let shows = |cell: &SavedCell| {
            let stored = swept.stored(after.as_ref(), &cell.column).and_then(|stored| stored.value.as_deref());
            value::same(stored, Some(&cell.value), &cell.column.cql_type)
        };
        let layout = &swept.table.layout;
        let is_left_out =
            |cell: &SavedCell| layout.own.channel.is_some() && !layout.columns.contains(&cell.column) && !shows(cell);
        let has_gained_ttl = |cell: &SavedCell| {
            let ttl = swept.stored(after.as_ref(), &cell.column).and_then(|stored| stored.ttl);
            cell.expires.is_none() && ttl.is_some() && shows(cell)
        };
        Ok(match results.into_iter().find(|fate| *fate != Fate::Restored) {
            Some(fate) => fate,
            None if !is_back => Fate::Newer,
            None if saved.lacks_masked_values => Fate::Conflict(MASKED),
            None if !is_there && missing.iter().copied().any(is_left_out) => Fate::Conflict(OF_ANOTHER_CLIENT),
            None if missing.iter().copied().any(has_gained_ttl) => Fate::Conflict(GAINED_TTL),
            None if !is_there || missing.iter().copied().any(shows) => Fate::Restored,
            None if saved.cells.iter().all(|cell| has_expired(cell) || shows(cell)) => Fate::Unchanged,
            None => Fate::Newer,
        })
    }

    async fn read(&self, part: &PartWriter, saved: &SavedRow) -> Result<Option<StoredRow>> {
        whole::read(self.store, &part.table, &part.whole, &saved.key).await
    }

    /// A row that only another source has does not count.
    async fn own_row(&self, part: &PartWriter, saved: &SavedRow) -> Result<Option<StoredRow>> {
        whole::read(self.store, &part.table, &part.table.layout, &saved.key).await
    }

    async fn reason_to_leave(&self, swept: &PartWriter, saved: &SavedRow, is_there: bool) -> Result<Option<Fate>> {
        let layout = &swept.table.layout;
        let own = saved.cells.iter().filter(|cell| layout.columns.contains(&cell.column)).collect_vec();

        Ok(if swept.table.erased_keys().has(layout, &saved.key) {
            Some(Fate::Erased)
        } else if is_there {
            None
        } else if !own.is_empty() && own.iter().copied().all(has_expired) {
            Some(Fate::Expired)
        } else if swept.has_later_export(saved) && !self.allow_old {
            Some(Fate::Conflict(LATER_EXPORT))
        } else if layout.borrows_times && !own.is_empty() && own.iter().all(|cell| cell.column.cql_type.is_multi_cell())
        {
            Some(Fate::Conflict(UNTIMED))
        } else if own.iter().all(|cell| cell.written.is_none()) && swept.table.lifetime != Lifetime::Unlimited {
            Some(Fate::Conflict(NO_EXPIRY))
        } else if layout.part == Part::Statics && !self.store.has_rows(&self.parts[0].table.layout, &saved.key).await? {
            // Static columns alone would show as a row.
            Some(Fate::Newer)
        } else {
            None
        })
    }

    /// A conditional delete clears other clients' values at the server's time, which its delete-flag row shows. Once
    /// that is overwritten, the time is known only to be before that, and within the skew of the clocks.
    async fn time_of_conditional_delete(
        &self,
        swept: &PartWriter,
        saved: &SavedRow,
        is_live: bool,
    ) -> Result<Option<Version>> {
        let layout = &swept.table.layout;
        if swept.table.mode != Mode::Conditional || !layout.is_shared() {
            return Ok(None);
        }
        let is_version =
            |column: &&Column| column.kind == ColumnKind::Regular && layout.own.version.as_ref() == Some(&column.name);
        let version_column = layout.all_columns.iter().filter(is_version).collect_vec();
        let times = self.store.times_of(layout, &version_column, &saved.key).await?;
        let latest_possible = now().min(saved.swept_at + CLOCK_SKEW.as_micros() as i64);
        let written = times.into_iter().flatten().flatten().next().unwrap_or(latest_possible);
        Ok(Some(Version::from_micros(if is_live { written.min(latest_possible) } else { written })))
    }

    /// Writes the values of other sources and clients that went with the row.
    async fn restore_dependents(
        &self,
        swept: &PartWriter,
        saved: &SavedRow,
        missing: &[&SavedCell],
        cleared_at: Option<Version>,
    ) -> Result<Vec<Fate>> {
        let (layout, mut results) = (&swept.table.layout, Vec::new());
        if !matches!(layout.part, Part::Rows | Part::Source { creates_rows: true }) || layout.own.channel.is_some() {
            return Ok(results);
        }
        let is_dependent = |column: &Column| match &layout.owners {
            Some(owners) => owners.dependent.contains(column),
            None => !layout.columns.contains(column),
        };
        let mut left = missing.iter().copied().filter(|cell| is_dependent(&cell.column)).collect_vec();
        for source in self.parts.iter().filter(|part| matches!(part.table.layout.part, Part::Source { .. })) {
            results.extend(source.write(saved, &left, false).await?);
            left.retain(|cell| !source.table.layout.columns.contains(&cell.column));
        }
        for cell in left {
            if cell.written.is_none() {
                results.push(Fate::Conflict(UNTIMED));
                continue;
            }
            let written = cleared_at.map_or_else(|| version_of(cell, saved), Version::next);
            let ttl = cell.expires.map_or(0, |expires| seconds_left(expires, now()));
            self.store.set(layout, &saved.key, &cell.column, &cell.value, written.micros(), ttl).await?;
        }
        // The key may have been erased before those last writes.
        let (key, mut result) = ([Record::of_key(saved.key.clone(), true)], [Ok(Outcome::Written)]);
        swept.writer.take_back_erased(&self.erased_at_start, &key, &mut result).await?;
        results.extend((result[0] == Ok(Outcome::Erased)).then_some(Fate::Erased));
        Ok(results)
    }
}

impl PartWriter {
    /// Whether a full export has been loaded since the row's sweep. It may have the same export time, as when the whole
    /// file has followed a truncated copy of it.
    fn has_later_export(&self, saved: &SavedRow) -> bool {
        let token = token(&self.table.layout, &saved.key);
        let came_after = |load: &LoadRecord| {
            load.started.timestamp_micros() > saved.swept_at
                && load.as_of.is_some_and(|time| time.timestamp_micros() >= saved.version.micros())
                && load.shard.parse::<Shard>().is_ok_and(|shard| shard.slices().holds(token))
        };
        self.state.of_token(token).swept > Some(saved.version.next()) || self.sweeping_loads.iter().any(came_after)
    }

    /// A column's cell in a row of the whole layout, if it has a value.
    fn stored<'r>(&self, row: Option<&'r StoredRow>, column: &Column) -> Option<&'r StoredCell> {
        let index = self.whole.data().iter().position(|each| each == column)?;
        row?.cells.get(index).filter(|cell| cell.value.is_some())
    }

    fn is_confirmed_since(&self, saved: &SavedRow) -> bool {
        let confirmed = self.state.of_token(token(&self.table.layout, &saved.key)).confirmed;
        confirmed.is_some_and(|confirmed| confirmed.cut > saved.version.next())
    }

    /// Writes those of the cells that are this part's. With `makes_row` the row is written even if none is.
    async fn write(&self, saved: &SavedRow, cells: &[&SavedCell], makes_row: bool) -> Result<Vec<Fate>> {
        let records = self.records(saved, cells, makes_row);
        if records.is_empty() {
            return Ok(Vec::new());
        }
        let fate = |result| match result {
            Ok(Outcome::Erased) => Fate::Erased,
            Ok(Outcome::Conflict) => Fate::Conflict(REFUSED),
            Err(Reject { cause, .. }) if cause != Cause::Orphan => Fate::Conflict(REFUSED),
            _ => Fate::Restored,
        };
        Ok(self.writer.write(records).await?.into_iter().map(fate).collect())
    }

    /// A record has one version and one expiry, so values that differ in those need several.
    fn records(&self, saved: &SavedRow, cells: &[&SavedCell], makes_row: bool) -> Vec<Record> {
        let layout = &self.table.layout;
        let own = cells.iter().copied().filter(|cell| layout.columns.contains(&cell.column)).collect_vec();
        let last_expiry =
            own.iter().map(|cell| cell.expires).max_by_key(|expires| expires.unwrap_or(i64::MAX)).flatten();
        let stamp_of = |cell: &SavedCell| match layout.own.version {
            Some(_) => (saved.version.next(), last_expiry),
            None => (version_of(cell, saved), cell.expires),
        };
        let mut stamps = own.iter().map(|cell| stamp_of(cell)).sorted().dedup().collect_vec();
        if stamps.is_empty() && makes_row && layout.keeps_blank_rows() {
            stamps.push((saved.version.next(), None));
        }
        let record = |(version, expires): (Version, Option<i64>)| {
            let cell_of = |column: &Column| match own.iter().find(|cell| cell.column == *column) {
                Some(cell) if stamp_of(cell) == (version, expires) => Cell::Value(&cell.value),
                None if makes_row && version == saved.version.next() => Cell::Null,
                _ => Cell::Unset,
            };
            let cells: Cells = saved.key.iter().chain(layout.data().iter().map(cell_of)).collect();
            Record { version, expires, is_backdated: true, ..Record::of_key(cells, false) }
        };
        stamps.into_iter().map(record).collect()
    }
}

/// A value that was newer than the row's delete has been deleted at its own write time.
fn version_of(cell: &SavedCell, saved: &SavedRow) -> Version {
    cell.written.map_or(saved.version, |written| written.max(saved.version)).next()
}

fn has_expired(cell: &SavedCell) -> bool {
    cell.expires.is_some_and(|expires| expires <= now())
}
