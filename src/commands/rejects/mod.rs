//! Lists rejected rows and dead letters, and replays them once their cause is fixed.

pub mod args;

use std::path::PathBuf;
use std::sync::Arc;

use lastword_batch::rejects;
use lastword_cassandra::replay::{RejectGroups, Replay, ReplayOptions, ReplayReport};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::{Table, contract};
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::TableName;
use lastword_stream::dead_letters::DeadLetterTopic;
use serde::Serialize;

/// Where to look.
pub struct RejectLocations {
    /// A folder of rejects files, or one of them.
    pub files: Option<PathBuf>,
    pub dead_letters: bool,
}

/// A table's rejects that have not been replayed.
#[derive(Default, Serialize)]
pub struct Listing {
    pub rows: u64,
    pub dead_letters: u64,
    pub files: Vec<rejects::ListedFile>,
    pub groups: RejectGroups,
}

/// `names` are a table and its other sources, or some of them.
pub async fn list(config: &Config, store: &Store, names: &[TableName], locations: &RejectLocations) -> Result<Listing> {
    let mut listing = Listing::default();
    for name in names {
        for path in rejects::find(locations.files.as_deref(), name)? {
            let file = rejects::list(store, name, path, &mut listing.groups).await?;
            listing.rows += file.rows;
            listing.files.push(file);
        }
        if locations.dead_letters
            && let Some(letters) = DeadLetterTopic::open(config, store, name).await?
        {
            listing.dead_letters += letters.list(&mut listing.groups)?;
        }
    }
    Ok(listing)
}

pub async fn replay(
    config: &Config,
    store: &Arc<Store>,
    tables: &[Arc<Table>],
    locations: &RejectLocations,
    options: ReplayOptions,
    report: &mut ReplayReport,
) -> Result<()> {
    for table in tables {
        contract::recorded(store, table).await?;
        let replay = Replay::new(store, table, options).await?;
        // The newest file goes first, so that the later row wins if two loads rejected the same key.
        for path in rejects::find(locations.files.as_deref(), &table.name)?.into_iter().rev() {
            rejects::replay(&replay, &path, report).await?;
        }
        if locations.dead_letters
            && let Some(letters) = DeadLetterTopic::open(config, store, &table.name).await?
        {
            letters.replay(&replay, report).await?;
        }
    }
    Ok(())
}
