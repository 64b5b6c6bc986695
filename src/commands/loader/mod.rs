//! `batch-loader`.

mod interrupt;
mod loaded;
mod print;
mod sstables;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use lastword_batch::input::Inputs;
use lastword_batch::input::postgres::{Purpose, QueryRequest, without_secrets};
use lastword_batch::load::{
    Completeness, LoadOptions, LoadReport, LoadReporter, Resumable, Snapshot, SstableOptions, Threshold, interrupted,
};
use lastword_batch::report_file::ReportFile;
use lastword_cassandra::ring::Shard;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::history::LoadRecord;
use lastword_core::config::{BatchSettings, Config};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, TableName};

use self::loaded::{Loaded, unknowable};
use self::print::LoadSummary;
use super::args::{self, CommonArgs, EXIT_CODES, StagingArgs};
use super::one_off::OneOffArgs;
use super::query::{self, QueryArgs};
use super::signals::stop_on_signal;
use super::summary::{self};
use super::verify::{Proof, VerifyOptions, check_provable};
use super::{CommandOutcome, open};
use crate::commands::args::SourceArg;

/// Loads files, or a query of PostgreSQL, into a Cassandra table, where the most recently modified record wins.
///
/// Every row is read and checked before the first is written, so a broken file changes nothing.
#[derive(clap::Parser)]
#[command(name = "batch-loader", version, after_help = EXIT_CODES)]
#[command(group = clap::ArgGroup::new("timed").args(["as_of", "query"]).multiple(true))]
pub struct Args {
    /// The table to write; may be repeated, to read the input once for several
    #[arg(long = "table", value_name = "KS.T", required = true)]
    tables: Vec<TableName>,
    #[command(flatten)]
    source: SourceArg,
    #[command(flatten)]
    one_off: OneOffArgs,
    /// CSV, JSON, Parquet or Avro: files, folders, globs, s3:// paths, or - for standard input. With --query, a postgresql:// address
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    #[command(flatten)]
    postgres: QueryArgs,
    /// Load the input as a snapshot: for the keys in it, it has every change up to this time, such as
    /// 2024-03-01T02:00:00Z. Give the time at which the export began. Only rows that differ from the table are written
    #[arg(long, value_name = "EXPORT_TIME", value_parser = args::instant)]
    as_of: Option<i64>,
    /// The input is a full export, so delete the stored rows that it lacks and that are older than the export time. As
    /// a safety check this needs --expect-rows, a _SUCCESS file, a manifest, a Delta Lake table, --query or
    /// --max-deletes
    #[arg(long, requires = "timed")]
    sweep: bool,
    /// Write nothing if more stored rows than this would be swept, or removed by the table's ttl or `where` [default: 10%]
    #[arg(long, value_name = "N|P%")]
    max_deletes: Option<Threshold>,
    /// Let the input replace everything that is dated before the export time, such as rows that another client wrote
    /// with its own clock
    #[arg(long, requires = "timed")]
    restate: bool,
    /// For a backfill: create rows even if a later sweep, or a delete whose tombstone Cassandra has dropped, may have
    /// removed their keys
    #[arg(long)]
    allow_old: bool,
    /// Show what would be done, and write nothing to Cassandra
    #[arg(long)]
    dry_run: bool,
    /// After the load, compare the table with the snapshot, and its followers with the table; exit 1 unless all are
    /// right
    #[arg(long, requires = "timed", conflicts_with = "dry_run")]
    verify: bool,
    /// Write at most this many rows a second
    #[arg(long, value_name = "ROWS_PER_S")]
    rate: Option<NonZeroU32>,
    /// Continue an interrupted load of the same files, skipping the token ranges that it has written
    #[arg(long)]
    resume: bool,
    /// Write only part I of N of the token ring, counted from 0
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    /// Write SSTables into DIR/KEYSPACE/TABLE instead of sending the rows. The table changes when they are imported
    #[arg(long, value_name = "DIR", conflicts_with_all = ["dry_run", "rate", "resume"])]
    sstables: Option<PathBuf>,
    /// Run this shell command to import the folder $LASTWORD_SSTABLES, and then read rows back
    #[arg(long, value_name = "COMMAND", requires = "sstables")]
    import: Option<String>,
    /// Declare that the SSTables which earlier loads wrote, and which still await their import, will never be imported
    #[arg(long)]
    discard_sstables: bool,
    /// Write the load's metrics to this file for Prometheus's textfile collector, even if the load fails
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    metrics_file: Option<PathBuf>,
    /// Write the summary to this file as JSON, even if the load fails
    #[arg(long, value_name = "FILE")]
    summary_file: Option<PathBuf>,
    #[command(flatten)]
    staging: StagingArgs,
    #[command(flatten)]
    common: CommonArgs,
}

/// What the arguments name.
enum FoundInput {
    Files(Box<Inputs>),
    Query(QueryRequest),
}

impl Args {
    pub async fn run(self, strategies: &Strategies) -> Result<CommandOutcome> {
        self.common.logging.start();
        let started = Instant::now();
        let paths = self.paths.iter().map(|path| without_secrets(path)).collect_vec();
        let load = LoadRecord {
            sweeps: self.sweep,
            is_one_off: self.one_off.is_given(),
            ..LoadRecord::new(&paths, self.as_of, self.shard.to_string())
        };
        let metrics_file = self.metrics_file.as_deref().map(ReportFile::for_metrics).transpose()?;
        let summary_file = self.summary_file.as_deref().map(ReportFile::for_summary).transpose()?;
        // A main source goes before the others, which need its rows.
        let names = self.tables.iter().map(|table| self.source.of(table)).unique();
        let names = names.sorted_by_key(|name| name.source.is_some()).collect_vec();
        let mut reporter = LoadReporter::new(&names, &load, metrics_file);
        let (loaded, ended) = match self.load(&names, strategies, &mut reporter).await {
            Ok((loaded, ended)) => (Some(Arc::new(loaded)), ended),
            Err(error) => (None, Err(error)),
        };
        let recorded = reporter.end(ended.as_ref().err()).await;
        let verify_options = loaded.as_ref().and_then(|loaded| self.verify_options(loaded.time));
        let (proofs, ended) = match (ended.and(recorded), loaded.as_ref().zip(verify_options)) {
            (Ok(()), Some((loaded, options))) => match loaded.verify(options, &reporter).await {
                Ok(proofs) => (proofs, Ok(())),
                Err(error) => (Vec::new(), Err(error)),
            },
            (ended, _) => (Vec::new(), ended),
        };

        let summaries = loaded.as_ref().map_or_else(Vec::new, |loaded| self.summaries(loaded, &proofs));
        let took = started.elapsed();
        let filed = summary_file.map_or(Ok(()), |file| print::to_file(&file, &summaries, took, &ended));
        let printed = print::all(summaries, self.common.json, took, &ended);
        ended.and(filed).and(printed)?;
        let has_conflicts = loaded.as_ref().is_some_and(|loaded| loaded.log_conflicts());
        if has_conflicts && !self.dry_run {
            tracing::info!("the other rows are loaded; --dry-run shows some keys of the conflicts that it can foresee");
        }
        let is_clean = !has_conflicts && proofs.iter().all(Proof::is_right);
        Ok(if is_clean { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
    }

    /// The outer error is one from before the input was read. The inner one comes with a report of what was done.
    async fn load(
        &self,
        names: &[TableName],
        strategies: &Strategies,
        reporter: &mut LoadReporter,
    ) -> Result<(Loaded, Result<()>)> {
        let config = self.one_off.config(&self.common, names)?;
        let settings: Vec<_> = names.iter().map(|name| config.table(name)).try_collect()?;
        if self.max_deletes.is_some()
            && !self.sweep
            && settings.iter().all(|table| table.ttl.is_none() && table.condition.is_none())
        {
            return Err(Error::new(
                Code::Arguments,
                "--max-deletes has nothing to limit without --sweep, a `ttl` or `where`",
            ));
        }
        if self.sstables.is_some() && self.import.is_none() && (self.verify || self.restate) {
            let cause = "--verify and --restate must read the table after it has changed; add --import COMMAND";
            return Err(Error::new(Code::Arguments, cause));
        }
        let stop = stop_on_signal()?;
        let connect = async {
            let opening = async {
                let (store, tables) = open::for_comparing(&config, strategies, names).await?;
                // Before the load is recorded, as that record lets the next one-off load in.
                Box::pin(self.one_off.check_may_write(&store, &tables)).await?;
                Ok::<_, Error>((store, tables))
            };
            stop.run_until_cancelled(opening).await.unwrap_or_else(|| Err(interrupted()))
        };
        let (store, tables, input) = match self.find_input(&config, &settings[0].batch) {
            Ok(found) => {
                let (store, tables) = connect.await?;
                let opened = stop.run_until_cancelled(self.open_input(found, &store, &tables)).await;
                (store, tables, opened.unwrap_or_else(|| Err(interrupted())))
            }
            Err(error) => match tokio::time::timeout(LoadReporter::RECORD_TIMEOUT, connect).await {
                Ok(Ok((store, tables))) => (store, tables, Err(error)),
                _ => return Err(error),
            },
        };
        let (inputs, time) = match input {
            Ok(input) => input,
            // The failure is recorded if possible, so that a missing export shows in `lastword status`. The error about
            // the input is returned even if recording fails too.
            Err(error) => {
                if !self.dry_run {
                    let _ = tokio::time::timeout(LoadReporter::RECORD_TIMEOUT, reporter.begin(&store)).await;
                }
                return Err(error);
            }
        };
        self.one_off.check_dated(time)?;
        reporter.set_time(time);
        if !self.dry_run {
            stop.run_until_cancelled(reporter.begin(&store)).await.unwrap_or_else(|| Err(interrupted()))?;
        }
        if self.verify {
            tables.iter().try_for_each(|table| check_provable(table, self.shard))?;
        }
        let Self { restate, allow_old, dry_run, rate, shard, .. } = *self;
        // Another snapshot has other rows, so no slice of it is finished. Its comparison skips what is stored already.
        let resume = self.resume && !inputs.is_query();
        let (staging, resumable) = (self.staging.options(self.sweep), Resumable::default());
        let is_known_complete = staging.expect_rows.is_some() || inputs.is_whole() || self.max_deletes.is_some();
        let sweep = self.sweep.then_some(if is_known_complete { Completeness::Given } else { Completeness::Missing });
        let max_deletes = self.max_deletes.unwrap_or(Threshold::DELETES);
        let snapshot = time.map(|time| Snapshot { time, sweep, restate });
        let options = LoadOptions {
            stop: stop.clone(),
            staging,
            snapshot,
            max_deletes,
            allow_old,
            dry_run,
            rate,
            resume,
            resumable: resumable.clone(),
            shard,
            sstables: self.sstables.clone().map(|dir| SstableOptions { dir, import: self.import.clone() }),
            discard_sstables: self.discard_sstables,
        };

        let (reports, ended) = interrupt::load(store.clone(), tables.clone(), inputs, options, &stop).await;
        let loaded = Loaded { requests: store.requests(), config, store, tables, reports, time, stop };
        for (index, (table, report)) in loaded.each().enumerate() {
            summary::log_rejects(&report.rejected);
            reporter.count(index, report, &unknowable(table, report));
        }
        Ok((loaded, ended.map_err(|error| resumable.advise(error))))
    }

    fn find_input(&self, config: &Config, settings: &BatchSettings) -> Result<FoundInput> {
        Ok(match self.postgres.request(&self.paths)? {
            Some(request) => FoundInput::Query(request),
            None => FoundInput::Files(Box::new(Inputs::resolve(&self.paths, settings, &config.s3)?)),
        })
    }

    /// The input, with its export time if it is a snapshot. A query takes one wherever files would need `--as-of`.
    async fn open_input(
        &self,
        found: FoundInput,
        store: &Store,
        tables: &[Arc<Table>],
    ) -> Result<(Inputs, Option<i64>)> {
        let request = match found {
            FoundInput::Files(inputs) => {
                inputs.check_as_of(self.as_of)?;
                return Ok((*inputs, self.as_of));
            }
            FoundInput::Query(request) => request,
        };
        let is_snapshot = self.as_of.is_some()
            || self.sweep
            || self.restate
            || self.verify
            || tables.iter().any(|table| !table.is_dated(Channel::Batch) || table.mode.holds_stream());
        let purpose = if is_snapshot {
            Purpose::snapshot(self.as_of, store, tables, self.shard).await?
        } else {
            Purpose::DatedRows
        };
        query::open(&request, purpose).await
    }

    /// `None` without `--verify`.
    fn verify_options(&self, time: Option<i64>) -> Option<VerifyOptions> {
        let (time, staging) = (time.filter(|_| self.verify)?, self.staging.options(self.sweep));
        Some(VerifyOptions { staging, time, whole: self.sweep, shard: self.shard, differences: None })
    }

    /// There are none unless the whole input was read.
    fn summaries<'a>(&self, loaded: &'a Loaded, proofs: &'a [Proof]) -> Vec<LoadSummary<'a>> {
        if !loaded.reports.iter().all(|report| report.staged) {
            return Vec::new();
        }
        let summary = |(index, (table, report)): (usize, (&Arc<Table>, &'a LoadReport))| {
            LoadSummary::new(table, report, proofs.get(index), loaded, self.postgres.is_given(), self.dry_run)
        };
        loaded.each().enumerate().map(summary).collect()
    }
}
