//! The one load that an [unadopted](lastword_cassandra::table::adoption) table takes. It must leave none of the old rows standing
//! above the source's, so it has guards of its own.

use std::sync::Arc;

use futures::TryStreamExt;

use super::guards::refuse;
use super::{LoadOptions, Snapshot};
use lastword_cassandra::ring::across;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::adoption::{START_AFRESH, can_restate, is_misversioned};
use lastword_cassandra::table::marks::LoadedMark;
use lastword_cassandra::table::{Table, contract};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Counts, Date, Outcome, StoredRow, Version, now, show_date};

pub struct Adoption<'a> {
    store: &'a Arc<Store>,
    table: &'a Arc<Table>,
    options: &'a LoadOptions,
    cut: Version,
}

impl<'a> Adoption<'a> {
    /// `None` for a table that needs none, and a refusal for a load that cannot adopt it. Writes nothing.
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
                "Mend them, or leave them out of the export, so that --sweep deletes them",
            ));
        }
        let Some(written) = self.latest_out_of_reach().await? else { return Ok(()) };
        if !can_restate(self.table) {
            return Err(refuse(&format!("table {name} has rows of another client or strategy"), START_AFRESH));
        }
        Err(refuse(
            &format!("table {name} has a row written at {}, which this load cannot overrule", show_date(written)),
            "Stop the other writer, and export again with a TIME in a later tick than its last write. If that lies \
             far ahead, drop the table and create it again",
        ))
    }

    /// The latest write time of the rows that the snapshot cannot overrule. It takes a scan of its own, as a sample
    /// would miss the other writer's last writes.
    async fn latest_out_of_reach(&self) -> Result<Option<i64>> {
        let Self { store, table, options, cut } = *self;
        let loaded = LoadedMark::read(store, table).await?;
        let scanner = Arc::new(crate::compare::scanner(store, table, &options.intake.limits));
        let mut scans = across(options.shard.slices().spans(0), &table.ring, |span| {
            let (scanner, table) = (scanner.clone(), table.clone());
            async move {
                let mut latest = None;
                let take = |page: Vec<StoredRow>| {
                    latest = latest.max(page.iter().filter_map(|row| out_of_reach(&table, row, cut, loaded)).max());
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

    /// Records the shard as adopted, unless a row of the file has failed to take its place.
    pub async fn finish(&self, counts: &Counts, rejected: u64) -> Result<()> {
        // No scan shows a delete or a null that lies above the cut, but the row that it hides is stale.
        let hidden = if self.table.mode.by_cell() { counts[Outcome::Stale] } else { 0 };
        let failed = hidden + counts[Outcome::Conflict] + rejected;
        if failed > 0 {
            return Err(Error::new(
                Code::LoadIncomplete,
                format!(
                    "table {} is written but not adopted, as {failed} of the rows lost to a later write or delete, or \
                 were refused by Cassandra. Stop the other writer, mend any rejects, and load a later export in the \
                 same way",
                    self.table.name
                ),
            ));
        }
        contract::adopt(self.store, self.table, &self.options.shard.slices().tokens()).await
    }
}

/// A write time of the row that a snapshot with this cut cannot overrule.
fn out_of_reach(table: &Table, row: &StoredRow, cut: Version, loaded: Option<Version>) -> Option<i64> {
    if table.mode.by_cell() {
        // An earlier try at the adoption has written at its cut, and at dates above it.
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
