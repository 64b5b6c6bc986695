//! Replays a rejects file: writes the rows that have become valid.
//!
//! A file is read twice. The first pass sorts the rows that are now valid, as a load does, and writes them. The second
//! pass moves their lines to `NAME.replayed.jsonl`, and leaves the others in place with their current reasons. A
//! damaged line also stays, byte for byte.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;

use lastword_cassandra::replay::{Replay, ReplayReport, is_portion, no_arrival};
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::token;
use lastword_cassandra::table::erasures::ErasedKeys;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cause, Channel, Counts, Layout, Outcome, Record, Reject, Version};
use lastword_formats::{FileOptions, Rereader};

use super::files::{loaded_record, note_damage, unreadable};
use super::loaded::RejectsLoaded;
use super::rewrite::Rewrite;
use super::{RebuiltRow, RejectedRow};
use crate::stage::{Entry, Group, Groups, Place, RowKind, SortLimits, Sorted, Sorter};

const SORT_MEMORY: usize = 64 << 20;

/// Writes the rows of one rejects file that are now valid, and adds the outcomes to `report`.
pub async fn replay(replay: &Replay<'_>, path: &Path, report: &mut ReplayReport) -> Result<()> {
    let lock = File::open(path).map_err(|error| unreadable(path, &error))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        let path = path.display();
        return Err(Error::new(
            Code::InUse,
            format!("{path} is in use by a load or another replay; run again when that has ended"),
        ));
    }
    let Some(RejectsLoaded { arrival, cut }) = loaded_record(replay.store, &replay.table.name, path).await? else {
        report.counts[Outcome::Skipped] += RejectedRow::read(path)?.count() as u64;
        tracing::warn!(
            "{} is skipped: the run that left it wrote nothing to this table. Load the whole input again, \
             and delete that file",
            path.display()
        );
        return Ok(());
    };
    let mapping =
        FileOptions::new(replay.table.snapshot_mapping(cut.map(|cut| cut.next().micros()))?, &replay.table.settings);
    let reader = Rereader::new(mapping, &replay.table.settings.batch);
    let mut file = RejectsFile {
        replay,
        path,
        reader,
        arrival,
        cut,
        erased: replay.table.erased_keys(),
        unwritten: HashMap::new(),
        waiting_keys: HashSet::new(),
    };
    file.write_all(replay, Some, &mut report.counts).await?;
    if let Some(statics) = &replay.statics {
        // These count only if they keep their row from being done with.
        let mut of_statics = Counts::default();
        file.write_all(statics, |record| record.statics.map(|statics| *statics), &mut of_statics).await?;
        report.counts[Outcome::Conflict] += of_statics[Outcome::Conflict] + of_statics[Outcome::Rejected];
    }
    file.rewrite_file(report)
}

struct RejectsFile<'a> {
    replay: &'a Replay<'a>,
    path: &'a Path,
    reader: Rereader,
    arrival: Option<i64>,
    cut: Option<Version>,
    erased: Arc<ErasedKeys>,
    /// The rows that are valid but could not be written, by their line in this file.
    unwritten: HashMap<u64, Reject>,
    /// The keys of the orphans that consist of several lines, all of which must stay.
    waiting_keys: HashSet<Vec<u8>>,
}

impl RejectsFile<'_> {
    /// `None` if the row has turned out not to be about the table.
    fn record(&mut self, rejected_row: &RejectedRow) -> Result<Option<Record>, Reject> {
        let Replay { table, now, .. } = self.replay;
        let record = if rejected_row.rebuilt {
            RebuiltRow::read(rejected_row.raw.bytes(), table)?
        } else {
            let read = self.reader.read(&rejected_row.origin(), *now).map_err(|rejected| rejected.reject)?;
            let Some(read) = read else { return Ok(None) };
            let undated = || Reject::new(Cause::Date, "it has no date, as `modified` is not set; set it");
            let version = match table.mode.uses_dates() {
                true => {
                    rejected_row.version.or(table.is_dated(Channel::Batch).then_some(read.version)).ok_or_else(undated)
                }
                false => self.arrival.map(Version::from_micros).ok_or_else(no_arrival),
            };
            let version = version?;
            let statics = read.statics.map(|statics| Box::new(Record { version, ..*statics }));
            Record { version, statics, ..read }
        };
        self.replay.admit(&record, rejected_row.rejected_at.timestamp_micros()).map(|()| Some(record))
    }

    fn is_erased(&mut self, rejected_row: &RejectedRow) -> bool {
        let (table, erased) = (self.replay.table, &self.erased);
        erased.count() > 0
            && rejected_row.key(&mut self.reader, table).is_some_and(|key| erased.has(&table.layout, &key))
    }

    /// Writes one part of each valid row: the row itself, or its static columns.
    async fn write_all(
        &mut self,
        replay: &Replay<'_>,
        part: fn(Record) -> Option<Record>,
        counts: &mut Counts,
    ) -> Result<()> {
        let layout = &replay.table.layout;
        let sorted = self.sort(layout, part)?;
        let mut groups = Groups::new(sorted.read(&Slices::ALL)?, layout.clone(), replay.table.whole_rows());
        loop {
            let (mut portion, mut bytes) = (Vec::new(), 0);
            while !is_portion(portion.len(), bytes)
                && let Some(group) = groups.next().transpose()?
            {
                bytes += group.bytes();
                portion.push(group);
            }
            if portion.is_empty() {
                return Ok(());
            }
            self.write(replay, &portion, counts).await?;
        }
    }

    fn sort(&mut self, layout: &Arc<Layout>, part: fn(Record) -> Option<Record>) -> Result<Sorted<Entry>> {
        let sorter = Sorter::new(layout.clone(), &SortLimits { memory: SORT_MEMORY, dir: std::env::temp_dir() }, 1)?;
        let mut sort_buffer = sorter.sort_buffer();
        for line in RejectedRow::read(self.path)? {
            let (line, Ok(rejected_row)) = line? else { continue };
            if self.is_erased(&rejected_row) {
                continue;
            }
            if let Some(record) = self.record(&rejected_row).ok().flatten().and_then(part) {
                let place = Place { row: rejected_row.row, line };
                sort_buffer.push(&Entry { token: token(layout, &record.cells), place, kind: RowKind::Row, record })?;
            }
        }
        sort_buffer.spill()?;
        sorter.finish()
    }

    async fn write(&mut self, replay: &Replay<'_>, portion: &[Group], counts: &mut Counts) -> Result<()> {
        let records = portion.iter().flat_map(|group| group.leftovers.iter().rev().chain([&group.winner.record]));
        let mut results = replay.write_rows(records.cloned().collect(), self.cut).await?.into_iter();
        for group in portion {
            // The group's result is the winning row's, unless another of its records was refused or had a conflict.
            let of_group = results.by_ref().take(1 + group.leftovers.len());
            let result = of_group.max_by_key(|result| matches!(result, Err(_) | Ok(Outcome::Conflict)));
            let (outcome, reject) = match result.unwrap_or(Ok(Outcome::Skipped)) {
                Ok(outcome) => (outcome, (outcome == Outcome::Conflict).then(|| self.replay.conflict())),
                Err(reject) => (reject.outcome(), Some(reject)),
            };
            counts[outcome] += 1;
            counts[Outcome::Superseded] += group.superseded;
            if outcome == Outcome::Orphan && !group.leftovers.is_empty() {
                self.waiting_keys.insert(group.winner.record.cells.prefix(replay.table.layout.key_len).to_vec());
            }
            self.unwritten.extend(reject.map(|reject| (group.winner.place.line, reject)));
        }
        Ok(())
    }

    /// Counts the rows that are still rejected, and rewrites the file so that only they remain.
    fn rewrite_file(&mut self, report: &mut ReplayReport) -> Result<()> {
        let path = self.path;
        let failed = |error: io::Error| {
            Error::new(
                Code::Disk,
                format!("cannot bring {} up to date: {error}; fix that and run again", path.display()),
            )
        };
        let mut rewrite = (!self.replay.options.dry_run).then(|| Rewrite::beside(path)).transpose().map_err(failed)?;
        for line in RejectedRow::read(path)? {
            let (line, mut rejected_row) = match line? {
                (line, Ok(rejected_row)) => (line, rejected_row),
                (line, Err(damaged)) => {
                    report.counts[Outcome::Rejected] += 1;
                    note_damage(&mut report.left, &damaged, path, line);
                    if let Some(rewrite) = &mut rewrite {
                        rewrite.leave(&damaged).map_err(failed)?;
                    }
                    continue;
                }
            };
            // Its line is kept in neither file.
            if self.is_erased(&rejected_row) {
                report.counts[Outcome::Erased] += 1;
                continue;
            }
            let left = match self.record(&rejected_row) {
                Err(reject) => {
                    report.counts[Outcome::Rejected] += 1;
                    Some(reject)
                }
                Ok(None) => {
                    report.counts[Outcome::Filtered] += 1;
                    None
                }
                Ok(Some(record)) => {
                    let is_waiting = self.waiting_keys.contains(record.cells.prefix(self.replay.table.layout.key_len));
                    self.unwritten.remove(&line).or_else(|| is_waiting.then(|| rejected_row.reject()))
                }
            };
            if let Some(reject) = &left {
                report.left.add(reject, rejected_row.raw.bytes(), || rejected_row.place());
                rejected_row.set_reason(reject);
            }
            if let Some(rewrite) = &mut rewrite {
                rewrite.add(&rejected_row, left.is_some()).map_err(failed)?;
            }
        }
        rewrite.map_or(Ok(()), Rewrite::finish).map_err(failed)
    }
}
