//! The paths of a command line to the files that they mean.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::MatchOptions;
use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

use super::text::Cutter;
use super::unpack::Compression;
use super::{Chunk, Mapping};
use crate::config::{BatchSettings, FileFormat};
use crate::error::{Error, Result};

#[derive(Debug)]
struct Input {
    /// `None` for standard input.
    path: Option<PathBuf>,
    /// `None` where the first byte has to tell.
    format: Option<FileFormat>,
    /// `None` for a pipe.
    size: Option<u64>,
}

/// The files of one load, in the order in which they are read.
#[derive(Debug)]
pub struct Inputs {
    files: Vec<Input>,
}

impl Inputs {
    /// Expands folders and globs; `-` is standard input. Nothing is opened yet.
    pub fn resolve(paths: &[String], settings: &BatchSettings) -> Result<Self> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        for typed in paths {
            if typed == "-" {
                if seen.insert(None) {
                    files.push(Input { path: None, format: settings.format, size: None });
                }
                continue;
            }
            for path in expand(typed)? {
                // A pipe from the shell, such as /dev/fd/63, has no canonical path.
                if seen.insert(Some(path.canonicalize().unwrap_or_else(|_| path.clone()))) {
                    files.push(Input::at(path, settings)?);
                }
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
        for Input { path, format, .. } in &self.files {
            match path {
                None => cutter.cut("standard input", *format, &mut std::io::stdin().lock())?,
                Some(path) => {
                    let mut file = File::open(path).map_err(|error| unreadable(path.display(), error))?;
                    cutter.cut(&path.to_string_lossy(), *format, &mut file)?;
                }
            }
        }
        Ok(cutter.digest.digest128())
    }
}

impl Input {
    fn at(path: PathBuf, settings: &BatchSettings) -> Result<Self> {
        let metadata = path.metadata().map_err(|error| unreadable(path.display(), error))?;
        let (format, size) = (format_of(&path).or(settings.format), metadata.is_file().then_some(metadata.len()));
        if format.is_none() && size.is_some() {
            return Err(Error::Usage(format!(
                "the name of {} does not tell its format (.csv, .tsv, .jsonl, .ndjson or .json, perhaps before .gz or \
                 .zst); leave it out, or set `format` in the table's batch section",
                path.display()
            )));
        }
        Ok(Self { path: Some(path), format, size })
    }
}

fn format_of(path: &Path) -> Option<FileFormat> {
    let path = if Compression::of(path).is_some() { Path::new(path.file_stem()?) } else { path };
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "csv" => Some(FileFormat::Csv),
        "tsv" => Some(FileFormat::Tsv),
        "jsonl" | "ndjson" | "json" => Some(FileFormat::Jsonl),
        _ => None,
    }
}

/// The files that one argument names: at least one.
fn expand(typed: &str) -> Result<Vec<PathBuf>> {
    let roots = match Path::new(typed).metadata() {
        Ok(_) => vec![PathBuf::from(typed)],
        Err(_) if typed.contains(['*', '?', '[']) => {
            let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
            let matches = glob::glob_with(typed, options).map_err(|error| unreadable(typed, error))?;
            let matches = matches.filter(|path| !path.as_ref().is_ok_and(|path| is_marker(path)));
            matches.collect::<Result<_, _>>().map_err(|error| unreadable(typed, error))?
        }
        Err(error) => return Err(unreadable(typed, error)),
    };
    let mut files = Vec::new();
    for root in roots {
        if !root.is_dir() {
            files.push(root);
            continue;
        }
        let entries = WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| {
            entry.depth() == 0 || !(entry.file_name().as_encoded_bytes().starts_with(b".") || is_marker(entry.path()))
        });
        for entry in entries {
            let entry = entry.map_err(|error| unreadable(root.display(), error))?;
            if !entry.file_type().is_dir() {
                files.push(entry.into_path());
            }
        }
    }
    if files.is_empty() {
        return Err(Error::Usage(format!("there is no file to read in {typed}; check the path")));
    }
    Ok(files)
}

/// What Spark and Hadoop leave beside their output, such as `_SUCCESS` and `_temporary`.
fn is_marker(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_")) && format_of(path).is_none()
}

fn unreadable(path: impl Display, error: impl Display) -> Error {
    Error::Usage(format!("cannot read {path}: {error}"))
}
