//! Sorts any number of items in bounded memory.
//!
//! A full buffer is sorted and becomes a run. Reading a span of slices merges that part of every
//! run, which takes one block for each, so runs are merged beforehand if there are too many. A
//! large row is stored apart and only its key is sorted, which keeps every block small.

use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lastword_cassandra::ring::{SLICES, slice_of};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Layout, Token};
use parking_lot::{Mutex, MutexGuard};

use super::disk_errors::{disk_error, disk_remedy};
use super::limits::SortLimits;
use super::private;
use super::run::{BLOCK_BYTES, RunWriter, SortedRun};
use super::sortable::{Encoded, OVERHEAD, Sortable, encode};
use super::sorted::{LargeRows, SortFiles, Sorted};

/// Larger buffers sort no faster.
const LARGEST_BUFFER: usize = 64 << 20;
/// Well below the usual limit of 1,024 open files, for all levels together.
const MOST_RUNS: usize = 64;

/// Entries that are not yet on disk.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    index: Vec<(Token, Range<u32>)>,
}

/// One thread's buffer for adding items to a sorter. It is returned to the sorter when it is dropped.
pub struct SortBuffer<'a, T> {
    sorter: &'a Sorter<T>,
    buffer: Buffer,
}

impl<T: Sortable> SortBuffer<'_, T> {
    pub fn push(&mut self, item: &T) -> Result<()> {
        self.sorter.push(&mut self.buffer, item)
    }

    /// Writes the buffer to disk on this thread, so that [`Sorter::finish`] does not have to.
    pub fn spill(mut self) -> Result<()> {
        self.sorter.spill(&mut self.buffer)
    }
}

impl<T> Drop for SortBuffer<'_, T> {
    fn drop(&mut self) {
        lock(&self.sorter.idle).push(std::mem::take(&mut self.buffer));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock()
}

/// An external merge sort by token, which several threads can fill at once.
pub struct Sorter<T> {
    disk: Arc<SortFiles>,
    buffer_bytes: usize,
    idle: Mutex<Vec<Buffer>>,
    fan_in: usize,
    large_bytes: AtomicU64,
    large: Mutex<Vec<LargeRows>>,
    entries: AtomicU64,
    /// Runs by how many merges they have been through.
    levels: Mutex<Vec<Vec<Arc<SortedRun>>>>,
    item: PhantomData<fn(T)>,
}

impl<T: Sortable> Sorter<T> {
    /// The buffers of `threads` threads together take a third of the memory.
    pub fn new(layout: Arc<Layout>, limits: &SortLimits, threads: usize) -> Result<Self> {
        let large_rows = private::unnamed(&limits.dir).map_err(|error| {
            Error::new(
                Code::Arguments,
                format!("cannot stage in {}: {error}; {}", limits.dir.display(), disk_remedy(&error, "--stage-dir")),
            )
            .caused_by(error)
        })?;
        Ok(Self {
            disk: Arc::new(SortFiles { layout, dir: limits.dir.clone(), large_rows }),
            buffer_bytes: (limits.memory / 3 / threads).min(LARGEST_BUFFER),
            idle: Mutex::default(),
            fan_in: (limits.memory / 64 / BLOCK_BYTES).clamp(8, MOST_RUNS),
            large_bytes: AtomicU64::new(0),
            large: Mutex::new(vec![LargeRows::default(); SLICES]),
            entries: AtomicU64::new(0),
            levels: Mutex::default(),
            item: PhantomData,
        })
    }

    pub fn sort_buffer(&self) -> SortBuffer<'_, T> {
        let fresh =
            || Buffer { bytes: Vec::with_capacity(self.buffer_bytes + BLOCK_BYTES + OVERHEAD), index: Vec::new() };
        SortBuffer { sorter: self, buffer: lock(&self.idle).pop().unwrap_or_else(fresh) }
    }

    fn push(&self, buffer: &mut Buffer, item: &T) -> Result<()> {
        let (token, body) = (item.sort_key().token, item.body());
        let elsewhere = (body.len() > BLOCK_BYTES).then(|| self.large_bytes.fetch_add(body.len() as u64, Relaxed));
        if let Some(offset) = elsewhere {
            self.disk.large_rows.write_all_at(&body, offset).map_err(|error| disk_error(&self.disk.dir, &error))?;
            let slice = &mut lock(&self.large)[slice_of(token)];
            *slice = LargeRows { bytes: slice.bytes + body.len(), largest: slice.largest.max(body.len()) };
        }
        let start = buffer.bytes.len() as u32;
        encode(item, &body, &self.disk.layout, elsewhere, &mut buffer.bytes);
        buffer.index.push((token, start..buffer.bytes.len() as u32));
        if buffer.bytes.len() + size_of_val(buffer.index.as_slice()) >= self.buffer_bytes {
            self.spill(buffer)?;
        }
        Ok(())
    }

    fn spill(&self, buffer: &mut Buffer) -> Result<()> {
        if buffer.index.is_empty() {
            return Ok(());
        }
        self.entries.fetch_add(buffer.index.len() as u64, Relaxed);
        let spilled = self.write_run(buffer).and_then(|run| self.add_run(run));
        buffer.bytes.clear();
        buffer.index.clear();
        spilled.map_err(|error| disk_error(&self.disk.dir, &error))
    }

    fn write_run(&self, Buffer { bytes, index }: &mut Buffer) -> io::Result<SortedRun> {
        let at = |range: &Range<u32>| Encoded(&bytes[range.start as usize..range.end as usize]);
        index.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| at(&a.1).order(at(&b.1), &self.disk.layout)));
        let mut writer = RunWriter::create(&self.disk.dir)?;
        index.iter().try_for_each(|(_, range)| writer.push(at(range)))?;
        writer.finish()
    }

    fn add_run(&self, mut run: SortedRun) -> io::Result<()> {
        for level in 0.. {
            let mut levels = lock(&self.levels);
            if levels.len() == level {
                levels.push(Vec::new());
            }
            levels[level].push(Arc::new(run));
            if levels[level].len() <= self.fan_in {
                break;
            }
            let full = std::mem::take(&mut levels[level]);
            drop(levels);
            run = self.disk.merge(&full)?;
        }
        Ok(())
    }

    /// Returns everything that has been pushed, sorted. No [`SortBuffer`] may still be in use.
    pub fn finish(&self) -> Result<Sorted<T>> {
        let buffers = std::mem::take(&mut *lock(&self.idle));
        buffers.into_iter().try_for_each(|mut buffer| self.spill(&mut buffer))?;
        let mut runs = std::mem::take(&mut *lock(&self.levels)).concat();
        while runs.len() > self.fan_in {
            runs.sort_by_key(|run| std::cmp::Reverse(run.bytes()));
            let smallest = runs.split_off((self.fan_in - 1).max(runs.len() - self.fan_in));
            runs.push(Arc::new(self.disk.merge(&smallest).map_err(|error| disk_error(&self.disk.dir, &error))?));
        }
        Ok(Sorted {
            item: PhantomData,
            disk: self.disk.clone(),
            runs,
            large: lock(&self.large).clone(),
            entries: self.entries.swap(0, Relaxed),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use itertools::Itertools;
    use rand::prelude::*;

    use super::*;
    use crate::stage::{Entry, Place, RowKind};
    use lastword_cassandra::ring::Slices;
    use lastword_core::model::{Cell, Channel, Column, ColumnKind, CqlType, OwnColumns, Record, Version};

    #[test]
    fn any_memory_gives_ring_order_with_each_winner_first() {
        let column = |cql_type, kind| Column { name: String::new(), cql_type, kind };
        let columns = vec![
            column(CqlType::BigInt, ColumnKind::Partition),
            column(CqlType::Int, ColumnKind::Clustering { descending: true }),
            column(CqlType::Blob, ColumnKind::Regular),
        ];
        let layout = Arc::new(Layout::new("a.b".parse().unwrap(), columns, OwnColumns::default()));
        let mut random = StdRng::seed_from_u64(3);
        let tokens: Vec<Token> = (0..40).map(|_| random.random()).chain([i64::MIN, i64::MAX]).map(Token::new).collect();
        let made = (0..3_000).map(|row| {
            let (token, clustering) = (*tokens.choose(&mut random).unwrap(), random.random_range(-3..3_i32));
            let blob = vec![row as u8; if row % 500 == 0 { 3 * BLOCK_BYTES } else { row % 40 }];
            let record = Record {
                fails_filter: false,
                is_backdated: false,
                statics: None,
                version: Version::from_micros(random.random_range(0..3)),
                channel: Channel::Batch,
                delete: random.random(),
                expires: random.random_bool(0.5).then_some(0),
                cells: [&token.get().to_be_bytes()[..], &clustering.to_be_bytes(), &blob]
                    .into_iter()
                    .map(Cell::Value)
                    .collect(),
            };
            let kind = [RowKind::Row, RowKind::RejectedKey][row % 2];
            let order = (token, Reverse(clustering), row % 2, Reverse((record.version, row)));
            (order, Entry { token, place: Place { row: row as u64, line: 7 }, kind, record })
        });
        let made = made.collect_vec();
        let expected = made.iter().sorted_by_key(|(order, _)| *order).map(|(_, entry)| entry.clone()).collect_vec();

        for memory in [6_000, 100_000, 1 << 30] {
            let sorter = Sorter::new(layout.clone(), &SortLimits { memory, dir: std::env::temp_dir() }, 1).unwrap();
            made.iter().for_each(|(_, entry)| sorter.sort_buffer().push(entry).unwrap());
            let sorted = sorter.finish().unwrap();
            assert!(sorted.runs.len() <= 8);
            let parts = (0..7).flat_map(|part| sorted.read(&Slices::ALL.part(part, 7)).unwrap());
            assert!(parts.map(Result::unwrap).eq(expected.iter().cloned()), "memory {memory}");
        }
    }
}
