//! Files to slices of the token ring, on disk.
//!
//! One thread splits the input into chunks. Workers convert the rows, and sort them into runs.
//! Nothing is written to Cassandra meanwhile, so a broken file changes nothing.

mod entry;
mod group;
mod journal;
mod rejects;
mod run;
mod slices;
mod sorter;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use crossbeam_channel::Receiver;
use indicatif::ProgressBar;

pub use entry::{Entry, Place};
pub use group::{Group, Groups};
pub use rejects::Rejects;
pub use slices::Slices;
pub use sorter::{Sorted, Sorter};

use crate::error::{Error, Result};
use crate::format::{Chunk, Inputs, Mapping};
use crate::model::{Layout, Version, now};
use crate::store::token;

const MOST_WORKERS: usize = 8;

/// The memory and the folder that a load may use.
#[derive(Debug, Clone)]
pub struct Room {
    pub memory: usize,
    pub dir: PathBuf,
}

/// What staging has learned of the rows.
#[derive(Debug, Default)]
pub struct Tally {
    pub read: u64,
    /// The highest version of a staged row.
    pub newest: Option<Version>,
    /// Each file's name, by the number of its first row.
    files: BTreeMap<u64, String>,
}

impl Tally {
    /// The file that a row came from.
    pub fn file(&self, place: Place) -> &str {
        self.files.range(..=place.row).next_back().map_or("", |(_, name)| name)
    }
}

/// The staging of one load.
pub struct Stage<'a> {
    pub layout: &'a Arc<Layout>,
    pub mapping: &'a Arc<Mapping>,
    pub room: &'a Room,
    pub rejects: &'a Rejects,
    pub progress: &'a ProgressBar,
}

impl Stage<'_> {
    /// Reads and checks every row. This blocks.
    pub fn run(&self, inputs: &Inputs) -> Result<(Sorted, Tally)> {
        let workers = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_WORKERS);
        let chunk_bytes = (self.room.memory / 32 / workers).min(1 << 20);
        let sorter = Sorter::new(self.layout.clone(), self.room)?;
        let tally = Mutex::new(Tally::default());
        let (sender, chunks) = crossbeam_channel::bounded(workers);
        thread::scope(|scope| {
            let (sorter, tally) = (&sorter, &tally);
            let spawn = |chunks| scope.spawn(move || self.work(&chunks, sorter, workers, tally));
            let workers: Vec<_> = std::iter::repeat_n(chunks, workers).map(spawn).collect();
            let gone = || Error::Failed("a worker ended early".into());
            let read = inputs.read(self.mapping, chunk_bytes, &mut |chunk| {
                // A worker that has failed is finished, and has the better error.
                let healthy = !workers.iter().any(|worker| worker.is_finished());
                healthy.then(|| sender.send(chunk).ok()).flatten().ok_or_else(gone)
            });
            drop(sender);
            workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| gone())?)?;
            read
        })?;
        Ok((sorter.finish()?, tally.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }

    fn work(&self, chunks: &Receiver<Chunk>, sorter: &Sorter, workers: usize, tally: &Mutex<Tally>) -> Result<()> {
        let mut buffer = sorter.buffer(workers);
        let mut files = BTreeMap::<u64, String>::new();
        let (mut read, mut newest) = (0, None);
        for chunk in chunks {
            chunk.convert(now(), &mut |row| {
                read += 1;
                if files.last_key_value().is_none_or(|(_, name)| name != row.origin.file) {
                    files.insert(row.number, row.origin.file.to_owned());
                }
                let place = Place { row: row.number, line: row.origin.line };
                match row.record {
                    Ok(record) => {
                        newest = newest.max(Some(record.version));
                        sorter.push(&mut buffer, &Entry { token: token(self.layout, &record.cells), place, record })
                    }
                    Err(rejected) => self.rejects.add(row.number, &row.origin, &rejected.reject),
                }
            })?;
            self.progress.inc(chunk.input_bytes());
        }
        let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
        tally.read += read;
        tally.newest = tally.newest.max(newest);
        tally.files.append(&mut files);
        drop(tally);
        sorter.spill(&mut buffer)
    }
}
