//! Saves the rows that a load is about to sweep.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_cassandra::merge::{Action, PlannedWrite};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_core::error::{Error, Result};
use lastword_core::model::{Layout, MICROS_PER_SECOND, StoredRow, now};
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use super::line::{FORMAT, SweptRow};
use super::whole;
use crate::stage::JsonLinesFile;

/// One table's side of a file of swept rows.
pub struct SweptRows {
    store: Arc<Store>,
    table: Arc<Table>,
    file: Arc<JsonLinesFile>,
    dry_run: bool,
    whole: Layout,
    masked: OnceCell<Vec<String>>,
}

impl SweptRows {
    pub fn new(store: &Arc<Store>, table: &Arc<Table>, file: Arc<JsonLinesFile>, dry_run: bool) -> Self {
        let (whole, masked) = (whole::layout_of(table), OnceCell::new());
        Self { store: store.clone(), table: table.clone(), file, dry_run, whole, masked }
    }

    /// Reads the rows that these deletes are for, and returns once they are on disk.
    pub async fn save(&self, sweeps: &[&PlannedWrite]) -> Result<()> {
        if sweeps.is_empty() {
            return Ok(());
        }
        let masked = self.masked.get_or_try_init(|| self.store.masked_from_role(&self.whole)).await?;
        let saves = sweeps.iter().map(|sweep| self.save_one(sweep, masked)).collect_vec();
        stream::iter(saves).buffered(self.store.reads_in_flight()).try_collect::<()>().await?;
        block_in_place(|| self.file.sync()).map(drop)
    }

    async fn save_one(&self, sweep: &PlannedWrite, masked: &[String]) -> Result<()> {
        let key = &sweep.record.cells;
        // A row that has gone since the comparison is not the sweep's to bring back.
        let Some(row) = whole::read(&self.store, &self.table, &self.whole, key).await? else { return Ok(()) };
        if self.table.erased_keys().has(&self.table.layout, key) {
            return Ok(());
        }
        self.file.add(&self.line(sweep, &row, masked).map_err(Error::internal)?)
    }

    fn line(&self, sweep: &PlannedWrite, stored: &StoredRow, masked: &[String]) -> Result<SweptRow, String> {
        let (now, mut row) = (now(), self.whole.to_json(stored.content())?);
        row.retain(|name, _| !masked.contains(name));
        let cells = || self.whole.data().iter().map(|column| column.name.clone()).zip(&stored.cells);
        let expiry = |ttl: i32| now + i64::from(ttl) * MICROS_PER_SECOND;
        Ok(SweptRow {
            format: FORMAT,
            table: Some(self.table.name.to_string()),
            key: self.whole.key_to_json(&stored.key)?,
            row,
            written: cells().filter_map(|(name, cell)| Some((name, cell.written?))).collect(),
            expires: cells().filter_map(|(name, cell)| Some((name, expiry(cell.ttl?)))).collect(),
            masked: cells()
                .filter(|(name, cell)| cell.value.is_some() && masked.contains(name))
                .map(|(name, _)| name)
                .collect(),
            version: sweep.record.version,
            swept_at: Some(now),
            may_be_newer: sweep.action == Action::TrySweep,
            dry_run: self.dry_run,
        })
    }
}
