//! The note of SSTables that a load has written, and that may not have been imported yet.
//!
//! Until they are, the table lacks rows that will still arrive. A newer sweep could not delete them, a file of the same
//! date could not be compared with them, and a new follower would miss them. So those wait. Nothing tells lastword of an
//! import, so the note keeps a sample of each file's writes, which the table shows afterwards.

mod witness;

use std::ops::RangeInclusive;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, Layout, Record, StoredRow, Token, Version, now, show_date};
use serde::{Deserialize, Serialize};

pub use self::witness::{Evidence, Expectation, Shows};
use super::history::KEPT;
use super::marks::SweptMark;
use super::recent_deletes::hash_of_key;
use super::{Table, marks};
use crate::merge::WinningRow;
use crate::store::{Scanner, StateDocument, Store, token};

const PAGE_BYTES: usize = 256 << 10;
/// The write time of a settled note, which no other change may undo.
const SETTLED: i64 = i64::MAX - 1;

/// The SSTables of one load.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PendingImport {
    /// A hash of the load's input, settings and flags.
    pub load: String,
    pub shard: String,
    pub tokens: RangeInclusive<Token>,
    /// When the files were written, in microseconds since 1970.
    pub written: i64,
    /// When their import must have ended.
    pub deadline: i64,
    /// The highest version in them.
    pub newest: Version,
    /// Whether the load had no `--import`, and so has checked that the files need no read after theirs.
    pub stands_alone: bool,
    /// The mark of a whole export. It counts while the files wait, and is recorded once they have arrived.
    pub swept: Option<SweptMark>,
    /// A sample for each file. It is empty once the note is settled.
    pub files: Vec<Vec<StoredWitness>>,
}

impl StateDocument for PendingImport {
    const KIND: &'static str = "import";
    const FORMAT: u64 = 1;
}

/// A write that the table did not show when its file was written. Only a hash of its key is kept.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredWitness {
    token: Token,
    key: u64,
    #[serde(flatten)]
    expectation: Expectation,
}

impl StoredWitness {
    pub fn new(layout: &Layout, token: Token, cells: &Cells, expectation: Expectation) -> Self {
        Self { token, key: hash_of_key(layout, cells, expectation.version), expectation }
    }

    fn is_of(&self, layout: &Layout, cells: &Cells) -> bool {
        hash_of_key(layout, cells, self.expectation.version) == self.key
    }
}

/// What the table says about the witnesses of one token. Their keys are not known, so the whole partition is read.
async fn evidence_at(
    scanner: &Scanner,
    table: &Table,
    token: Token,
    witnesses: Vec<&StoredWitness>,
) -> Result<Vec<Evidence>> {
    let mut found: Vec<Vec<StoredRow>> = vec![Vec::new(); witnesses.len()];
    let keep = |page: Vec<StoredRow>| {
        for row in page {
            if let Some(place) = witnesses.iter().position(|witness| witness.is_of(&table.layout, &row.key)) {
                found[place].push(row);
            }
        }
        Ok(())
    };
    scanner.scan(token..=token, 0, keep).await?;
    let pairs = witnesses.iter().zip(&found);
    Ok(pairs.map(|(witness, rows)| witness.expectation.evidence(WinningRow::of(table, rows), now())).collect())
}

impl PendingImport {
    pub async fn record(&self, store: &Store, table: &Table) -> Result<()> {
        self.put(store, table, self.written).await
    }

    /// Records that the table has the files' rows.
    pub async fn settle_as_imported(&self, store: &Store, table: &Table) -> Result<()> {
        if let Some(mark) = &self.swept {
            mark.record(store, table, &self.shard).await?;
        }
        self.settle(store, table).await
    }

    /// Records that nothing is to wait for the files any more.
    pub async fn settle(&self, store: &Store, table: &Table) -> Result<()> {
        Self { files: Vec::new(), swept: None, ..self.clone() }.put(store, table, SETTLED).await
    }

    /// Drops the witnesses of keys that are being erased, as the table will never show those.
    pub async fn forget(mut self, store: &Store, table: &Table, erased: &[Record]) -> Result<()> {
        let layout = &table.layout;
        let by_token = erased.iter().into_group_map_by(|record| token(layout, &record.cells));
        let is_erased = |witness: &mut StoredWitness| {
            let mut of_token = by_token.get(&witness.token).into_iter().flatten();
            of_token.any(|record| witness.is_of(layout, &record.cells))
        };
        let dropped: usize = self.files.iter_mut().map(|sample| sample.extract_if(.., is_erased).count()).sum();
        if dropped > 0 { self.put(store, table, now().max(self.written + 1)).await } else { Ok(()) }
    }

    async fn put(&self, store: &Store, table: &Table, stamp: i64) -> Result<()> {
        let name = format!("{}:{}/{}", table.generation.name(), self.written, self.tokens.start());
        store.state(&table.name).put_for(&name, self, stamp, KEPT).await
    }

    /// The notes that are not settled.
    pub async fn read(store: &Store, table: &Table) -> Result<Vec<Self>> {
        let mut notes = marks::all::<Self>(store, table).await?;
        notes.retain(|note| !note.files.is_empty());
        Ok(notes)
    }

    /// The first note whose files the table does not show. `table` must be as a writer has it, with its static columns
    /// apart.
    pub async fn first_waiting(store: &Arc<Store>, table: &Table) -> Result<Option<Self>> {
        Self::find_waiting(store, table, |_| true).await
    }

    /// Refuses work that must wait for an import. `harm` says what it could do otherwise.
    pub async fn check_none_waits(store: &Arc<Store>, table: &Table, harm: &str) -> Result<()> {
        match Self::find_waiting(store, table, |note| !note.is_overdue()).await? {
            Some(note) => Err(note.refusal(table, harm)),
            None => Ok(()),
        }
    }

    /// The static columns have files and notes of their own.
    async fn find_waiting(store: &Arc<Store>, table: &Table, is_wanted: fn(&Self) -> bool) -> Result<Option<Self>> {
        let mut parts = vec![table];
        parts.extend(table.statics.as_deref());
        for part in parts {
            for note in Self::read(store, part).await? {
                if is_wanted(&note) && note.is_waiting(store, part).await? {
                    return Ok(Some(note));
                }
            }
        }
        Ok(None)
    }

    /// Whether the table lacks more of some file's sample than it shows. The stream may have deleted a few of the rows
    /// since their import, and may have made a few of the deletes before it.
    pub async fn is_waiting(&self, store: &Arc<Store>, table: &Table) -> Result<bool> {
        let scanner = Scanner::new(store.clone(), table.layout.clone(), PAGE_BYTES);
        for sample in &self.files {
            let mut reads = Vec::new();
            for (token, witnesses) in sample.iter().into_group_map_by(|witness| witness.token) {
                reads.push(evidence_at(&scanner, table, token, witnesses));
            }
            let found: Vec<Vec<Evidence>> = stream::iter(reads).buffered(store.reads_in_flight()).try_collect().await?;
            let count = |wanted| found.iter().flatten().filter(|evidence| **evidence == wanted).count();
            if count(Evidence::Lacking) > count(Evidence::Shown) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn is_overdue(&self) -> bool {
        now() > self.deadline
    }

    /// The error for work that must wait. `harm` says what it could do otherwise.
    pub fn refusal(&self, table: &Table, harm: &str) -> Error {
        let (written, deadline) = (show_date(self.written), show_date(self.deadline));
        Error::new(
            Code::ImportPending,
            format!(
                "the SSTables that were written for {} at {written} wait for their import, so {harm}; nothing was \
                 written. Import them by {deadline}. If they are imported already, or never will be, delete them and \
                 say so with `batch-loader --discard-sstables`",
                table.name
            ),
        )
    }
}
