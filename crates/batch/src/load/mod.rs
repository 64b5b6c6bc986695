//! A load: stage every row, compare them with the table, check the guards, and only then write.

mod account;
mod adopt;
mod age;
mod blind;
mod checkpoint;
mod compare;
mod cql;
mod destination;
mod fields;
mod guards;
mod intake;
mod overlap;
pub mod progress;
mod run;
mod tidy;
mod write;

use std::sync::Arc;

pub use account::LoadReporter;
pub use checkpoint::Resumable;
pub use guards::{Completeness, Threshold};
pub use intake::{RejectsReport, RowCount, Staging, StagingOptions};
pub use write::WriteTotals;

use self::adopt::Adoption;
use self::checkpoint::Progress;
use self::run::Run;
use crate::compare::Samples;
use crate::input::Inputs;
use crate::pause::StreamPause;
use crate::stage::{JsonLinesFile, StageCounts, Staged};
use lastword_cassandra::merge::{MergeRules, Resolution};
use lastword_cassandra::ring::Shard;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::{Table, contract};
use lastword_core::error::Result;
use lastword_core::model::{Channel, Date, Outcome};

pub struct LoadOptions {
    /// Asks a load that holds the stream to let it go, and end.
    pub stop: tokio_util::sync::CancellationToken,
    pub intake: StagingOptions,
    pub snapshot: Option<Snapshot>,
    /// How many stored rows may be swept, or removed by a `ttl`.
    pub max_deletes: Threshold,
    /// Whether rows may be created although a later delete of theirs cannot be ruled out.
    pub allow_old: bool,
    pub dry_run: bool,
    /// Rows a second.
    pub rate: Option<std::num::NonZeroU32>,
    pub resume: bool,
    pub resumable: Resumable,
    pub shard: Shard,
}

/// What makes a load a snapshot: for its keys, the input has every change up to `time`.
#[derive(Debug, Clone, Copy)]
pub struct Snapshot {
    pub time: i64,
    /// If the input has every key too: whether anything shows that.
    pub sweep: Option<Completeness>,
    pub restate: bool,
}

/// What a load has done, also when it has stopped early.
#[derive(Debug, Default)]
pub struct Report {
    /// Whether the whole input was read, so that the counts mean something.
    pub staged: bool,
    /// Whether the rows were written without reading the table, so that some outcomes are not known.
    pub is_blind: bool,
    pub effect: WriteTotals,
    pub samples: Samples,
    pub rejected: RejectsReport,
    pub swept_file: Option<std::path::PathBuf>,
}

pub async fn load(
    store: &Arc<Store>,
    table: &Arc<Table>,
    inputs: &Inputs,
    options: &LoadOptions,
) -> (Report, Result<()>) {
    let hold = match StreamPause::of(store, table, options) {
        Ok(hold) => hold,
        Err(error) => return (Report::default(), Err(error)),
    };
    let adoption = match Adoption::of(store, table, options).await {
        Ok(adoption) => adoption,
        Err(error) => return (Report::default(), Err(error)),
    };
    let load = Load {
        hold,
        adoption,
        store,
        table,
        options,
        intake: Staging::new(table, &options.intake),
        swept: Arc::new(JsonLinesFile::new(&options.intake.rejects_dir, &table.name, "swept")),
        rules: rules(table, options),
    };
    let mut report = Report::default();
    let ended = load.run(inputs, &mut report).await;
    let rejects_kept = load.intake.rejected().map(|rejected| report.rejected = rejected);
    let swept_kept = load.swept.sync().map(|path| report.swept_file = path);
    (report, ended.and(rejects_kept).and(swept_kept))
}

fn rules(table: &Table, options: &LoadOptions) -> MergeRules {
    let plain = MergeRules { allow_old: options.allow_old, ..MergeRules::plain(table) };
    options.snapshot.map_or(plain, |snapshot| MergeRules {
        restate: snapshot.restate,
        sweep: snapshot.sweep.is_some(),
        ..plain.up_to(plain.ticks.cut(Date::from_micros(snapshot.time)))
    })
}

struct Load<'a> {
    store: &'a Arc<Store>,
    table: &'a Arc<Table>,
    options: &'a LoadOptions,
    intake: Staging<'a>,
    swept: Arc<JsonLinesFile>,
    rules: MergeRules,
    hold: Option<StreamPause>,
    adoption: Option<Adoption<'a>>,
}

impl Load<'_> {
    async fn run(&self, inputs: &Inputs, report: &mut Report) -> Result<()> {
        let Self { options, intake, .. } = self;
        if let Some(snapshot) = &options.snapshot {
            guards::time(snapshot.time)?;
        }
        let (staged, tally) = intake.stage(inputs, options.shard.slices(), self.rules.as_of)?;
        let read = tally.read;
        report.staged = true;

        let ended = self.after_staging(staged, tally, report).await;
        let counts = &mut report.effect.counts;
        counts[Outcome::Rejected] = intake.rejects.count();
        // Other shards' rows, those of finished slices, and whatever a guard or a failure has held back.
        counts[Outcome::Skipped] += read.saturating_sub(counts.total());
        ended
    }

    async fn after_staging(&self, staged: Staged, tally: StageCounts, report: &mut Report) -> Result<()> {
        let Self { store, table, options, intake, .. } = self;
        intake.check(store, &tally).await?;
        if let Some(adoption) = &self.adoption {
            adoption.check_before(intake.rejects.count()).await?;
        }
        let progress = Progress::open(store, table, options, &tally).await?;
        // The cut that dates an undated snapshot says nothing of its source's clock.
        let dates = tally.dates.filter(|_| table.mode.uses_dates() && table.is_dated(Channel::Batch));
        let resolution = dates.map_or(Resolution::Tick, |dates| Resolution::of(dates, self.rules.ticks));
        let run = Run { load: self, rules: MergeRules { resolution, ..self.rules }, staged, tally: Arc::new(tally) };
        let work = async {
            tokio::select! {
                ended = run.plan_and_write(progress, report) => ended,
                differs = contract::watch(store, table) => Err(differs),
            }
        };
        match &self.hold {
            Some(hold) => hold.around(work).await,
            None => work.await,
        }
    }
}
