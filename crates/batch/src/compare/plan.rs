//! Decides every write of a load, and stores the decisions on disk before the first write is made.

use std::collections::HashMap;
use std::ops::AddAssign;
use std::sync::Arc;

use futures::TryStreamExt;
use indicatif::ProgressBar;
use lastword_cassandra::merge::{
    Action, ConflictCounts, Decision, MergeRules, WinningRow, differences, removes, spare_newer_collections,
};
use lastword_cassandra::ring::{Slices, across, lanes};
use lastword_cassandra::table::erasures::ErasedKeys;
use lastword_cassandra::table::state::{RangeState, TableState};
use lastword_core::config::Ttl;
use lastword_core::error::Result;
use lastword_core::model::{Counts, Outcome, Record, Token, now};

use super::{KeyPair, Merge, Samples};
use crate::stage::{Entry, Group, Place, SortBuffer, SortLimits, Sorted, Sorter};

/// What the merge has found in some slices.
#[derive(Debug, Clone, Copy, Default)]
pub struct MergeCounts {
    /// The file rows that need no write.
    pub without_write: Counts,
    /// The number of stored rows, not counting rows that only record a delete.
    pub stored: u64,
    pub sweeps: u64,
    /// The stored rows that will be deleted because their row in the file has expired, or fails `where`.
    pub expired: u64,
    /// The stored rows that the file lacks, but that cannot be swept because they may be newer than the file.
    pub unswept: u64,
    pub conflicts: ConflictCounts,
    /// The stored rows that have the same date as the file's row, and a null where the file has a value.
    pub tied_nulls: u64,
    /// The unchanged rows that are left unwritten, although the file's version is higher.
    pub confirmed: u64,
    /// The rows of a whole export that leave a cell alone.
    pub partial: u64,
}

impl AddAssign for MergeCounts {
    fn add_assign(&mut self, other: Self) {
        self.without_write += other.without_write;
        self.stored += other.stored;
        self.sweeps += other.sweeps;
        self.expired += other.expired;
        self.unswept += other.unswept;
        self.conflicts += other.conflicts;
        self.tied_nulls += other.tied_nulls;
        self.confirmed += other.confirmed;
        self.partial += other.partial;
    }
}

/// The writes that a load has decided on, sorted on disk, with the counts for each span.
pub struct Plan {
    pub writes: Sorted<Entry<Action>>,
    pub spans: HashMap<Slices, MergeCounts>,
    pub samples: Samples,
}

impl Plan {
    /// The counts of all spans, added up.
    pub fn merge_counts(&self) -> MergeCounts {
        let mut all = MergeCounts::default();
        for counts in self.spans.values() {
            all += *counts;
        }
        all
    }
}

/// Compares the spans concurrently, and decides what to write for each key.
pub async fn plan(
    merge: Merge,
    rules: MergeRules,
    table_state: Arc<TableState>,
    spans: Vec<Slices>,
    limits: &SortLimits,
    progress: ProgressBar,
) -> Result<Plan> {
    let ring = merge.table.ring.clone();
    let writes = Sorter::new(merge.table.layout.clone(), limits, lanes(&ring))?;
    let shared = Arc::new((merge, writes, table_state, progress));
    let (mut found, mut samples) = (HashMap::new(), Samples::default());
    let mut planned = across(spans, &ring, |span| {
        let shared = shared.clone();
        async move {
            let (merge, writes, table_state, progress) = &*shared;
            let (merge_counts, samples) = Default::default();
            let mut planner = Planner {
                merge,
                rules,
                table_state,
                erased: merge.table.erased_keys(),
                writes: writes.sort_buffer(),
                merge_counts,
                samples,
                rows: 0,
            };
            merge.pairs(&span, |pair| planner.plan_key(pair)).await?;
            progress.inc(planner.rows);
            Ok((planner.merge_counts, planner.samples))
        }
    });
    while let Some((span, (merge_counts, more))) = planned.try_next().await? {
        found.insert(span, merge_counts);
        samples.merge(more);
    }
    Ok(Plan { writes: tokio::task::block_in_place(|| shared.1.finish())?, spans: found, samples })
}

struct Planner<'a> {
    merge: &'a Merge,
    rules: MergeRules,
    table_state: &'a TableState,
    erased: Arc<ErasedKeys>,
    writes: SortBuffer<'a, Entry<Action>>,
    merge_counts: MergeCounts,
    samples: Samples,
    rows: u64,
}

impl Planner<'_> {
    fn plan_key(&mut self, KeyPair { token, group, rows, .. }: KeyPair) -> Result<()> {
        let has_no_record = group.as_ref().is_none_or(Group::is_only_rejected);
        if let Some(row) =
            rows.first().filter(|row| has_no_record && self.erased.has(&self.merge.table.layout, &row.key))
        {
            // The writer removes whatever is stored for an erased key.
            let record = Record::of_key(row.key.clone(), true);
            return self.writes.push(&Entry { token, place: Place::default(), kind: Action::Leftover, record });
        }
        let stored = WinningRow::of(&self.merge.table, &rows);
        self.merge_counts.stored += u64::from(stored.is_some_and(WinningRow::has_data));
        if let Some(stored) = stored.filter(|_| self.merge.table.strategy.is_untidy(&rows, self.rules.cutoff.micros()))
        {
            let record = group.as_ref().map(|group| group.winner.record.clone());
            let record = record.unwrap_or_else(|| Record::of_key(stored.row.key.clone(), self.rules.sweep));
            self.writes.push(&Entry { token, place: Place::default(), kind: Action::Compact, record })?;
        }
        // If the file has several rows for the key, an earlier run of this same file may have made the delete, so it
        // does not count as a tie.
        let is_tied = |group: &Group| {
            group.superseded == 0 && self.table_state.has_tied_delete(&self.merge.table.layout, &group.winner.record)
        };
        let has_tied_delete = stored.is_none() && group.as_ref().is_some_and(is_tied);
        let rules = self.rules.with_state(RangeState { has_tied_delete, ..self.table_state.of_token(token) });
        match (group, stored) {
            (Some(group), _) if group.is_only_rejected() => Ok(()),
            // The rejected row may be the key's latest change, so the key's other rows must not overrule what is
            // stored.
            (Some(group), _) if group.has_rejected => self.plan_file_row(&rules.without_authority(), group, stored),
            (Some(group), _) => self.plan_file_row(&rules, group, stored),
            (None, Some(stored)) => self.plan_missing_row(&rules, token, stored),
            (None, None) => Ok(()),
        }
    }

    fn plan_file_row(&mut self, rules: &MergeRules, mut group: Group, stored: Option<WinningRow<'_>>) -> Result<()> {
        let (layout, now) = (&self.merge.table.layout, now());
        self.rows += 1 + group.superseded;
        self.merge_counts.without_write[Outcome::Superseded] += group.superseded;
        // The file has every change up to the cutoff, so its rows for one key can be combined into the complete row.
        if !rules.mode.uses_dates() || group.winner.record.version <= rules.cutoff {
            group.flatten();
        }
        let Group { mut winner, leftovers, .. } = group;
        let decide_leftover = |record: &Record| {
            if record.delete && !(stored.is_some() && rules.is_confirmed_after(record.version)) {
                Decision::Do(Action::Leftover, record.version)
            } else {
                rules.without_authority().decide(layout, record, stored, now)
            }
        };
        let leftovers: Vec<_> = leftovers.into_iter().map(|record| (decide_leftover(&record), record)).collect();
        let conflict = leftovers.iter().map(|(decision, _)| *decision).find(|it| matches!(it, Decision::Conflict(_)));

        let record = &winner.record;
        let mut decision = conflict.unwrap_or_else(|| rules.decide(layout, record, stored, now));
        if matches!(decision, Decision::Do(Action::Refresh, _))
            && stored.is_some_and(|it| rules.may_confirm(record, it))
        {
            self.merge_counts.confirmed += 1;
            decision = Decision::Leave(Outcome::Unchanged);
        }
        self.merge_counts.partial += u64::from(rules.sweep && record.is_partial());
        let removes = removes(record, stored, now);
        let live = stored.filter(|stored| stored.live);
        let version = live.and_then(|stored| stored.version);
        // Outside a snapshot, a newer record that fails `where`, or whose own expiry has passed, counts as a delete that the
        // input asked for.
        let is_requested_delete = rules.as_of.is_none()
            && (record.fails_filter || matches!(self.merge.table.settings.ttl, Some(Ttl::At(_))))
            && version < Some(record.version);
        let is_marked = record.delete && !record.fails_filter;
        let expires_stored_row =
            removes && !is_marked && !is_requested_delete && matches!(decision, Decision::Do(Action::Write, _));
        self.merge_counts.expired += u64::from(expires_stored_row);
        let ties_with_null = decision == Decision::Do(Action::WriteAndCheck, record.version)
            && version == Some(record.version)
            && !rules.state.has_blanks_above(record.version);
        self.merge_counts.tied_nulls += u64::from(ties_with_null);
        let outcome = decision.outcome(removes);
        let columns = live.into_iter().flat_map(|stored| differences(layout, record, stored.row));
        self.samples.offer(outcome.name(), layout, &record.cells, columns.map(|difference| difference.index))?;

        if let Decision::Conflict(conflict) = decision {
            self.merge_counts.conflicts.add(conflict, 1);
            self.merge_counts.without_write[outcome] += 1;
            return Ok(());
        }
        let spare = |record: &mut Record| {
            if let Some(live) = live.filter(|_| rules.mode.has_cell_versions()) {
                spare_newer_collections(layout, record, live.row);
            }
        };
        for (_, mut record) in leftovers.into_iter().filter(|(decision, _)| matches!(decision, Decision::Do(..))) {
            spare(&mut record);
            self.writes.push(&Entry { token: winner.token, place: winner.place, kind: Action::Leftover, record })?;
        }
        let Decision::Do(action, at) = decision else {
            self.merge_counts.without_write[outcome] += 1;
            return Ok(());
        };
        winner.record.version = at;
        spare(&mut winner.record);
        self.writes.push(&Entry { token: winner.token, place: winner.place, kind: action, record: winner.record })
    }

    fn plan_missing_row(&mut self, rules: &MergeRules, token: Token, stored: WinningRow<'_>) -> Result<()> {
        let (layout, key) = (&self.merge.table.layout, &stored.row.key);
        match rules.sweep(stored) {
            Decision::Leave(_) => Ok(()),
            Decision::Conflict(conflict) => {
                self.merge_counts.unswept += 1;
                self.merge_counts.conflicts.add(conflict, 1);
                self.samples.offer("conflict", layout, key, std::iter::empty())
            }
            Decision::Do(action, version) => {
                self.merge_counts.sweeps += 1;
                self.samples.offer("swept", layout, key, std::iter::empty())?;
                let record = Record { version, ..Record::of_key(key.clone(), true) };
                self.writes.push(&Entry { token, place: Place::default(), kind: action, record })
            }
        }
    }
}
