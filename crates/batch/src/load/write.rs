//! Carries out the writes of one span, a portion at a time, and counts what comes of them.

use std::ops::AddAssign;
use std::sync::Arc;

use indicatif::ProgressBar;
use itertools::{Either, Itertools};
use serde::Serialize;
use tokio::task::block_in_place;

use crate::compare::{Census, Plan};
use crate::rejects::{Rebuilt, Rejects};
use crate::stage::{Entry, Group, Groups, Journal, Sorted, Tally};
use lastword_cassandra::merge::{Action, Doubts, Rules};
use lastword_cassandra::merge::{Settled, Settler};
use lastword_cassandra::ring::{Slices, lane_memory};
use lastword_cassandra::store::{Scanner, Store};
use lastword_cassandra::table::Table;
use lastword_cassandra::table::past::Notes;
use lastword_cassandra::write::{Fate, Writer};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Counts, JsonRow, Outcome, Reject, Version, now};
use lastword_formats::Origin;

const ROWS_PER_PORTION: usize = 2048;

/// What some writes have come to.
#[derive(Debug, Clone, Copy, Default)]
pub struct Effect {
    pub counts: Counts,
    pub swept: u64,
    /// Rows that a sweep could neither delete nor take for newer.
    pub unswept: u64,
    /// The keys for which a reader now sees something else. Only a snapshot knows.
    pub mended: u64,
    /// The causes of the conflicts, and of the rows that are `unswept`.
    pub doubts: Doubts,
}

impl AddAssign for Effect {
    fn add_assign(&mut self, other: Self) {
        self.counts += other.counts;
        self.swept += other.swept;
        self.unswept += other.unswept;
        self.mended += other.mended;
        self.doubts += other.doubts;
    }
}

/// What is to be written, and what its outcomes are judged by.
pub struct Work {
    rows: Rows,
    pub rules: Rules,
    pub notes: Arc<Notes>,
    /// For reading back, unless that is done by key.
    scanner: Option<Scanner>,
}

enum Rows {
    /// A plain load's rows, to be written without reading.
    Unread(Sorted),
    Planned(Plan),
}

impl Work {
    pub fn unread(staged: Sorted, rules: Rules, notes: Arc<Notes>) -> Self {
        Self { rows: Rows::Unread(staged), rules, notes, scanner: None }
    }

    pub fn planned(plan: Plan, rules: Rules, notes: Arc<Notes>, scanner: Option<Scanner>) -> Self {
        Self { rows: Rows::Planned(plan), rules, notes, scanner }
    }

    pub fn is_blind(&self) -> bool {
        matches!(self.rows, Rows::Unread(_))
    }

    pub fn entries(&self) -> u64 {
        match &self.rows {
            Rows::Unread(rows) => rows.entries,
            Rows::Planned(plan) => plan.writes.entries,
        }
    }

    pub fn census(&self, span: &Slices) -> Census {
        match &self.rows {
            Rows::Unread(_) => Census::default(),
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
    pub store: Arc<Store>,
    pub table: Arc<Table>,
    /// `None` in a dry run.
    pub writer: Option<Writer>,
    pub work: Work,
    pub tally: Arc<Tally>,
    pub rejects: Arc<Rejects>,
    pub swept: Arc<Journal>,
    pub memory: usize,
    pub bar: ProgressBar,
}

impl Writing {
    pub async fn span(self: Arc<Self>, span: Slices) -> Result<Effect> {
        let mut groups = match &self.work.rows {
            Rows::Unread(rows) => {
                Either::Left(Groups::new(rows.read(&span)?, self.table.layout.clone(), self.table.whole_rows()))
            }
            Rows::Planned(plan) => Either::Right(plan.writes.read(&span)?.map_ok(Group::of)),
        };
        let census = self.work.census(&span);
        let mut effect =
            Effect { counts: census.settled, unswept: census.unswept, doubts: census.doubts, ..Effect::default() };
        loop {
            let portion = block_in_place(|| self.next_portion(&mut groups))?;
            if portion.is_empty() {
                return Ok(effect);
            }
            self.bar.inc(portion.iter().map(|group| 1 + group.superseded).sum());
            // A key's tidying is sorted after its write, so it never comes in an earlier portion.
            let (untidy, writes): (Vec<_>, Vec<_>) =
                portion.into_iter().partition(|group| Action::from_tag(group.winner.tag) == Action::Tidy);
            let settled = match &self.writer {
                Some(writer) => self.store(writer, &writes, &untidy, census).await?,
                None => writes.iter().map(|group| Settled::is(Ok(as_planned(&group.winner)))).collect(),
            };
            writes.iter().zip(settled).try_for_each(|(group, settled)| self.count(group, settled, &mut effect))?;
        }
    }

    fn next_portion(&self, groups: &mut impl Iterator<Item = Result<Group>>) -> Result<Vec<Group>> {
        let (mut portion, mut bytes) = (Vec::new(), 0);
        let room = lane_memory(&self.table.ring, self.memory);
        while portion.len() < ROWS_PER_PORTION && bytes < room {
            let Some(group) = groups.next().transpose()? else { break };
            bytes += group.bytes();
            portion.push(group);
        }
        // A row is on record before it is deleted.
        let sweeps = portion.iter().map(|group| &group.winner).filter(|entry| Action::from_tag(entry.tag).is_sweep());
        if sweeps.map(|entry| self.note_swept(entry)).fold_ok(false, |_, ()| true)? {
            self.swept.sync()?;
        }
        Ok(portion)
    }

    /// One fate for each group: its winner's, unless Cassandra refuses any part of it.
    async fn store(
        &self,
        writer: &Writer,
        portion: &[Group],
        untidy: &[Group],
        census: Census,
    ) -> Result<Vec<Settled>> {
        let records = portion.iter().flat_map(|group| group.leftovers.iter().rev().chain([&group.winner.record]));
        let mut fates = writer.write(records.cloned().collect()).await?.into_iter();
        let of_group = |group: &Group| fates.by_ref().take(1 + group.leftovers.len()).reduce(Result::and);
        let fates: Vec<Fate> = portion.iter().filter_map(of_group).collect();
        let (Self { store, table, .. }, Work { rules, notes, scanner, .. }) = (self, &self.work);
        let scanner = scanner.as_ref().map(|scanner| (scanner, census.stored));
        let settler = Settler { store, table, writer, rules, notes, scanner };
        let settled = settler.settle(&portion.iter().map(|group| &group.winner).collect_vec(), fates).await?;
        super::tidy::Tidier(&settler).tidy(untidy.iter().map(|group| &group.winner.record).collect()).await?;
        Ok(settled)
    }

    fn count(&self, group: &Group, Settled { fate, doubt }: Settled, effect: &mut Effect) -> Result<()> {
        let action = Action::from_tag(group.winner.tag);
        effect.counts[Outcome::Superseded] += group.superseded;
        let outcome = match fate {
            Ok(outcome) => outcome,
            Err(reject) if action.outcome(false).is_none() => {
                return Err(Error::new(Code::LoadIncomplete, reject.to_string()));
            }
            Err(reject) => self.set_aside(&group.winner, &reject).map(|()| Outcome::Rejected)?,
        };
        let took = matches!(outcome, Outcome::Written | Outcome::Deleted | Outcome::Repaired);
        let expired_unseen = outcome == Outcome::Deleted && action.is_read_back() && !group.winner.record.delete;
        effect.mended += u64::from(took && action.mends() && !expired_unseen);
        effect.swept += u64::from(took && action.is_sweep());
        if action.outcome(false).is_some() {
            effect.counts[outcome] += 1;
            doubt.into_iter().for_each(|doubt| effect.doubts.add(doubt, 1));
        }
        Ok(())
    }

    fn note_swept(&self, Entry { record, tag, .. }: &Entry) -> Result<()> {
        let layout = &self.table.layout;
        let key = layout.key_to_json(&record.cells).map_err(Error::internal)?;
        let row = layout.to_json(record.cells.iter()).map_err(Error::internal)?;
        self.swept.add(&Swept {
            format: 1,
            key,
            row,
            version: record.version,
            may_be_newer: Action::from_tag(*tag) == Action::TrySweep,
        })
    }

    /// The input's bytes are gone by now, so the row is kept as JSON.
    fn set_aside(&self, entry: &Entry, reject: &Reject) -> Result<()> {
        let raw = Rebuilt::spell(&entry.record, &self.table).map_err(Error::internal)?;
        let origin = Origin { file: self.tally.file(entry.place), line: entry.place.line, raw: &raw, header: None };
        self.rejects.add(entry.place.row, &origin, reject)
    }
}

fn as_planned(entry: &Entry) -> Outcome {
    Action::from_tag(entry.tag).outcome(entry.record.removes(now())).unwrap_or(Outcome::Deleted)
}
