//! A file of this machine, or a named pipe.

use std::fs::{File, Metadata};
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use lastword_core::error::Result;
use lastword_core::model::MICROS_PER_SECOND;
use lastword_formats::{FileBytes, Ranges};

use super::markers;
use super::source::{Input, not_seekable, unreadable};

pub struct LocalFile {
    path: PathBuf,
    name: String,
    /// From when it was found; `None` for a pipe.
    stamp: Option<Stamp>,
}

/// What changes when a file is written or replaced.
#[derive(PartialEq, Eq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Option<Self> {
        file.is_file().then(|| Self {
            inode: file.ino(),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
        })
    }
}

impl LocalFile {
    pub fn find(path: PathBuf) -> Result<Self> {
        let metadata = path.metadata().map_err(|error| unreadable(path.display(), error))?;
        Ok(Self { name: path.to_string_lossy().into_owned(), stamp: Stamp::of(&metadata), path })
    }

    fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|error| unreadable(&self.name, error))
    }
}

impl Input for LocalFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn full_name(&self) -> String {
        markers::full_name(&self.path)
    }

    fn identity(&self) -> Option<PathBuf> {
        // A pipe from the shell, such as /dev/fd/63, has no canonical path.
        Some(self.path.canonicalize().unwrap_or_else(|_| self.path.clone()))
    }

    fn size(&self) -> Option<u64> {
        self.stamp.as_ref().map(|stamp| stamp.size)
    }

    fn written_at(&self) -> Option<i64> {
        self.stamp.as_ref().map(|Stamp { modified: (seconds, _), .. }| seconds.saturating_mul(MICROS_PER_SECOND))
    }

    fn has_changed(&self) -> bool {
        self.stamp.is_some() && self.path.metadata().ok().and_then(|found| Stamp::of(&found)) != self.stamp
    }
}

impl FileBytes for LocalFile {
    fn stream(&self) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.open()?))
    }

    fn ranges(&self) -> Result<Ranges> {
        let size = self.size().ok_or_else(|| not_seekable(&self.name))?;
        let file = self.open()?;
        let fetch = move |range: Range<u64>| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())
        };
        Ok(Ranges { size, fetch: Box::new(fetch) })
    }
}
