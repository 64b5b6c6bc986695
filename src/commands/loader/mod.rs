//! `batch-loader`.

pub mod interrupt;

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::args::{self, Common, EXIT_CODES, Reading};
use super::signals::stop_on_signal;
use super::summary::{self, Document, Summary};
use super::{Ending, output};
use lastword_batch::compare::Samples;
use lastword_batch::input::Inputs;
use lastword_batch::load::{Completeness, LoadOptions, LoadReporter, Report, Resumable, Snapshot, Threshold};
use lastword_cassandra::ring::Shard;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::history::LoadRecord;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Outcome, TableName};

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
    reading: Reading,
    #[command(flatten)]
    common: Common,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    summary: Summary,
    mended: Option<u64>,
    dry_run: bool,
    rejects_file: Option<Cow<'a, str>>,
    swept_file: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<&'a Samples>,
}

impl Args {
    pub async fn run(self, strategies: &Strategies) -> Result<Ending> {
        let load = LoadRecord::new(&self.paths, self.as_of, self.shard.to_string());
        let mut account = LoadReporter::new(self.table.clone(), load, self.metrics_file.clone())?;
        let ended = self.load(strategies, &mut account).await;
        let accounted = account.end(ended.as_ref().err()).await;
        ended.and_then(|ending| accounted.map(|()| ending))
    }

    async fn load(&self, strategies: &Strategies, account: &mut LoadReporter) -> Result<Ending> {
        let started = Instant::now();
        let config = Config::load(&self.common.config)?;
        let settings = config.table(&self.table)?;
        if self.max_deletes.is_some() && !self.sweep && settings.ttl.is_none() {
            return Err(Error::new(Code::Arguments, "--max-deletes has nothing to limit without --sweep or a `ttl`"));
        }
        let stop = stop_on_signal()?;
        let inputs = Inputs::resolve(&self.paths, &settings.batch, &config.s3);
        let begin = stop.run_until_cancelled(async {
            let (store, table) = args::open_one(&config, strategies, &self.table).await?;
            if !self.dry_run {
                account.begin(&store).await?;
            }
            Ok::<_, Error>((store, table))
        });
        let (inputs, (store, table)) = match inputs {
            Ok(inputs) => (inputs, begin.await.unwrap_or_else(|| Err(interrupt::interrupted()))?),
            // An export that never came must show in the status. It stays the cause, whatever else is wrong.
            Err(error) => {
                let _ = tokio::time::timeout(LoadReporter::PATIENCE, begin).await;
                return Err(error);
            }
        };
        let Self { restate, allow_old, dry_run, rate, resume, shard, .. } = *self;
        let (intake, resumable) = (self.reading.options(self.sweep), Resumable::default());
        let vouched = intake.expect_rows.is_some() || inputs.is_whole() || self.max_deletes.is_some();
        let sweep = self.sweep.then_some(if vouched { Completeness::Given } else { Completeness::Missing });
        let max_deletes = self.max_deletes.unwrap_or(Threshold::DELETES);
        let snapshot = self.as_of.map(|time| Snapshot { time, sweep, restate });
        let options = LoadOptions {
            stop: stop.clone(),
            intake,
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
        let unknowable = if report.is_blind { table.unknowable() } else { Vec::new() };
        account.count(&report, &unknowable);
        let printed = if report.staged {
            self.print(&report, &unknowable, store.requests(), started.elapsed(), &ended)
        } else {
            Ok(())
        };
        ended.and(printed)?;
        for (conflict, keys) in report.effect.conflicts.iter() {
            tracing::error!("conflicts: {keys}, where {}. {}", conflict.cause(), conflict.remedy());
        }
        let is_clean = report.effect.counts[Outcome::Conflict] + report.effect.unswept == 0;
        if !is_clean && !dry_run {
            tracing::info!("the other rows are loaded; --dry-run shows some keys of the conflicts that it can foresee");
        }
        Ok(if is_clean { Ending::Clean } else { Ending::Flawed })
    }

    fn print(
        &self,
        report: &Report,
        unknowable: &[Outcome],
        requests: u64,
        took: Duration,
        ended: &Result<()>,
    ) -> Result<()> {
        let printed = Printed {
            summary: Summary::new(report.effect.counts, unknowable, report.effect.swept, requests),
            mended: self.as_of.map(|_| report.effect.mended),
            dry_run: self.dry_run,
            rejects_file: report.rejected.file.as_ref().map(|path| path.to_string_lossy()),
            swept_file: report.swept_file.as_ref().map(|path| path.to_string_lossy()),
            samples: self.dry_run.then_some(&report.samples),
        };
        if self.common.json {
            return output::json(&Document::new(printed, took).ended(ended));
        }
        printed.summary.print(printed.mended, took)?;
        printed
            .swept_file
            .map_or(Ok(()), |path| output::line(format_args!("The rows of the sweep are listed in {path}")))?;
        let Some(samples) = printed.samples else { return Ok(()) };
        summary::print_samples(samples)?;
        output::line("\nThis was a dry run: nothing was written.")
    }
}
