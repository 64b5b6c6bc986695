//! Records the result of a load in the keyspace, and in a file of metrics.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::history::{LoadOutcome, LoadRecord};
use lastword_cassandra::table::pulse::Pulse;
use lastword_core::error::{Code, Error, Kind, Result};
use lastword_core::model::{Outcome, TableName};
use tempfile::NamedTempFile;
use tokio::task::JoinSet;

use super::report::LoadReport;
use crate::metrics::{LoadMetrics, publish};

/// Records how a load began and ended, for `lastword status` and for Prometheus.
pub struct LoadReporter {
    tables: Vec<TableLoad>,
    metrics_file: Option<PathBuf>,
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

    /// Fails if the file of metrics could not be written.
    pub fn new(tables: &[TableName], load: &LoadRecord, metrics_file: Option<PathBuf>) -> Result<Self> {
        if let Some(path) = &metrics_file {
            let tried = if path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { temp_file_beside(path) };
            tried.map_err(|error| Error::new(Code::Arguments, unwritable(path, &error)))?;
        }
        let tables =
            tables.iter().map(|name| TableLoad { name: name.clone(), load: load.clone(), has_conflicts: false });
        Ok(Self { tables: tables.collect(), metrics_file, store: None, pulses: JoinSet::new() })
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
        let all = all.chain([("swept", Some(swept))]).filter(|_| report.staged);
        let table = &mut self.tables[index];
        table.has_conflicts = report.has_conflicts();
        table.load.versions = report.dates.map(|dates| dates.oldest..=dates.newest);
        table.load.counts = all.map(|(name, count)| (name.into(), count)).collect();
    }

    pub async fn end(mut self, error: Option<&Error>) -> Result<()> {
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
        let filed = self.write_metrics_file();
        recorded.map_err(|error| error.within("the rows are written, but not the load's summary")).and(filed)
    }

    /// Replaces the file atomically, so that a collector never reads half of it.
    fn write_metrics_file(&self) -> Result<()> {
        let Some(path) = &self.metrics_file else { return Ok(()) };
        let metrics = LoadMetrics::new()?;
        self.tables.iter().for_each(|table| publish(&table.load, &table.name, &metrics));
        let text = metrics.render()?;
        let written = temp_file_beside(path).and_then(|mut draft| {
            draft.write_all(text.as_bytes())?;
            draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
            Ok(draft.persist(path)?)
        });
        written.map(drop).map_err(|error| Error::new(Code::Disk, unwritable(path, &error)))
    }
}

fn temp_file_beside(path: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))
}

fn unwritable(path: &Path, error: &io::Error) -> String {
    format!(
        "cannot write the metrics to {}: {}; give --metrics-file a file in a writable folder",
        path.display(),
        error.kind()
    )
}
