//! Tells the rows that another source rightly lacks, as the main source does not have them.

use futures::future::try_join_all;
use itertools::Itertools;
use lastword_cassandra::store::Store;
use lastword_core::error::Result;
use lastword_core::model::{Layout, Part};
use tokio::runtime::Handle;

use super::mismatch::Mismatch;

/// Passes on each mismatch with whether it is an orphan's. This blocks.
pub fn among<'a>(
    store: &'a Store,
    layout: &'a Layout,
    mismatches: impl Iterator<Item = Result<Mismatch>> + 'a,
) -> impl Iterator<Item = Result<(Mismatch, bool)>> + 'a {
    let owners = layout.owners.as_ref().filter(|_| layout.part == Part::Source { creates_rows: false });
    let judge = move |mismatch: Result<Mismatch>| async move {
        let mismatch = mismatch?;
        let Some(owners) = owners.filter(|_| mismatch.is_missing()) else { return Ok((mismatch, false)) };
        let is_orphan = !store.shared_row(layout, owners, &mismatch.key).await?.is_live();
        Ok((mismatch, is_orphan))
    };
    let some_at_once = mismatches.batching(move |rest| {
        let reads = rest.take(store.reads_in_flight()).map(judge).collect_vec();
        (!reads.is_empty()).then(|| Handle::current().block_on(try_join_all(reads)))
    });
    some_at_once.flatten_ok()
}
