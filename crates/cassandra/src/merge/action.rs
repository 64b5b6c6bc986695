//! What a load can settle on for one key.

use super::Conflict;
use lastword_core::model::{Outcome, Version};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// Nothing is written.
    Leave(Outcome),
    /// Nothing is written, and the table may be wrong.
    Conflict(Conflict),
    /// The record is written at this version.
    Do(Action, Version),
}

impl Decision {
    /// The file row's outcome if all goes as planned.
    pub fn outcome(self, removes: bool) -> Outcome {
        match self {
            Self::Leave(outcome) => outcome,
            Self::Conflict(_) => Outcome::Conflict,
            Self::Do(action, _) => action.outcome(removes).unwrap_or(Outcome::Written),
        }
    }
}

/// A write that a load has settled on, and what is to follow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Changes what a reader sees.
    Write,
    /// Only raises the version, so that no older record can show later.
    Refresh,
    /// Writes what the row has already, to start its default TTL anew or to shut out older records.
    Renew,
    /// Gives a newer row the cells that nothing newer has set; the file row is stale.
    Fill,
    /// A fill that meets nulls, and so is read back as an offer is.
    FillNulls,
    /// Is read back, as a delete or a null may hide it.
    Offer,
    /// The same for a row that a snapshot vouches for: if it is hidden, it is revived.
    Insert,
    /// Is written above a delete or a null, and read back: repaired, else stale.
    Revive,
    /// Overrules other content and is read back: repaired, else a conflict.
    Repair,
    /// Deletes a key that the file lacks.
    Sweep,
    /// The same for a row of unknown version, so it is read back.
    TrySweep,
    /// What counts of a superseded row; it has been counted already.
    Leftover,
    /// Not a write: the strategy may now shrink the key's rows.
    Tidy,
}

impl Action {
    /// In the order of their declaration.
    pub const ALL: [Self; 13] = [
        Self::Write,
        Self::Refresh,
        Self::Renew,
        Self::Fill,
        Self::FillNulls,
        Self::Offer,
        Self::Insert,
        Self::Revive,
        Self::Repair,
        Self::Sweep,
        Self::TrySweep,
        Self::Leftover,
        Self::Tidy,
    ];

    pub fn is_sweep(self) -> bool {
        matches!(self, Self::Sweep | Self::TrySweep)
    }

    pub fn is_read_back(self) -> bool {
        matches!(self, Self::FillNulls | Self::Offer | Self::Insert | Self::Revive | Self::Repair | Self::TrySweep)
    }

    /// The file row's outcome if all goes as planned; `None` where there is no file row to count.
    pub fn outcome(self, removes: bool) -> Option<Outcome> {
        match self {
            Self::Write | Self::Refresh | Self::Offer | Self::Insert if removes => Some(Outcome::Deleted),
            Self::Write | Self::Refresh | Self::Offer | Self::Insert => Some(Outcome::Written),
            Self::Renew => Some(Outcome::Unchanged),
            Self::Fill | Self::FillNulls => Some(Outcome::Stale),
            Self::Revive | Self::Repair => Some(Outcome::Repaired),
            Self::Sweep | Self::TrySweep | Self::Leftover | Self::Tidy => None,
        }
    }

    /// Whether it changes what a reader sees, if all goes as planned.
    pub fn mends(self) -> bool {
        !matches!(self, Self::Refresh | Self::Renew | Self::Fill | Self::FillNulls | Self::Leftover | Self::Tidy)
    }
}
