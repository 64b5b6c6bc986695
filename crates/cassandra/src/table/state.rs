//! A summary of a table's marks and tombstone notes. It says who can have written a stored version, and which records
//! are too old to create a row.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use lastword_core::error::Result;
use lastword_core::model::{Layout, Record, Ticks, Token, Version};

use super::adoption::WHOLE_RING;
use super::confirmed::{Confirmations, Confirmed, ConfirmedRanges};
use super::deletes::{DeleteHistory, PurgeableDeletes, TombstoneTimes};
use super::imports::PendingImport;
use super::marks::{LoadedMark, ReplacedMark, RestatedMark, SweptMark, all_under, share_tokens};
use super::recent_deletes::{RecentDeletes, fingerprint};
use super::{Table, contract};
use crate::store::Store;

/// What is known about earlier writes to a range of tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RangeState {
    /// Whether the table has a stream. A message's version can be any number, so any write time may then be lastword's.
    pub has_stream: bool,
    /// No load has written above this.
    pub loaded: Option<Version>,
    /// What other clients wrote up to here has been restated, or is declared to be stamped by date.
    pub restated: Option<Version>,
    /// Versions up to here were made under another contract, and have not been restated since.
    pub replaced: Option<Version>,
    /// The cutoff of the latest export that had every key.
    pub swept: Option<Version>,
    /// Set if an undated snapshot has left rows unwritten, which are therefore newer than their write times.
    pub confirmed: Option<Confirmed>,
    pub tombstone_times: TombstoneTimes,
    /// Set for a single record: whether a load has deleted its key at exactly its version.
    pub has_tied_delete: bool,
    pub purgeable: PurgeableDeletes,
}

impl RangeState {
    /// Whether one of lastword's writers can have made a cell's write time.
    pub fn explains(&self, ticks: Ticks, written: Version) -> bool {
        self.has_stream || Some(written) <= self.restated || LoadedMark::reaches(self.loaded, ticks, written)
    }

    /// Whether lastword can have written anything above a version.
    pub fn has_changes_above(&self, version: Version) -> bool {
        self.has_stream || self.loaded.max(self.restated) > Some(version)
    }

    /// Whether lastword can have deleted a row above a version.
    pub fn has_deletes_above(&self, version: Version) -> bool {
        self.tombstone_times.delete > Some(version) || self.has_untracked_changes_above(version)
    }

    /// Whether lastword can have written a record of only nulls above a version.
    pub fn has_blanks_above(&self, version: Version) -> bool {
        self.tombstone_times.blank > Some(version) || self.has_untracked_changes_above(version)
    }

    /// Whether there may be tombstones above a version that were not tracked: those of release 0.1.0, and those of the
    /// client that wrote the table before it was adopted.
    fn has_untracked_changes_above(&self, version: Version) -> bool {
        self.restated > Some(version) || (self.purgeable.untracked_before.is_some() && self.has_changes_above(version))
    }

    /// Assumes that loads or services are writing at the same time, so that any version may be theirs.
    pub fn while_others_write(self) -> Self {
        Self { loaded: Some(Version::MAX), ..self }
    }

    /// The highest of all marks. A record above it cannot tie with an earlier load's row, and cannot be too old.
    pub fn highest_mark(&self) -> Option<Version> {
        let marks = [self.loaded, self.restated, self.replaced, self.swept];
        marks.into_iter().chain([self.purgeable.by_anyone(), self.purgeable.nulls]).max().flatten()
    }
}

/// The marks and tombstone notes of one table, as they were read at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TableState {
    /// What holds for every token.
    common: RangeState,
    loaded: Vec<LoadedMark>,
    restated: Vec<RestatedMark>,
    swept: Vec<SweptMark>,
    recent_deletes: HashSet<u64>,
    confirmations: Confirmations,
    confirmed: ConfirmedRanges,
}

impl TableState {
    pub async fn read(store: &Store, table: &Table) -> Result<Self> {
        let mut common = RangeState { has_stream: table.has_stream(), ..RangeState::default() };
        let Some(contract) = contract::stored(store, table).await? else {
            return Ok(Self { common, ..Self::default() });
        };
        common.has_stream |= contract.has_stream();
        let mut recent_deletes = HashSet::new();
        if table.mode.has_cell_versions() {
            let (deletes, recent) = tokio::try_join!(
                DeleteHistory::read(store, table),
                all_under::<RecentDeletes>(store, table, &contract)
            )?;
            common.tombstone_times = deletes.tombstone_times();
            if let Some(main) = table.main.as_ref().filter(|main| main.layout.deletes_whole_rows()) {
                let of_main = DeleteHistory::read(store, main).await?.tombstone_times();
                common.tombstone_times.delete = common.tombstone_times.delete.max(of_main.delete);
            }
            common.purgeable = deletes.purgeable(table, Some(&contract));
            recent_deletes.extend(recent.into_iter().flat_map(|note| note.deletes));
        }
        let (loaded, restated, mut swept, imports, replaced, confirmations) = tokio::try_join!(
            all_under::<LoadedMark>(store, table, &contract),
            all_under::<RestatedMark>(store, table, &contract),
            all_under::<SweptMark>(store, table, &contract),
            all_under::<PendingImport>(store, table, &contract),
            all_under::<ReplacedMark>(store, table, &contract),
            Box::pin(Confirmations::read(store, table)),
        )?;
        swept.extend(imports.into_iter().filter_map(|note| note.swept));
        let replaced = replaced.into_iter().map(|mark| mark.version).max();
        let (common, confirmed) = (RangeState { replaced, ..common }, confirmations.ranges(table));
        Ok(Self { common, loaded, restated, swept, recent_deletes, confirmations, confirmed })
    }

    pub fn confirmations(&self) -> &Confirmations {
        &self.confirmations
    }

    /// The same state, with a later reading of the confirmations.
    pub fn with_confirmations(&self, table: &Table, confirmations: Confirmations) -> Self {
        Self { confirmed: confirmations.ranges(table), confirmations, ..self.clone() }
    }

    /// Whether a load has deleted a record's key at the record's version.
    pub fn has_tied_delete(&self, layout: &Layout, record: &Record) -> bool {
        !self.recent_deletes.is_empty() && self.recent_deletes.contains(&fingerprint(layout, record))
    }

    pub fn of_token(&self, token: Token) -> RangeState {
        self.of(&(token..=token))
    }

    /// The highest marks that any of the tokens has.
    pub fn of(&self, tokens: &RangeInclusive<Token>) -> RangeState {
        let meets = |marked: &RangeInclusive<Token>| share_tokens(marked, tokens);
        let restated = self.restated.iter().filter(|mark| meets(&mark.tokens)).map(|mark| mark.cut).max();
        let swept = self.swept.iter().filter(|mark| meets(&mark.tokens)).map(|mark| mark.cut).max();
        let confirmed = self.confirmed.of(tokens);
        RangeState {
            loaded: self.loaded.iter().filter(|mark| meets(&mark.tokens)).map(|mark| mark.version).max(),
            // A snapshot that has confirmed rows has swept too, even if it died before it could record that.
            swept: swept.max(confirmed.map(|confirmed| confirmed.cut)),
            confirmed,
            replaced: self.common.replaced.filter(|replaced| Some(*replaced) > restated),
            restated,
            ..self.common
        }
    }

    /// As [`RangeState::while_others_write`], for every token.
    pub fn while_others_write(mut self) -> Self {
        self.loaded.push(LoadedMark { tokens: WHOLE_RING, version: Version::MAX });
        self
    }
}
