//! What is noted about a table so that other clients' write times can be told from lastword's.

use serde::{Deserialize, Serialize};

use super::Table;
use crate::error::Result;
use crate::model::{StoredRow, Version, now};
use crate::store::{Entry, Store};

const SAMPLE: usize = 20;

/// The write times of some rows that the table had before lastword first wrote to it.
#[derive(Default, Serialize, Deserialize)]
pub struct Inherited {
    pub write_times: Vec<i64>,
}

impl Entry for Inherited {
    const KIND: &'static str = "inherited";
    const FORMAT: u64 = 1;
}

impl Inherited {
    pub(super) async fn find(store: &Store, table: &Table) -> Result<Self> {
        let rows = store.sample(&table.layout, SAMPLE).await?;
        Ok(Self { write_times: rows.iter().filter_map(StoredRow::last_written).collect() })
    }

    pub(super) async fn record(&self, store: &Store, table: &Table) -> Result<()> {
        if self.write_times.is_empty() {
            return Ok(());
        }
        if table.needs.by_cell() {
            tracing::warn!(
                "table {} has rows from another writer, which may outrank ours; see `lastword check`",
                table.name
            );
        }
        store.state(&table.name).put("", self, now()).await
    }
}

/// No load has written above this version.
#[derive(Serialize, Deserialize)]
pub struct Loaded {
    version: Version,
}

impl Entry for Loaded {
    const KIND: &'static str = "loaded";
    const FORMAT: u64 = 1;
}

impl Loaded {
    /// The version is also the write time, so the highest stays whoever writes last.
    pub async fn raise(store: &Store, table: &Table, version: Version) -> Result<()> {
        store.state(&table.name).put("", &Self { version }, version).await
    }

    /// To be called only for a table that has a contract.
    pub async fn read(store: &Store, table: &Table) -> Result<Option<Version>> {
        Ok(store.state(&table.name).get::<Self>("").await?.map(|loaded| loaded.version))
    }
}

/// Where the last write wins: for these tokens, a snapshot has vouched for unchanged rows without writing them.
#[derive(Serialize, Deserialize)]
pub struct Compared {
    pub tokens: std::ops::RangeInclusive<i64>,
    /// The write time at which it began.
    pub arrival: i64,
}

impl Entry for Compared {
    const KIND: &'static str = "compared";
    const FORMAT: u64 = 1;
}

/// For these tokens, a snapshot has overruled whatever other clients wrote up to its cut.
#[derive(Serialize, Deserialize)]
pub struct Restated {
    pub tokens: std::ops::RangeInclusive<i64>,
    pub cut: Version,
}

impl Entry for Restated {
    const KIND: &'static str = "restated";
    const FORMAT: u64 = 1;
}
