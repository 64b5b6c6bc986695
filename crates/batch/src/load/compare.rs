//! Chooses how to compare a load's staged rows with the table, by scan or by key, and runs the comparison.

use std::sync::Arc;

use lastword_cassandra::merge::{Conflict, MergeRules, ROWS_PER_READ};
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::{Store, token};
use lastword_cassandra::table::Table;
use lastword_cassandra::table::state::TableState;
use lastword_core::error::Result;

use super::direct::FEW_ROWS;
use super::options::LoadOptions;
use super::progress;
use crate::compare::{Merge, Plan, plan};
use crate::stage::Staged;

/// This many rows from the start of the ring are enough to estimate the size of a table.
const SAMPLE: usize = 100;

/// The comparison of one load's staged rows with its table.
pub struct Comparison<'a> {
    store: &'a Arc<Store>,
    table: &'a Arc<Table>,
    options: &'a LoadOptions,
    staged: Staged,
    /// Whether the table is so much larger than the input that its rows are read by key.
    pub by_key: bool,
}

impl<'a> Comparison<'a> {
    pub async fn new(
        store: &'a Arc<Store>,
        table: &'a Arc<Table>,
        options: &'a LoadOptions,
        staged: Staged,
    ) -> Result<Self> {
        let mut comparison = Self { store, table, options, staged, by_key: false };
        comparison.by_key = options.snapshot.is_none() && comparison.is_quicker_by_key().await?;
        Ok(comparison)
    }

    async fn is_quicker_by_key(&self) -> Result<bool> {
        let (rows, slices) = (self.staged.entries(), self.options.shard.slices());
        if rows <= FEW_ROWS {
            return Ok(true);
        }
        let sample = self.store.sample(&self.table.layout, SAMPLE).await?;
        let Some(last) = sample.rows.last().filter(|_| sample.rows.len() >= SAMPLE) else {
            return Ok(sample.failure.is_some());
        };
        let sampled_tokens = token(&self.table.layout, &last.key).distance_from_start() as f64;
        let own_tokens = slices.tokens().start().get().abs_diff(slices.tokens().end().get()) as f64;
        Ok(sample.rows.len() as f64 * own_tokens / sampled_tokens > (ROWS_PER_READ * rows) as f64)
    }

    /// Returns the plan, and the table state that it is based on.
    pub async fn plan(
        &self,
        rules: MergeRules,
        table_state: Arc<TableState>,
        spans: &[Slices],
    ) -> Result<(Plan, Arc<TableState>)> {
        let plan = self.merge("comparing", rules, &table_state, spans).await?;
        if plan.merge_counts().conflicts.count(Conflict::OtherWriter) == 0 {
            return Ok((plan, table_state));
        }
        // The other writer may be a load or a service that started after the table state was read, so the state is read
        // again.
        let later = TableState::read(self.store, self.table).await?;
        if later == *table_state {
            return Ok((plan, table_state));
        }
        let later = Arc::new(later.while_others_write());
        Ok((self.merge("comparing", rules, &later, spans).await?, later))
    }

    /// Counts, after writing, the keys whose stored content differs from the file's although the date is the same.
    pub async fn count_ties(&self, rules: MergeRules, spans: &[Slices]) -> Result<u64> {
        let table_state = Arc::new(TableState::read(self.store, self.table).await?.while_others_write());
        let found = self.merge("checking", rules.without_authority(), &table_state, spans).await?.merge_counts();
        Ok(found.conflicts.count(Conflict::SameDate) + found.tied_nulls)
    }

    async fn merge(
        &self,
        doing: &'static str,
        rules: MergeRules,
        table_state: &Arc<TableState>,
        spans: &[Slices],
    ) -> Result<Plan> {
        let (limits, bar) = (&self.options.staging.limits, progress::rows(doing, self.staged.entries()));
        let merge = Merge::new(self.store, self.table, self.staged.clone(), limits);
        let merge = if self.by_key { merge.by_key() } else { merge };
        let merge = if rules.confirms { merge.with_ttls() } else { merge };
        plan(merge, rules, table_state.clone(), spans.to_vec(), limits, bar).await
    }
}
