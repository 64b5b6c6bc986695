//! Several runs read as one, in ring order.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use super::entry::{Encoded, Entry};
use super::run::{Cursor, Run, RunWriter};
use super::snapshot::SnapshotRules;
use lastword_cassandra::ring::Slices;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::Layout;

/// What writing and reading have in common.
pub struct Disk {
    pub layout: Arc<Layout>,
    pub dir: PathBuf,
    pub large_rows: File,
}

pub fn disk_error(dir: &Path, error: &io::Error) -> Error {
    Error::new(Code::Disk, format!("cannot stage in {}: {error}; {}", dir.display(), disk_remedy(error, "--stage-dir")))
}

/// What to do about a file that cannot be made or written. `place` says how the user can put it elsewhere.
pub fn disk_remedy(error: &io::Error, place: &str) -> String {
    match Errno::from_io_error(error) {
        Some(Errno::MFILE | Errno::NFILE) => "allow more open files, as with `ulimit -n`".into(),
        Some(Errno::FBIG) => format!("allow larger files, as with `ulimit -f`, or name another {place}"),
        Some(Errno::NOSPC | Errno::DQUOT) => format!("make room there, or name another {place}"),
        _ => format!("check that it is there and can be written, or name another {place}"),
    }
}

impl Disk {
    fn decode(&self, entry: Encoded<'_>) -> io::Result<Entry> {
        entry.decode(|offset, length| {
            let mut cells = vec![0; length];
            self.large_rows.read_exact_at(&mut cells, offset).map(|()| cells)
        })
    }

    pub fn merge(self: &Arc<Self>, runs: &[Arc<Run>]) -> io::Result<Run> {
        let mut entries = Entries::open(self, runs, &Slices::ALL)?;
        let mut writer = RunWriter::create(&self.dir)?;
        while entries.take_next(|entry| writer.push(entry))?.is_some() {}
        writer.finish()
    }
}

/// The rows of one slice that are stored apart.
#[derive(Clone, Copy, Default)]
pub struct Large {
    pub bytes: usize,
    pub largest: usize,
}

/// Entries on disk, ready to be read by slice.
#[derive(Clone)]
pub struct Sorted {
    pub(super) disk: Arc<Disk>,
    pub(super) runs: Vec<Arc<Run>>,
    pub entries: u64,
    /// By slice.
    pub(super) large: Vec<Large>,
    pub(super) snapshot: Option<Arc<SnapshotRules>>,
}

impl Sorted {
    /// From now on its rows are read by these rules.
    pub fn into_snapshot(self, rules: SnapshotRules) -> Self {
        Self { snapshot: Some(Arc::new(rules)), ..self }
    }

    /// The size of the largest row of some slices, if their large rows together take more than `tolerated`; else 0.
    pub fn large_rows(&self, slices: &Slices, tolerated: usize) -> usize {
        let large = self.large[slices.0.clone()].iter();
        let crowded = large.clone().map(|slice| slice.bytes).sum::<usize>() > tolerated;
        large.map(|slice| slice.largest).max().filter(|_| crowded).unwrap_or(0)
    }

    /// The entries of some slices, in ring order. Reading blocks.
    pub fn read(&self, slices: &Slices) -> Result<Entries> {
        let entries = Entries::open(&self.disk, &self.runs, slices);
        let entries = entries.map_err(|error| disk_error(&self.disk.dir, &error))?;
        Ok(Entries { snapshot: self.snapshot.clone(), ..entries })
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

pub struct Entries {
    disk: Arc<Disk>,
    heads: BinaryHeap<Head>,
    snapshot: Option<Arc<SnapshotRules>>,
}

impl Entries {
    fn open(disk: &Arc<Disk>, runs: &[Arc<Run>], slices: &Slices) -> io::Result<Self> {
        let cursors = runs.iter().filter_map(|run| Cursor::open(run.clone(), slices).transpose());
        let heads = cursors.map(|cursor| Ok(Head(cursor?, disk.layout.clone()))).collect::<io::Result<_>>()?;
        Ok(Self { disk: disk.clone(), heads, snapshot: None })
    }

    fn take_next<T>(&mut self, take: impl FnOnce(Encoded<'_>) -> io::Result<T>) -> io::Result<Option<T>> {
        let Some(mut head) = self.heads.peek_mut() else { return Ok(None) };
        let taken = take(head.0.current())?;
        if !head.0.advance()? {
            PeekMut::pop(head);
        }
        Ok(Some(taken))
    }

    /// Completes a snapshot's row, and fails if the next one contradicts it.
    fn in_snapshot(&self, mut entry: Entry) -> Result<Entry> {
        let Some(rules) = &self.snapshot else { return Ok(entry) };
        rules.complete(&mut entry.record);
        let next = self.heads.peek().map(|head| head.0.current());
        let Some(next) = next.filter(|next| SnapshotRules::ties(&entry, *next, &self.disk.layout)) else {
            return Ok(entry);
        };
        let mut earlier = self.disk.decode(next).map_err(|error| disk_error(&self.disk.dir, &error))?;
        rules.complete(&mut earlier.record);
        if earlier.record == entry.record { Ok(entry) } else { Err(rules.refusal(earlier.place, entry.place)) }
    }
}

impl Iterator for Entries {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Result<Entry>> {
        let disk = self.disk.clone();
        let taken = self.take_next(|entry| disk.decode(entry)).map_err(|error| disk_error(&disk.dir, &error));
        Some(taken.transpose()?.and_then(|entry| self.in_snapshot(entry)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_disk_is_told_to_make_room() {
        for (errno, remedy) in [(Errno::MFILE, "ulimit -n"), (Errno::FBIG, "ulimit -f"), (Errno::NOSPC, "make room")] {
            let said = disk_error("stage".as_ref(), &errno.into()).to_string();
            assert!(said.contains(remedy) && said.contains("room") == (errno == Errno::NOSPC), "{said}");
        }
    }
}
