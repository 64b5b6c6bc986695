//! Leaves what `verify` has found in the keyspace, for `lastword status`, and gives it as metrics.

use indexmap::IndexMap;
use lastword_batch::follow::FollowerVerification;
use lastword_batch::load::LoadReporter;
use lastword_batch::metrics::VerifyMetrics;
use lastword_cassandra::ring::Shard;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::verdict::{Verdict, VerdictOutcome};
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

use super::{Verification, VerifyOptions};

/// The verdicts of one command, each with its table.
#[derive(Default)]
pub struct Verdicts(Vec<(TableName, Verdict)>);

impl Verdicts {
    /// For tables about which nothing is proved, as the command could not finish.
    pub fn failed(tables: Vec<TableName>, error: &Error, as_of: Option<i64>, shard: Shard) -> Self {
        let verdict = Verdict::new(VerdictOutcome::Failed, as_of, shard.to_string());
        let verdict = Verdict { error: Some(error.to_string()), ..verdict };
        Self(tables.into_iter().map(|table| (table, verdict.clone())).collect())
    }

    /// Adds that of a table which was compared with an export. A difference in its static columns counts as one in a
    /// row.
    pub fn add_table(&mut self, table: &TableName, found: &Verification, options: &VerifyOptions) {
        // An export with no rows proves nothing, so it must not replace a verdict that has found differences.
        if found.read == 0 && found.is_clean() && !options.whole && options.shard.is_whole() {
            tracing::warn!("the input has no rows, so the last verdict on {table} stands");
            return;
        }
        let mut counts = IndexMap::from([("equal".to_owned(), found.equal), ("newer".to_owned(), found.newer)]);
        let parts = [found].into_iter().chain(found.statics.as_deref());
        for (name, count) in parts.flat_map(Verification::faults) {
            *counts.entry(name.into()).or_default() += count;
        }
        let verdict = Verdict::new(outcome(found.is_clean()), Some(options.time), options.shard.to_string());
        self.0.push((table.clone(), Verdict { counts, ..verdict }));
    }

    pub fn add_follower(&mut self, follower: &TableName, found: &FollowerVerification) {
        let counts = [
            ("rows", found.rows),
            ("missing", found.missing),
            ("ghost", found.ghost),
            ("different", found.different),
            ("duplicate", found.duplicate),
            ("rejected", found.rejected),
        ];
        let counts = counts.into_iter().map(|(name, count)| (name.into(), count)).collect();
        let verdict = Verdict::new(outcome(found.is_clean()), None, Shard::WHOLE.to_string());
        self.0.push((follower.clone(), Verdict { counts, ..verdict }));
    }

    pub fn are_right(&self) -> bool {
        self.0.iter().all(|(_, verdict)| verdict.outcome == VerdictOutcome::Right)
    }

    /// A role that may only read can still verify. It leaves no verdict, and the log says so.
    pub async fn save(&self, store: &Store) -> Result<()> {
        for (table, verdict) in &self.0 {
            match verdict.save(store, table).await {
                Ok(()) => {}
                Err(error) if error.code() == Code::CassandraRefuses => {
                    tracing::warn!("`lastword status` will not show this verdict on {table}: {error}");
                }
                Err(error) => return Err(error.within(format_args!("the verdict on {table} is not saved"))),
            }
        }
        Ok(())
    }

    /// For a command that has failed, perhaps before it had connected. Its own error is the one to report, so this
    /// tries only briefly.
    pub async fn try_to_save(&self, config: &Config) {
        let saving = async { self.save(&*Store::connect(&config.cassandra).await?).await };
        let _ = tokio::time::timeout(LoadReporter::RECORD_TIMEOUT, saving).await;
    }

    /// In Prometheus's text format.
    pub fn metrics(&self) -> Result<String> {
        let metrics = VerifyMetrics::new()?;
        for (table, verdict) in &self.0 {
            metrics.set(table, verdict);
        }
        metrics.render()
    }
}

pub fn outcome(is_clean: bool) -> VerdictOutcome {
    if is_clean { VerdictOutcome::Right } else { VerdictOutcome::Wrong }
}
