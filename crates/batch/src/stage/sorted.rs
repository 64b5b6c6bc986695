//! Several runs read as one, in ring order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use lastword_cassandra::ring::Slices;
use lastword_core::error::Result;
use lastword_core::model::Layout;

use super::disk_errors::disk_error;
use super::run::{Cursor, RunWriter, SortedRun};
use super::sortable::{Encoded, Sortable};

/// The layout and the files that the sorter shares with the readers of its output.
pub struct SortFiles {
    pub layout: Arc<Layout>,
    pub dir: PathBuf,
    pub large_rows: File,
}

impl SortFiles {
    fn decode<T: Sortable>(&self, item: Encoded<'_>) -> io::Result<T> {
        let body = match item.elsewhere() {
            None => item.body().to_vec(),
            Some((offset, length)) => {
                let mut body = vec![0; length];
                self.large_rows.read_exact_at(&mut body, offset)?;
                body
            }
        };
        T::decode(item.sort_key(), item.fields(), body).ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    pub fn merge(&self, runs: &[Arc<SortedRun>]) -> io::Result<SortedRun> {
        let mut entries = Heads::open(self, runs, &Slices::ALL)?;
        let mut writer = RunWriter::create(&self.dir)?;
        while entries.take_next(|entry| writer.push(entry))?.is_some() {}
        writer.finish()
    }
}

/// The sizes of one slice's large rows, which are stored in a separate file.
#[derive(Clone, Copy, Default)]
pub struct LargeRows {
    pub bytes: usize,
    pub largest: usize,
}

/// Items on disk, ready to be read by slice.
pub struct Sorted<T> {
    pub(super) disk: Arc<SortFiles>,
    pub(super) runs: Vec<Arc<SortedRun>>,
    pub entries: u64,
    /// By slice.
    pub(super) large: Vec<LargeRows>,
    pub(super) item: PhantomData<fn() -> T>,
}

impl<T> Sorted<T> {
    /// The size of the largest row of some slices, if their large rows together take more than `tolerated`; else 0.
    pub fn large_rows(&self, slices: &Slices, tolerated: usize) -> usize {
        let large = self.large[slices.0.clone()].iter();
        let crowded = large.clone().map(|slice| slice.bytes).sum::<usize>() > tolerated;
        large.map(|slice| slice.largest).max().filter(|_| crowded).unwrap_or(0)
    }

    /// The entries of some slices, in ring order. Reading blocks.
    pub fn read(&self, slices: &Slices) -> Result<Items<T>> {
        let heads = Heads::open(&self.disk, &self.runs, slices).map_err(|error| disk_error(&self.disk.dir, &error))?;
        Ok(Items { disk: self.disk.clone(), heads, item: PhantomData })
    }
}

/// A cursor that orders itself so that a heap gives the lowest entry first.
struct Head(Cursor, Arc<Layout>);

impl Ord for Head {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.current().order(self.0.current(), &self.1)
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head {}

/// The next item of each run.
struct Heads(BinaryHeap<Head>);

impl Heads {
    fn open(disk: &SortFiles, runs: &[Arc<SortedRun>], slices: &Slices) -> io::Result<Self> {
        let cursors = runs.iter().filter_map(|run| Cursor::open(run.clone(), slices).transpose());
        cursors.map(|cursor| Ok(Head(cursor?, disk.layout.clone()))).collect::<io::Result<_>>().map(Self)
    }

    fn take_next<T>(&mut self, take: impl FnOnce(Encoded<'_>) -> io::Result<T>) -> io::Result<Option<T>> {
        let Some(mut head) = self.0.peek_mut() else { return Ok(None) };
        let taken = take(head.0.current())?;
        if !head.0.advance()? {
            PeekMut::pop(head);
        }
        Ok(Some(taken))
    }
}

/// The items of some slices, in ring order.
pub struct Items<T> {
    disk: Arc<SortFiles>,
    heads: Heads,
    item: PhantomData<fn() -> T>,
}

impl<T: Sortable> Items<T> {
    /// The next item, if it has the same key, class and version as `item`. It is not taken.
    pub(super) fn peek_tie(&self, item: &T) -> Result<Option<T>> {
        let Some(next) = self.heads.0.peek().map(|head| head.0.current()) else { return Ok(None) };
        let (ours, theirs) = (item.sort_key(), next.sort_key());
        let ties = (ours.token, ours.class, ours.version) == (theirs.token, theirs.class, theirs.version)
            && self.disk.layout.order_keys(&item.body(), next.body()).is_eq();
        if !ties {
            return Ok(None);
        }
        self.disk.decode(next).map(Some).map_err(|error| disk_error(&self.disk.dir, &error))
    }
}

impl<T: Sortable> Iterator for Items<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let taken = self.heads.take_next(|item| self.disk.decode(item));
        taken.map_err(|error| disk_error(&self.disk.dir, &error)).transpose()
    }
}
