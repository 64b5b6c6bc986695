//! Builds and repairs followers from their leader, while the writers run.
//!
//! 1. The leader's contract lists the followers. Every writer then knows them, or has stopped.
//! 2. If one is not built, each row of the leader is copied: it gets a claim, and its rows.
//! 3. The tables are compared, and each suspect is repaired.

use std::num::NonZeroU32;
use std::sync::Arc;

use futures::TryStreamExt;
use futures::future::try_join_all;
use itertools::{Either, Itertools};
use lastword_cassandra::ring::{Shard, Slices, TokenRanges, across};
use lastword_cassandra::table::adoption::WHOLE_RING;
use lastword_cassandra::table::contract::{self, FollowerList, OnDifferentContract};
use lastword_cassandra::table::data_loss;
use lastword_cassandra::table::progress::{BuildProgress, OpenLoad};
use lastword_cassandra::write::RateLimit;
use lastword_cassandra::write::follow::{ClaimHistory, Fault, Repairs};
use lastword_core::error::Result;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::Leader;
use super::suspects::{Subject, Suspicion, portions};
use crate::load::progress;
use crate::stage::Sorted;

const ROWS_PER_COPY: usize = 2_048;

pub struct RebuildOptions {
    pub shard: Shard,
    /// The most rows of the leader to copy or repair each second.
    pub rate: Option<NonZeroU32>,
    pub resume: bool,
}

/// What a rebuild has done.
#[derive(Debug, Default, Serialize)]
pub struct Rebuilt {
    /// The rows of the leader that were copied.
    pub copied: u64,
    pub tables: Vec<RebuiltTable>,
    /// Rows of `unique` followers that several live rows of the leader have.
    pub duplicate: u64,
    /// Rows of the leader on which a follower's settings fail.
    pub rejected: u64,
}

/// The wrong rows that were repaired in one follower.
#[derive(Debug, Serialize)]
pub struct RebuiltTable {
    pub table: String,
    pub missing: u64,
    pub ghost: u64,
    pub different: u64,
    /// False while other shards have yet to finish.
    pub built: bool,
}

struct Pace(Option<RateLimit>);

impl Pace {
    fn portion(&self, most: usize) -> usize {
        self.0.as_ref().map_or(most, |rate| most.min(rate.rows_in_a_moment()))
    }

    async fn admit(&self, rows: usize) {
        if let Some(rate) = &self.0 {
            rate.admit(rows).await;
        }
    }
}

impl Leader {
    /// Records the followers as the settings have them, changed or not, and rebuilds the chosen ones.
    pub async fn rebuild(self: &Arc<Self>, chosen: &[usize], options: &RebuildOptions) -> Result<Rebuilt> {
        let recorded = contract::record(&self.store, &self.table, OnDifferentContract::ReplaceFollowers).await?;
        recorded.unadopted.refuse(&self.table)?;
        match recorded.followers {
            Some(list) => self.rebuild_listed(&list, chosen, options).await,
            None => Ok(Rebuilt::default()),
        }
    }

    /// Rebuilds the chosen followers, and any that is not built.
    pub(crate) async fn rebuild_listed(
        self: &Arc<Self>,
        list: &FollowerList,
        chosen: &[usize],
        options: &RebuildOptions,
    ) -> Result<Rebuilt> {
        let Self { store, table, following, .. } = &**self;
        let (slices, pace) = (options.shard.slices(), Arc::new(Pace(options.rate.map(RateLimit::new))));
        following.set_history(ClaimHistory { since: list.since, unclaimed_up_to: list.unclaimed_up_to });
        let mut builds = self.builds(list, options).await?;
        let copied = self.copy(&mut builds, options.shard, &pace).await?;

        let name_of = |follower: usize| table.follower_tables[follower].name.to_string();
        let is_included = |follower: &usize| chosen.contains(follower) || list.unbuilt().contains(&name_of(*follower));
        let included = (0..table.follower_tables.len()).filter(is_included).collect_vec();
        let suspects = self.compare(&included).await?.suspects;
        let repairs = self.repair_all(suspects, &slices, &pace).await?;
        repairs.first_reject.iter().for_each(|reject| tracing::warn!("a row of {} fails {reject}", table.name));

        contract::check_writer(store, table).await?;
        let mut rebuilt =
            Rebuilt { copied, tables: Vec::new(), duplicate: following.duplicates(), rejected: repairs.rejected };
        for follower in included {
            data_loss::check(store, &table.follower_tables[follower]).await?;
            let build = builds.iter_mut().find(|build| build.follower == name_of(follower));
            let built = match build {
                Some(build) => self.complete(build, options.shard).await?,
                None => true,
            };
            let count =
                |fault| repairs.faults.get(&(following.followers.all[follower].id, fault)).copied().unwrap_or(0);
            let [missing, ghost, different] = [Fault::Missing, Fault::Ghost, Fault::Different].map(count);
            rebuilt.tables.push(RebuiltTable { table: name_of(follower), missing, ghost, different, built });
        }
        if rebuilt.tables.len() == table.follower_tables.len() && rebuilt.duplicate + rebuilt.rejected == 0 {
            OpenLoad::close(store, table, &slices.tokens()).await?;
        }
        Ok(rebuilt)
    }

    /// The shard's progress for each follower that is not built.
    async fn builds(&self, list: &FollowerList, options: &RebuildOptions) -> Result<Vec<BuildProgress>> {
        let (mut builds, tokens) = (Vec::new(), options.shard.slices().tokens());
        for name in list.unbuilt() {
            let listed_at = list.listed[name].at;
            let earlier = BuildProgress::read(&self.store, &self.table, name, listed_at).await?;
            let earlier = earlier.into_iter().find(|build| build.tokens == tokens && options.resume);
            let left = earlier.map_or_else(|| TokenRanges::of(tokens.clone()), |build| build.left);
            builds.push(BuildProgress {
                follower: name.clone(),
                listed_at,
                tokens: tokens.clone(),
                left,
                is_complete: false,
            });
        }
        Ok(builds)
    }

    async fn copy(self: &Arc<Self>, builds: &mut [BuildProgress], shard: Shard, pace: &Arc<Pace>) -> Result<u64> {
        let mut spans = Self::spans(&shard.slices());
        spans.retain(|span| builds.iter().any(|build| build.left.meets(&span.tokens())));
        let (bar, mut copied) = (progress::counted("copying"), 0);
        let mut finished = across(spans, &self.table.ring, |span| self.clone().copy_span(span, pace.clone()));
        while let Some((span, rows)) = finished.try_next().await? {
            bar.inc(rows);
            copied += rows;
            for build in &mut *builds {
                build.left.remove(&span.tokens());
                build.save(&self.store, &self.table, shard).await?;
            }
            // Another rebuild may have changed a follower.
            contract::recorded(&self.store, &self.table).await?;
        }
        Ok(copied)
    }

    async fn copy_span(self: Arc<Self>, span: Slices, pace: Arc<Pace>) -> Result<u64> {
        let mut count = 0;
        let each = |page: Vec<_>| {
            count += page.len() as u64;
            page.chunks(pace.portion(ROWS_PER_COPY)).try_for_each(|rows| {
                Handle::current().block_on(async {
                    pace.admit(rows.len()).await;
                    self.following.copy(rows).await.map(drop)
                })
            })
        };
        self.scan(&span, each).await?;
        Ok(count)
    }

    async fn repair_all(
        self: &Arc<Self>,
        suspects: Sorted<Suspicion>,
        slices: &Slices,
        pace: &Arc<Pace>,
    ) -> Result<Repairs> {
        let (bar, spans) = (progress::counted("repairing"), slices.spans(suspects.entries));
        let (suspects, mut all) = (Arc::new(suspects), Repairs::default());
        let mut finished = across(spans, &self.table.ring, |span| {
            let (leader, suspects, pace, bar) = (self.clone(), suspects.clone(), pace.clone(), bar.clone());
            async move {
                let (mut portions, mut repairs) = (portions(&suspects, &span)?, Repairs::default());
                while let Some(portion) = block_in_place(|| portions.next()).transpose()? {
                    for some in portion.chunks(pace.portion(portion.len())) {
                        pace.admit(some.len()).await;
                        repairs += leader.repair(some).await?;
                        bar.inc(some.len() as u64);
                    }
                }
                Ok(repairs)
            }
        });
        while let Some((_, repairs)) = finished.try_next().await? {
            all += repairs;
        }
        Ok(all)
    }

    async fn repair(&self, suspicions: &[Suspicion]) -> Result<Repairs> {
        let (rows, shared): (Vec<_>, Vec<_>) = suspicions.iter().partition_map(|suspicion| match &suspicion.subject {
            Subject::Row(suspect) => Either::Left(suspect.clone()),
            Subject::Shared(place) => Either::Right(place),
        });
        let mut repairs = self.following.repair(rows).await?;
        for some in shared.chunks(self.store.reads_in_flight()) {
            let repairing = some.iter().map(|place| self.following.repair_shared(place)).collect_vec();
            for wrong in try_join_all(repairing).await?.into_iter().flatten() {
                *repairs.faults.entry((wrong.place.follower, wrong.fault)).or_default() += 1;
            }
        }
        Ok(repairs)
    }

    /// Answers whether the shards that are complete now cover the ring.
    async fn complete(&self, build: &mut BuildProgress, shard: Shard) -> Result<bool> {
        let Self { store, table, .. } = self;
        build.is_complete = true;
        build.save(store, table, shard).await?;
        let mut left = TokenRanges::of(WHOLE_RING);
        let shards = BuildProgress::read(store, table, &build.follower, build.listed_at).await?;
        shards.iter().filter(|shard| shard.is_complete).for_each(|shard| left.remove(&shard.tokens));
        if left.is_empty() {
            contract::mark_built(store, table, &build.follower, build.listed_at).await?;
        }
        Ok(left.is_empty())
    }
}
