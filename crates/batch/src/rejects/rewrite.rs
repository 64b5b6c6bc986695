//! Rewrites a rejects file after a replay, and moves the replayed lines to a file beside it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

use super::{DamagedLine, RejectedRow};

/// The two outputs of a rewrite: the lines that remain, and the lines that were replayed.
pub struct Rewrite<'a> {
    pub(super) path: &'a Path,
    pub(super) left: BufWriter<NamedTempFile>,
    pub(super) any_left: bool,
    pub(super) done: Option<BufWriter<File>>,
}

impl<'a> Rewrite<'a> {
    pub(super) fn beside(path: &'a Path) -> io::Result<Self> {
        let left = NamedTempFile::new_in(fs::canonicalize(path)?.with_file_name(""))?;
        Ok(Self { path, left: BufWriter::new(left), any_left: false, done: None })
    }

    pub(super) fn leave(&mut self, damaged: &DamagedLine) -> io::Result<()> {
        self.any_left = true;
        self.left.write_all(&damaged.bytes)?;
        self.left.write_all(b"\n")
    }

    pub(super) fn add(&mut self, rejected_row: &RejectedRow, left: bool) -> io::Result<()> {
        self.any_left |= left;
        let out: &mut dyn Write = match (left, &mut self.done) {
            (true, _) => &mut self.left,
            (false, Some(done)) => done,
            (false, none) => {
                let path = self.path.with_extension("").with_extension("replayed.jsonl");
                none.insert(BufWriter::new(open_at_new_line(&path)?))
            }
        };
        serde_json::to_writer(&mut *out, rejected_row)?;
        out.write_all(b"\n")
    }

    /// Syncs the replayed lines before it replaces the rejects file, so that a crash loses no line.
    pub(super) fn finish(self) -> io::Result<()> {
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
