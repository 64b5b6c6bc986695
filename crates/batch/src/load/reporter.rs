//! Records the result of a load in the keyspace, and in a file of metrics.

use std::sync::Arc;
use std::time::Duration;

use chrono::DateTime;
use futures::future::try_join_all;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::history::{LoadOutcome, LoadRecord};
use lastword_cassandra::table::pulse::Pulse;
use lastword_core::error::{Error, Kind, Result};
use lastword_core::model::{Outcome, TableName};
use tokio::task::JoinSet;

use super::report::LoadReport;
use crate::metrics::{LoadMetrics, publish};
use crate::report_file::ReportFile;

/// Records how a load began and ended, for `lastword status` and for Prometheus.
pub struct LoadReporter {
    tables: Vec<TableLoad>,
    metrics_file: Option<ReportFile>,
    store: Option<Arc<Store>>,
    /// They stop when this is dropped.
    pulses: JoinSet<()>,
}

struct TableLoad {
    name: TableName,
    load: LoadRecord,
    has_conflicts: bool,
}

impl LoadReporter {
    /// How long a load that has failed spends on recording its failure.
    pub const RECORD_TIMEOUT: Duration = Duration::from_secs(3);

    pub fn new(tables: &[TableName], load: &LoadRecord, metrics_file: Option<ReportFile>) -> Self {
        let tables =
            tables.iter().map(|name| TableLoad { name: name.clone(), load: load.clone(), has_conflicts: false });
        Self { tables: tables.collect(), metrics_file, store: None, pulses: JoinSet::new() }
    }

    /// Gives the export time that a query has taken. Call this before [`Self::begin`].
    pub fn set_time(&mut self, time: Option<i64>) {
        for table in &mut self.tables {
            table.load.as_of = time.and_then(DateTime::from_timestamp_micros);
        }
    }

    /// From here on the load is recorded in the keyspace.
    pub async fn begin(&mut self, store: &Arc<Store>) -> Result<()> {
        self.record(store).await?;
        self.store = Some(store.clone());
        for table in &self.tables {
            self.pulses.spawn(Pulse::beat(store.clone(), table.name.clone(), table.load.clone()));
        }
        Ok(())
    }

    async fn record(&self, store: &Store) -> Result<()> {
        try_join_all(self.tables.iter().map(|table| table.load.record(store, &table.name))).await.map(drop)
    }

    /// Takes the counts of the table that has this place among the load's.
    pub fn count(&mut self, index: usize, report: &LoadReport, unknowable: &[Outcome]) {
        let (counts, swept) = (report.totals.counts, report.totals.swept);
        let read = [("read", Some(counts.total()))];
        let all = read.into_iter().chain(counts.named(unknowable));
        let mended = self.tables[index].load.as_of.map(|_| ("mended", Some(report.totals.corrected)));
        let all = all.chain([("swept", Some(swept))]).chain(mended).filter(|_| report.staged);
        let table = &mut self.tables[index];
        table.has_conflicts = report.has_conflicts();
        table.load.versions = report.dates.map(|dates| dates.oldest..=dates.newest);
        table.load.counts = all.map(|(name, count)| (name.into(), count)).collect();
    }

    pub async fn end(&mut self, error: Option<&Error>) -> Result<()> {
        for table in &mut self.tables {
            let outcome = match error {
                None if table.has_conflicts => LoadOutcome::Conflicts,
                None => LoadOutcome::Done,
                Some(error) if error.kind() == Kind::Refused => LoadOutcome::Refused,
                Some(_) => LoadOutcome::Failed,
            };
            table.load.end(outcome, error.map(Error::to_string));
        }
        let recorded = match self.store.as_ref().map(|store| self.record(store)) {
            Some(recording) if error.is_none() => recording.await,
            Some(recording) => tokio::time::timeout(Self::RECORD_TIMEOUT, recording).await.unwrap_or(Ok(())),
            None => Ok(()),
        };
        if let Err(error) = &recorded {
            self.tables.iter_mut().for_each(|table| table.load.end(LoadOutcome::Failed, Some(error.to_string())));
        }
        let filed = self.write_metrics_file("");
        recorded.map_err(|error| error.within("the rows are written, but not the load's summary")).and(filed)
    }

    /// Writes the load's metrics, followed by `others`.
    pub fn write_metrics_file(&self, others: &str) -> Result<()> {
        let Some(file) = &self.metrics_file else { return Ok(()) };
        let metrics = LoadMetrics::new()?;
        self.tables.iter().for_each(|table| publish(&table.load, &table.name, &metrics));
        file.write(&(metrics.render()? + others))
    }
}
