//! Finds and lists the rejects files of a table.

use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use lastword_cassandra::replay::RejectGroups;
use lastword_cassandra::store::Store;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use serde::Serialize;

use super::loaded::RejectsLoaded;
use super::{DamagedLine, RejectedRow};

const SUFFIX: &str = ".rejects.jsonl";

/// One rejects file, as `lastword rejects list` shows it.
#[derive(Serialize)]
pub struct ListedFile {
    pub path: PathBuf,
    pub rows: u64,
    /// Whether its load went on to write. If not, a replay skips it.
    pub loaded: bool,
}

/// A table's files in a folder, oldest first; or the one file that `place` names.
pub fn find(place: Option<&Path>, table: &TableName) -> Result<Vec<PathBuf>> {
    let Some(place) = place.filter(|place| place.exists()) else { return Ok(Vec::new()) };
    let prefix = format!("{}.{}-", table.keyspace, table.within_keyspace());
    let is_own = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(&prefix) && name.ends_with(SUFFIX)
    };
    if place.is_dir() {
        let paths = place.read_dir().and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect());
        let paths: Vec<PathBuf> = paths.map_err(|error| unreadable(place, &error))?;
        // A file's name only has the second in which its load began, so the files are ordered by their first row.
        let dated =
            |path: PathBuf| Ok::<_, Error>((first_row(&path)?.map(|rejected_row| rejected_row.rejected_at), path));
        let dated: Vec<_> = paths.into_iter().filter(is_own).map(dated).try_collect()?;
        return Ok(dated.into_iter().sorted().map(|(_, path)| path).collect());
    }
    let path = Some(place.to_owned()).filter(is_own).ok_or_else(|| {
        Error::new(
            Code::NoInput,
            format!("{} is no rejects file of {table}; those are named {prefix}*{SUFFIX}", place.display()),
        )
    })?;
    Ok(vec![path])
}

/// Counts the rows of one rejects file, and adds their reasons to `groups`.
pub async fn list(store: &Store, table: &TableName, path: PathBuf, groups: &mut RejectGroups) -> Result<ListedFile> {
    let mut rows = 0;
    for line in RejectedRow::read(&path)? {
        match line? {
            (_, Ok(rejected_row)) => {
                groups.add(&rejected_row.reject(), rejected_row.raw.bytes(), || rejected_row.place())
            }
            (line, Err(damaged)) => note_damage(groups, &damaged, &path, line),
        }
        rows += 1;
    }
    Ok(ListedFile { loaded: loaded_record(store, table, &path).await?.is_some(), path, rows })
}

pub fn note_damage(groups: &mut RejectGroups, DamagedLine { bytes, reject }: &DamagedLine, path: &Path, line: u64) {
    groups.add(reject, bytes, || format!("{}, line {line}", path.display()));
}

fn first_row(path: &Path) -> Result<Option<RejectedRow>> {
    RejectedRow::read(path)?.filter_map_ok(|(_, rejected_row)| rejected_row.ok()).next().transpose()
}

pub async fn loaded_record(store: &Store, table: &TableName, path: &Path) -> Result<Option<RejectsLoaded>> {
    match first_row(path)? {
        Some(first) => RejectsLoaded::of(store, table, &first).await,
        None => Ok(Some(RejectsLoaded::default())),
    }
}

pub fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::new(Code::NoInput, format!("cannot read {}: {error}", path.display()))
}
