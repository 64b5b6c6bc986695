//! What the user asks of a load.

use std::path::PathBuf;

use lastword_cassandra::ring::Shard;

use super::resumable::Resumable;
use super::row_count::RowCount;
use super::threshold::Threshold;
use crate::stage::SortLimits;

/// The options of one load.
pub struct LoadOptions {
    /// Asks a load that has paused the stream to release it and stop.
    pub stop: tokio_util::sync::CancellationToken,
    pub staging: StagingOptions,
    pub snapshot: Option<Snapshot>,
    /// How many stored rows may be swept, or removed by a `ttl`.
    pub max_deletes: Threshold,
    /// Whether rows may be created although a later delete of theirs cannot be ruled out.
    pub allow_old: bool,
    pub dry_run: bool,
    /// The most rows to write each second.
    pub rate: Option<std::num::NonZeroU32>,
    pub resume: bool,
    pub resumable: Resumable,
    pub shard: Shard,
    /// Set if the rows go into SSTables.
    pub sstables: Option<SstableOptions>,
    /// Whether the user has said that the SSTables of earlier loads will not be imported from now on.
    pub discard_sstables: bool,
}

impl LoadOptions {
    /// Whether the load ends before its rows reach the table, as the user is to import its SSTables.
    pub(super) fn leaves_import(&self) -> bool {
        self.sstables.as_ref().is_some_and(|sstables| sstables.import.is_none())
    }
}

/// Where a load's SSTables go.
pub struct SstableOptions {
    pub dir: PathBuf,
    /// The shell command that imports a table's folder. Without it the import is left to the user.
    pub import: Option<String>,
}

/// What makes a load a snapshot: for its keys, the input has every change up to `time`.
#[derive(Debug, Clone, Copy)]
pub struct Snapshot {
    pub time: i64,
    /// Set if the input has every key too. The value says whether there is evidence for that.
    pub sweep: Option<Completeness>,
    pub restate: bool,
}

/// Whether there is evidence that a snapshot has every key. A row count, a `_SUCCESS` file, a manifest or an explicit
/// `--max-deletes` all count as evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Completeness {
    Given,
    Missing,
}

/// How an input is staged, and how many rejects it may have.
pub struct StagingOptions {
    /// Whether the input is declared to have every key, so that a missing key means a deleted row.
    pub whole: bool,
    pub expect_rows: Option<RowCount>,
    pub max_rejects: Threshold,
    pub rejects_dir: PathBuf,
    pub limits: SortLimits,
}
