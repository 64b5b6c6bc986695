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
    /// Set if the key is a partition, and the change is to its static columns.
    pub statics: Option<StaticChange>,
}

/// The rows of one Cassandra partition may come through any partitions of the topic, and so through several consumers.
#[derive(Debug, Clone, Copy)]
pub struct StaticChange {
    /// A hash of the values. A message that repeats the last one's needs no version of its own.
    pub content: u64,
    /// The version, divided by this, leaves the number of the message's partition. So two consumers never use the same.
    pub stride: i64,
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
