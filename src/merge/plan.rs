//! Everything that a snapshot will write, settled and on disk before the first write.

use std::collections::HashMap;
use std::ops::AddAssign;
use std::sync::Arc;

use futures::TryStreamExt;
use indicatif::ProgressBar;

use super::decide::Decision;
use super::{Action, Merge, Pair, Rules, Samples, Stored, differences};
use crate::error::Result;
use crate::model::{Cell, Counts, Outcome, Record, now};
use crate::stage::{Entry, Filler, Group, Place, Room, Slices, Sorted, Sorter, across, lanes};

/// What the merge has found in some slices.
#[derive(Debug, Clone, Copy, Default)]
pub struct Census {
    /// The file rows that need no write.
    pub settled: Counts,
    /// The stored rows, markers apart.
    pub stored: u64,
    pub sweeps: u64,
    /// The stored rows that go because their file row has expired.
    pub expired: u64,
    /// The stored rows that the file lacks, and of which it is not known whether they are newer.
    pub unswept: u64,
}

impl AddAssign for Census {
    fn add_assign(&mut self, other: Self) {
        self.settled += other.settled;
        self.stored += other.stored;
        self.sweeps += other.sweeps;
        self.expired += other.expired;
        self.unswept += other.unswept;
    }
}

pub struct Plan {
    /// Each entry's tag is its [`Action`].
    pub writes: Sorted,
    pub spans: HashMap<Slices, Census>,
    pub samples: Samples,
}

pub async fn plan(merge: Merge, rules: Rules, spans: Vec<Slices>, room: &Room, progress: ProgressBar) -> Result<Plan> {
    let ring = merge.table.ring.clone();
    let writes = Sorter::new(merge.table.layout.clone(), room, lanes(&ring))?;
    let shared = Arc::new((merge, writes, progress));
    let (mut found, mut samples) = (HashMap::new(), Samples::default());
    let mut planned = across(spans, &ring, |span| {
        let shared = shared.clone();
        async move {
            let (merge, writes, progress) = &*shared;
            let (census, samples) = Default::default();
            let mut planner = Planner { merge, rules, writes: writes.filler(), census, samples, rows: 0 };
            merge.pairs(&span, |pair| planner.take(pair)).await?;
            progress.inc(planner.rows);
            Ok((planner.census, planner.samples))
        }
    });
    while let Some((span, (census, more))) = planned.try_next().await? {
        found.insert(span, census);
        samples.absorb(more);
    }
    Ok(Plan { writes: tokio::task::block_in_place(|| shared.1.finish())?, spans: found, samples })
}

struct Planner<'a> {
    merge: &'a Merge,
    rules: Rules,
    writes: Filler<'a>,
    census: Census,
    samples: Samples,
    rows: u64,
}

impl Planner<'_> {
    fn take(&mut self, Pair { token, group, rows, .. }: Pair) -> Result<()> {
        let stored = Stored::of(&self.merge.table, &rows);
        self.census.stored += u64::from(stored.is_some_and(Stored::has_data));
        if let Some(stored) = stored.filter(|_| self.merge.table.strategy.is_untidy(&rows, self.rules.cut)) {
            let record = group.as_ref().map(|group| group.winner.record.clone());
            let record = record.unwrap_or_else(|| Record::of_key(stored.row.key.clone(), self.rules.sweep));
            self.writes.push(&Entry { token, place: Place::default(), tag: Action::Tidy as u8, record })?;
        }
        match (group, stored) {
            (Some(group), _) if group.is_only_rejected() => Ok(()),
            (Some(group), _) => self.file_row(group, stored),
            (None, Some(stored)) => self.stored_row(token, stored),
            (None, None) => Ok(()),
        }
    }

    fn file_row(&mut self, mut group: Group, stored: Option<Stored<'_>>) -> Result<()> {
        let (layout, rules) = (&self.merge.table.layout, self.rules);
        self.rows += 1 + group.superseded;
        self.census.settled[Outcome::Superseded] += group.superseded;
        // Up to the cut the file has every change, so its rows for a key add up to the whole truth.
        if !rules.needs.dates || group.winner.record.version <= rules.cut {
            group.flatten();
        }
        let Group { mut winner, leftovers, has_rejected, .. } = group;
        for record in
            leftovers.into_iter().filter(|record| stored.is_none_or(|row| row.version != Some(record.version)))
        {
            self.writes.push(&Entry { tag: Action::Leftover as u8, record, ..winner })?;
        }

        let record = &mut winner.record;
        let live = stored.filter(|stored| stored.live);
        let removes = if live.is_some() { record.removes(now()) } else { record.may_be_gone(now()) };
        // The rejected row may be the key's last change, so this one has no right to overrule anything.
        let rules = if has_rejected { Rules { cut: i64::MIN, ..rules } } else { rules };
        let mut decision =
            if removes { rules.delete(record.version, stored) } else { rules.upsert(layout, record, stored) };
        if has_rejected && decision == Decision::Do(Action::Insert, record.version) {
            decision = Decision::Do(Action::Write, record.version);
        }
        self.census.expired +=
            u64::from(removes && !record.delete && matches!(decision, Decision::Do(Action::Write, _)));
        let outcome = match decision {
            Decision::Leave(outcome) => outcome,
            Decision::Do(action, _) => action.outcome(removes).unwrap_or(Outcome::Written),
        };
        let columns = live.into_iter().flat_map(|stored| differences(layout, record, stored.row));
        self.samples.offer(outcome.name(), layout, &record.cells, columns.map(|difference| difference.index))?;

        if let (Decision::Do(Action::Fill, at), Some(stored)) = (decision, live) {
            let newer = stored
                .row
                .key
                .iter()
                .map(|_| false)
                .chain(stored.row.cells.iter().map(|cell| cell.written >= Some(at)));
            record.cells =
                record.cells.iter().zip(newer).map(|(cell, newer)| if newer { Cell::Unset } else { cell }).collect();
            if record.cells.iter().skip(layout.key_len).all(|cell| cell == Cell::Unset) {
                decision = Decision::Leave(outcome);
            }
        }
        match decision {
            Decision::Leave(_) => self.census.settled[outcome] += 1,
            Decision::Do(action, at) => {
                record.version = at;
                self.writes.push(&Entry { tag: action as u8, ..winner })?;
            }
        }
        Ok(())
    }

    fn stored_row(&mut self, token: i64, stored: Stored<'_>) -> Result<()> {
        if self.rules.sweep && stored.live && self.rules.is_in_doubt(self.rules.cut, stored.version) {
            self.census.unswept += 1;
            return self.samples.offer("conflict", &self.merge.table.layout, &stored.row.key, std::iter::empty());
        }
        let Some((action, version)) = self.rules.sweep(stored) else { return Ok(()) };
        self.census.sweeps += 1;
        self.samples.offer("swept", &self.merge.table.layout, &stored.row.key, std::iter::empty())?;
        // The row's content goes along, for the file of swept rows.
        let record = Record { version, ..Record::of_key(stored.row.content().collect(), true) };
        self.writes.push(&Entry { token, place: Place::default(), tag: action as u8, record })
    }
}
