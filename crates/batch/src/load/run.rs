//! The steps of a load after staging: plan the writes, mark the table, write, and record what was done.

use std::sync::Arc;

use futures::TryStreamExt;
use lastword_cassandra::merge::{Conflict, MergeRules, ReadBack, Resolution};
use lastword_cassandra::ring::{Slices, across};
use lastword_cassandra::table::marks::{ComparedMark, RestatedMark, SweptMark};
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_cassandra::table::recent_deletes::RecentDeletes;
use lastword_cassandra::table::state::{RangeState, TableState};
use lastword_cassandra::table::{Mode, contract};
use lastword_cassandra::write::{WritePermit, Writer};
use lastword_core::error::Result;
use lastword_core::model::{Channel, Outcome, Part, Version, now};

use super::checkpoint::Checkpointer;
use super::compare::Comparison;
use super::context::LoadContext;
use super::cql::CqlDestination;
use super::destination::Destination;
use super::followers::FollowedLoad;
use super::options::Completeness;
use super::overlap::OverlapDetector;
use super::report::LoadReport;
use super::sstables::{Arrival, earlier};
use super::undated::{self, UndatedLoad};
use super::work::PendingWrites;
use super::write::SpanWriter;
use super::{age, direct, guards, progress};
use crate::compare::scanner;
use crate::rejects::RejectsLoaded;
use crate::stage::{StageCounts, Staged};
use crate::swept::SweptRows;

/// A load whose input has been staged and checked.
pub struct StagedLoad<'a> {
    pub load: &'a LoadContext<'a>,
    pub rules: MergeRules,
    pub staged: Staged,
    pub stage_counts: Arc<StageCounts>,
}

/// What a load is to write, once its safety checks have passed.
pub struct PlannedLoad<'a> {
    checkpointer: Checkpointer<'a>,
    spans: Vec<Slices>,
    pub overlap: OverlapDetector<'a>,
    /// The state from before the load.
    range_state: RangeState,
    /// When that was read.
    pub read_at: i64,
    pub work: Arc<PendingWrites>,
    /// Set once an undated snapshot has begun.
    undated: Option<UndatedLoad<'a>>,
}

impl PlannedLoad<'_> {
    pub fn identity(&self) -> String {
        self.checkpointer.identity()
    }
}

/// A load that has recorded all that must be on record before its first write.
pub struct BegunLoad<'a> {
    pub planned: PlannedLoad<'a>,
    pub writer: Arc<Writer>,
}

impl<'a> StagedLoad<'a> {
    pub fn new(load: &'a LoadContext<'a>, staged: Staged, stage_counts: StageCounts) -> Self {
        let table = load.table;
        // The rows of an undated snapshot all get the cutoff as their date, which says nothing about the source's
        // clock.
        let dates = stage_counts.dates.filter(|_| table.mode.uses_dates() && table.is_dated(Channel::Batch));
        let resolution = dates.map_or(Resolution::Tick, |dates| Resolution::of(dates, table.ticks));
        Self { load, rules: MergeRules { resolution, ..load.rules }, staged, stage_counts: Arc::new(stage_counts) }
    }

    /// The safety checks that need no comparison with the table.
    pub async fn check(&self) -> Result<Checkpointer<'a>> {
        let LoadContext { store, table, options, staging, adoption, .. } = self.load;
        staging.check(store, &self.stage_counts).await?;
        if let Some(main) = &table.main {
            contract::check_writer(store, main).await?;
        }
        if let Some(adoption) = adoption {
            adoption.check_before(staging.rejects.count()).await?;
        }
        let checkpointer = Checkpointer::open(store, table, options, &self.stage_counts).await?;
        earlier::check(self.load, &checkpointer.identity()).await?;
        Ok(checkpointer)
    }

    /// Compares the rows with the table if need be, and runs the remaining safety checks. Nothing is written.
    pub async fn plan_writes(
        &self,
        checkpointer: Checkpointer<'a>,
        report: &mut LoadReport,
    ) -> Result<PlannedLoad<'a>> {
        let LoadContext { store, table, options, .. } = self.load;
        let spans = checkpointer.unfinished(options.shard.slices().spans(self.staged.entries()));
        let overlap = OverlapDetector::watch(store, table, options).await?;
        let (read_at, table_state) = (now(), Arc::new(TableState::read(store, table).await?));
        let range_state = table_state.of(&options.shard.slices().tokens());
        age::check_snapshot(table, self.rules, range_state)?;
        let work = if self.needs_comparing(&range_state) || self.cannot_try_a_sample().await? {
            self.plan(table_state, &spans, &checkpointer, report).await?
        } else {
            PendingWrites::uncompared(self.staged.clone(), self.rules, table_state)
        };
        Ok(PlannedLoad { checkpointer, spans, overlap, range_state, read_at, work: Arc::new(work), undated: None })
    }

    /// Writes by CQL, or in a dry run only counts.
    pub async fn carry_out(&'a self, mut planned: PlannedLoad<'a>, report: &mut LoadReport) -> Result<()> {
        if self.load.options.dry_run {
            self.write(&mut planned, None, report).await?;
            return self.check_rejects();
        }
        let BegunLoad { mut planned, writer } = self.begin(planned).await?;
        let followed = FollowedLoad::begin(self.load, &writer).await?;
        let written = async {
            if planned.work.skips_comparison() && !self.sample_is_visible(&planned.work, &writer).await? {
                self.compare_after_all(&mut planned, report).await?;
            }
            let destination = self.destination(&planned.work, writer, None);
            self.write(&mut planned, Some(destination), report).await
        };
        let (written, identity) = (written.await, planned.identity());
        self.end(planned, written, report).await?;
        earlier::settle_own(self.load, &identity).await?;
        if let Some(followed) = followed {
            Box::pin(followed.end(report)).await?;
        }
        self.check_rejects()
    }

    /// Sends what the imported files have not stored, and reads rows back as a load by CQL does.
    pub async fn finish_after_import(
        &self,
        begun: BegunLoad<'a>,
        arrival: Arrival,
        report: &mut LoadReport,
    ) -> Result<()> {
        let (LoadContext { store, table, .. }, BegunLoad { mut planned, writer }) = (self.load, begun);
        let written = async {
            // The files may have stored a key that has been erased since they were written.
            table.read_erasures(store).await?;
            if planned.work.skips_comparison() && arrival.has_unseen {
                self.compare_after_all(&mut planned, report).await?;
            }
            let destination = self.destination(&planned.work, writer, Some(arrival));
            self.write(&mut planned, Some(destination), report).await
        };
        let (written, identity) = (written.await, planned.identity());
        self.end(planned, written, report).await?;
        earlier::settle_own(self.load, &identity).await?;
        self.check_rejects()
    }

    /// Counts the writes that wait in files.
    pub async fn finish_without_import(&self, begun: BegunLoad<'a>, report: &mut LoadReport) -> Result<()> {
        // An undated snapshot's turn stays open, so that no other confirms rows which these files will overwrite.
        let mut planned = PlannedLoad { undated: None, ..begun.planned };
        let counted = self.write(&mut planned, None, report).await;
        self.end(planned, counted, report).await
    }

    pub async fn begin(&'a self, mut planned: PlannedLoad<'a>) -> Result<BegunLoad<'a>> {
        let LoadContext { store, table, options, adoption, .. } = self.load;
        let permit = Arc::new(WritePermit::for_load(store, table, options.shard, adoption.is_some()));
        planned.undated = Box::pin(UndatedLoad::begin(self, &planned.work, &permit)).await?;
        self.mark_beginning(&permit).await?;
        planned.overlap.begin().await?;
        planned.checkpointer.save().await?;
        Ok(BegunLoad { planned, writer: Arc::new(self.writer(permit)) })
    }

    /// Records how the writing has ended.
    async fn end(&self, planned: PlannedLoad<'a>, written: Result<()>, report: &mut LoadReport) -> Result<()> {
        let PlannedLoad { checkpointer, spans, overlap, range_state, undated, .. } = planned;
        checkpointer.close(written).await?;
        if let Some(undated) = undated {
            Box::pin(undated.end(&report.totals)).await?;
        }
        if overlap.end().await? {
            self.count_ties(&spans, report).await?;
        }
        self.mark_end(range_state, report).await
    }

    fn check_rejects(&self) -> Result<()> {
        let LoadContext { options, staging, .. } = self.load;
        guards::check_after_writing(options.staging.max_rejects, self.stage_counts.own(), staging.rejects.count())
    }

    /// For a load that was to write without reading, and has found that something hides a row of its sample.
    async fn compare_after_all(&self, planned: &mut PlannedLoad<'a>, report: &mut LoadReport) -> Result<()> {
        let table_state = planned.work.table_state.clone();
        planned.work = Arc::new(self.plan(table_state, &planned.spans, &planned.checkpointer, report).await?);
        Ok(())
    }

    fn needs_comparing(&self, range_state: &RangeState) -> bool {
        let LoadContext { table, options, .. } = self.load;
        // A wrong `ttl` must not empty the table unnoticed.
        let may_expire_rows = self.stage_counts.expired > 0 && (range_state.loaded.is_some() || range_state.has_stream);
        // The main source's delete may hide any one row of a source that is to outlive it.
        let may_be_hidden = table.layout.part == Part::Source { creates_rows: true };
        let may_skip_comparison = !options.dry_run
            && !may_be_hidden
            && !may_expire_rows
            && self.stage_counts.dates.is_some_and(|dates| direct::is_possible(dates, range_state));
        options.snapshot.is_some() || (table.mode.uses_dates() && !may_skip_comparison)
    }

    /// A load that skips the comparison finds another client's rows by writing a sample. One that leaves its SSTables
    /// for a later import cannot, so it skips the comparison only if the table is empty.
    async fn cannot_try_a_sample(&self) -> Result<bool> {
        let LoadContext { store, table, options, .. } = self.load;
        if !options.leaves_import() {
            return Ok(false);
        }
        let stored = store.sample(&table.layout, 1).await?;
        Ok(!stored.rows.is_empty() || stored.failure.is_some())
    }

    async fn plan(
        &self,
        table_state: Arc<TableState>,
        spans: &[Slices],
        checkpointer: &Checkpointer<'_>,
        report: &mut LoadReport,
    ) -> Result<PendingWrites> {
        let LoadContext { store, table, options, .. } = self.load;
        let mut rules = MergeRules { confirms: undated::may_confirm(self, &table_state), ..self.rules };
        if let Some(cut) = rules.as_of {
            rules.raised_up_to = RaisedVersions::highest_up_to(store, table, cut).await?;
        }
        let comparison = Comparison::new(store, table, options, self.staged.clone()).await?;
        let (mut plan, table_state) = comparison.plan(rules, table_state, spans).await?;
        report.samples = std::mem::take(&mut plan.samples);
        let mut found = checkpointer.merge_counts();
        found += plan.merge_counts();
        // The static columns go only with their partition's rows, whose safety check has passed.
        if table.layout.part != Part::Statics {
            guards::check_deletes(&table.settings, options, &found)?;
        }
        let scanner = (!comparison.by_key).then(|| scanner(store, table, &options.staging.limits));
        Ok(PendingWrites::planned(plan, rules, table_state, scanner))
    }

    /// Records everything that must be stored before the first write.
    async fn mark_beginning(&self, permit: &WritePermit) -> Result<()> {
        let LoadContext { store, table, options, staging, pause, .. } = self.load;
        let (tokens, shard, cut) = (options.shard.slices().tokens(), options.shard.to_string(), self.rules.as_of);
        permit.agree().await?;
        staging.record_fields(store, &self.stage_counts).await?;
        let arrival = pause.as_ref().map_or_else(now, |pause| pause.clock.reading());
        let loaded = RejectsLoaded { arrival: (!table.mode.uses_dates()).then_some(arrival), cut };
        staging.rejects.mark_loaded(store, &table.name, &loaded).await?;
        if table.mode.has_cell_versions() && !self.stage_counts.deletes.is_empty() {
            RecentDeletes::add(store, table, &shard, tokens.clone(), &self.stage_counts.deletes).await?;
        }
        match (table.mode.uses_dates(), self.stage_counts.dates.map(|dates| dates.newest).max(cut)) {
            (true, Some(version)) => permit.raise_mark(version).await,
            (false, _) if cut.is_some() => {
                ComparedMark { tokens, arrival: Version::from_micros(arrival) }.record(store, table, &shard).await
            }
            _ => Ok(()),
        }
    }

    fn writer(&self, permit: Arc<WritePermit>) -> Writer {
        let LoadContext { store, table, options, pause, .. } = self.load;
        let clock = pause.as_ref().map(|pause| pause.clock.clone());
        Writer::new(Arc::clone(store), Arc::clone(table), permit, store.retry_limit)
            .at_rate(options.rate)
            .by_clock(clock)
    }

    /// The sample is skipped if the last write wins, because nothing can hide a write then. It is also skipped for
    /// conditional writes, which report whether they were applied.
    async fn sample_is_visible(
        &self,
        PendingWrites { rules, table_state, .. }: &PendingWrites,
        writer: &Writer,
    ) -> Result<bool> {
        let LoadContext { store, table, options, .. } = self.load;
        if matches!(table.mode, Mode::Arrival { .. } | Mode::Conditional) {
            return Ok(true);
        }
        let read_back = ReadBack { store, table, writer, rules, table_state, scanner: None };
        direct::sample_is_visible(&read_back, &self.staged, &options.shard.slices()).await
    }

    fn destination(
        &self,
        work: &PendingWrites,
        writer: Arc<Writer>,
        imported: Option<Arrival>,
    ) -> Box<dyn Destination> {
        Box::new(CqlDestination {
            store: Arc::clone(self.load.store),
            table: Arc::clone(self.load.table),
            writer,
            rules: work.rules,
            table_state: work.table_state.clone(),
            scanner: work.scanner.clone(),
            imported,
        })
    }

    /// Without a `destination` the writes are only counted.
    async fn write(
        &self,
        PlannedLoad { work, spans, checkpointer, .. }: &mut PlannedLoad<'_>,
        destination: Option<Box<dyn Destination>>,
        report: &mut LoadReport,
    ) -> Result<()> {
        let LoadContext { store, table, options, staging, swept, .. } = self.load;
        report.skips_comparison = work.skips_comparison();
        let sends = destination.is_some() && options.sstables.is_none();
        let writing = Arc::new(SpanWriter {
            table: Arc::clone(table),
            bar: progress::rows(if sends { "writing" } else { "counting" }, work.entries()),
            destination,
            work: work.clone(),
            stage_counts: self.stage_counts.clone(),
            rejects: staging.rejects.clone(),
            swept: options.sstables.is_none().then(|| SweptRows::new(store, table, swept.clone(), options.dry_run)),
            memory: options.staging.limits.memory,
        });
        let mut finished = across(spans.clone(), &table.ring, |span| writing.clone().span(span));
        while let Some((span, totals)) = finished.try_next().await? {
            report.totals += totals;
            checkpointer.finished(&span, writing.work.merge_counts(&span), &totals).await?;
        }
        Ok(())
    }

    /// Runs if another load wrote at the same time. Rows that tied with that load's rows are recounted as conflicts.
    async fn count_ties(&self, spans: &[Slices], report: &mut LoadReport) -> Result<()> {
        let LoadContext { store, table, options, .. } = self.load;
        if !table.mode.uses_dates() {
            return Ok(());
        }
        let comparison = Comparison::new(store, table, options, self.staged.clone()).await?;
        let ties = comparison.count_ties(self.rules, spans).await?;
        let (counts, conflicts) = (&mut report.totals.counts, &mut report.totals.conflicts);
        let mut unnoticed = ties.saturating_sub(conflicts.count(Conflict::SameDate));
        for outcome in [Outcome::Written, Outcome::Repaired, Outcome::Unchanged, Outcome::Deleted] {
            let moved = unnoticed.min(counts[outcome]);
            counts[outcome] -= moved;
            unnoticed -= moved;
            counts[Outcome::Conflict] += moved;
            conflicts.add(Conflict::SameDate, moved);
        }
        Ok(())
    }

    /// Only an export that has every key proves anything about its whole token range.
    pub fn swept_mark(&self) -> Option<SweptMark> {
        let options = self.load.options;
        let is_whole = options.snapshot.is_some_and(|snapshot| snapshot.sweep == Some(Completeness::Given));
        Some(SweptMark { tokens: options.shard.slices().tokens(), cut: self.rules.as_of.filter(|_| is_whole)? })
    }

    /// Records what the load has achieved. `past` is the state from before the load.
    async fn mark_end(&self, range_state: RangeState, LoadReport { totals, .. }: &LoadReport) -> Result<()> {
        let LoadContext { store, table, options, staging, adoption, .. } = self.load;
        let (tokens, shard) = (options.shard.slices().tokens(), options.shard.to_string());
        let is_clean = totals.counts[Outcome::Conflict] + staging.rejects.count() == 0;
        if let Some(mark) = self.swept_mark().filter(|_| !options.leaves_import()) {
            mark.record(store, table, &shard).await?;
        }
        if let Some(cut) = self.rules.as_of.filter(|_| self.rules.restate && self.rules.sweep && is_clean) {
            RestatedMark { tokens, cut }.record(store, table, &shard).await?;
        }
        if let Some(adoption) = adoption {
            adoption.finish(totals, staging.rejects.count()).await?;
        }
        let has_written = totals.counts[Outcome::Written] + totals.counts[Outcome::Repaired] > 0;
        match self.rules.as_of.or(self.stage_counts.dates.map(|dates| dates.oldest)) {
            Some(oldest_written) if has_written && table.mode.has_cell_versions() && !options.allow_old => {
                age::check_afterwards(store, table, range_state, oldest_written).await
            }
            _ => Ok(()),
        }
    }
}
