//! What loads note about a table, so that a stored write time can be explained later.
//!
//! A note's name starts with that of the table's generation and a colon, so it says nothing about a later one.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{Table, contract};
use crate::error::Result;
use crate::model::Version;
use crate::store::{Entry, Store};

async fn put<T: Entry>(store: &Store, table: &Table, name: &str, note: &T, stamp: i64) -> Result<()> {
    store.state(&table.name).put(&format!("{}:{name}", table.generation.name()), note, stamp).await
}

/// This table's notes of one kind.
async fn all<T: Entry>(store: &Store, table: &Table) -> Result<Vec<T>> {
    let Some(contract) = contract::stored(store, table).await? else { return Ok(Vec::new()) };
    let is_ours =
        |name: &str| name.split_once(':').map_or(contract.began_in_format_1(), |(id, _)| id == table.generation.name());
    let notes = store.state(&table.name).all::<T>().await?;
    Ok(notes.into_iter().filter(|(name, _)| is_ours(name)).map(|(_, note)| note).collect())
}

/// Beside a contract of format 1: the write times of some rows that the table had before it.
#[derive(Serialize, Deserialize)]
pub(super) struct Inherited {
    pub write_times: Vec<i64>,
}

impl Entry for Inherited {
    const KIND: &'static str = "inherited";
    const FORMAT: u64 = 1;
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
        put(store, table, "", &Self { version }, version).await
    }

    pub async fn read(store: &Store, table: &Table) -> Result<Option<Version>> {
        Ok(all::<Self>(store, table).await?.into_iter().map(|loaded| loaded.version).max())
    }

    /// Whether a load can have made a write time. Loads write only at the first or last microsecond of a tick.
    pub fn explains(loaded: Option<Version>, table: &Table, written: i64) -> bool {
        let ticks = table.settings.ticks();
        Some(written) <= loaded && (written == ticks.floor(written) || written == ticks.last(written))
    }
}

/// Where the last write wins: for these tokens, a snapshot has vouched for unchanged rows without writing them.
#[derive(Serialize, Deserialize)]
pub struct Compared {
    pub tokens: RangeInclusive<i64>,
    /// The write time at which it began.
    pub arrival: i64,
}

impl Entry for Compared {
    const KIND: &'static str = "compared";
    const FORMAT: u64 = 1;
}

impl Compared {
    pub async fn record(&self, store: &Store, table: &Table, shard: &str) -> Result<()> {
        put(store, table, shard, self, self.arrival).await
    }

    pub async fn read(store: &Store, table: &Table) -> Result<Vec<Self>> {
        all(store, table).await
    }
}

/// For these tokens, what other clients wrote up to the cut does no harm: a snapshot has overruled it, or the user
/// has said that it is stamped by date.
#[derive(Serialize, Deserialize)]
pub struct Restated {
    pub tokens: RangeInclusive<i64>,
    pub cut: Version,
}

impl Entry for Restated {
    const KIND: &'static str = "restated";
    const FORMAT: u64 = 1;
}

impl Restated {
    pub async fn record(&self, store: &Store, table: &Table, name: &str) -> Result<()> {
        put(store, table, name, self, self.cut).await
    }

    pub async fn read(store: &Store, table: &Table) -> Result<Vec<Self>> {
        all(store, table).await
    }
}
