//! A load writes static columns apart from their rows, so its writer cannot tell that they come from an erased one.

use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::write::{WritePermit, Writer};
use lastword_core::error::Result;
use lastword_core::model::Record;
use tokio::task::block_in_place;

use super::context::LoadContext;
use super::run::StagedLoad;

/// Removes what a load has written for keys that were erased while it ran. This follows its static columns.
pub async fn take_back_statics(run: &StagedLoad<'_>) -> Result<()> {
    let LoadContext { store, table, options, erased: before, .. } = run.load;
    if table.statics.is_none() || options.dry_run {
        return Ok(());
    }
    let erased = table.read_erasures(store).await?;
    if !erased.is_later_than(before) {
        return Ok(());
    }
    let is_new =
        |record: &Record| erased.has(&table.layout, &record.cells) && !before.has(&table.layout, &record.cells);
    let staged = run.staged.read(&options.shard.slices())?.map_ok(|entry| entry.record).filter_ok(is_new);
    let keys = staged.map_ok(|record| Record::of_key(record.cells.iter().take(table.layout.key_len).collect(), true));
    let keys: Vec<Record> = block_in_place(|| keys.try_collect())?;
    let permit = Arc::new(WritePermit::new(store, table));
    Writer::new(Arc::clone(store), Arc::clone(table), permit, store.retry_limit).remove_erased(&keys).await
}
