//! A load from its staged rows on: plan, mark the table, write, and note what has been achieved.

use std::sync::Arc;

use futures::TryStreamExt;

use super::checkpoint::Progress;
use super::compare::Comparison;
use super::cql::CqlDestination;
use super::destination::Destination;
use super::overlap::Overlap;
use super::write::{Work, Writing};
use super::{Completeness, Load, Report, age, blind, guards, progress};
use crate::rejects::RejectsLoaded;
use crate::stage::{StageCounts, Staged};
use lastword_cassandra::merge::ReadBack;
use lastword_cassandra::merge::{Conflict, MergeRules};
use lastword_cassandra::ring::{Slices, across};
use lastword_cassandra::table::Mode;
use lastword_cassandra::table::marks::{ComparedMark, RestatedMark, SweptMark};
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_cassandra::table::recent_deletes::RecentDeletes;
use lastword_cassandra::table::state::{RangeState, TableState};
use lastword_cassandra::write::{WritePermit, Writer};
use lastword_core::error::Result;
use lastword_core::model::{Outcome, Version, now};

pub struct Run<'a> {
    pub load: &'a Load<'a>,
    pub rules: MergeRules,
    pub staged: Staged,
    pub tally: Arc<StageCounts>,
}

impl Run<'_> {
    pub async fn plan_and_write(&self, mut progress: Progress<'_>, report: &mut Report) -> Result<()> {
        let Load { store, table, options, intake, .. } = self.load;
        let spans = progress.unfinished(options.shard.slices().spans(self.staged.entries()));
        let mut overlap = Overlap::watch(store, table, options).await?;
        let notes = Arc::new(TableState::read(store, table).await?);
        let past = notes.of(&options.shard.slices().tokens());
        age::check_snapshot(table, self.rules, past)?;

        let mut work = match self.needs_comparing(&past) {
            true => self.plan(notes, &spans, &progress, report).await?,
            false => Work::unread(self.staged.clone(), self.rules, notes),
        };
        if options.dry_run {
            report.is_blind = work.is_blind();
            self.write(work, None, spans, &mut progress, report).await?;
            return guards::after_writing(options.intake.max_rejects, self.tally.own(), intake.rejects.count());
        }

        let permit = Arc::new(WritePermit::for_load(store, table, options.shard, self.load.adoption.is_some()));
        self.mark_beginning(&permit).await?;
        overlap.begin().await?;
        progress.save().await?;
        let written = async {
            let writer = self.writer(permit);
            if work.is_blind() && !self.sample_shows(&work, &writer).await? {
                work = self.plan(work.notes, &spans, &progress, report).await?;
            }
            report.is_blind = work.is_blind();
            self.write(work, Some(writer), spans.clone(), &mut progress, report).await
        };
        let written = written.await;
        progress.close(written).await?;
        if overlap.end().await? {
            self.count_ties(&spans, report).await?;
        }
        self.mark_end(past, report).await?;
        guards::after_writing(options.intake.max_rejects, self.tally.own(), intake.rejects.count())
    }

    fn needs_comparing(&self, past: &RangeState) -> bool {
        let Load { table, options, .. } = self.load;
        // A wrong `ttl` must not empty the table unnoticed.
        let may_expire_rows = self.tally.expired > 0 && (past.loaded.is_some() || past.has_stream);
        let may_be_blind = !options.dry_run
            && !may_expire_rows
            && self.tally.dates.is_some_and(|dates| blind::is_possible(dates, past));
        options.snapshot.is_some() || (table.mode.uses_dates() && !may_be_blind)
    }

    async fn plan(
        &self,
        notes: Arc<TableState>,
        spans: &[Slices],
        progress: &Progress<'_>,
        report: &mut Report,
    ) -> Result<Work> {
        let Load { store, table, options, .. } = self.load;
        let mut rules = self.rules;
        if let Some(cut) = rules.as_of {
            rules.raised_up_to = RaisedVersions::highest_up_to(store, table, cut).await?;
        }
        let comparison = Comparison::new(store, table, options, self.staged.clone()).await?;
        let (mut plan, notes) = comparison.plan(rules, notes, spans).await?;
        report.samples = std::mem::take(&mut plan.samples);
        let mut found = progress.merge_counts();
        found += plan.merge_counts();
        guards::deletes(options, &found)?;
        let scanner = (!comparison.by_key).then(|| crate::compare::scanner(store, table, &options.intake.limits));
        Ok(Work::planned(plan, rules, notes, scanner))
    }

    /// Everything that must be on record before the first write.
    async fn mark_beginning(&self, permit: &WritePermit) -> Result<()> {
        let Load { store, table, options, intake, hold, .. } = self.load;
        let (tokens, shard, cut) = (options.shard.slices().tokens(), options.shard.to_string(), self.rules.as_of);
        permit.agree().await?;
        intake.record_fields(store, &self.tally).await?;
        let arrival = hold.as_ref().map_or_else(now, |hold| hold.clock.reading());
        let release = RejectsLoaded { arrival: (!table.mode.uses_dates()).then_some(arrival), cut };
        intake.rejects.release(store, &table.name, &release).await?;
        if table.mode.by_cell() && !self.tally.deletes.is_empty() {
            RecentDeletes::add(store, table, &shard, tokens.clone(), &self.tally.deletes).await?;
        }
        match (table.mode.uses_dates(), self.tally.dates.map(|dates| dates.newest).max(cut)) {
            (true, Some(version)) => permit.raise_mark(version).await,
            (false, _) if cut.is_some() => {
                ComparedMark { tokens, arrival: Version::from_micros(arrival) }.record(store, table, &shard).await
            }
            _ => Ok(()),
        }
    }

    fn writer(&self, permit: Arc<WritePermit>) -> Writer {
        let Load { store, table, options, hold, .. } = self.load;
        let clock = hold.as_ref().map(|hold| hold.clock.clone());
        Writer::new(Arc::clone(store), Arc::clone(table), permit, store.retry_limit)
            .at_rate(options.rate)
            .by_clock(clock)
    }

    /// Where the last write wins nothing can be hidden, and a conditional write says so itself.
    async fn sample_shows(&self, Work { rules, notes, .. }: &Work, writer: &Writer) -> Result<bool> {
        let Load { store, table, options, .. } = self.load;
        if matches!(table.mode, Mode::Arrival { .. } | Mode::Conditional) {
            return Ok(true);
        }
        let settler = ReadBack { store, table, writer, rules, notes, scanner: None };
        blind::sample_shows(&settler, &self.staged, &options.shard.slices()).await
    }

    /// A dry run has no `writer`.
    async fn write(
        &self,
        mut work: Work,
        writer: Option<Writer>,
        spans: Vec<Slices>,
        progress: &mut Progress<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let Load { store, table, options, intake, swept, .. } = self.load;
        let destination = writer.map(|writer| -> Box<dyn Destination> {
            Box::new(CqlDestination {
                store: Arc::clone(store),
                table: Arc::clone(table),
                writer,
                rules: work.rules,
                notes: work.notes.clone(),
                scanner: work.scanner.take(),
            })
        });
        let writing = Arc::new(Writing {
            table: Arc::clone(table),
            bar: progress::rows(if destination.is_some() { "writing" } else { "counting" }, work.entries()),
            destination,
            work,
            tally: self.tally.clone(),
            rejects: intake.rejects.clone(),
            swept: swept.clone(),
            memory: options.intake.limits.memory,
        });
        let mut finished = across(spans, &table.ring, |span| writing.clone().span(span));
        while let Some((span, effect)) = finished.try_next().await? {
            report.effect += effect;
            progress.finished(&span, writing.work.merge_counts(&span), &effect).await?;
        }
        Ok(())
    }

    /// After another load has written at the same time: the rows that have tied with its rows are conflicts.
    async fn count_ties(&self, spans: &[Slices], report: &mut Report) -> Result<()> {
        let Load { store, table, options, .. } = self.load;
        if !table.mode.uses_dates() {
            return Ok(());
        }
        let comparison = Comparison::new(store, table, options, self.staged.clone()).await?;
        let ties = comparison.count_ties(self.rules, spans).await?;
        let (counts, conflicts) = (&mut report.effect.counts, &mut report.effect.conflicts);
        let mut unnoticed = ties.saturating_sub(conflicts.count(Conflict::SameDate));
        for outcome in [Outcome::Written, Outcome::Repaired, Outcome::Unchanged, Outcome::Deleted] {
            let moved = unnoticed.min(counts[outcome]);
            (counts[outcome], unnoticed) = (counts[outcome] - moved, unnoticed - moved);
            counts[Outcome::Conflict] += moved;
            conflicts.add(Conflict::SameDate, moved);
        }
        Ok(())
    }

    /// `past` is as it was before the load.
    async fn mark_end(&self, past: RangeState, Report { effect, .. }: &Report) -> Result<()> {
        let Load { store, table, options, intake, adoption, .. } = self.load;
        let (tokens, shard) = (options.shard.slices().tokens(), options.shard.to_string());
        let is_flawless = effect.counts[Outcome::Conflict] + intake.rejects.count() == 0;
        // Only an export that has every key speaks for all its tokens.
        let is_whole = options.snapshot.is_some_and(|snapshot| snapshot.sweep == Some(Completeness::Given));
        if let Some(cut) = self.rules.as_of.filter(|_| is_whole) {
            SweptMark { tokens: tokens.clone(), cut }.record(store, table, &shard).await?;
        }
        if let Some(cut) = self.rules.as_of.filter(|_| self.rules.restate && self.rules.sweep && is_flawless) {
            RestatedMark { tokens, cut }.record(store, table, &shard).await?;
        }
        if let Some(adoption) = adoption {
            adoption.finish(&effect.counts, intake.rejects.count()).await?;
        }
        let has_written = effect.counts[Outcome::Written] + effect.counts[Outcome::Repaired] > 0;
        match self.rules.as_of.or(self.tally.dates.map(|dates| dates.oldest)) {
            Some(true_at) if has_written && table.mode.by_cell() && !options.allow_old => {
                age::check_afterwards(store, table, past, true_at).await
            }
            _ => Ok(()),
        }
    }
}
