//! The files of a command line, each handed to the reader of its format.

mod manifest;
mod markers;
mod paths;
mod s3;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use self::manifest::Manifest;
use self::markers::Listing;
use self::paths::unreadable;
pub use self::survey::{Plain, Survey, first_rows};
use lastword_core::config::{BatchSettings, FileFormat, S3Settings};
use lastword_core::error::{Code, Error, Result};
use lastword_formats::{Chunk, Cutter, FileBytes, FileMapping, Ranges, format_of};

enum Source {
    StandardInput,
    File(PathBuf),
    Object(s3::Object),
}

struct Input {
    source: Source,
    name: String,
    /// `None` where the first byte has to tell.
    format: Option<FileFormat>,
    /// `None` for a pipe.
    size: Option<u64>,
    /// That of a local file, when it was found.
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

/// The files of one load, in the order in which they are read.
pub struct Inputs {
    files: Vec<Input>,
    whole: bool,
}

impl Inputs {
    /// Expands folders, prefixes and globs; `-` is standard input. Nothing is read yet but a manifest.
    pub fn resolve(paths: &[String], settings: &BatchSettings, s3: &S3Settings) -> Result<Self> {
        let (mut files, mut manifests) = (Vec::new(), Vec::new());
        let (mut seen, mut around) = (HashSet::new(), Listing::default());
        for typed in paths {
            let sources: Vec<_> = match s3::address(typed) {
                Some(address) => {
                    s3::expand(address, s3, settings.format, &mut around)?.into_iter().map(Source::Object).collect()
                }
                None if typed == "-" => vec![Source::StandardInput],
                None => paths::expand(typed, settings.format, &mut around)?.into_iter().map(Source::File).collect(),
            };
            if sources.is_empty() {
                around.refuse_unfinished()?;
                return Err(Error::new(Code::NoInput, format!("there is no file to read in {typed}; check the path")));
            }
            for source in sources.into_iter().filter(|source| seen.insert(source.identity())) {
                let input = Input::of(source, settings)?;
                match input.manifest()? {
                    Some(manifest) => manifests.push(manifest),
                    None => files.push(input),
                }
            }
        }
        around.refuse_unfinished()?;
        files.iter().try_for_each(Input::check_format)?;
        if manifests.is_empty() {
            let whole = around.vouches_for(&files.iter().map(Input::full_name).collect());
            return Ok(Self { files, whole });
        }
        let found: Vec<_> = files.iter().map(|file| (file.name.as_str(), file.size)).collect();
        Manifest::check(&manifests, &found).map_err(|cause| {
            Error::new(
                Code::UnfinishedExport,
                format!(
                    "{cause}; nothing was written. Give the manifest together with all the files of its export and no \
                 others, or leave it out"
                ),
            )
        })?;
        Ok(Self { files, whole: true })
    }

    /// Whether a `_SUCCESS` marker or a manifest shows that these are all the files of a finished export.
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.name.as_str())
    }

    /// The size of all the files, unless one is a pipe.
    pub fn total_bytes(&self) -> Option<u64> {
        self.files.iter().map(|file| file.size).sum()
    }

    /// Cuts the files into chunks of about `chunk_bytes`, and answers with a digest of their content. It blocks.
    pub fn read(
        &self,
        mapping: &Arc<FileMapping>,
        chunk_bytes: usize,
        each: &mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Result<u128> {
        let mut cutter = Cutter { mapping, chunk_bytes, each, rows: 0, digest: Xxh3::new() };
        let read = self.files.iter().try_for_each(|input| cutter.read(&input.name, input.format, input));
        // A file that is still being written may well look damaged, so this cause comes first.
        if let Some(Input { name, .. }) = self.files.iter().find(|input| input.has_changed()) {
            return Err(Error::new(
                Code::UnfinishedExport,
                format!(
                    "{name} has changed while the input was read; nothing was written. Load it when its export has ended"
                ),
            ));
        }
        read.map(|()| cutter.digest.digest128())
    }
}

impl Source {
    /// The same for two names of one file.
    fn identity(&self) -> Option<PathBuf> {
        match self {
            Self::StandardInput => None,
            // A pipe from the shell, such as /dev/fd/63, has no canonical path.
            Self::File(path) => Some(path.canonicalize().unwrap_or_else(|_| path.clone())),
            Self::Object(object) => Some(PathBuf::from(&object.url)),
        }
    }
}

impl Input {
    fn of(source: Source, settings: &BatchSettings) -> Result<Self> {
        let (name, size, stamp) = match &source {
            Source::StandardInput => ("standard input".to_owned(), None, None),
            Source::File(path) => {
                let metadata = path.metadata().map_err(|error| unreadable(path.display(), error))?;
                (
                    path.to_string_lossy().into_owned(),
                    metadata.is_file().then_some(metadata.len()),
                    Stamp::of(&metadata),
                )
            }
            Source::Object(object) => (object.url.clone(), Some(object.size()), None),
        };
        let format = format_of(name.as_ref()).or(settings.unnamed_format());
        Ok(Self { source, name, format, size, stamp })
    }

    fn check_format(&self) -> Result<()> {
        let Self { name, format, size, .. } = self;
        if format.is_none() && size.is_some() {
            return Err(Error::new(
                Code::NoInput,
                format!(
                    "the name of {name} does not tell its format (.parquet, .avro, or one of .csv, .tsv, .jsonl, .ndjson \
                 and .json, perhaps before .gz or .zst); leave it out, or set `format` in the table's batch section"
                ),
            ));
        }
        Ok(())
    }

    fn manifest(&self) -> Result<Option<Manifest>> {
        let may_be = self.size.is_some() && Manifest::may_be_named(&self.name);
        Ok(if may_be { Manifest::read(self.stream()?) } else { None })
    }

    fn full_name(&self) -> String {
        match &self.source {
            Source::File(path) => markers::full_name(path),
            Source::StandardInput | Source::Object(_) => self.name.clone(),
        }
    }

    fn has_changed(&self) -> bool {
        match &self.source {
            Source::File(path) if self.stamp.is_some() => {
                path.metadata().ok().and_then(|found| Stamp::of(&found)) != self.stamp
            }
            Source::Object(object) => object.was_replaced(),
            Source::File(_) | Source::StandardInput => false,
        }
    }
}

impl FileBytes for Input {
    fn stream(&self) -> Result<Box<dyn Read + '_>> {
        Ok(match &self.source {
            Source::StandardInput => Box::new(std::io::stdin().lock()),
            Source::File(path) => Box::new(File::open(path).map_err(|error| unreadable(&self.name, error))?),
            Source::Object(object) => Box::new(object.reader()),
        })
    }

    fn ranges(&self) -> Result<Ranges> {
        match (&self.source, self.size) {
            (Source::File(path), Some(size)) => {
                let file = File::open(path).map_err(|error| unreadable(&self.name, error))?;
                let fetch = move |range: std::ops::Range<u64>| {
                    let mut bytes = vec![0; (range.end - range.start) as usize];
                    file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())
                };
                Ok(Ranges { size, fetch: Box::new(fetch) })
            }
            (Source::Object(object), Some(size)) => {
                let object = object.clone();
                Ok(Ranges { size, fetch: Box::new(move |range| object.fetch(range)) })
            }
            _ => Err(unreadable(&self.name, "Parquet is read from its end, so it cannot be piped; name the file")),
        }
    }
}
