//! The decision for one key, and the kinds of write that it can call for.

use lastword_core::model::{Outcome, Version};

use super::Conflict;

/// What to do with one record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// Nothing is written.
    Leave(Outcome),
    /// Nothing is written, because it is not known which side is right. The table may be wrong.
    Conflict(Conflict),
    /// The record is written at this version.
    Do(Action, Version),
}

impl Decision {
    /// The outcome to count for the record if its write succeeds. `removes` says whether it acts as a delete.
    pub fn outcome(self, removes: bool) -> Outcome {
        match self {
            Self::Leave(outcome) => outcome,
            Self::Conflict(_) => Outcome::Conflict,
            Self::Do(action, _) => action.outcome(removes).unwrap_or(Outcome::Written),
        }
    }
}

/// The purpose of a write. It determines how the write is counted, and whether its row is read back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// An upsert or a delete that changes what a reader sees.
    Write,
    /// Writes the same content at a higher version, so that an older record that arrives later cannot win.
    Refresh,
    /// Writes the stored content again, to restart its default TTL or to protect its older cells from older records.
    Renew,
    /// Writes a stale record to a newer row, where it sets only the cells that no newer record has set.
    Fill,
    /// A [`Action::Fill`] of cells that are null. It is read back, because a null may be a newer tombstone.
    FillNulls,
    /// A write that is read back, because the tombstone of a delete or a null may hide it.
    WriteAndCheck,
    /// A [`Action::WriteAndCheck`] of a snapshot's row. If it turns out to be hidden, an [`Action::Revive`] follows.
    Insert,
    /// A write at the snapshot's cutoff, above a tombstone. It is read back, and counts as repaired or as stale.
    Revive,
    /// Overwrites different content at a higher version. It is read back, and counts as repaired or as a conflict.
    Repair,
    /// Deletes a key that the file lacks.
    Sweep,
    /// A sweep of a row whose version is unknown. It is read back, because the row may be newer than the delete.
    TrySweep,
    /// Writes the part of a superseded input row that still matters. That row has been counted already.
    Leftover,
    /// Writes no record, but lets the strategy remove the stored rows that the key no longer needs.
    Compact,
}

impl Action {
    /// Every action, in the order of declaration.
    pub const ALL: [Self; 13] = [
        Self::Write,
        Self::Refresh,
        Self::Renew,
        Self::Fill,
        Self::FillNulls,
        Self::WriteAndCheck,
        Self::Insert,
        Self::Revive,
        Self::Repair,
        Self::Sweep,
        Self::TrySweep,
        Self::Leftover,
        Self::Compact,
    ];

    pub fn is_sweep(self) -> bool {
        matches!(self, Self::Sweep | Self::TrySweep)
    }

    pub fn is_read_back(self) -> bool {
        matches!(
            self,
            Self::FillNulls | Self::WriteAndCheck | Self::Insert | Self::Revive | Self::Repair | Self::TrySweep
        )
    }

    /// The file row's outcome if all goes as planned; `None` where there is no file row to count.
    pub fn outcome(self, removes: bool) -> Option<Outcome> {
        match self {
            Self::Write | Self::Refresh | Self::WriteAndCheck | Self::Insert if removes => Some(Outcome::Deleted),
            Self::Write | Self::Refresh | Self::WriteAndCheck | Self::Insert => Some(Outcome::Written),
            Self::Renew => Some(Outcome::Unchanged),
            Self::Fill | Self::FillNulls => Some(Outcome::Stale),
            Self::Revive | Self::Repair => Some(Outcome::Repaired),
            Self::Sweep | Self::TrySweep | Self::Leftover | Self::Compact => None,
        }
    }

    /// Whether it changes what a reader sees, if all goes as planned.
    pub fn changes_content(self) -> bool {
        !matches!(self, Self::Refresh | Self::Renew | Self::Fill | Self::FillNulls | Self::Leftover | Self::Compact)
    }
}
