//! Rejects files: finding, listing and replaying them.
//!
//! A file is read twice. The first pass sorts the rows that are now sound, as a load does, and writes them. The
//! second moves their lines to `NAME.replayed.jsonl`, and leaves the others in place with their present reasons.
//! A damaged line stays too, byte for byte.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;
use tempfile::NamedTempFile;

use super::{Damaged, Rebuilt, RejectedRow, RejectsLoaded};
use crate::stage::{Entry, Group, Groups, Place, RowKind, SortLimits, Sorted, Sorter};
use lastword_cassandra::replay::{RejectGroups, ReplayReport};
use lastword_cassandra::replay::{Replay, is_portion, no_arrival};
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::{Store, token};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cause, Channel, Outcome, Record, Reject, TableName, Version};
use lastword_formats::{FileOptions, Rereader};

const SUFFIX: &str = ".rejects.jsonl";
const SORT_MEMORY: usize = 64 << 20;

#[derive(Serialize)]
pub struct Listed {
    pub path: PathBuf,
    pub rows: u64,
    /// Whether its load went on to write. If not, a replay skips it.
    pub loaded: bool,
}

/// A table's files in a folder, oldest first; or the one file that `place` names.
pub fn find(place: Option<&Path>, table: &TableName) -> Result<Vec<PathBuf>> {
    let Some(place) = place.filter(|place| place.exists()) else { return Ok(Vec::new()) };
    let prefix = format!("{}.{}-", table.keyspace, table.table);
    let is_own = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(&prefix) && name.ends_with(SUFFIX)
    };
    if place.is_dir() {
        let paths = place.read_dir().and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect());
        let paths: Vec<PathBuf> = paths.map_err(|error| unreadable(place, &error))?;
        // A name tells only the second in which its load began.
        let dated = |path: PathBuf| Ok::<_, Error>((first_row(&path)?.map(|kept| kept.rejected_at), path));
        let dated: Vec<_> = paths.into_iter().filter(is_own).map(dated).try_collect()?;
        return Ok(dated.into_iter().sorted().map(|(_, path)| path).collect());
    }
    let path = Some(place.to_owned()).filter(is_own).ok_or_else(|| {
        Error::new(
            Code::NoInput,
            format!("{} is no rejects file of {table}; those are named {prefix}*{SUFFIX}", place.display()),
        )
    })?;
    Ok(vec![path])
}

pub async fn list(store: &Store, table: &TableName, path: PathBuf, reasons: &mut RejectGroups) -> Result<Listed> {
    let mut rows = 0;
    for line in RejectedRow::read(&path)? {
        match line? {
            (_, Ok(kept)) => reasons.add(&kept.reject(), kept.raw.bytes(), || kept.place()),
            (line, Err(damaged)) => note_damage(reasons, &damaged, &path, line),
        }
        rows += 1;
    }
    Ok(Listed { loaded: release(store, table, &path).await?.is_some(), path, rows })
}

fn note_damage(reasons: &mut RejectGroups, Damaged { bytes, reject }: &Damaged, path: &Path, line: u64) {
    reasons.add(reject, bytes, || format!("{}, line {line}", path.display()));
}

fn first_row(path: &Path) -> Result<Option<RejectedRow>> {
    RejectedRow::read(path)?.filter_map_ok(|(_, kept)| kept.ok()).next().transpose()
}

async fn release(store: &Store, table: &TableName, path: &Path) -> Result<Option<RejectsLoaded>> {
    match first_row(path)? {
        Some(first) => RejectsLoaded::of(store, table, &first).await,
        None => Ok(Some(RejectsLoaded::default())),
    }
}

pub async fn replay(replay: &Replay<'_>, path: &Path, report: &mut ReplayReport) -> Result<()> {
    let lock = File::open(path).map_err(|error| unreadable(path, &error))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        let path = path.display();
        return Err(Error::new(
            Code::InUse,
            format!("{path} is in use by a load or another replay; run again when that has ended"),
        ));
    }
    let Some(RejectsLoaded { arrival, cut }) = release(replay.store, &replay.table.name, path).await? else {
        report.counts[Outcome::Skipped] += RejectedRow::read(path)?.count() as u64;
        tracing::warn!(
            "{} is skipped: the run that left it wrote nothing to this table. Load the whole input again, \
             and delete that file",
            path.display()
        );
        return Ok(());
    };
    let mapping = FileOptions::new(replay.table.snapshot_mapping()?, &replay.table.settings);
    let reader = Rereader::new(mapping, &replay.table.settings.batch);
    let mut file = RejectsFile { replay, path, reader, arrival, cut, unwritten: HashMap::new() };
    let sorted = file.sort()?;
    let mut groups = Groups::new(sorted.read(&Slices::ALL)?, replay.table.layout.clone(), replay.table.whole_rows());
    loop {
        let (mut portion, mut bytes) = (Vec::new(), 0);
        while !is_portion(portion.len(), bytes)
            && let Some(group) = groups.next().transpose()?
        {
            bytes += group.bytes();
            portion.push(group);
        }
        if portion.is_empty() {
            return file.part(report);
        }
        file.write(&portion, report).await?;
    }
}

struct RejectsFile<'a> {
    replay: &'a Replay<'a>,
    path: &'a Path,
    reader: Rereader,
    arrival: Option<i64>,
    cut: Option<Version>,
    /// The rows that are sound and yet not written, by their line in this file.
    unwritten: HashMap<u64, Reject>,
}

impl RejectsFile<'_> {
    fn record(&mut self, kept: &RejectedRow) -> Result<Record, Reject> {
        let Replay { table, now, .. } = self.replay;
        let record = if kept.rebuilt {
            Rebuilt::read(kept.raw.bytes(), table)?
        } else {
            let read = self.reader.read(&kept.origin(), *now).map_err(|rejected| rejected.reject)?;
            let undated = || Reject::new(Cause::Date, "it has no date, as `modified` is not set; set it");
            let version = match table.mode.uses_dates() {
                true => kept.version.or(table.is_dated(Channel::Batch).then_some(read.version)).ok_or_else(undated),
                false => self.arrival.map(Version::from_micros).ok_or_else(no_arrival),
            };
            Record { version: version?, ..read }
        };
        self.replay.admit(&record, kept.rejected_at.timestamp_micros()).map(|()| record)
    }

    fn sort(&mut self) -> Result<Sorted<Entry>> {
        let layout = &self.replay.table.layout;
        let sorter = Sorter::new(layout.clone(), &SortLimits { memory: SORT_MEMORY, dir: std::env::temp_dir() }, 1)?;
        let mut filler = sorter.filler();
        for line in RejectedRow::read(self.path)? {
            let (line, Ok(kept)) = line? else { continue };
            if let Ok(record) = self.record(&kept) {
                let place = Place { row: kept.row, line };
                filler.push(&Entry { token: token(layout, &record.cells), place, kind: RowKind::Row, record })?;
            }
        }
        filler.spill()?;
        sorter.finish()
    }

    async fn write(&mut self, portion: &[Group], report: &mut ReplayReport) -> Result<()> {
        let records = portion.iter().flat_map(|group| group.leftovers.iter().rev().chain([&group.winner.record]));
        let mut results = self.replay.write_rows(records.cloned().collect(), self.cut).await?.into_iter();
        for group in portion {
            // The winner's fate, unless another part of the group has fared badly.
            let parts = results.by_ref().take(1 + group.leftovers.len());
            let result = parts.max_by_key(|result| matches!(result, Err(_) | Ok(Outcome::Conflict)));
            let (outcome, reject) = match result.unwrap_or(Ok(Outcome::Skipped)) {
                Ok(outcome) => (outcome, (outcome == Outcome::Conflict).then(|| self.replay.conflict())),
                Err(reject) => (Outcome::Rejected, Some(reject)),
            };
            report.counts[outcome] += 1;
            report.counts[Outcome::Superseded] += group.superseded;
            self.unwritten.extend(reject.map(|reject| (group.winner.place.line, reject)));
        }
        Ok(())
    }

    /// Counts the rows that are still bad, and parts them from the rest.
    fn part(&mut self, report: &mut ReplayReport) -> Result<()> {
        let path = self.path;
        let failed = |error: io::Error| {
            Error::new(
                Code::Disk,
                format!("cannot bring {} up to date: {error}; mend that and run again", path.display()),
            )
        };
        let mut parts = (!self.replay.options.dry_run).then(|| Parts::beside(path)).transpose().map_err(failed)?;
        for line in RejectedRow::read(path)? {
            let (line, mut kept) = match line? {
                (line, Ok(kept)) => (line, kept),
                (line, Err(damaged)) => {
                    report.counts[Outcome::Rejected] += 1;
                    note_damage(&mut report.left, &damaged, path, line);
                    parts.as_mut().map_or(Ok(()), |parts| parts.leave(&damaged)).map_err(failed)?;
                    continue;
                }
            };
            let bad = self.record(&kept).err();
            report.counts[Outcome::Rejected] += u64::from(bad.is_some());
            let left = bad.or_else(|| self.unwritten.remove(&line));
            if let Some(reject) = &left {
                report.left.add(reject, kept.raw.bytes(), || kept.place());
                kept.restate(reject);
            }
            parts.as_mut().map_or(Ok(()), |parts| parts.add(&kept, left.is_some())).map_err(failed)?;
        }
        parts.map_or(Ok(()), Parts::finish).map_err(failed)
    }
}

/// What a rejects file is parted into.
struct Parts<'a> {
    path: &'a Path,
    left: BufWriter<NamedTempFile>,
    any_left: bool,
    done: Option<BufWriter<File>>,
}

impl<'a> Parts<'a> {
    fn beside(path: &'a Path) -> io::Result<Self> {
        let left = NamedTempFile::new_in(fs::canonicalize(path)?.with_file_name(""))?;
        Ok(Self { path, left: BufWriter::new(left), any_left: false, done: None })
    }

    fn leave(&mut self, damaged: &Damaged) -> io::Result<()> {
        self.any_left = true;
        self.left.write_all(&damaged.bytes)?;
        self.left.write_all(b"\n")
    }

    fn add(&mut self, kept: &RejectedRow, left: bool) -> io::Result<()> {
        self.any_left |= left;
        let out: &mut dyn Write = match (left, &mut self.done) {
            (true, _) => &mut self.left,
            (false, Some(done)) => done,
            (false, none) => {
                let path = self.path.with_extension("").with_extension("replayed.jsonl");
                none.insert(BufWriter::new(open_at_new_line(&path)?))
            }
        };
        serde_json::to_writer(&mut *out, kept)?;
        out.write_all(b"\n")
    }

    /// No line leaves the rejects file before it is safe in the other.
    fn finish(self) -> io::Result<()> {
        if let Some(done) = self.done {
            done.into_inner()?.sync_all()?;
        }
        if !self.any_left {
            return fs::remove_file(self.path);
        }
        let left = self.left.into_inner()?;
        left.as_file().sync_all()?;
        left.persist(self.path)?;
        Ok(())
    }
}

/// Opens a file to append to it. A replay that was killed may have left half a line there, which must not spoil the next.
fn open_at_new_line(path: &Path) -> io::Result<File> {
    let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
    let mut last = *b"\n";
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    if last != *b"\n" {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::new(Code::NoInput, format!("cannot read {}: {error}", path.display()))
}
