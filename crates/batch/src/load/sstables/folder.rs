//! `DIR/KEYSPACE/TABLE`, which holds the SSTables of one load and a manifest that is named for their deadline.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use lastword_cassandra::ring::Shard;
use lastword_cassandra::table::Table;
use lastword_cassandra::write::sstables::{SstableFolder, is_component};
use lastword_core::error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

const MANIFEST_PREFIX: &str = "import-by-";
const FINAL_PREFIX: &str = "nb-";
/// A file holds as many bytes as `--memory`, within these bounds. The index of a wide partition is built in memory.
const FILE_BYTES: (u64, u64) = (8 << 20, 256 << 20);

/// Says whose the folder's files are.
#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    table: String,
    table_id: String,
    shard: String,
    import_by: Option<DateTime<Utc>>,
}

/// A table's folder, which no other load can use meanwhile.
pub struct Folder {
    pub files: Arc<SstableFolder>,
    manifest: Manifest,
    _lock: File,
}

impl Folder {
    /// Fails if the folder holds anything but the files of an earlier load of the same table and shard.
    pub fn open(dir: &Path, table: &Table, shard: Shard, memory: usize) -> Result<Self> {
        let path = dir.join(&table.name.keyspace).join(&table.name.table);
        let path = std::path::absolute(&path).unwrap_or(path);
        let files = Arc::new(SstableFolder::new(path.clone(), (memory as u64).clamp(FILE_BYTES.0, FILE_BYTES.1)));
        let lock =
            fs::create_dir_all(&path).and_then(|()| File::open(&path)).map_err(|error| files.disk_error(&error))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => files.disk_error(&error),
            TryLockError::WouldBlock => Error::new(
                Code::InUse,
                format!("another load is writing into {}; give each its own --sstables", path.display()),
            ),
        })?;
        let (table, table_id, shard) = (table.name.to_string(), table.shape.id.clone(), shard.to_string());
        let folder =
            Self { files, manifest: Manifest { format: 1, table, table_id, shard, import_by: None }, _lock: lock };
        if !folder.has_only_our_files().map_err(|error| folder.files.disk_error(&error))? {
            let remedy = "Empty it, or name another --sstables. Each shard and each cluster needs its own";
            return Err(Error::new(Code::Arguments, format!("the folder {} is not empty. {remedy}", path.display())));
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.files.path
    }

    fn names(&self) -> io::Result<Vec<String>> {
        fs::read_dir(self.path())?.map_ok(|entry| entry.file_name().to_string_lossy().into_owned()).try_collect()
    }

    /// A load that was killed may have left temporary files, and no manifest.
    fn has_only_our_files(&self) -> io::Result<bool> {
        let (manifests, others): (Vec<_>, Vec<_>) =
            self.names()?.into_iter().partition(|name| name.starts_with(MANIFEST_PREFIX));
        for name in &manifests {
            let is_ours = |found: Manifest| {
                (found.table_id, found.shard) == (self.manifest.table_id.clone(), self.manifest.shard.clone())
            };
            if !serde_json::from_slice(&fs::read(self.path().join(name))?).is_ok_and(is_ours) {
                return Ok(false);
            }
        }
        let is_ours = |name: &String| is_component(name) && !(manifests.is_empty() && name.starts_with(FINAL_PREFIX));
        Ok(others.iter().all(is_ours))
    }

    /// Removes the files that have final names, and their manifest.
    pub fn clear(&self) -> Result<()> {
        self.remove(|name| (is_component(name) && name.starts_with(FINAL_PREFIX)) || name.starts_with(MANIFEST_PREFIX))
    }

    /// Removes the temporary files that a killed load has left.
    pub fn clear_unfinished(&self) -> Result<()> {
        self.remove(|name| is_component(name) && !name.starts_with(FINAL_PREFIX))
    }

    /// A file's data goes first, as the tools go by that, and the manifest goes last.
    fn remove(&self, is_chosen: fn(&str) -> bool) -> Result<()> {
        let remove = || {
            let ours = self.names()?.into_iter().filter(|name| is_chosen(name));
            let in_order = ours.sorted_by_key(|name| (name.starts_with(MANIFEST_PREFIX), !name.ends_with("-Data.db")));
            in_order.map(|name| self.path().join(name)).try_for_each(fs::remove_file::<PathBuf>)
        };
        remove().map_err(|error| self.files.disk_error(&error))
    }

    /// To be called before any file has its final name.
    pub fn write_manifest(&mut self, import_by: DateTime<Utc>) -> Result<()> {
        self.manifest.import_by = Some(import_by);
        let write = || {
            let name = format!("{MANIFEST_PREFIX}{}.json", import_by.format("%Y%m%dT%H%M%SZ"));
            let mut file = File::create(self.path().join(name))?;
            file.write_all(&serde_json::to_vec_pretty(&self.manifest)?)?;
            file.sync_all()
        };
        write().map_err(|error| self.files.disk_error(&error))
    }
}
