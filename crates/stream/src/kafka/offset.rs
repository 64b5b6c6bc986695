//! The offset of a message in a Kafka partition.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// An offset for each of some partitions of one topic.
pub type Offsets = BTreeMap<i32, Offset>;

/// A Kafka offset. It is stored and shown as a plain number, but cannot be compared with a version or a date.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Offset(i64);

impl Offset {
    /// The offset of the first message that a partition ever had.
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(i64::MAX);

    pub const fn new(offset: i64) -> Self {
        Self(offset)
    }

    pub const fn get(self) -> i64 {
        self.0
    }

    pub const fn next(self) -> Self {
        self.forward_by(1)
    }

    pub const fn previous(self) -> Self {
        self.back_by(1)
    }

    pub const fn forward_by(self, count: i64) -> Self {
        Self(self.0 + count)
    }

    pub const fn back_by(self, count: i64) -> Self {
        Self(self.0 - count)
    }

    /// How many offsets this one lies past `earlier`. The result is negative if it lies before it.
    pub const fn distance_from(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }

    /// The first offset of this one's block, if the partition is divided into blocks of `length` offsets.
    pub const fn block_start(self, length: i64) -> Self {
        Self(self.0 - self.0 % length)
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
