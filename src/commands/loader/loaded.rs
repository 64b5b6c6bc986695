//! What a load has left when its writing is over, and the proof that `--verify` asks for.

use std::sync::Arc;

use itertools::Itertools;
use lastword_batch::load::{LoadReport, LoadReporter};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::Outcome;
use tokio_util::sync::CancellationToken;

use super::interrupt;
use crate::commands::verify::{Proof, Verdicts, VerifyOptions};

/// A load that has begun to read its input, however it has ended.
pub struct Loaded {
    pub config: Config,
    pub store: Arc<Store>,
    pub tables: Vec<Arc<Table>>,
    /// One for each table, or none if a signal has stopped the load.
    pub reports: Vec<LoadReport>,
    /// A snapshot's export time.
    pub time: Option<i64>,
    /// Those of the load alone, without its proof.
    pub requests: u64,
    pub stop: CancellationToken,
}

impl Loaded {
    pub fn each(&self) -> impl Iterator<Item = (&Arc<Table>, &LoadReport)> {
        self.tables.iter().zip(&self.reports)
    }

    /// Logs the causes of the conflicts, and answers whether there were any.
    pub fn log_conflicts(&self) -> bool {
        for (table, report) in self.each() {
            let name = if self.tables.len() > 1 { format!("{}: ", table.name) } else { String::new() };
            for (conflict, keys) in report.totals.conflicts.iter() {
                tracing::error!("{name}conflicts: {keys}, where {}. {}", conflict.cause(), conflict.remedy());
            }
        }
        self.reports.iter().any(LoadReport::has_conflicts)
    }

    /// Proves each table, and leaves the verdicts in the keyspace and in the load's file of metrics.
    pub async fn verify(self: &Arc<Self>, options: VerifyOptions, reporter: &LoadReporter) -> Result<Vec<Proof>> {
        let (loaded, time, shard) = (self.clone(), options.time, options.shard);
        let proving = move || async move { loaded.prove(&options).await };
        let (verdicts, proofs) = match interrupt::until_stopped(&self.stop, proving).await.flatten() {
            Ok((verdicts, proofs)) => {
                let saved = verdicts.save(&self.store).await;
                (verdicts, saved.map(|()| proofs))
            }
            Err(error) => {
                let tables = self.tables.iter().flat_map(|table| [table].into_iter().chain(&table.follower_tables));
                let names = tables.map(|table| table.name.clone()).collect_vec();
                let verdicts = Verdicts::failed(names, &error, Some(time), shard);
                verdicts.try_to_save(&self.config).await;
                (verdicts, Err(error.within("the rows are written, but not verified")))
            }
        };
        let filed = reporter.write_metrics_file(&verdicts.metrics()?);
        proofs.and_then(|proofs| filed.map(|()| proofs))
    }

    async fn prove(&self, options: &VerifyOptions) -> Result<(Verdicts, Vec<Proof>)> {
        let (mut verdicts, mut proofs) = (Verdicts::default(), Vec::new());
        for table in self.each() {
            proofs.push(Proof::of(&self.config, &self.store, table, options, &mut verdicts).await?);
        }
        Ok((verdicts, proofs))
    }
}

/// The outcomes that a load could not tell.
pub fn unknowable(table: &Table, report: &LoadReport) -> Vec<Outcome> {
    if report.skips_comparison { table.unknowable() } else { Vec::new() }
}
