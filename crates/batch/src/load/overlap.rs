//! Finds out whether another load has written the same tokens at the same time.
//!
//! Two such loads may both find no row for a key, and write different content with the same date. So each load records
//! a [`LastLoad`] when it starts and when it stops writing. The load that ends last always finds the other's record,
//! and then compares its rows again.

use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::lease::new_name;
use lastword_cassandra::table::marks::{LastLoad, share_tokens};
use lastword_core::error::Result;

use super::options::LoadOptions;

/// Detects another load that writes the same tokens at the same time.
pub struct OverlapDetector<'a> {
    store: &'a Store,
    table: &'a Table,
    shard: String,
    ours: LastLoad,
    /// The loads that were on record before this one read any row.
    before: Vec<LastLoad>,
    found: bool,
}

impl<'a> OverlapDetector<'a> {
    pub async fn watch(store: &'a Store, table: &'a Table, options: &LoadOptions) -> Result<Self> {
        let ours = LastLoad { tokens: options.shard.slices().tokens(), load: new_name(), ended: false };
        let before = LastLoad::read(store, table).await?;
        Ok(Self { store, table, shard: options.shard.to_string(), ours, before, found: false })
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.look_and_record().await
    }

    /// Returns whether another load has started or stopped writing since [`Self::watch`].
    pub async fn end(mut self) -> Result<bool> {
        self.ours.ended = true;
        self.look_and_record().await.map(|()| self.found)
    }

    async fn look_and_record(&mut self) -> Result<()> {
        self.look().await?;
        self.ours.record(self.store, self.table, &self.shard).await
    }

    /// Returns whether another load has started or stopped writing so far.
    pub async fn look(&mut self) -> Result<bool> {
        let LastLoad { tokens, load, .. } = &self.ours;
        let overlaps = |other: &&LastLoad| share_tokens(&other.tokens, tokens);
        let last_loads = LastLoad::read(self.store, self.table).await?;
        self.found |=
            last_loads.iter().filter(overlaps).any(|other| other.load != *load && !self.before.contains(other));
        Ok(self.found)
    }
}
