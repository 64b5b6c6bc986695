//! The files of a command line, each handed to the reader of its format.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::avro::read_container;
use super::parquet::{Ranges, read_parquet};
use super::paths::{self, format_of, unreadable};
use super::text::Cutter;
use super::typed::Feeder;
use super::{Chunk, Mapping, s3};
use crate::config::{BatchSettings, FileFormat};
use crate::error::{Error, Result};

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
}

/// The files of one load, in the order in which they are read.
pub struct Inputs {
    files: Vec<Input>,
}

impl Inputs {
    /// Expands folders, prefixes and globs; `-` is standard input. Nothing is read yet.
    pub fn resolve(paths: &[String], settings: &BatchSettings) -> Result<Self> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        for typed in paths {
            let sources: Vec<_> = match s3::address(typed) {
                Some(address) => s3::expand(address, &settings.s3)?.into_iter().map(Source::Object).collect(),
                None if typed == "-" => vec![Source::StandardInput],
                None => paths::expand(typed)?.into_iter().map(Source::File).collect(),
            };
            if sources.is_empty() {
                return Err(Error::Usage(format!("there is no file to read in {typed}; check the path")));
            }
            for source in sources.into_iter().filter(|source| seen.insert(source.identity())) {
                files.push(Input::of(source, settings)?);
            }
        }
        Ok(Self { files })
    }

    /// The size of all the files, unless one is a pipe.
    pub fn total_bytes(&self) -> Option<u64> {
        self.files.iter().map(|file| file.size).sum()
    }

    /// Cuts the files into chunks of about `chunk_bytes`, and answers with a digest of their content. It blocks.
    pub fn read(
        &self,
        mapping: &Arc<Mapping>,
        chunk_bytes: usize,
        each: &mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Result<u128> {
        let mut cutter = Cutter { mapping, chunk_bytes, each, rows: 0, digest: Xxh3::new() };
        for input in &self.files {
            let name = &input.name;
            match input.format {
                Some(FileFormat::Parquet) => read_parquet(Feeder::new(&mut cutter, name), input.ranges()?)?,
                Some(FileFormat::Avro) => read_container(Feeder::new(&mut cutter, name), &mut input.stream()?)?,
                format => cutter.cut(name, format, &mut input.stream()?)?,
            }
        }
        Ok(cutter.digest.digest128())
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
        let (name, size) = match &source {
            Source::StandardInput => ("standard input".to_owned(), None),
            Source::File(path) => {
                let metadata = path.metadata().map_err(|error| unreadable(path.display(), error))?;
                (path.to_string_lossy().into_owned(), metadata.is_file().then_some(metadata.len()))
            }
            Source::Object(object) => (object.url.clone(), Some(object.size())),
        };
        let format = format_of(name.as_ref()).or(settings.format);
        if format.is_none() && size.is_some() {
            return Err(Error::Usage(format!(
                "the name of {name} does not tell its format (.parquet, .avro, or one of .csv, .tsv, .jsonl, .ndjson \
                 and .json, perhaps before .gz or .zst); leave it out, or set `format` in the table's batch section"
            )));
        }
        Ok(Self { source, name, format, size })
    }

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
