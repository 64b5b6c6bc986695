//! Rejected rows: each kept in a file with its bytes, line and reason.

mod kept;
mod rebuilt;
pub mod replay;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

pub use self::kept::{Damaged, RejectedRow};
pub use self::rebuilt::Rebuilt;
use crate::stage::JsonLinesFile;
use lastword_cassandra::store::{StateDocument, Store};
use lastword_core::error::Result;
use lastword_core::model::{Reject, TableName, Version, now};
use lastword_formats::Origin;

const SHOWN: usize = 5;

/// Says that a load with rejects has gone on to write. A dry run, `verify` and a load that a guard stops leave
/// rejects too, and those are no gap in the table.
#[derive(Default, Serialize, Deserialize)]
pub struct RejectsLoaded {
    /// The write time at which it began, if the last write wins.
    pub arrival: Option<i64>,
    /// If it was a snapshot. Format 1 does not say.
    pub cut: Option<Version>,
}

impl StateDocument for RejectsLoaded {
    const KIND: &'static str = "rejects";
    const FORMAT: u64 = 2;
}

impl RejectsLoaded {
    /// `None` unless the load that rejected a row has written its other rows to this table.
    pub async fn of(store: &Store, table: &TableName, kept: &RejectedRow) -> Result<Option<Self>> {
        let state = store.state(table);
        let recorded = if state.exists().await? { state.get(&kept.load).await? } else { None };
        Ok(recorded.or_else(|| kept.rebuilt.then(Self::default)))
    }
}

#[derive(Default)]
struct Seen {
    count: u64,
    /// The messages of the earliest rows, by row number.
    first: BTreeMap<u64, String>,
}

pub struct Rejects {
    journal: JsonLinesFile,
    load: String,
    version: OnceLock<Option<Version>>,
    seen: Mutex<Seen>,
}

impl Rejects {
    pub fn new(dir: &Path, table: &TableName) -> Self {
        Self {
            journal: JsonLinesFile::new(dir, table, "rejects"),
            load: format!("{:016x}", rand::random::<u64>()),
            version: OnceLock::new(),
            seen: Mutex::default(),
        }
    }

    /// Takes the version of every row, if the rows have no dates.
    pub(super) fn date(&self, version: Option<Version>) {
        self.version.get_or_init(|| version);
    }

    /// To be called before the load's first write, so that the rejects so far can be replayed.
    pub async fn release(&self, store: &Store, table: &TableName, release: &RejectsLoaded) -> Result<()> {
        if self.count() == 0 { Ok(()) } else { store.state(table).put(&self.load, release, now()).await }
    }

    pub fn add(&self, row: u64, origin: &Origin<'_>, reject: &Reject) -> Result<()> {
        self.journal.add(&RejectedRow::new(&self.load, self.version.get().copied().flatten(), row, origin, reject))?;
        let mut seen = self.seen();
        seen.count += 1;
        seen.first.insert(row, format!("{}: {reject}", origin.place()));
        if seen.first.len() > SHOWN {
            seen.first.pop_last();
        }
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.seen().count
    }

    /// The messages of the first few rejects.
    pub fn first(&self) -> Vec<String> {
        self.seen().first.values().cloned().collect()
    }

    /// Makes the file durable, and returns its path if there are rejects.
    pub fn sync(&self) -> Result<Option<PathBuf>> {
        self.journal.sync()
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock()
    }
}
