//! Tracks the tombstones that lastword writes, so that it knows which ones Cassandra may have purged.
//!
//! A tombstone may be purged `gc_grace_seconds` after it arrived, and an older record then brings its row back. So
//! the writers note, for each period of arrival, the highest version at which they have deleted. A null is a
//! tombstone too, and has notes of its own.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use lastword_core::error::Result;
use lastword_core::model::{Channel, MICROS_PER_SECOND, Record, Version, now};
use serde::{Deserialize, Serialize};

use super::Table;
use super::contract::{self, Contract};
use crate::store::{StateDocument, Store, names_under};

/// A stream's dates keep rising, so its note is set this far above the delete. Most deletes then need no new note.
const HEADROOM: i64 = MICROS_PER_SECOND;

/// The kinds of tombstone that are tracked separately.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tombstones {
    /// Deletes of whole rows, by the channel that made them.
    Rows(Channel),
    /// Cells that were set to null.
    Nulls,
    /// Records whose values are all null, and which therefore leave no write time to read.
    Blanks,
}

/// The highest version of the tombstones that were written in one period.
#[derive(Serialize, Deserialize)]
struct TombstoneNote {
    /// The start of the period.
    arrived: i64,
    version: Version,
}

impl StateDocument for TombstoneNote {
    const KIND: &'static str = "deleted";
    const FORMAT: u64 = 1;
}

/// The highest versions of the tombstones that are older than `gc_grace_seconds`, and so may have been purged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PurgeableDeletes {
    pub by_loads: Option<Version>,
    pub by_stream: Option<Version>,
    /// Of cells that either channel set to null.
    pub nulls: Option<Version>,
    /// Release 0.1.0 did not track deletes, so any delete that it made before this time may have been purged.
    pub untracked_before: Option<i64>,
}

impl PurgeableDeletes {
    /// To be called only for a table that has a contract.
    pub async fn read(store: &Store, table: &Table) -> Result<Self> {
        let (deletes, contract) = tokio::try_join!(DeleteHistory::read(store, table), contract::stored(store, table))?;
        Ok(deletes.purgeable(table, contract.as_ref()))
    }

    pub fn by_anyone(self) -> Option<Version> {
        self.by_loads.max(self.by_stream)
    }
}

/// When Cassandra may first purge a tombstone that hides one of a load's writes. The load has read the table's state at
/// `read_at`, and has allowed for what was purgeable then. `oldest` is the lowest version that an earlier tombstone may
/// hide, if there is one.
pub async fn first_purge(store: &Store, table: &Table, oldest: Option<Version>, read_at: i64) -> Result<i64> {
    let DeleteHistory { by_loads, by_stream, nulls, .. } = DeleteHistory::read(store, table).await?;
    let notes = [by_loads, by_stream, nulls].into_iter().flatten();
    let hiding = notes.filter(|note| oldest.is_some_and(|oldest| note.version > oldest));
    let purges = hiding.map(|note| note.arrived + grace(table)).filter(|purge| *purge > read_at);
    Ok(purges.fold(read_at + grace(table), i64::min))
}

/// The highest versions of all tombstones, purged or not. No CQL read can show these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TombstoneTimes {
    pub delete: Option<Version>,
    /// Of a record that has only nulls.
    pub blank: Option<Version>,
}

impl TombstoneTimes {
    pub async fn read(store: &Store, table: &Table) -> Result<Self> {
        Ok(DeleteHistory::read(store, table).await?.tombstone_times())
    }
}

/// All of a table's notes of tombstones, as they stood at one moment.
pub(super) struct DeleteHistory {
    by_loads: Vec<TombstoneNote>,
    by_stream: Vec<TombstoneNote>,
    nulls: Vec<TombstoneNote>,
    blanks: Vec<TombstoneNote>,
}

impl DeleteHistory {
    pub async fn read(store: &Store, table: &Table) -> Result<Self> {
        let (by_loads, by_stream, nulls, blanks) = tokio::try_join!(
            notes(store, table, Tombstones::Rows(Channel::Batch)),
            notes(store, table, Tombstones::Rows(Channel::Stream)),
            notes(store, table, Tombstones::Nulls),
            notes(store, table, Tombstones::Blanks),
        )?;
        Ok(Self { by_loads, by_stream, nulls, blanks })
    }

    pub fn tombstone_times(&self) -> TombstoneTimes {
        let highest = |notes: &[TombstoneNote]| notes.iter().map(|note| note.version).max();
        TombstoneTimes { delete: highest(&self.by_loads).max(highest(&self.by_stream)), blank: highest(&self.blanks) }
    }

    pub fn purgeable(&self, table: &Table, contract: Option<&Contract>) -> PurgeableDeletes {
        let highest = |notes: &[TombstoneNote]| highest_purgeable(table, notes).map(|note| note.version);
        let upgraded = contract.and_then(Contract::format_1_until);
        PurgeableDeletes {
            by_loads: highest(&self.by_loads),
            by_stream: highest(&self.by_stream),
            nulls: highest(&self.nulls),
            untracked_before: upgraded.map(|upgraded| upgraded.min(now() - grace(table))),
        }
    }
}

/// Records one kind of tombstone for one writer. It remembers its last note, to skip those that would add nothing.
#[derive(Default)]
pub struct DeleteNotes {
    period: AtomicI64,
    version: AtomicI64,
}

impl DeleteNotes {
    /// Notes that tombstones up to the version of `highest` are arriving now.
    pub async fn note(&self, store: &Store, table: &Table, kind: Tombstones, highest: &Record) -> Result<()> {
        let version = highest.version;
        let length = (grace(table) / 10).clamp(60 * MICROS_PER_SECOND, 86_400 * MICROS_PER_SECOND);
        let arrived = now() / length * length;
        let is_new_period = arrived != self.period.load(Relaxed);
        if !is_new_period && version.micros() <= self.version.load(Relaxed) {
            return Ok(());
        }
        let (state, prefix) = (store.state(&table.name), prefix(table, kind));
        let headroom = if highest.channel == Channel::Stream { HEADROOM } else { 0 };
        let note = TombstoneNote { arrived, version: version.raised_by(headroom) };
        // The version is also the write time, so the highest stays whoever writes last.
        state.put(&format!("{prefix}/{arrived:019}"), &note, note.version.micros()).await?;
        self.version.store(note.version.micros(), Relaxed);
        self.period.store(arrived, Relaxed);
        if is_new_period { prune(store, table, kind).await } else { Ok(()) }
    }
}

fn grace(table: &Table) -> i64 {
    i64::from(table.shape.gc_grace_seconds) * MICROS_PER_SECOND
}

fn prefix(table: &Table, kind: Tombstones) -> String {
    let series = match kind {
        Tombstones::Rows(Channel::Stream) => "stream",
        Tombstones::Rows(Channel::Batch) => "batch",
        Tombstones::Nulls => "null",
        Tombstones::Blanks => "blank",
    };
    format!("{}/{series}", table.generation.name())
}

async fn notes(store: &Store, table: &Table, kind: Tombstones) -> Result<Vec<TombstoneNote>> {
    let named = store.state(&table.name).range(&names_under(&prefix(table, kind))).await?;
    Ok(named.into_iter().map(|(_, note)| note).collect())
}

/// Of the periods that began longer ago than the grace period, the one with the highest version.
fn highest_purgeable<'a>(table: &Table, notes: &'a [TombstoneNote]) -> Option<&'a TombstoneNote> {
    let purgeable_until = now() - grace(table);
    notes.iter().filter(|note| note.arrived <= purgeable_until).max_by_key(|note| note.version)
}

/// Removes the notes from before the highest purgeable one, which makes them redundant.
async fn prune(store: &Store, table: &Table, kind: Tombstones) -> Result<()> {
    let notes = notes(store, table, kind).await?;
    let Some(kept) = highest_purgeable(table, &notes) else { return Ok(()) };
    let (state, prefix) = (store.state(&table.name), prefix(table, kind));
    let superseded = format!("{prefix}/")..=format!("{prefix}/{:019}", kept.arrived - 1);
    if state.last_in::<TombstoneNote>(&superseded).await?.is_some() {
        state.remove::<TombstoneNote>(&superseded).await
    } else {
        Ok(())
    }
}
