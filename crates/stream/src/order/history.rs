//! What is kept of a partition's order from one run to the next. These are stored formats.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::floors::Floors;
use super::peaks::Peaks;

/// Bounds on the versions of some messages, which stand in for the messages themselves.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// In a change log, the highest version of each key.
    pub(super) peaks: Peaks,
    /// In any other topic, the highest up to each tick.
    pub(super) floors: Floors,
}

impl Summary {
    pub fn merge(&mut self, other: &Self) {
        self.peaks.merge(&other.peaks);
        self.floors.merge(&other.floors);
    }
}

/// The summary of a partition's messages below an offset.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub offset: i64,
    pub summary: Summary,
}

/// In a compacted topic, the summary of all that may have been written, committed or not.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ahead {
    pub offset: i64,
    pub summary: Summary,
    /// Its write time, which lies above the last one's whatever the clock says.
    pub stamp: i64,
}

/// How the order stood at a commit. It shows whether the log still reads as it did, and takes its place if not.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    pub offset: i64,
    pub summary: Summary,
    /// A hash of the offsets and versions since the last checkpoint. A commit that came with no seal has none.
    pub(super) digest: Option<u64>,
    /// How many messages before such a commit were gone when it was found. Each may tie with the next change.
    pub(super) unseen: i64,
}

impl Seal {
    /// For a commit that release 0.1.0 or another tool has made, where only the log tells what was written.
    pub fn unknown_below(offset: i64) -> Self {
        Self { offset, ..Self::default() }
    }
}

/// Offsets that may have been written under other settings. They are written again at higher versions, not to blend.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lift {
    pub offsets: Range<i64>,
    pub by: i64,
}

impl Lift {
    /// A lift that outdoes this one.
    pub fn again(&self, offsets: Range<i64>) -> Self {
        let overlaps = offsets.start < self.offsets.end && self.offsets.start < offsets.end;
        Self { offsets, by: if overlaps { self.by + 1 } else { 1 } }
    }
}

/// All that a partition's [ranker](super::Ranker) resumes from.
#[derive(Debug, Clone, Default)]
pub struct History {
    /// The last checkpoint at or below the offset to resume at, and all after it, in order.
    pub checkpoints: Vec<Checkpoint>,
    /// The highest offset that has been committed.
    pub reached: i64,
    pub seal: Option<Seal>,
    pub ahead: Ahead,
    pub lift: Lift,
}
