//! `batch-loader`.

mod interrupt;

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lastword_batch::compare::Samples;
use lastword_batch::input::Inputs;
use lastword_batch::load::{Completeness, LoadOptions, LoadReport, LoadReporter, Resumable, Snapshot, Threshold};
use lastword_cassandra::ring::Shard;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::history::LoadRecord;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Outcome, TableName};
use serde::Serialize;

use super::args::{self, CommonArgs, EXIT_CODES, StagingArgs};
use super::signals::stop_on_signal;
use super::summary::{self, JsonSummary, Summary};
use super::{CommandOutcome, open, output};

/// Loads files into a Cassandra table, where the most recently modified record wins.
///
/// Every row is read and checked before the first is written, so a broken file changes nothing.
#[derive(clap::Parser)]
#[command(name = "batch-loader", version, after_help = EXIT_CODES)]
pub struct Args {
    /// The table to write
    #[arg(long, value_name = "KS.T")]
    table: TableName,
    /// CSV, JSON, Parquet or Avro: files, folders, globs, s3:// paths, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// For its keys, the input has every change up to this time, such as 2024-03-01T02:00:00Z: compare, and write only what differs
    #[arg(long, value_name = "TIME", value_parser = args::instant)]
    as_of: Option<i64>,
    /// The input has every key too: delete the older stored rows that it lacks. That takes --expect-rows, a _SUCCESS marker, a manifest or --max-deletes
    #[arg(long, requires = "as_of")]
    sweep: bool,
    /// Write nothing if more stored rows than this would be swept, or removed by the table's ttl [default: 10%]
    #[arg(long, value_name = "N|P%")]
    max_deletes: Option<Threshold>,
    /// Let the input overrule everything stored before TIME, such as rows written by wall clock
    #[arg(long, requires = "as_of")]
    restate: bool,
    /// For a backfill: create rows although a later sweep or a forgotten delete may have removed their keys
    #[arg(long)]
    allow_old: bool,
    /// Show what would be done, and write nothing to Cassandra
    #[arg(long)]
    dry_run: bool,
    /// Write at most this many rows a second
    #[arg(long, value_name = "ROWS_PER_S")]
    rate: Option<NonZeroU32>,
    /// Skip the slices that an interrupted load of the same files has written
    #[arg(long)]
    resume: bool,
    /// Write only part I of N of the token ring, counted from 0
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    /// Leave the load's metrics in this file, however it ends, for Prometheus's textfile collector
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    metrics_file: Option<PathBuf>,
    #[command(flatten)]
    staging: StagingArgs,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Serialize)]
struct LoadSummary<'a> {
    #[serde(flatten)]
    summary: Summary,
    #[serde(rename = "mended")]
    corrected: Option<u64>,
    dry_run: bool,
    rejects_file: Option<Cow<'a, str>>,
    swept_file: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<&'a Samples>,
}

impl Args {
    pub async fn run(self, strategies: &Strategies) -> Result<CommandOutcome> {
        let load = LoadRecord::new(&self.paths, self.as_of, self.shard.to_string());
        let mut reporter = LoadReporter::new(self.table.clone(), load, self.metrics_file.clone())?;
        let ended = self.load(strategies, &mut reporter).await;
        let recorded = reporter.end(ended.as_ref().err()).await;
        ended.and_then(|outcome| recorded.map(|()| outcome))
    }

    async fn load(&self, strategies: &Strategies, reporter: &mut LoadReporter) -> Result<CommandOutcome> {
        let started = Instant::now();
        let config = Config::load(&self.common.config)?;
        let settings = config.table(&self.table)?;
        if self.max_deletes.is_some() && !self.sweep && settings.ttl.is_none() {
            return Err(Error::new(Code::Arguments, "--max-deletes has nothing to limit without --sweep or a `ttl`"));
        }
        let stop = stop_on_signal()?;
        let inputs = Inputs::resolve(&self.paths, &settings.batch, &config.s3);
        let begin = stop.run_until_cancelled(async {
            let (store, table) = open::for_comparing(&config, strategies, &self.table).await?;
            if !self.dry_run {
                reporter.begin(&store).await?;
            }
            Ok::<_, Error>((store, table))
        });
        let (inputs, (store, table)) = match inputs {
            Ok(inputs) => (inputs, begin.await.unwrap_or_else(|| Err(interrupt::interrupted()))?),
            // The failure is recorded if possible, so that a missing export shows in `lastword status`. The error about
            // the input is returned even if recording fails too.
            Err(error) => {
                let _ = tokio::time::timeout(LoadReporter::RECORD_TIMEOUT, begin).await;
                return Err(error);
            }
        };
        let Self { restate, allow_old, dry_run, rate, resume, shard, .. } = *self;
        let (staging, resumable) = (self.staging.options(self.sweep), Resumable::default());
        let is_known_complete = staging.expect_rows.is_some() || inputs.is_whole() || self.max_deletes.is_some();
        let sweep = self.sweep.then_some(if is_known_complete { Completeness::Given } else { Completeness::Missing });
        let max_deletes = self.max_deletes.unwrap_or(Threshold::DELETES);
        let snapshot = self.as_of.map(|time| Snapshot { time, sweep, restate });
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
        };

        let (report, ended) = interrupt::load(store.clone(), table.clone(), inputs, options, &stop).await;
        let ended = ended.map_err(|error| resumable.advise(error));
        summary::log_rejects(&report.rejected);
        let unknowable = if report.skips_comparison { table.unknowable() } else { Vec::new() };
        reporter.count(&report, &unknowable);
        let printed = if report.staged {
            self.print(&report, &unknowable, store.requests(), started.elapsed(), &ended)
        } else {
            Ok(())
        };
        ended.and(printed)?;
        for (conflict, keys) in report.totals.conflicts.iter() {
            tracing::error!("conflicts: {keys}, where {}. {}", conflict.cause(), conflict.remedy());
        }
        let is_clean = report.totals.counts[Outcome::Conflict] + report.totals.unswept == 0;
        if !is_clean && !dry_run {
            tracing::info!("the other rows are loaded; --dry-run shows some keys of the conflicts that it can foresee");
        }
        Ok(if is_clean { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
    }

    fn print(
        &self,
        report: &LoadReport,
        unknowable: &[Outcome],
        requests: u64,
        took: Duration,
        ended: &Result<()>,
    ) -> Result<()> {
        let printed = LoadSummary {
            summary: Summary::new(report.totals.counts, unknowable, report.totals.swept, requests),
            corrected: self.as_of.map(|_| report.totals.corrected),
            dry_run: self.dry_run,
            rejects_file: report.rejected.file.as_ref().map(|path| path.to_string_lossy()),
            swept_file: report.swept_file.as_ref().map(|path| path.to_string_lossy()),
            samples: self.dry_run.then_some(&report.samples),
        };
        if self.common.json {
            return output::json(&JsonSummary::new(printed, took).ended(ended));
        }
        printed.summary.print(printed.corrected, took)?;
        if let Some(path) = &printed.swept_file {
            output::line(format_args!("The rows of the sweep are listed in {path}"))?;
        }
        let Some(samples) = printed.samples else { return Ok(()) };
        summary::print_samples(samples)?;
        output::line("\nThis was a dry run: nothing was written.")
    }
}
