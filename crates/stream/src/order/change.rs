//! What goes into the ordering of a message, and what comes out.

use super::Band;
use crate::kafka::Offset;
use lastword_core::model::{Tick, Version};

/// How one table's topic is ordered.
#[derive(Debug, Clone, Copy)]
pub struct OrderRules {
    /// How many offsets of a partition are remembered key by key.
    pub window: i64,
    /// Whether the last message of a key wins whatever its date.
    pub change_log: bool,
    /// The versions that the topic may use.
    pub band: Band,
}

/// What the order needs to know of a message.
#[derive(Debug, Clone, Copy)]
pub struct Change {
    pub partition: i32,
    pub offset: Offset,
    /// Its Kafka timestamp.
    pub published: Option<i64>,
    /// A hash of the row's key.
    pub key: u64,
    pub tick: Tick,
    /// Its version must lie above this, which is its tick or more.
    pub above: Version,
    /// Whether it replaces all of the key's older changes, as a delete or a whole row does.
    pub whole: bool,
}

/// Where a change belongs in its key's history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// It is to be written at this version.
    At(Version),
    /// It can be skipped. No version is free below a newer change, which replaces the whole row anyway.
    Superseded,
    /// No version would order it correctly, so it must be rejected.
    Unknown,
}
