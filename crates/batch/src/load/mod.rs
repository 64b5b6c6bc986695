//! A load: stage every row, compare them with the table, run the safety checks, and only then write.

mod adopt;
mod age;
mod checkpoint;
mod compact;
mod compare;
mod context;
mod cql;
mod destination;
mod direct;
mod erased;
mod fields;
mod followers;
mod guards;
mod options;
mod overlap;
pub mod progress;
mod report;
mod reporter;
mod resumable;
mod row_count;
mod run;
mod sstables;
mod staging;
mod threshold;
mod undated;
mod work;
mod write;

use std::sync::Arc;

use futures::future::{LocalBoxFuture, select_all};
use itertools::Itertools;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::{Table, contract};
use lastword_core::error::{Error, Result};
use lastword_core::model::Outcome;

use self::context::LoadContext;
use self::run::StagedLoad;
use self::sstables::Folder;
use crate::input::Inputs;
use crate::stage::{StageCounts, Staged};

pub use self::options::{Completeness, LoadOptions, Snapshot, SstableOptions, StagingOptions};
pub use self::report::LoadReport;
pub use self::reporter::LoadReporter;
pub use self::resumable::Resumable;
pub use self::row_count::RowCount;
pub use self::sstables::SstableReport;
pub use self::staging::Staging;
pub use self::threshold::Threshold;
pub use self::write::WriteTotals;
pub use crate::pause::interrupted;

/// Loads the input into some tables. It is read once, and every table's safety checks pass before the first write.
/// There is a report for each table, which says what was done even if the result is an error.
pub async fn load(
    store: &Arc<Store>,
    tables: &[Arc<Table>],
    inputs: &Inputs,
    options: &LoadOptions,
) -> (Vec<LoadReport>, Result<()>) {
    let nothing = |error| (tables.iter().map(|_| LoadReport::default()).collect(), Err(error));
    let stagings = match Staging::of_tables(tables, &options.staging, options.snapshot.map(|snapshot| snapshot.time)) {
        Ok(stagings) => stagings,
        Err(error) => return nothing(error),
    };
    let mut loads = Vec::new();
    for staging in &stagings {
        match LoadContext::new(store, staging, options, loads.last()).await {
            Ok(load) => loads.push(load),
            Err(error) => return nothing(error),
        }
    }
    let folders = match &options.sstables {
        Some(sstables) => sstables::open_folders(&loads, sstables).await,
        None => Ok(Vec::new()),
    };
    let folders = match folders {
        Ok(folders) => folders,
        Err(error) => return nothing(error),
    };
    let mut reports = loads.iter().map(|_| LoadReport::default()).collect_vec();
    let mut ended = match Staging::stage(&stagings, inputs, &options.shard.slices()) {
        Ok(staged) => after_staging(&loads, staged, folders, &mut reports).await,
        Err(error) => Err(error),
    };
    let mut of_tables: Vec<LoadReport> = Vec::new();
    for (load, mut report) in loads.iter().zip(reports) {
        let rejects_synced = load.staging.rejects.report().map(|rejected| report.rejected = rejected);
        let swept_synced = load.swept.sync().map(|path| report.swept_file = path);
        ended = ended.and(rejects_synced).and(swept_synced);
        match of_tables.last_mut().filter(|_| load.staging.is_of_statics()) {
            Some(of_table) => of_table.add_statics(report),
            None => of_tables.push(report),
        }
    }
    (of_tables, ended)
}

async fn after_staging(
    loads: &[LoadContext<'_>],
    staged: Vec<(Staged, StageCounts)>,
    folders: Vec<Folder>,
    reports: &mut [LoadReport],
) -> Result<()> {
    let runs =
        loads.iter().zip(staged).map(|(load, (staged, counts))| StagedLoad::new(load, staged, counts)).collect_vec();
    let ended = check_and_write(&runs, folders, reports).await;
    for (run, report) in runs.iter().zip(reports) {
        report.staged = true;
        report.dates = run.stage_counts.dates;
        report.input.push((run.staged.clone(), run.stage_counts.clone()));
        let counts = &mut report.totals.counts;
        counts[Outcome::Rejected] = run.load.staging.rejects.count();
        counts[Outcome::Filtered] = run.stage_counts.filtered;
        counts[Outcome::Erased] += run.stage_counts.erased;
        // The rest are skipped: rows of other shards, rows of slices that an earlier run finished, and rows that a
        // safety check or a failure kept from being written.
        counts[Outcome::Skipped] += run.stage_counts.read.saturating_sub(counts.total());
    }
    ended
}

async fn check_and_write(runs: &[StagedLoad<'_>], folders: Vec<Folder>, reports: &mut [LoadReport]) -> Result<()> {
    // An error says which table it is about, unless there is only one.
    let in_table = |run: &StagedLoad<'_>, error: Error| match runs {
        [_] => error,
        _ => error.within(&run.load.table.name),
    };
    let mut checkpointers = Vec::new();
    for run in runs {
        checkpointers.push(run.check().await.map_err(|error| in_table(run, error))?);
    }
    let plan_and_write = async {
        let mut plans = Vec::new();
        for ((run, checkpointer), report) in runs.iter().zip(checkpointers).zip(&mut *reports) {
            plans.push(run.plan_writes(checkpointer, report).await.map_err(|error| in_table(run, error))?);
        }
        let planned = runs.iter().zip(plans);
        if let Some(sstables) = runs.first().and_then(|run| run.load.options.sstables.as_ref()) {
            Box::pin(sstables::carry_out(planned.collect(), folders, sstables.import.as_deref(), reports)).await?;
        } else {
            for ((run, plan), report) in planned.zip(reports) {
                run.carry_out(plan, report).await.map_err(|error| in_table(run, error))?;
            }
        }
        for run in runs {
            erased::take_back_statics(run).await?;
        }
        Ok(())
    };
    let contracts = runs.iter().map(|run| Box::pin(contract::watch(run.load.store, run.load.table)));
    let mut work: LocalBoxFuture<'_, Result<()>> = Box::pin(async {
        tokio::select! {
            ended = plan_and_write => ended,
            (differs, ..) = select_all(contracts) => Err(differs),
        }
    });
    for pause in runs.iter().filter_map(|run| run.load.pause.as_ref()) {
        work = Box::pin(pause.around(work));
    }
    work.await
}
