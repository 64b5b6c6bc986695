//! A load: stage every row, compare them with the table, check the guards, and only then write.

mod adopt;
mod age;
mod checkpoint;
mod compact;
mod compare;
mod context;
mod cql;
mod destination;
mod direct;
mod fields;
mod guards;
mod options;
mod overlap;
pub mod progress;
mod report;
mod reporter;
mod resumable;
mod row_count;
mod run;
mod staging;
mod threshold;
mod work;
mod write;

use std::sync::Arc;

use lastword_cassandra::merge::{MergeRules, Resolution};
use lastword_cassandra::store::Store;
use lastword_cassandra::table::{Table, contract};
use lastword_core::error::Result;
use lastword_core::model::{Channel, Date, Outcome};

use self::adopt::Adoption;
use self::checkpoint::Checkpointer;
use self::context::LoadContext;
use self::run::StagedLoad;
use crate::input::Inputs;
use crate::pause::StreamPause;
use crate::stage::{JsonLinesFile, StageCounts, Staged};

pub use self::options::{Completeness, LoadOptions, Snapshot, StagingOptions};
pub use self::report::LoadReport;
pub use self::reporter::LoadReporter;
pub use self::resumable::Resumable;
pub use self::row_count::RowCount;
pub use self::staging::Staging;
pub use self::threshold::Threshold;
pub use self::write::WriteTotals;

/// Loads the input into the table. The report says what was done, even if the result is an error.
pub async fn load(
    store: &Arc<Store>,
    table: &Arc<Table>,
    inputs: &Inputs,
    options: &LoadOptions,
) -> (LoadReport, Result<()>) {
    let pause = match StreamPause::of(store, table, options) {
        Ok(pause) => pause,
        Err(error) => return (LoadReport::default(), Err(error)),
    };
    let adoption = match Adoption::of(store, table, options).await {
        Ok(adoption) => adoption,
        Err(error) => return (LoadReport::default(), Err(error)),
    };
    let load = LoadContext {
        pause,
        adoption,
        store,
        table,
        options,
        staging: Staging::new(table, &options.staging),
        swept: Arc::new(JsonLinesFile::new(&options.staging.rejects_dir, &table.name, "swept")),
        rules: rules(table, options),
    };
    let mut report = LoadReport::default();
    let ended = load.run(inputs, &mut report).await;
    let rejects_synced = load.staging.rejects.report().map(|rejected| report.rejected = rejected);
    let swept_synced = load.swept.sync().map(|path| report.swept_file = path);
    (report, ended.and(rejects_synced).and(swept_synced))
}

fn rules(table: &Table, options: &LoadOptions) -> MergeRules {
    let plain = MergeRules { allow_old: options.allow_old, ..MergeRules::plain(table) };
    options.snapshot.map_or(plain, |snapshot| MergeRules {
        restate: snapshot.restate,
        sweep: snapshot.sweep.is_some(),
        ..plain.up_to(plain.ticks.cut(Date::from_micros(snapshot.time)))
    })
}

impl LoadContext<'_> {
    async fn run(&self, inputs: &Inputs, report: &mut LoadReport) -> Result<()> {
        let Self { options, staging, .. } = self;
        if let Some(snapshot) = &options.snapshot {
            guards::check_time(snapshot.time)?;
        }
        let (staged, stage_counts) = staging.stage(inputs, options.shard.slices(), self.rules.as_of)?;
        let read = stage_counts.read;
        report.staged = true;

        let ended = self.after_staging(staged, stage_counts, report).await;
        let counts = &mut report.totals.counts;
        counts[Outcome::Rejected] = staging.rejects.count();
        // The rest are skipped: rows of other shards, rows of slices that an earlier run finished, and rows that a
        // guard or a failure kept from being written.
        counts[Outcome::Skipped] += read.saturating_sub(counts.total());
        ended
    }

    async fn after_staging(&self, staged: Staged, stage_counts: StageCounts, report: &mut LoadReport) -> Result<()> {
        let Self { store, table, options, staging, .. } = self;
        staging.check(store, &stage_counts).await?;
        if let Some(adoption) = &self.adoption {
            adoption.check_before(staging.rejects.count()).await?;
        }
        let checkpointer = Checkpointer::open(store, table, options, &stage_counts).await?;
        // The rows of an undated snapshot all get the cut as their date, which says nothing about the source's clock.
        let dates = stage_counts.dates.filter(|_| table.mode.uses_dates() && table.is_dated(Channel::Batch));
        let resolution = dates.map_or(Resolution::Tick, |dates| Resolution::of(dates, self.rules.ticks));
        let run = StagedLoad {
            load: self,
            rules: MergeRules { resolution, ..self.rules },
            staged,
            stage_counts: Arc::new(stage_counts),
        };
        let work = async {
            tokio::select! {
                ended = run.plan_and_write(checkpointer, report) => ended,
                differs = contract::watch(store, table) => Err(differs),
            }
        };
        match &self.pause {
            Some(pause) => pause.around(work).await,
            None => work.await,
        }
    }
}
