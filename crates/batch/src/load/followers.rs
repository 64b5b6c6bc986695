//! Sees to it that a load which ends well leaves its table's followers right.

use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::merge::Conflict;
use lastword_cassandra::table::contract;
use lastword_cassandra::table::progress::OpenLoad;
use lastword_cassandra::write::Writer;
use lastword_cassandra::write::follow::Following;
use lastword_core::error::Result;

use super::LoadReport;
use super::context::LoadContext;
use crate::follow::{Leader, RebuildOptions};

pub struct FollowedLoad<'a> {
    load: &'a LoadContext<'a>,
    following: Arc<Following>,
    /// Whether an earlier load may have left a follower ahead of the leader.
    was_open: bool,
}

impl<'a> FollowedLoad<'a> {
    /// To be called before the first write. `None` if the table has no followers.
    pub async fn begin(load: &'a LoadContext<'a>, writer: &Writer) -> Result<Option<Self>> {
        let Some(following) = writer.following.clone() else { return Ok(None) };
        Ok(Some(Self { load, following, was_open: OpenLoad::begin(load.store, load.table, load.options.shard).await? }))
    }

    /// The load has written only the rows that have changed. If others may be wrong in a follower, this rebuilds it.
    pub async fn end(self, report: &mut LoadReport) -> Result<()> {
        let LoadContext { store, table, options, .. } = self.load;
        let names = table.follower_tables.iter().map(|follower| follower.name.to_string());
        report.followers = names.zip(self.following.tables.take_counts()).collect();
        let Some(list) = contract::recorded(store, table).await?.and_then(|contract| contract.followers) else {
            return Ok(());
        };
        let reason = match list.unbuilt().next() {
            Some(name) => format!("{name} is not built yet"),
            None if self.was_open => "an earlier load did not end well".into(),
            None if self.following.duplicates() > 0 => "some rows may share a key in a `unique` one".into(),
            None if Box::pin(self.following.sample_is_wrong()).await? => "one does not show what was written".into(),
            None => return OpenLoad::close(store, table, &options.shard.slices().tokens()).await,
        };
        tracing::info!("{}: rebuilding its followers, as {reason}", table.name);
        let (leader, all) =
            (Leader::new(store, table, &options.staging.limits)?, (0..report.followers.len()).collect_vec());
        let how = RebuildOptions { shard: options.shard, rate: options.rate, resume: true };
        let rebuilt = leader.rebuild_listed(&list, &all, &how).await?;
        report.totals.conflicts.add(Conflict::NotFollowed, rebuilt.rejected);
        if options.shard.is_whole() {
            report.totals.conflicts.add(Conflict::NotUnique, rebuilt.duplicate);
        } else if rebuilt.duplicate > 0 {
            tracing::warn!(
                "{}: some rows share a key in a `unique` follower; verify it once all shards have ended",
                table.name
            );
        }
        Ok(())
    }
}
