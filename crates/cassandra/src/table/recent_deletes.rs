//! The deletes of the latest loads, by key and version.
//!
//! No read shows a tombstone's time. Without this note, a corrected file that has a row where the wrong one had a
//! delete of the same date could not be told from a late file whose row has been deleted since.

use std::ops::RangeInclusive;

use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Cells, Layout, Record, Token, Version, now};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Table, marks};
use crate::store::{StateDocument, Store};

/// At most this many deletes are kept. A wrong file that had more is still noticed by some of them.
pub const MOST_DELETES: usize = 10_000;

/// A hash of a record's key and version.
pub fn fingerprint(layout: &Layout, record: &Record) -> u64 {
    hash_of_key(layout, &record.cells, record.version)
}

/// A hash of the key at the start of `cells`, and of a version.
pub(super) fn hash_of_key(layout: &Layout, cells: &Cells, version: Version) -> u64 {
    // JSON keeps a number of this size exact in any reader.
    xxh3_64_with_seed(cells.prefix(layout.key_len), version.micros().cast_unsigned()) >> 16
}

/// The deletes of the latest loads of one shard.
#[derive(Serialize, Deserialize)]
pub struct RecentDeletes {
    tokens: RangeInclusive<Token>,
    /// Their fingerprints, the latest load's first.
    pub deletes: Vec<u64>,
}

impl StateDocument for RecentDeletes {
    const KIND: &'static str = "recent-deletes";
    const FORMAT: u64 = 1;
}

impl RecentDeletes {
    /// Adds the fingerprints of one load's deletes, and drops the oldest if there are too many.
    pub async fn add(
        store: &Store,
        table: &Table,
        shard: &str,
        tokens: RangeInclusive<Token>,
        new: &[u64],
    ) -> Result<()> {
        let earlier = Self::read(store, table).await?.into_iter().filter(|note| note.tokens == tokens);
        let deletes = new.iter().copied().chain(earlier.flat_map(|note| note.deletes)).unique().take(MOST_DELETES);
        let deletes = deletes.collect();
        marks::put(store, table, shard, &Self { tokens, deletes }, now()).await
    }

    async fn read(store: &Store, table: &Table) -> Result<Vec<Self>> {
        marks::all(store, table).await
    }
}
