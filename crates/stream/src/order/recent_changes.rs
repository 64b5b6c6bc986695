//! The latest changes of all partitions together, to find a key that turns up in two of them.
//!
//! That happens when messages have no key, or when a topic has gained partitions. Offsets of different partitions
//! cannot be compared, so Kafka's timestamps decide.

use std::collections::HashMap;

use lastword_core::model::{Tick, Version};

/// A key's hash, and its tick unless the topic is a change log.
type Tie = (u64, Tick);

/// The last change that was seen with some key and tick.
#[derive(Debug, Clone, Copy)]
pub struct RecentChange {
    pub partition: i32,
    pub published: Option<i64>,
    pub tick: Tick,
    pub version: Version,
    pub whole: bool,
}

/// Remembers between `capacity` and twice as many changes. When the newer half is full, the older half is dropped.
pub struct RecentChanges {
    capacity: usize,
    newer: HashMap<Tie, RecentChange>,
    older: HashMap<Tie, RecentChange>,
    /// The latest tick among the ties that are no longer held.
    forgotten: Option<Tick>,
}

impl RecentChanges {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, newer: HashMap::new(), older: HashMap::new(), forgotten: None }
    }

    pub fn in_another_partition(&self, tie: Tie, partition: i32) -> Option<RecentChange> {
        let seen = self.newer.get(&tie).or_else(|| self.older.get(&tie))?;
        (seen.partition != partition).then_some(*seen)
    }

    pub fn remember(&mut self, tie: Tie, seen: RecentChange) {
        if self.newer.len() >= self.capacity {
            self.forgotten = self.forgotten.max(self.older.drain().map(|(_, seen)| seen.tick).max());
            std::mem::swap(&mut self.newer, &mut self.older);
        }
        self.newer.insert(tie, seen);
    }

    pub fn has_forgotten(&self, tick: Tick) -> bool {
        Some(tick) <= self.forgotten
    }
}
