//! Finds out whether another load has written the same tokens at the same time.
//!
//! Each of two such loads may find no row for a key, and write its own content at the same date. So a load leaves a
//! [`LastLoad`] when it begins and ceases to write. The one that ends last always finds the other's, and looks again.

use super::LoadOptions;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::lease::new_name;
use lastword_cassandra::table::marks::{LastLoad, share_tokens};
use lastword_core::error::Result;

pub struct Overlap<'a> {
    store: &'a Store,
    table: &'a Table,
    shard: String,
    ours: LastLoad,
    /// The turns that had been taken before this load read any row.
    before: Vec<LastLoad>,
    found: bool,
}

impl<'a> Overlap<'a> {
    pub async fn watch(store: &'a Store, table: &'a Table, options: &LoadOptions) -> Result<Self> {
        let ours = LastLoad { tokens: options.shard.slices().tokens(), load: new_name(), ended: false };
        let before = LastLoad::read(store, table).await?;
        Ok(Self { store, table, shard: options.shard.to_string(), ours, before, found: false })
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.look_and_record().await
    }

    /// Whether another load has begun or ceased to write since [`Self::watch`].
    pub async fn end(mut self) -> Result<bool> {
        self.ours.ended = true;
        self.look_and_record().await.map(|()| self.found)
    }

    async fn look_and_record(&mut self) -> Result<()> {
        let LastLoad { tokens, load, .. } = &self.ours;
        let meets = |turn: &&LastLoad| share_tokens(&turn.tokens, tokens);
        let turns = LastLoad::read(self.store, self.table).await?;
        self.found |= turns.iter().filter(meets).any(|turn| turn.load != *load && !self.before.contains(turn));
        self.ours.record(self.store, self.table, &self.shard).await
    }
}
