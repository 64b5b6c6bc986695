//! Erasing keys for good.
//!
//! 1. The keys' hashes are added to the table's [log](lastword_cassandra::table::erasures).
//! 2. A wait lets every running writer read that.
//! 3. The rows are removed, with their followers' rows and their claims.
//! 4. The local files of rejected and swept rows are [scrubbed](scrub).
//!
//! Each step is safe to repeat, and a second run repeats them all.

mod keys;
mod scrub;

use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::contract::{self, NOTICE_TIME, OnDifferentContract};
use lastword_cassandra::table::erasures::Decree;
use lastword_cassandra::write::{WritePermit, Writer};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Record, now};
use serde::Serialize;
use tokio::task::block_in_place;

pub use self::keys::KeyList;
pub use self::scrub::ScrubbedFile;
use crate::load::progress;

const KEYS_PER_PORTION: usize = 2_048;

/// What an erasure has done, also when it has stopped early.
#[derive(Debug, Default, Serialize)]
pub struct Erased {
    /// The keys that were given, each counted once.
    pub keys: u64,
    /// Those that were not erased before.
    pub recorded: u64,
    /// Those that had a row, which is known to be gone.
    pub removed: u64,
    /// Those that had no row and were not erased before, as happens to a key that is written another way.
    pub unknown: u64,
    pub files: Vec<ScrubbedFile>,
}

/// `tables` are a table and its other sources. `folder` is where its loads keep rejected and swept rows.
pub async fn erase(
    store: &Arc<Store>,
    tables: &[Arc<Table>],
    keys: &KeyList,
    (reason, folder): (&str, &Path),
    report: &mut Erased,
) -> Result<()> {
    let table = &tables[0];
    // These settings must know every follower, and a writer of an earlier release must stop.
    let contract = contract::record(store, table, OnDifferentContract::Keep).await?;
    if let Some(follower) = contract.followers.iter().flat_map(|list| list.unbuilt()).next() {
        let cause = format!("table {follower} is not yet built, so the rows that it has for a key cannot be found");
        return Err(Error::new(Code::NotBuilt, format!("{cause}; run `lastword rebuild {follower}`, and erase again")));
    }
    // A running writer may remove a row as soon as it learns of the erasure, so the rows are counted first.
    let (with_row, unknown) = count_rows(store, table, keys).await?;
    (report.keys, report.unknown) = (keys.count(), unknown);
    report.recorded = decree(store, table, keys, Decree::Erased, reason).await?;

    let permit = Arc::new(WritePermit::for_erasing(store, table));
    permit.agree().await?;
    let (writer, bar) =
        (Writer::new(store.clone(), table.clone(), permit, store.retry_limit), progress::rows("erasing", keys.count()));
    let all_rows: u64 = with_row.iter().sum();
    for (portion, rows) in keys.iter().chunks(KEYS_PER_PORTION).into_iter().zip(with_row) {
        let records = portion.map(|key| Record::of_key(key, true)).collect_vec();
        let removed = writer.bar_late_writes(&records).and_then(|()| writer.remove_erased(&records)).await;
        removed.map_err(|error| {
            let left = all_rows - report.removed;
            error.within(format_args!("up to {left} of the {all_rows} rows remain until this is run again"))
        })?;
        report.removed += rows;
        bar.inc(records.len() as u64);
    }
    if let Some(following) = &writer.following {
        following.forget_owners(store, &table.erased_keys()).await?;
    }
    block_in_place(|| scrub::scrub(folder, tables, keys, &mut report.files))
}

/// How many keys of each portion have a row, and how many of all have neither a row nor an erasure.
async fn count_rows(store: &Store, table: &Table, keys: &KeyList) -> Result<(Vec<u64>, u64)> {
    let (layout, erased) = (&*table.layout, table.read_erasures(store).await?);
    let (mut with_row, mut unknown) = (Vec::new(), 0);
    for portion in &keys.iter().chunks(KEYS_PER_PORTION) {
        let keys = portion.collect_vec();
        let reads = keys.iter().map(|key| store.retry_limit.outlast(|| store.times_of(layout, &[], key))).collect_vec();
        let rows: Vec<_> = stream::iter(reads).buffered(store.reads_in_flight()).try_collect().await?;
        with_row.push(rows.iter().flatten().count() as u64);
        for (key, row) in keys.iter().zip(rows) {
            unknown += u64::from(row.is_none() && !erased.has(layout, key));
        }
    }
    Ok((with_row, unknown))
}

/// Lets the keys be written again. Answers how many of them were erased.
pub async fn lift(store: &Store, table: &Table, keys: &KeyList, reason: &str) -> Result<u64> {
    decree(store, table, keys, Decree::Lifted, reason).await
}

/// Returns once every running writer goes by the decree.
async fn decree(store: &Store, table: &Table, keys: &KeyList, decree: Decree, reason: &str) -> Result<u64> {
    let changed = table.record_erasures(store, (decree, now(), reason), keys.iter()).await?;
    tracing::info!("{}: waiting {} s for its running writers to learn of this", table.name, NOTICE_TIME.as_secs());
    tokio::time::sleep(NOTICE_TIME).await;
    Ok(changed)
}
