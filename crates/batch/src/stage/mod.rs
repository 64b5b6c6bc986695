//! Staging: reads the input files, and sorts their rows by token on disk.
//!
//! One thread splits the input into chunks. Workers convert the rows, and sort them into runs.
//! Nothing is written to Cassandra meanwhile, so a broken file changes nothing.

mod counts;
mod disk_errors;
mod entry;
mod group;
mod json_lines;
mod limits;
mod presence;
mod private;
mod run;
mod snapshot;
mod sortable;
mod sorted;
mod sorter;
mod staged;

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use crossbeam_channel::Receiver;
use indicatif::ProgressBar;
use lastword_cassandra::merge::DateSummary;
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::token;
use lastword_cassandra::table::recent_deletes::{MOST_DELETES, fingerprint};
use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::Rejected;
use lastword_core::model::{Layout, Record, Version, now};
use lastword_formats::{Chunk, FileOptions, Row};

use self::presence::{ColumnUse, InputFile};
use crate::input::Inputs;
use crate::rejects::Rejects;

pub use self::counts::StageCounts;
pub use self::entry::{Entry, Place, RowKind};
pub use self::group::{Group, Groups};
pub use self::json_lines::JsonLinesFile;
pub use self::limits::SortLimits;
pub use self::presence::ColumnPresence;
pub use self::snapshot::SnapshotRules;
pub use self::sortable::{SortKey, Sortable};
pub use self::sorted::Sorted;
pub use self::sorter::{SortBuffer, Sorter};
pub use self::staged::Staged;

/// With less, a worker's runs are so short that merging them costs more than the worker saves.
const MEMORY_PER_WORKER: usize = 2 << 20;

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
        self.rejects.set_version(self.version);
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let workers = (self.limits.memory / MEMORY_PER_WORKER).clamp(1, cores);
        let chunk_bytes = (self.limits.memory / 32 / workers).min(1 << 20);
        let sorter = Sorter::new(self.layout.clone(), self.limits, workers)?;
        let (sender, chunks) = crossbeam_channel::bounded(workers);
        let mut stage_counts = StageCounts::default();
        thread::scope(|scope| {
            let sorter = &sorter;
            let spawn = |chunks| scope.spawn(move || self.run_worker(&chunks, sorter.sort_buffer()));
            let workers: Vec<_> = std::iter::repeat_n(chunks, workers).map(spawn).collect();
            let worker_ended = || Error::new(Code::Internal, "a worker ended early");
            let read = inputs.read(self.files, chunk_bytes, &mut |chunk| {
                // A worker that has failed has finished. Its own error is reported below, in preference to this one.
                let healthy = !workers.iter().any(|worker| worker.is_finished());
                if !healthy {
                    return Err(worker_ended());
                }
                sender.send(chunk).map_err(|_| worker_ended())
            });
            drop(sender);
            for worker in workers {
                stage_counts.absorb(worker.join().map_err(|_| worker_ended())??);
            }
            read.map(|fingerprint| stage_counts.fingerprint = fingerprint)
        })?;
        Ok((Staged::new(sorter.finish()?), stage_counts))
    }

    fn run_worker(&self, chunks: &Receiver<Chunk>, mut sort_buffer: SortBuffer<'_, Entry>) -> Result<StageCounts> {
        let mut stage_counts = StageCounts::default();
        for chunk in chunks {
            let mut usage = vec![ColumnUse::default(); self.layout.columns.len()];
            chunk.convert(now(), &mut |mut row| {
                if let Some(record) =
                    row.record.as_mut().ok().filter(|record| self.files.mapping.tracks_presence() && !record.delete)
                {
                    ColumnUse::note(&mut usage, &record.cells);
                    self.files.mapping.keep_nulls(record);
                }
                self.stage_row(row, &mut stage_counts)?.map_or(Ok(()), |entry| sort_buffer.push(&entry))
            })?;
            stage_counts
                .presence
                .add(InputFile { name: chunk.file_name().to_owned(), has_schema: chunk.has_schema() }, usage);
            self.progress.inc(chunk.input_bytes());
        }
        sort_buffer.spill().map(|()| stage_counts)
    }

    /// Counts a row, and returns what is to be kept of it.
    fn stage_row(
        &self,
        Row { number, record, origin }: Row<'_>,
        stage_counts: &mut StageCounts,
    ) -> Result<Option<Entry>> {
        stage_counts.read += 1;
        if stage_counts.files.last_key_value().is_none_or(|(_, name)| name != origin.file) {
            stage_counts.files.insert(number, origin.file.to_owned());
        }
        let (mut record, reject) = match record {
            Ok(record) => (record, None),
            Err(Rejected { reject, key: Some(key), .. }) => (Record::of_key(key, false), Some(reject)),
            Err(Rejected { reject, key: None, .. }) => {
                stage_counts.keyless += 1;
                return self.rejects.add(number, &origin, &reject).map(|()| None);
            }
        };
        let (token, place) = (token(self.layout, &record.cells), Place { row: number, line: origin.line });
        if !self.own.holds(token) {
            stage_counts.of_other_shards += 1;
            return Ok(None);
        }
        if let Some(reject) = reject {
            self.rejects.add(number, &origin, &reject)?;
            return Ok(self.keep_rejected_keys.then_some(Entry { token, place, kind: RowKind::RejectedKey, record }));
        }
        record.version = self.version.unwrap_or(record.version);
        match &mut stage_counts.dates {
            Some(dates) => dates.add(record.version),
            None => stage_counts.dates = Some(DateSummary::of(record.version)),
        }
        if record.delete || record.expires.is_some_and(|expires| expires <= now()) {
            stage_counts.expired += u64::from(!record.delete);
            if stage_counts.deletes.len() < MOST_DELETES {
                stage_counts.deletes.push(fingerprint(self.layout, &record));
            }
        }
        Ok(Some(Entry { token, place, kind: RowKind::Row, record }))
    }
}
