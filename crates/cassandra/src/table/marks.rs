//! Marks are documents in `lastword_state` that record what loads have done, so that a stored version can be explained
//! later.
//!
//! A mark's name starts with that of the table's generation and a colon, so it does not apply to a later generation.

use std::ops::RangeInclusive;

use lastword_core::error::Result;
use lastword_core::model::{TableName, Ticks, Token, Version, now};
use serde::{Deserialize, Serialize};

use super::Table;
use super::adoption::WHOLE_RING;
use super::contract::{self, Contract};
use crate::store::{StateDocument, Store};

/// Stores a mark under the table's generation. `stamp` is its write time, so the highest of one name wins.
pub(super) async fn put<T: StateDocument>(
    store: &Store,
    table: &Table,
    name: &str,
    note: &T,
    stamp: i64,
) -> Result<()> {
    store.state(&table.name).put(&format!("{}:{name}", table.generation.name()), note, stamp).await
}

/// Reads the table's marks of one kind.
pub(super) async fn all<T: StateDocument>(store: &Store, table: &Table) -> Result<Vec<T>> {
    let Some(contract) = contract::stored(store, table).await? else { return Ok(Vec::new()) };
    all_under(store, table, &contract).await
}

/// Does what [`all`] does, for a caller that has already read the contract.
pub(super) async fn all_under<T: StateDocument>(store: &Store, table: &Table, contract: &Contract) -> Result<Vec<T>> {
    let marks = by_shard::<T>(store, table, &table.name, contract.began_in_format_1()).await?;
    Ok(marks.into_iter().map(|(_, mark)| mark).collect())
}

/// The marks of the table's generation that are stored under `part`, each with the name of its shard. A mark of format 1
/// names no generation, and belongs to the one that began in that format.
pub(super) async fn by_shard<T: StateDocument>(
    store: &Store,
    table: &Table,
    part: &TableName,
    began_in_format_1: bool,
) -> Result<Vec<(String, T)>> {
    let of_generation = |(name, mark): (String, T)| match name.split_once(':') {
        Some((id, shard)) => (id == table.generation.name()).then(|| (shard.to_owned(), mark)),
        None => began_in_format_1.then_some((name, mark)),
    };
    Ok(store.state(part).all::<T>().await?.into_iter().filter_map(of_generation).collect())
}

/// Whether two ranges have a token in common.
pub fn share_tokens(one: &RangeInclusive<Token>, other: &RangeInclusive<Token>) -> bool {
    one.start() <= other.end() && other.start() <= one.end()
}

/// The write times of some rows that the table had before its contract. Only a contract of format 1 has this mark.
#[derive(Serialize, Deserialize)]
pub(super) struct Inherited {
    pub write_times: Vec<Version>,
}

impl StateDocument for Inherited {
    const KIND: &'static str = "inherited";
    const FORMAT: u64 = 1;
}

/// For these tokens, no load has written above this version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadedMark {
    /// A mark of format 1 has no range, and covers the whole ring.
    #[serde(default = "whole_ring")]
    pub tokens: RangeInclusive<Token>,
    pub version: Version,
}

fn whole_ring() -> RangeInclusive<Token> {
    WHOLE_RING
}

impl StateDocument for LoadedMark {
    const KIND: &'static str = "loaded";
    const FORMAT: u64 = 2;
}

impl LoadedMark {
    /// The version is also the write time, so the highest stays whoever writes last.
    pub(crate) async fn record(&self, store: &Store, table: &Table, shard: &str) -> Result<()> {
        put(store, table, shard, self, self.version.micros()).await
    }

    pub async fn read(store: &Store, table: &Table) -> Result<Option<Version>> {
        Ok(all::<Self>(store, table).await?.into_iter().map(|loaded| loaded.version).max())
    }

    /// Whether a load can have made a write time.
    pub fn explains(loaded: Option<Version>, table: &Table, written: Version) -> bool {
        Self::reaches(loaded, table.ticks, written)
    }

    /// Loads write only at the first or last microsecond of a tick.
    pub(super) fn reaches(loaded: Option<Version>, ticks: Ticks, written: Version) -> bool {
        Some(written) <= loaded && (written == ticks.tick_of(written).first_version() || written == ticks.last(written))
    }
}

/// The contract has been replaced. Versions up to this one may have been made by other rules.
#[derive(Serialize, Deserialize)]
pub struct ReplacedMark {
    pub(super) version: Version,
}

impl StateDocument for ReplacedMark {
    const KIND: &'static str = "replaced";
    const FORMAT: u64 = 1;
}

impl ReplacedMark {
    pub async fn raise(store: &Store, table: &Table, version: Version) -> Result<()> {
        put(store, table, "", &Self { version }, version.micros()).await
    }
}

/// For these tokens, an export that had every key up to the cutoff has been loaded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SweptMark {
    pub tokens: RangeInclusive<Token>,
    /// The cutoff, under the name by which it is stored.
    pub cut: Version,
}

impl StateDocument for SweptMark {
    const KIND: &'static str = "swept";
    const FORMAT: u64 = 1;
}

impl SweptMark {
    pub async fn record(&self, store: &Store, table: &Table, shard: &str) -> Result<()> {
        put(store, table, shard, self, self.cut.micros()).await
    }
}

/// The load that last started or finished writing these tokens. A load that finds another's name here at its end knows
/// that the two have overlapped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastLoad {
    pub tokens: RangeInclusive<Token>,
    /// A random name.
    pub load: String,
    pub ended: bool,
}

impl StateDocument for LastLoad {
    const KIND: &'static str = "turn";
    const FORMAT: u64 = 1;
}

impl LastLoad {
    pub async fn record(&self, store: &Store, table: &Table, shard: &str) -> Result<()> {
        put(store, table, shard, self, now()).await
    }

    pub async fn read(store: &Store, table: &Table) -> Result<Vec<Self>> {
        all(store, table).await
    }
}

/// Says that a snapshot has compared the rows of these tokens, and has not rewritten the unchanged ones. Only
/// strategies under which the last write wins need it.
#[derive(Serialize, Deserialize)]
pub struct ComparedMark {
    pub tokens: RangeInclusive<Token>,
    /// The write time at which the snapshot began.
    pub arrival: Version,
}

impl StateDocument for ComparedMark {
    const KIND: &'static str = "compared";
    const FORMAT: u64 = 1;
}

impl ComparedMark {
    pub async fn record(&self, store: &Store, table: &Table, shard: &str) -> Result<()> {
        put(store, table, shard, self, self.arrival.micros()).await
    }

    pub async fn read(store: &Store, table: &Table) -> Result<Vec<Self>> {
        all(store, table).await
    }
}

/// For these tokens, what other clients wrote up to the cutoff does no harm: a snapshot has overruled it, or the user
/// has said that it is stamped by date.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestatedMark {
    pub tokens: RangeInclusive<Token>,
    /// The cutoff, under the name by which it is stored.
    pub cut: Version,
}

impl StateDocument for RestatedMark {
    const KIND: &'static str = "restated";
    const FORMAT: u64 = 1;
}

impl RestatedMark {
    pub async fn record(&self, store: &Store, table: &Table, name: &str) -> Result<()> {
        put(store, table, name, self, self.cut.micros()).await
    }

    pub async fn read(store: &Store, table: &Table) -> Result<Vec<Self>> {
        all(store, table).await
    }
}
