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
    /// What makes the figures mean less than they seem to.
    warnings: Vec<String>,
}

impl BenchmarkReport {
    pub(super) fn new(
        settings: Workload,
        keyspace: String,
        replication: Replication,
        strategies: Vec<Figures>,
    ) -> Self {
        let recommendation = advice::advise(&strategies);
        let warnings = strategies.iter().filter(|figures| figures.load_missed_the_stream()).map(late_load).collect();
        Self { settings, keyspace, replication, strategies, recommendation, warnings }
    }
}

fn late_load(Figures { strategy, load_began, stream, .. }: &Figures) -> String {
    format!(
        "Under {strategy} the load began after the stream had ended, at {load_began:.1} s against {:.1} s. So its \
         figures do not show a load beside a stream. Raise --length, or lower --stream-rate.",
        stream.seconds
    )
}
