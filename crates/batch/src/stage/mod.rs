//! Staging: reads the input files, and sorts their rows by token on disk.
//!
//! One thread splits the input into chunks. Workers convert the rows, and sort them into runs.
//! Nothing is written to Cassandra meanwhile, so a broken file changes nothing.

mod counts;
mod disk_errors;
mod entry;
mod group;
mod in_flight;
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
mod target;

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use crossbeam_channel::Receiver;
use indicatif::ProgressBar;
use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Part, now};
use lastword_formats::{Chunk, Chunker, FileOptions};

use self::in_flight::{InFlight, Returns};
use self::target::TargetWork;
use crate::input::Inputs;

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
pub use self::target::StageTarget;

/// With less, a worker's runs are so short that merging them costs more than the worker saves.
const MEMORY_PER_WORKER: usize = 2 << 20;

/// The staging of one load.
pub struct Stage<'a> {
    pub files: &'a Arc<FileOptions>,
    /// Each table, followed by its static columns if it has any.
    pub targets: &'a [StageTarget<'a>],
    pub limits: &'a SortLimits,
    pub progress: &'a ProgressBar,
}

impl Stage<'_> {
    /// Reads and checks every row, and answers with the rows of each target. This blocks.
    pub fn run(&self, inputs: &Inputs) -> Result<Vec<(Staged, StageCounts)>> {
        self.targets.iter().for_each(|target| target.rejects.set_version(target.version));
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let workers = (self.limits.memory / MEMORY_PER_WORKER / self.targets.len()).clamp(1, cores);
        let chunk_bytes = (self.limits.memory / 32 / workers).min(1 << 20);
        let sorter =
            |target: &StageTarget<'_>| Sorter::new(target.layout.clone(), self.limits, workers * self.targets.len());
        let sorters: Vec<Sorter<Entry>> = self.targets.iter().map(sorter).try_collect()?;
        let (sender, chunks) = crossbeam_channel::bounded(workers);
        let (mut in_flight, returns) = InFlight::new(self.limits.memory / 4);
        let mut all_counts = self.targets.iter().map(|_| StageCounts::default()).collect_vec();
        let fingerprint = thread::scope(|scope| {
            let sorters = &sorters;
            let spawn = |(chunks, returns)| scope.spawn(move || self.run_worker(&chunks, &returns, sorters));
            let workers: Vec<_> = std::iter::repeat_n((chunks, returns), workers).map(spawn).collect();
            let worker_ended = || Error::new(Code::Internal, "a worker ended early");
            let mut hand_over = |chunk: Chunk| {
                // A worker that has failed has finished. Its own error is reported below, in preference to this one.
                let healthy = !workers.iter().any(|worker| worker.is_finished());
                if !healthy || !in_flight.admit(chunk.bytes()) {
                    return Err(worker_ended());
                }
                sender.send(chunk).map_err(|_| worker_ended())
            };
            let chunker = Chunker::new(self.files, chunk_bytes, &mut hand_over).with_memory(self.limits.memory);
            let read = inputs.read_with(chunker);
            drop(sender);
            for worker in workers {
                let counts = worker.join().map_err(|_| worker_ended())??;
                all_counts.iter_mut().zip(counts).for_each(|(all, own)| all.absorb(own));
            }
            read
        })?;
        let finish = |(sorter, counts): (&Sorter<Entry>, _)| {
            Ok((Staged::new(sorter.finish()?), StageCounts { fingerprint, ..counts }))
        };
        sorters.iter().zip(all_counts).map(finish).collect()
    }

    fn run_worker(
        &self,
        chunks: &Receiver<Chunk>,
        returns: &Returns,
        sorters: &[Sorter<Entry>],
    ) -> Result<Vec<StageCounts>> {
        let work =
            self.targets.iter().zip(sorters).map(|(target, sorter)| TargetWork::new(target, sorter.sort_buffer()));
        let mut work = work.collect_vec();
        let of_table = self.targets.iter().positions(|target| target.layout.part != Part::Statics).collect_vec();
        for chunk in chunks {
            let _claim = returns.when_dropped(chunk.bytes());
            chunk.convert(now(), &mut |mut row| {
                let index = of_table[row.table];
                if work[index].stage_if_erased(&row)? {
                    return Ok(());
                }
                if self.targets[index].layout.statics.is_some() {
                    work[index + 1].stage_statics(&mut row)?;
                }
                work[index].stage(row)
            })?;
            work.iter_mut().for_each(|work| work.end_chunk(&chunk));
            self.progress.inc(chunk.input_bytes());
        }
        work.into_iter().map(TargetWork::finish).collect()
    }
}
