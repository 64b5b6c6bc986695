//! How far loads and rebuilds have come with a leader's followers.

use std::ops::RangeInclusive;

use lastword_core::error::Result;
use lastword_core::model::{Token, now};
use serde::{Deserialize, Serialize};

use super::{Table, marks};
use crate::ring::{Shard, TokenRanges};
use crate::store::{StateDocument, Store};

/// The tokens that a load has begun to write, and whose followers nobody has seen right since. A load that is killed
/// may have written a follower and not its leader, and the next file need not have that change.
#[derive(Serialize, Deserialize)]
pub struct OpenLoad {
    shard: String,
    tokens: TokenRanges,
}

impl StateDocument for OpenLoad {
    const KIND: &'static str = "open-load";
    const FORMAT: u64 = 1;
}

impl OpenLoad {
    /// Answers whether another load had left some of the shard's tokens open.
    pub async fn begin(store: &Store, leader: &Table, shard: Shard) -> Result<bool> {
        let tokens = shard.slices().tokens();
        let was_open = marks::all::<Self>(store, leader).await?.iter().any(|load| load.tokens.meets(&tokens));
        let load = Self { shard: shard.to_string(), tokens: TokenRanges::of(tokens) };
        marks::put(store, leader, &load.shard, &load, now()).await.map(|()| was_open)
    }

    /// The open tokens of each load, of which some may still be running.
    pub async fn tokens(store: &Store, leader: &Table) -> Result<Vec<TokenRanges>> {
        Ok(marks::all::<Self>(store, leader).await?.into_iter().map(|load| load.tokens).collect())
    }

    /// Records that the followers of these tokens are right.
    pub async fn close(store: &Store, leader: &Table, tokens: &RangeInclusive<Token>) -> Result<()> {
        for mut load in marks::all::<Self>(store, leader).await?.into_iter().filter(|load| load.tokens.meets(tokens)) {
            load.tokens.remove(tokens);
            marks::put(store, leader, &load.shard, &load, now()).await?;
        }
        Ok(())
    }
}

/// One shard of the first build of a follower.
#[derive(Serialize, Deserialize)]
pub struct BuildProgress {
    pub follower: String,
    /// When the follower was listed. A later listing needs a build of its own.
    pub listed_at: i64,
    pub tokens: RangeInclusive<Token>,
    /// The leader's tokens that have yet to be copied.
    pub left: TokenRanges,
    /// Whether they have been compared too.
    pub is_complete: bool,
}

impl StateDocument for BuildProgress {
    const KIND: &'static str = "build";
    const FORMAT: u64 = 1;
}

impl BuildProgress {
    pub async fn save(&self, store: &Store, leader: &Table, shard: Shard) -> Result<()> {
        marks::put(store, leader, &format!("{}/{shard}", self.follower), self, now()).await
    }

    /// All the shards of one listing.
    pub async fn read(store: &Store, leader: &Table, follower: &str, listed_at: i64) -> Result<Vec<Self>> {
        let mut all = marks::all::<Self>(store, leader).await?;
        all.retain(|shard| shard.follower == follower && shard.listed_at == listed_at);
        Ok(all)
    }
}
