//! Carries out the writes of one span, a portion at a time, and counts what comes of them.

use std::ops::AddAssign;
use std::sync::Arc;

use indicatif::ProgressBar;
use itertools::{Either, Itertools};
use serde::Serialize;
use tokio::task::block_in_place;

use super::destination::{Change, Destination, Portion};
use crate::compare::{MergeCounts, Plan};
use crate::rejects::{Rebuilt, Rejects};
use crate::stage::{Groups, JsonLinesFile, StageCounts, Staged};
use lastword_cassandra::merge::{Action, ConflictCounts, MergeRules};
use lastword_cassandra::merge::{FinalResult, PlannedWrite};
use lastword_cassandra::ring::{Slices, lane_memory};
use lastword_cassandra::store::Scanner;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::state::TableState;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Counts, JsonRow, Outcome, Reject, Version, now};
use lastword_formats::Origin;

const ROWS_PER_PORTION: usize = 2048;

/// What some writes have come to.
#[derive(Debug, Clone, Copy, Default)]
pub struct WriteTotals {
    pub counts: Counts,
    pub swept: u64,
    /// Rows that a sweep could neither delete nor take for newer.
    pub unswept: u64,
    /// The keys for which a reader now sees something else. Only a snapshot knows.
    pub mended: u64,
    /// The causes of the conflicts, and of the rows that are `unswept`.
    pub conflicts: ConflictCounts,
}

impl AddAssign for WriteTotals {
    fn add_assign(&mut self, other: Self) {
        self.counts += other.counts;
        self.swept += other.swept;
        self.unswept += other.unswept;
        self.mended += other.mended;
        self.conflicts += other.conflicts;
    }
}

/// What is to be written, and what its outcomes are judged by.
pub struct Work {
    rows: Rows,
    pub rules: MergeRules,
    pub notes: Arc<TableState>,
    /// For reading back, unless that is done by key.
    pub scanner: Option<Scanner>,
}

enum Rows {
    /// A plain load's rows, to be written without reading.
    Unread(Staged),
    Planned(Plan),
}

impl Work {
    pub fn unread(staged: Staged, rules: MergeRules, notes: Arc<TableState>) -> Self {
        Self { rows: Rows::Unread(staged), rules, notes, scanner: None }
    }

    pub fn planned(plan: Plan, rules: MergeRules, notes: Arc<TableState>, scanner: Option<Scanner>) -> Self {
        Self { rows: Rows::Planned(plan), rules, notes, scanner }
    }

    pub fn is_blind(&self) -> bool {
        matches!(self.rows, Rows::Unread(_))
    }

    pub fn entries(&self) -> u64 {
        match &self.rows {
            Rows::Unread(rows) => rows.entries(),
            Rows::Planned(plan) => plan.writes.entries,
        }
    }

    pub fn merge_counts(&self, span: &Slices) -> MergeCounts {
        match &self.rows {
            Rows::Unread(_) => MergeCounts::default(),
            Rows::Planned(plan) => plan.spans.get(span).copied().unwrap_or_default(),
        }
    }
}

/// A line of the file of swept rows.
#[derive(Serialize)]
struct Swept {
    format: u32,
    key: JsonRow,
    row: JsonRow,
    /// The version of the delete.
    version: Version,
    /// The row has no version to read, and stays if it is newer than the delete.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    may_be_newer: bool,
}

pub struct Writing {
    pub table: Arc<Table>,
    /// `None` in a dry run.
    pub destination: Option<Box<dyn Destination>>,
    pub work: Work,
    pub tally: Arc<StageCounts>,
    pub rejects: Arc<Rejects>,
    pub swept: Arc<JsonLinesFile>,
    pub memory: usize,
    pub bar: ProgressBar,
}

impl Writing {
    pub async fn span(self: Arc<Self>, span: Slices) -> Result<WriteTotals> {
        let mut changes = match &self.work.rows {
            Rows::Unread(rows) => {
                let groups = Groups::new(rows.read(&span)?, self.table.layout.clone(), self.table.whole_rows());
                Either::Left(groups.map_ok(Change::unread))
            }
            Rows::Planned(plan) => Either::Right(plan.writes.read(&span)?.map_ok(Change::planned)),
        };
        let merge_counts = self.work.merge_counts(&span);
        let mut effect = WriteTotals {
            counts: merge_counts.settled,
            unswept: merge_counts.unswept,
            conflicts: merge_counts.conflicts,
            ..WriteTotals::default()
        };
        loop {
            let portion = block_in_place(|| self.next_portion(&mut changes, merge_counts.stored))?;
            if portion.changes.is_empty() && portion.untidy.is_empty() {
                return Ok(effect);
            }
            let rows: u64 = portion.changes.iter().map(|change| 1 + change.superseded).sum();
            self.bar.inc(rows + portion.untidy.len() as u64);
            let settled = match &self.destination {
                Some(destination) => destination.store(&portion).await?,
                None => portion.changes.iter().map(|change| FinalResult::is(Ok(as_planned(&change.write)))).collect(),
            };
            for (change, settled) in portion.changes.iter().zip(settled) {
                self.count(change, settled, &mut effect)?;
            }
        }
    }

    fn next_portion(&self, from: &mut impl Iterator<Item = Result<Change>>, stored_in_span: u64) -> Result<Portion> {
        let (mut changes, mut untidy, mut bytes) = (Vec::new(), Vec::new(), 0);
        let (memory, mut has_sweeps) = (lane_memory(&self.table.ring, self.memory), false);
        while changes.len() + untidy.len() < ROWS_PER_PORTION && bytes < memory {
            let Some(change) = from.next().transpose()? else { break };
            bytes += change.bytes();
            if change.write.action.is_sweep() {
                self.note_swept(&change.write)?;
                has_sweeps = true;
            }
            // A key's tidying is sorted after its write, so it never comes in an earlier portion.
            match change.write.action {
                Action::Tidy => untidy.push(change.write.record),
                _ => changes.push(change),
            }
        }
        // A row is on record before it is deleted.
        if has_sweeps {
            self.swept.sync()?;
        }
        Ok(Portion { changes, untidy, stored_in_span })
    }

    fn count(
        &self,
        change: &Change,
        FinalResult { result, conflict }: FinalResult,
        effect: &mut WriteTotals,
    ) -> Result<()> {
        let action = change.write.action;
        effect.counts[Outcome::Superseded] += change.superseded;
        let outcome = match result {
            Ok(outcome) => outcome,
            Err(reject) if action.outcome(false).is_none() => {
                return Err(Error::new(Code::LoadIncomplete, reject.to_string()));
            }
            Err(reject) => self.set_aside(change, &reject).map(|()| Outcome::Rejected)?,
        };
        let took = matches!(outcome, Outcome::Written | Outcome::Deleted | Outcome::Repaired);
        let expired_unseen = outcome == Outcome::Deleted && action.is_read_back() && !change.write.record.delete;
        effect.mended += u64::from(took && action.changes_content() && !expired_unseen);
        effect.swept += u64::from(took && action.is_sweep());
        if action.outcome(false).is_some() {
            effect.counts[outcome] += 1;
            conflict.into_iter().for_each(|conflict| effect.conflicts.add(conflict, 1));
        }
        Ok(())
    }

    fn note_swept(&self, PlannedWrite { record, action, .. }: &PlannedWrite) -> Result<()> {
        let layout = &self.table.layout;
        let key = layout.key_to_json(&record.cells).map_err(Error::internal)?;
        let row = layout.to_json(record.cells.iter()).map_err(Error::internal)?;
        self.swept.add(&Swept {
            format: 1,
            key,
            row,
            version: record.version,
            may_be_newer: *action == Action::TrySweep,
        })
    }

    /// The input's bytes are gone by now, so the row is kept as JSON.
    fn set_aside(&self, change: &Change, reject: &Reject) -> Result<()> {
        let raw = Rebuilt::spell(&change.write.record, &self.table).map_err(Error::internal)?;
        let origin = Origin { file: self.tally.file(change.place), line: change.place.line, raw: &raw, header: None };
        self.rejects.add(change.place.row, &origin, reject)
    }
}

fn as_planned(write: &PlannedWrite) -> Outcome {
    write.action.outcome(write.record.removes(now())).unwrap_or(Outcome::Deleted)
}
