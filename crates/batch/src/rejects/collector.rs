//! Collects the rows that one load rejects.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use lastword_cassandra::store::Store;
use lastword_core::error::Result;
use lastword_core::model::{Cause, Reject, TableName, Version, now};
use lastword_formats::Origin;
use parking_lot::{Mutex, MutexGuard};

use super::loaded::RejectsLoaded;
use super::rejected_row::RejectedRow;
use crate::stage::JsonLinesFile;

const SHOWN: usize = 5;

#[derive(Default)]
struct Collected {
    /// Orphans are not counted.
    count: u64,
    orphans: u64,
    /// The messages of the earliest rows, by row number.
    first: BTreeMap<u64, String>,
}

/// The rejects file of one load, with a count of its rows. Threads may share it.
pub struct Rejects {
    file: JsonLinesFile,
    load: String,
    version: OnceLock<Option<Version>>,
    collected: Mutex<Collected>,
}

impl Rejects {
    pub fn new(dir: &Path, table: &TableName) -> Self {
        Self {
            file: JsonLinesFile::new(dir, table, "rejects"),
            load: format!("{:016x}", rand::random::<u64>()),
            version: OnceLock::new(),
            collected: Mutex::default(),
        }
    }

    /// Sets the version that all rows get if they have no dates of their own.
    pub(crate) fn set_version(&self, version: Option<Version>) {
        self.version.get_or_init(|| version);
    }

    /// Records that the load is about to write, which allows its rejects to be replayed. Call this before the first
    /// write.
    pub async fn mark_loaded(&self, store: &Store, table: &TableName, loaded_record: &RejectsLoaded) -> Result<()> {
        // Another source finds its orphans only as it writes.
        if self.count() == 0 && table.source.is_none() {
            return Ok(());
        }
        store.state(table).put(&self.load, loaded_record, now()).await
    }

    pub fn add(&self, row: u64, origin: &Origin<'_>, reject: &Reject) -> Result<()> {
        self.file.add(&RejectedRow::new(&self.load, self.version.get().copied().flatten(), row, origin, reject))?;
        let mut collected = self.collected();
        if reject.cause == Cause::Orphan {
            collected.orphans += 1;
            return Ok(());
        }
        collected.count += 1;
        collected.first.insert(row, format!("{}: {reject}", origin.place()));
        if collected.first.len() > SHOWN {
            collected.first.pop_last();
        }
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.collected().count
    }

    /// Syncs the file to disk, and returns what the user is told about it.
    pub fn report(&self) -> Result<RejectsReport> {
        let file = self.sync()?;
        let collected = self.collected();
        Ok(RejectsReport { file, first: collected.first.values().cloned().collect(), orphans: collected.orphans })
    }

    /// Makes the file durable, and returns its path if there are rejects.
    pub fn sync(&self) -> Result<Option<PathBuf>> {
        self.file.sync()
    }

    fn collected(&self) -> MutexGuard<'_, Collected> {
        self.collected.lock()
    }
}

/// Where the user finds the rejected rows of a load.
#[derive(Debug, Default)]
pub struct RejectsReport {
    pub file: Option<PathBuf>,
    /// The messages of the first few rejected rows.
    pub first: Vec<String>,
    pub orphans: u64,
}
