//! `batch-loader`.

mod interrupt;
mod print;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Instant;

use itertools::Itertools;
use lastword_batch::input::Inputs;
use lastword_batch::load::{
    Completeness, LoadOptions, LoadReport, LoadReporter, Resumable, Snapshot, Threshold, interrupted,
};
use lastword_cassandra::ring::Shard;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::history::LoadRecord;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

use self::print::LoadSummary;
use super::args::{self, CommonArgs, EXIT_CODES, StagingArgs};
use super::signals::stop_on_signal;
use super::summary::{self};
use super::{CommandOutcome, open};
use crate::commands::args::SourceArg;

/// Loads files into a Cassandra table, where the most recently modified record wins.
///
/// Every row is read and checked before the first is written, so a broken file changes nothing.
#[derive(clap::Parser)]
#[command(name = "batch-loader", version, after_help = EXIT_CODES)]
pub struct Args {
    /// The table to write; may be repeated, to read the input once for several
    #[arg(long = "table", value_name = "KS.T", required = true)]
    tables: Vec<TableName>,
    #[command(flatten)]
    source: SourceArg,
    /// CSV, JSON, Parquet or Avro: files, folders, globs, s3:// paths, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// For its keys, the input has every change up to this time, such as 2024-03-01T02:00:00Z: compare, and write only what differs
    #[arg(long, value_name = "TIME", value_parser = args::instant)]
    as_of: Option<i64>,
    /// The input has every key too: delete the older stored rows that it lacks. That takes --expect-rows, a _SUCCESS marker, a manifest or --max-deletes
    #[arg(long, requires = "as_of")]
    sweep: bool,
    /// Write nothing if more stored rows than this would be swept, or removed by the table's ttl or `where` [default: 10%]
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

impl Args {
    pub async fn run(self, strategies: &Strategies) -> Result<CommandOutcome> {
        let load = LoadRecord::new(&self.paths, self.as_of, self.shard.to_string());
        // A main source goes before the others, which need its rows.
        let names = self.tables.iter().map(|table| self.source.of(table)).unique();
        let names = names.sorted_by_key(|name| name.source.is_some()).collect_vec();
        let mut reporter = LoadReporter::new(&names, &load, self.metrics_file.clone())?;
        let ended = self.load(&names, strategies, &mut reporter).await;
        let recorded = reporter.end(ended.as_ref().err()).await;
        ended.and_then(|outcome| recorded.map(|()| outcome))
    }

    async fn load(
        &self,
        names: &[TableName],
        strategies: &Strategies,
        reporter: &mut LoadReporter,
    ) -> Result<CommandOutcome> {
        let started = Instant::now();
        let config = Config::load(&self.common.config)?;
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
        let stop = stop_on_signal()?;
        let inputs = Inputs::resolve(&self.paths, &settings[0].batch, &config.s3);
        let begin = stop.run_until_cancelled(async {
            let (store, tables) = open::for_comparing(&config, strategies, names).await?;
            if !self.dry_run {
                reporter.begin(&store).await?;
            }
            Ok::<_, Error>((store, tables))
        });
        let (inputs, (store, tables)) = match inputs {
            Ok(inputs) => (inputs, begin.await.unwrap_or_else(|| Err(interrupted()))?),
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

        let (reports, ended) = interrupt::load(store.clone(), tables.clone(), inputs, options, &stop).await;
        let ended = ended.map_err(|error| resumable.advise(error));
        let mut summaries = Vec::new();
        for (index, (table, report)) in tables.iter().zip(&reports).enumerate() {
            summary::log_rejects(&report.rejected);
            let unknowable = if report.skips_comparison { table.unknowable() } else { Vec::new() };
            reporter.count(index, report, &unknowable);
            let name = (tables.len() > 1).then_some(&table.name);
            summaries.push(LoadSummary::new(
                name,
                report,
                &unknowable,
                store.requests(),
                self.as_of.is_some(),
                dry_run,
            ));
        }
        let is_staged = reports.iter().all(|report| report.staged) && !reports.is_empty();
        let printed =
            if is_staged { print::all(&summaries, self.common.json, started.elapsed(), &ended) } else { Ok(()) };
        ended.and(printed)?;
        for (table, report) in tables.iter().zip(&reports) {
            let name = if tables.len() > 1 { format!("{}: ", table.name) } else { String::new() };
            for (conflict, keys) in report.totals.conflicts.iter() {
                tracing::error!("{name}conflicts: {keys}, where {}. {}", conflict.cause(), conflict.remedy());
            }
        }
        let is_clean = !reports.iter().any(LoadReport::has_conflicts);
        if !is_clean && !dry_run {
            tracing::info!("the other rows are loaded; --dry-run shows some keys of the conflicts that it can foresee");
        }
        Ok(if is_clean { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
    }
}
