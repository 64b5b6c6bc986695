//! Takes the rows of erased keys out of the files that loads and replays have left in a folder.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::erasures::ErasedKeys;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::Cells;
use lastword_formats::{FileOptions, Rereader};
use serde::Serialize;
use tempfile::NamedTempFile;

use super::KeyList;
use crate::rejects::RejectedRow;
use crate::swept::SweptRow;

/// A file that had lines of erased keys, or may still have.
#[derive(Debug, Serialize)]
pub struct ScrubbedFile {
    pub path: PathBuf,
    pub removed: u64,
    /// The lines whose key cannot be read, which stay.
    pub unreadable: u64,
}

/// Says whether a line is of an erased key, or `None` if its key cannot be read.
type Judge<'a> = Box<dyn FnMut(&[u8]) -> Option<bool> + 'a>;

/// Every file is tried, even if one fails.
pub fn scrub(folder: &Path, tables: &[Arc<Table>], keys: &KeyList, report: &mut Vec<ScrubbedFile>) -> Result<()> {
    if !folder.exists() {
        return Ok(());
    }
    let paths = folder.read_dir().and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect());
    let paths: Vec<PathBuf> = paths.map_err(|error| failed(folder, &error))?;
    // Each source has its own copy of the log, and only the first has been read.
    let (erased, mut ended) = (tables[0].erased_keys(), Ok(()));
    for (path, table) in paths.iter().sorted().cartesian_product(tables) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let own = name.strip_prefix(&format!("{}.{}-", table.name.keyspace, table.name.within_keyspace()));
        let judge = match own {
            Some(name) if name.contains(".swept.jsonl") || name.contains(".dry-run.jsonl") => {
                of_swept_rows(table, &erased, keys)
            }
            Some(name) if name.contains(".rejects.jsonl") || name.contains(".replayed.jsonl") => {
                of_rejected_rows(table, &erased)?
            }
            _ => continue,
        };
        let found = scrub_file(path, judge);
        ended = ended.and(found.map(|file| report.extend((file.removed + file.unreadable > 0).then_some(file))));
    }
    ended
}

fn of_rejected_rows<'a>(table: &'a Table, erased: &'a ErasedKeys) -> Result<Judge<'a>> {
    let options = FileOptions::new(table.snapshot_mapping(None)?, &table.settings);
    let mut reader = Rereader::new(options, &table.settings.batch);
    Ok(Box::new(move |line| {
        let key = RejectedRow::parse(line.to_vec()).ok()?.ok()?.key(&mut reader, table)?;
        Some(erased.has(&table.layout, &key))
    }))
}

/// A partition's static columns follow its rows in the file. They go if only erased rows can have had them.
fn of_swept_rows<'a>(table: &'a Table, erased: &'a ErasedKeys, keys: &KeyList) -> Judge<'a> {
    let layout = &table.layout;
    let partition_of = |key: &Cells| key.prefix(layout.partition_len).to_vec();
    let mut emptied: HashSet<Vec<u8>> =
        keys.iter().filter(|_| layout.statics.is_some()).map(|key| partition_of(&key)).collect();
    Box::new(move |line| {
        let row: SweptRow = serde_json::from_slice(line).ok()?;
        if let Some(statics) = layout.statics.as_ref().filter(|statics| row.table == Some(statics.name.to_string())) {
            return Some(emptied.contains(statics.key_from_json(&row.key).ok()?.as_bytes()));
        }
        let key = layout.key_from_json(&row.key).ok()?;
        let is_erased = erased.has(layout, &key);
        if !is_erased {
            emptied.remove(key.prefix(layout.partition_len));
        }
        Some(is_erased)
    })
}

fn scrub_file(path: &Path, judge: Judge<'_>) -> Result<ScrubbedFile> {
    let file = File::open(path).map_err(|error| failed(path, &error))?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        let cause = format!("the rows are erased, but {} is in use by a load or a replay", path.display());
        return Err(Error::new(Code::InUse, format!("{cause}; run this again when that has ended")));
    }
    rewrite(path, &file, judge).map_err(|error| failed(path, &error))
}

fn rewrite(path: &Path, file: &File, mut judge: Judge<'_>) -> io::Result<ScrubbedFile> {
    let real_path = fs::canonicalize(path)?;
    let mut kept = BufWriter::new(NamedTempFile::new_in(real_path.with_file_name(""))?);
    let (mut found, mut any_kept) = (ScrubbedFile { path: path.to_owned(), removed: 0, unreadable: 0 }, false);
    for line in BufReader::new(file).split(b'\n').filter_ok(|line| !line.trim_ascii().is_empty()) {
        let line = line?;
        let is_erased = judge(&line);
        found.unreadable += u64::from(is_erased.is_none());
        if is_erased == Some(true) {
            found.removed += 1;
        } else {
            any_kept = true;
            kept.write_all(&line)?;
            kept.write_all(b"\n")?;
        }
    }
    if found.removed > 0 && any_kept {
        let kept = kept.into_inner()?;
        kept.as_file().sync_all()?;
        kept.persist(real_path)?;
    } else if found.removed > 0 {
        fs::remove_file(real_path)?;
    }
    Ok(found)
}

fn failed(path: &Path, error: &io::Error) -> Error {
    Error::new(
        Code::Disk,
        format!(
            "the rows are erased, but {} cannot be scrubbed: {error}; correct that, and run this again",
            path.display()
        ),
    )
}
