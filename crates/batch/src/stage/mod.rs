//! Files to slices of the token ring, on disk.
//!
//! One thread splits the input into chunks. Workers convert the rows, and sort them into runs.
//! Nothing is written to Cassandra meanwhile, so a broken file changes nothing.

mod entry;
mod group;
mod journal;
mod presence;
mod private;
mod run;
mod snapshot;
mod sortable;
mod sorted;
mod sorter;
mod staged;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use crossbeam_channel::Receiver;
use indicatif::ProgressBar;

pub use entry::{Entry, Place, RowKind};
pub use group::{Group, Groups};
pub use journal::JsonLinesFile;
pub use presence::Presence;
pub use snapshot::SnapshotRules;
pub use sortable::{SortKey, Sortable};
pub use sorted::Sorted;
pub use sorter::{SortBuffer, Sorter};
pub use staged::Staged;

use self::presence::{Seen, Source};
use crate::input::Inputs;
use crate::rejects::Rejects;
use lastword_cassandra::merge::DateSummary;
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::token;
use lastword_cassandra::table::recent_deletes::{MOST_DELETES, fingerprint};
use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::Rejected;
use lastword_core::model::{Layout, Record, Version, now};
use lastword_formats::{Chunk, FileOptions, Row};

/// With less, a worker's runs are so short that merging them costs more than the worker saves.
const MEMORY_PER_WORKER: usize = 2 << 20;

/// The memory and the folder that a load may use.
#[derive(Debug, Clone)]
pub struct SortLimits {
    pub memory: usize,
    pub dir: PathBuf,
}

/// What staging has learned of the rows.
#[derive(Debug, Default)]
pub struct StageCounts {
    pub read: u64,
    /// How many there should be, if the source has said.
    pub expected: Option<u64>,
    /// The rows of other shards.
    others: u64,
    /// The rejected rows whose key cannot be read.
    pub keyless: u64,
    /// A hash of the input's bytes.
    pub fingerprint: u128,
    /// Of the staged rows.
    pub dates: Option<DateSummary>,
    /// How many of them have expired.
    pub expired: u64,
    /// The fingerprints of the first few that remove their row.
    pub deletes: Vec<u64>,
    /// Of all shards' rows, if the mapping is watchful.
    pub presence: Presence,
    /// Each file's name, by the number of its first row.
    files: BTreeMap<u64, String>,
}

impl StageCounts {
    /// The rows that are this shard's to write or to reject.
    pub fn own(&self) -> u64 {
        self.read - self.others
    }

    fn absorb(&mut self, mut other: Self) {
        self.read += other.read;
        self.others += other.others;
        self.keyless += other.keyless;
        self.dates = self.dates.into_iter().chain(other.dates).reduce(DateSummary::and);
        self.expired += other.expired;
        self.deletes.append(&mut other.deletes);
        self.files.append(&mut other.files);
        self.presence.absorb(other.presence);
    }

    /// The file that a row came from.
    pub fn file(&self, place: Place) -> &str {
        self.files.range(..=place.row).next_back().map_or("", |(_, name)| name)
    }
}

/// The staging of one load.
pub struct Stage<'a> {
    pub layout: &'a Arc<Layout>,
    pub files: &'a Arc<FileOptions>,
    pub limits: &'a SortLimits,
    /// Rows of other slices are only counted.
    pub own: Slices,
    /// The version of every row, if the rows have no dates.
    pub version: Option<Version>,
    pub keep_rejected_keys: bool,
    pub rejects: &'a Rejects,
    pub progress: &'a ProgressBar,
}

impl Stage<'_> {
    /// Reads and checks every row. This blocks.
    pub fn run(&self, inputs: &Inputs) -> Result<(Staged, StageCounts)> {
        self.rejects.date(self.version);
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let workers = (self.limits.memory / MEMORY_PER_WORKER).clamp(1, cores);
        let chunk_bytes = (self.limits.memory / 32 / workers).min(1 << 20);
        let sorter = Sorter::new(self.layout.clone(), self.limits, workers)?;
        let (sender, chunks) = crossbeam_channel::bounded(workers);
        let mut tally = StageCounts::default();
        thread::scope(|scope| {
            let sorter = &sorter;
            let spawn = |chunks| scope.spawn(move || self.work(&chunks, sorter.filler()));
            let workers: Vec<_> = std::iter::repeat_n(chunks, workers).map(spawn).collect();
            let gone = || Error::new(Code::Internal, "a worker ended early");
            let read = inputs.read(self.files, chunk_bytes, &mut |chunk| {
                // A worker that has failed is finished, and has the better error.
                let healthy = !workers.iter().any(|worker| worker.is_finished());
                healthy.then(|| sender.send(chunk).ok()).flatten().ok_or_else(gone)
            });
            drop(sender);
            for worker in workers {
                tally.absorb(worker.join().map_err(|_| gone())??);
            }
            read.map(|fingerprint| tally.fingerprint = fingerprint)
        })?;
        Ok((Staged::new(sorter.finish()?), tally))
    }

    fn work(&self, chunks: &Receiver<Chunk>, mut filler: SortBuffer<'_, Entry>) -> Result<StageCounts> {
        let mut tally = StageCounts::default();
        for chunk in chunks {
            let mut seen = vec![Seen::default(); self.layout.columns.len()];
            chunk.convert(now(), &mut |mut row| {
                if let Some(record) =
                    row.record.as_mut().ok().filter(|record| self.files.mapping.tracks_presence() && !record.delete)
                {
                    Seen::note(&mut seen, &record.cells);
                    self.files.mapping.keep_nulls(record);
                }
                self.take(row, &mut tally)?.map_or(Ok(()), |entry| filler.push(&entry))
            })?;
            tally.presence.add(Source { name: chunk.file_name().to_owned(), has_schema: chunk.has_schema() }, seen);
            self.progress.inc(chunk.input_bytes());
        }
        filler.spill().map(|()| tally)
    }

    /// Counts a row, and returns what is to be kept of it.
    fn take(&self, Row { number, record, origin }: Row<'_>, tally: &mut StageCounts) -> Result<Option<Entry>> {
        tally.read += 1;
        if tally.files.last_key_value().is_none_or(|(_, name)| name != origin.file) {
            tally.files.insert(number, origin.file.to_owned());
        }
        let (mut record, reject) = match record {
            Ok(record) => (record, None),
            Err(Rejected { reject, key: Some(key), .. }) => (Record::of_key(key, false), Some(reject)),
            Err(Rejected { reject, key: None, .. }) => {
                tally.keyless += 1;
                return self.rejects.add(number, &origin, &reject).map(|()| None);
            }
        };
        let (token, place) = (token(self.layout, &record.cells), Place { row: number, line: origin.line });
        if !self.own.holds(token) {
            tally.others += 1;
            return Ok(None);
        }
        if let Some(reject) = reject {
            self.rejects.add(number, &origin, &reject)?;
            return Ok(self.keep_rejected_keys.then_some(Entry { token, place, kind: RowKind::RejectedKey, record }));
        }
        record.version = self.version.unwrap_or(record.version);
        match &mut tally.dates {
            Some(dates) => dates.add(record.version),
            None => tally.dates = Some(DateSummary::of(record.version)),
        }
        if record.delete || record.expires.is_some_and(|expires| expires <= now()) {
            tally.expired += u64::from(!record.delete);
            tally.deletes.extend((tally.deletes.len() < MOST_DELETES).then(|| fingerprint(self.layout, &record)));
        }
        Ok(Some(Entry { token, place, kind: RowKind::Row, record }))
    }
}
