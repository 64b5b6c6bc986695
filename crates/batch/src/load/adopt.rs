//! Adoption: the first load into an [unadopted](lastword_cassandra::table::adoption) table, which has rows from another
//! writer. None of those rows may still outrank the source's afterwards, so this load has extra safety checks.

use std::sync::Arc;

use futures::TryStreamExt;
use lastword_cassandra::ring::across;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::adoption::{START_AFRESH, can_restate, is_misversioned};
use lastword_cassandra::table::marks::LoadedMark;
use lastword_cassandra::table::{Table, contract};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Date, Outcome, StoredRow, Version, now, show_date};

use super::WriteTotals;
use super::guards::refuse;
use super::options::{LoadOptions, Snapshot};
use crate::compare::scanner;

/// The extra checks of a load that takes over a table from another writer.
pub struct Adoption<'a> {
    store: &'a Arc<Store>,
    table: &'a Arc<Table>,
    options: &'a LoadOptions,
    cut: Version,
}

impl<'a> Adoption<'a> {
    /// Returns `None` if the table needs no adoption, and an error if it does but this load cannot adopt it. Nothing is
    /// written.
    pub async fn of(store: &'a Arc<Store>, table: &'a Arc<Table>, options: &'a LoadOptions) -> Result<Option<Self>> {
        let unadopted = contract::preview(store, table).await?.unadopted;
        match options.snapshot {
            Some(Snapshot { time, restate: true, sweep: Some(_), .. }) if !unadopted.is_empty() => {
                Ok(Some(Self { store, table, options, cut: table.ticks.cut(Date::from_micros(time)) }))
            }
            _ => unadopted.refuse(table).map(|()| None),
        }
    }

    /// Refuses unless the snapshot can overrule every stored row of its shard.
    pub async fn check_before(&self, rejected: u64) -> Result<()> {
        let name = &self.table.name;
        if rejected > 0 {
            return Err(refuse(
                &format!(
                    "table {name} cannot be adopted with rejected rows ({rejected}), as their old rows would stay"
                ),
                "Fix them, or leave them out of the export, so that --sweep deletes them",
            ));
        }
        let Some(written) = self.latest_unbeatable_write().await? else { return Ok(()) };
        if !can_restate(self.table) {
            return Err(refuse(&format!("table {name} has rows of another client or strategy"), START_AFRESH));
        }
        Err(refuse(
            &format!("table {name} has a row written at {}, which this load cannot overrule", show_date(written)),
            "Stop the other writer, and export again, with an export time after its last write (in a later unit of \
             `precision`). If that write is far in the future, drop the table and create it again",
        ))
    }

    /// The latest write time among the rows that the snapshot cannot overrule. This scans the whole shard, because a
    /// sample could miss the other writer's last writes.
    async fn latest_unbeatable_write(&self) -> Result<Option<i64>> {
        let Self { store, table, options, cut } = *self;
        let loaded = LoadedMark::read(store, table).await?;
        let scanner = Arc::new(scanner(store, table, &options.staging.limits));
        let mut scans = across(options.shard.slices().spans(0), &table.ring, |span| {
            let (scanner, table) = (scanner.clone(), table.clone());
            async move {
                let mut latest = None;
                let take = |page: Vec<StoredRow>| {
                    latest =
                        latest.max(page.iter().filter_map(|row| unbeatable_write_time(&table, row, cut, loaded)).max());
                    Ok(())
                };
                scanner.scan(span.tokens(), 0, take).await?;
                Ok(latest)
            }
        });
        let mut latest = None;
        while let Some((_, found)) = scans.try_next().await? {
            latest = latest.max(found);
        }
        Ok(latest)
    }

    /// Records the shard as adopted, unless some stored row has outlasted its replacement or its sweep.
    pub async fn finish(&self, WriteTotals { counts, unswept, .. }: &WriteTotals, rejected: u64) -> Result<()> {
        // A scan cannot see a tombstone above the cutoff. It shows only because the row that it hides is counted as
        // stale.
        let hidden = if self.table.mode.has_cell_versions() { counts[Outcome::Stale] } else { 0 };
        // Nor can it see when a row was written that has no value, or only a borrowed time. Such a row is `unswept`.
        let failed = hidden + unswept + counts[Outcome::Conflict] + rejected;
        if failed > 0 {
            return Err(Error::new(
                Code::LoadIncomplete,
                format!(
                    "table {} is written but not adopted, as {failed} of the rows lost to a later write or delete, or \
                     were refused by Cassandra. Stop the other writer, fix any rejects, and load a later export in the \
                     same way",
                    self.table.name
                ),
            ));
        }
        contract::adopt(self.store, self.table, &self.options.shard.slices().tokens()).await
    }
}

/// A write time of the row that a snapshot with this cutoff cannot overrule.
fn unbeatable_write_time(table: &Table, row: &StoredRow, cut: Version, loaded: Option<Version>) -> Option<i64> {
    if table.mode.has_cell_versions() {
        // An earlier attempt at adoption may have written at its cutoff and at later dates. Those writes are our own.
        let times = row.cells.iter().filter_map(|cell| cell.written);
        times
            .filter(|written| *written >= cut && !LoadedMark::explains(loaded, table, *written))
            .max()
            .map(Version::micros)
    } else if !is_misversioned(table, row) {
        None
    } else if can_restate(table) {
        // The load's writes get the server's time.
        row.last_written().filter(|written| *written > now())
    } else {
        Some(row.last_written().unwrap_or(cut.micros()))
    }
}
