//! What is kept of a partition's order from one run to the next. These are stored formats.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Change;
use super::key_bounds::KeyBounds;
use super::tick_bounds::TickBounds;
use crate::kafka::Offset;
use lastword_core::model::{Tick, Version};

/// Bounds on the versions of some messages, which stand in for the messages themselves.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// In a change log, the highest version of each key.
    #[serde(rename = "peaks")]
    pub(super) key_bounds: KeyBounds,
    /// The highest up to each tick. A change log needs these only for a [`VersionFloor`].
    #[serde(rename = "floors")]
    pub(super) tick_bounds: TickBounds,
}

impl Summary {
    /// Leaves out the bounds of a change log, which raise a key's versions whatever their dates.
    pub fn by_tick_only(self) -> Self {
        Self { key_bounds: KeyBounds::default(), ..self }
    }

    pub fn merge(&mut self, other: &Self) {
        self.key_bounds.merge(&other.key_bounds);
        self.tick_bounds.merge(&other.tick_bounds);
    }
}

/// The summary of a partition's messages below an offset.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub offset: Offset,
    pub summary: Summary,
}

/// For a compacted topic, the summary of all that may have been written, committed or not. It is saved before the
/// writes, because compaction may remove an uncommitted message whose version later ones must still exceed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteAheadSummary {
    pub offset: Offset,
    pub summary: Summary,
    /// The document's write time. It always exceeds the previous one, even if the clock has gone back.
    pub stamp: i64,
}

/// The state of the ordering at a commit. The next owner compares it with what it gets by rereading the log. If they
/// differ, because of compaction, retention or changed settings, it goes on from this summary.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderAtCommit {
    pub offset: Offset,
    pub summary: Summary,
    /// A hash of the offsets and versions since the last checkpoint. It is `None` for a commit that had no snapshot.
    pub(super) digest: Option<u64>,
    /// How many messages before such a commit were already gone from the log. Each may tie with the next change.
    pub(super) unseen: i64,
}

impl OrderAtCommit {
    /// For a commit that release 0.1.0 or another tool has made, where only the log tells what was written.
    pub fn unknown_below(offset: Offset) -> Self {
        Self { offset, ..Self::default() }
    }
}

/// Raises the versions of offsets that may have been written with other settings. At equal versions Cassandra would mix
/// the old and the new values in one row.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionBoost {
    pub offsets: Range<Offset>,
    pub by: i64,
}

impl VersionBoost {
    /// A boost for `offsets` that exceeds this one wherever they overlap.
    pub fn again(&self, offsets: Range<Offset>) -> Self {
        let overlaps = offsets.start < self.offsets.end && self.offsets.start < offsets.end;
        Self { offsets, by: if overlaps { self.by + 1 } else { 1 } }
    }
}

/// Puts the versions of some offsets above all that were given before a restate. They stay in their own ticks, unless
/// those had left theirs.
#[derive(Debug, Clone)]
pub struct VersionFloor {
    pub offsets: Range<Offset>,
    pub written: Summary,
}

impl VersionFloor {
    /// A bound on the versions that the change's key has had in the tick that it has `reached`, or an older one.
    pub(super) fn under(&self, change: &Change, reached: Tick, is_change_log: bool) -> Option<Version> {
        if !self.offsets.contains(&change.offset) {
            return None;
        }
        let by_tick = self.written.tick_bounds.at(reached)?;
        // In a change log the bounds by key hold too, so the lower of the two will do.
        if is_change_log { Some(by_tick.min(self.written.key_bounds.of(change.key)?)) } else { Some(by_tick) }
    }
}

/// All that a partition's [ranker](super::Ranker) resumes from.
#[derive(Debug, Clone, Default)]
pub struct History {
    /// The last checkpoint at or below the offset to resume at, and all after it, in order.
    pub checkpoints: Vec<Checkpoint>,
    /// The highest offset that has been committed.
    pub reached: Offset,
    pub snapshot: Option<OrderAtCommit>,
    pub ahead: WriteAheadSummary,
    pub boost: VersionBoost,
    pub floors: Vec<VersionFloor>,
}

impl History {
    /// Bounds on all the versions that are on record.
    pub fn summary(&self) -> Summary {
        let mut summary = self.ahead.summary.clone();
        self.checkpoints.iter().for_each(|checkpoint| summary.merge(&checkpoint.summary));
        self.floors.iter().for_each(|floor| summary.merge(&floor.written));
        if let Some(snapshot) = &self.snapshot {
            summary.merge(&snapshot.summary);
        }
        summary
    }
}
