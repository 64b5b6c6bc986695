//! A load: stage every row, merge a snapshot with the table, check the guards, and only then write.

mod account;
mod adopt;
mod checkpoint;
mod fields;
mod guards;
mod hold;
mod intake;
pub mod progress;
mod settle;
mod tidy;
mod write;

use std::sync::Arc;

use futures::TryStreamExt;

pub use account::Account;
pub use checkpoint::Resumable;
pub use guards::{Budget, Evidence};
pub use intake::{Intake, IntakeOptions, Rejected, RowCount};
pub use write::Effect;

use self::adopt::Adoption;
use self::checkpoint::Progress;
use self::hold::Hold;
use self::write::{Work, Writing};
use crate::apply::Writer;
use crate::error::Result;
use crate::format::Inputs;
use crate::merge::{self, Census, Merge, Rules, Samples};
use crate::model::{Outcome, now};
use crate::stage::{Journal, Shard, Slices, Sorted, Tally, across};
use crate::store::Store;
use crate::table::contract::Terms;
use crate::table::leads::Lead;
use crate::table::marks::{Compared, Loaded, Restated};
use crate::table::{Table, contract};

pub struct LoadOptions {
    pub intake: IntakeOptions,
    pub snapshot: Option<Snapshot>,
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
    pub sweep: Option<Evidence>,
    /// How many stored rows may be swept, or removed by a `ttl`.
    pub max_deletes: Budget,
    pub restate: bool,
    pub allow_old: bool,
}

/// What a load has done, also when it has stopped early.
#[derive(Debug, Default)]
pub struct Report {
    /// Whether the whole input was read, so that the counts mean something.
    pub staged: bool,
    pub effect: Effect,
    pub samples: Samples,
    pub rejected: Rejected,
    pub swept_file: Option<std::path::PathBuf>,
}

pub async fn load(
    store: &Arc<Store>,
    table: &Arc<Table>,
    inputs: &Inputs,
    options: &LoadOptions,
) -> (Report, Result<()>) {
    let hold = match Hold::of(store, table, options) {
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
        intake: Intake::new(table, &options.intake),
        swept: Arc::new(Journal::new(&options.intake.rejects_dir, &table.name, "swept")),
        rules: options.snapshot.map(|snapshot| Rules {
            ticks: table.settings.ticks(),
            needs: table.needs,
            cut: table.settings.ticks().cut(snapshot.time),
            reach: table.settings.ticks().cut(snapshot.time),
            restate: snapshot.restate,
            sweep: snapshot.sweep.is_some(),
        }),
    };
    let mut report = Report::default();
    let ended = load.run(inputs, &mut report).await;
    let rejects_kept = load.intake.rejected().map(|rejected| report.rejected = rejected);
    let swept_kept = load.swept.sync().map(|path| report.swept_file = path);
    (report, ended.and(rejects_kept).and(swept_kept))
}

struct Load<'a> {
    store: &'a Arc<Store>,
    table: &'a Arc<Table>,
    options: &'a LoadOptions,
    intake: Intake<'a>,
    swept: Arc<Journal>,
    rules: Option<Rules>,
    hold: Option<Hold>,
    adoption: Option<Adoption<'a>>,
}

impl Load<'_> {
    async fn run(&self, inputs: &Inputs, report: &mut Report) -> Result<()> {
        let Self { table, options, intake, .. } = self;
        if let Some(snapshot) = &options.snapshot {
            guards::time(table, snapshot.time, snapshot.allow_old)?;
        }
        let (staged, tally) = intake.stage(inputs, options.shard.slices(), self.rules.map(|rules| rules.cut))?;
        let read = tally.read;
        report.staged = true;

        let ended = self.after_staging(staged, tally, report).await;
        let counts = &mut report.effect.counts;
        counts[Outcome::Rejected] = intake.rejects.count();
        // Other shards' rows, those of finished slices, and whatever a guard or a failure has held back.
        counts[Outcome::Skipped] += read.saturating_sub(counts.total());
        ended
    }

    async fn after_staging(&self, staged: Sorted, tally: Tally, report: &mut Report) -> Result<()> {
        let Self { store, table, options, intake, .. } = self;
        intake.check(store, &tally).await?;
        if let Some(adoption) = &self.adoption {
            adoption.check_before(intake.rejects.count()).await?;
        }
        let progress = Progress::open(store, table, options, &tally).await?;
        let work = async {
            tokio::select! {
                ended = self.plan_and_write(staged, tally, progress, report) => ended,
                differs = contract::watch(store, table) => Err(differs),
            }
        };
        match &self.hold {
            Some(hold) => hold.around(work).await,
            None => work.await,
        }
    }

    async fn plan_and_write(
        &self,
        staged: Sorted,
        tally: Tally,
        mut progress: Progress<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let Self { store, table, options, intake, .. } = self;
        let own_rows = tally.own();
        let spans = progress.unfinished(options.shard.slices().spans(staged.entries));
        let work = self.plan(staged, &spans, &progress, report).await?;

        if !options.dry_run {
            match self.adoption {
                Some(_) => drop(contract::record(store, table, Terms::Keep).await?),
                None => contract::agree(store, table).await?,
            }
            intake.record_fields(store, &tally).await?;
            let arrival = self.hold.as_ref().map_or_else(now, |hold| hold.clock.reading());
            intake.rejects.release(store, &table.name, (!table.needs.dates).then_some(arrival)).await?;
            if let Some(highest) = tally.newest.max(self.rules.map(|rules| rules.cut)).filter(|_| table.needs.dates) {
                Loaded::raise(store, table, highest).await?;
            }
            if self.rules.is_some() && !table.needs.dates {
                let compared = Compared { tokens: options.shard.slices().tokens(), arrival };
                compared.record(store, table, &options.shard.to_string()).await?;
            }
        }
        progress.save().await?;
        let written = self.write(work, tally, spans, &mut progress, report).await;
        progress.close(written).await?;
        let flawless = report.effect.counts[Outcome::Conflict] + intake.rejects.count() == 0;
        if let Some(Rules { cut, .. }) = self.rules.filter(|rules| rules.restate && flawless && !options.dry_run) {
            let restated = Restated { tokens: options.shard.slices().tokens(), cut };
            restated.record(store, table, &options.shard.to_string()).await?;
        }
        if let Some(adoption) = self.adoption.as_ref().filter(|_| !options.dry_run) {
            adoption.finish(&report.effect.counts, intake.rejects.count()).await?;
        }
        guards::after_writing(options.intake.max_rejects, own_rows, intake.rejects.count())
    }

    /// Settles every write of a snapshot; a plain load has nothing to settle.
    async fn plan(
        &self,
        staged: Sorted,
        spans: &[Slices],
        progress: &Progress<'_>,
        report: &mut Report,
    ) -> Result<Work> {
        let (Some(rules), Some(snapshot)) = (self.rules, self.options.snapshot) else { return Ok(Work::Rows(staged)) };
        let rules = Rules { reach: Lead::reach(self.store, self.table, rules.cut).await?, ..rules };
        let (room, bar) = (&self.options.intake.room, progress::rows("comparing", staged.entries));
        let merge = Merge::new(self.store, self.table, staged, room);
        let scanner = merge::scanner(self.store, self.table, room);
        let mut plan = merge::plan(merge, rules, spans.to_vec(), room, bar).await?;
        report.samples = std::mem::take(&mut plan.samples);
        let mut found: Census = progress.census();
        plan.spans.values().for_each(|census| found += *census);
        guards::deletes(&snapshot, &found)?;
        Ok(Work::Plan { plan, rules, scanner })
    }

    async fn write(
        &self,
        work: Work,
        tally: Tally,
        spans: Vec<Slices>,
        progress: &mut Progress<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let Self { store, table, options, .. } = self;
        let clock = self.hold.as_ref().map(|hold| hold.clock.clone());
        let writer =
            || Writer::new(Arc::clone(store), Arc::clone(table), store.patience).at_rate(options.rate).by_clock(clock);
        let writing = Arc::new(Writing {
            store: Arc::clone(store),
            table: Arc::clone(table),
            writer: (!options.dry_run).then(writer),
            bar: progress::rows(if options.dry_run { "counting" } else { "writing" }, work.entries()),
            work,
            tally,
            rejects: self.intake.rejects.clone(),
            swept: self.swept.clone(),
            memory: options.intake.room.memory,
        });
        let mut finished = across(spans, &table.ring, |span| writing.clone().span(span));
        while let Some((span, effect)) = finished.try_next().await? {
            report.effect += effect;
            progress.finished(&span, writing.work.census(&span), &effect).await?;
        }
        Ok(())
    }
}
