//! Rejected rows and dead letters: what they are, and writing them once their cause is mended.

pub mod args;

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use lastword_batch::rejects::replay as files;
use lastword_cassandra::replay::{RejectGroups, Replay, ReplayOptions, ReplayReport};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::{Table, contract};
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::TableName;
use lastword_stream::dead_letters::replay as letters;

/// Where to look.
pub struct Places {
    /// A folder of rejects files, or one of them.
    pub files: Option<PathBuf>,
    pub dead_letters: bool,
}

/// A table's rejects that have not been replayed.
#[derive(Default, Serialize)]
pub struct Listing {
    pub rows: u64,
    pub dead_letters: u64,
    pub files: Vec<files::Listed>,
    pub groups: RejectGroups,
}

pub async fn list(config: &Config, store: &Store, name: &TableName, places: &Places) -> Result<Listing> {
    let mut listing = Listing::default();
    for path in files::find(places.files.as_deref(), name)? {
        let file = files::list(store, name, path, &mut listing.groups).await?;
        listing.rows += file.rows;
        listing.files.push(file);
    }
    if places.dead_letters
        && let Some(letters) = letters::Letters::open(config, store, name).await?
    {
        listing.dead_letters = letters.list(&mut listing.groups)?;
    }
    Ok(listing)
}

pub async fn replay(
    config: &Config,
    store: &Arc<Store>,
    table: &Arc<Table>,
    places: &Places,
    options: ReplayOptions,
    report: &mut ReplayReport,
) -> Result<()> {
    contract::recorded(store, table).await?;
    let replay = Replay::new(store, table, options).await?;
    // Newest first: where two loads have rejected one key, the later row settles it.
    for path in files::find(places.files.as_deref(), &table.name)?.into_iter().rev() {
        files::replay(&replay, &path, report).await?;
    }
    if places.dead_letters
        && let Some(letters) = letters::Letters::open(config, store, &table.name).await?
    {
        letters.replay(&replay, report).await?;
    }
    Ok(())
}
