//! The figures of a run: as JSON, as a table and as a page.

mod advice;
mod charts;
mod figures;
mod numbers;
mod page;
mod table;
#[cfg(test)]
mod tests;

use lastword_cassandra::store::Replication;
use serde::Serialize;

use self::advice::Advice;
use super::Workload;

pub use self::figures::{Figures, StrategyNeeds, Throughput};

/// The results of all strategies.
#[derive(Serialize)]
pub struct BenchmarkReport {
    settings: Workload,
    keyspace: String,
    replication: Replication,
    strategies: Vec<Figures>,
    recommendation: Advice,
}

impl BenchmarkReport {
    pub(super) fn new(
        settings: Workload,
        keyspace: String,
        replication: Replication,
        strategies: Vec<Figures>,
    ) -> Self {
        Self { settings, keyspace, replication, recommendation: advice::advise(&strategies), strategies }
    }
}
