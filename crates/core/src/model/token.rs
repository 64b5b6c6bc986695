//! A partition's place on Cassandra's ring.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The Murmur3 hash of a partition key. It is stored and shown as a plain number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Token(i64);

impl Token {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);

    pub const fn new(token: i64) -> Self {
        Self(token)
    }

    pub const fn get(self) -> i64 {
        self.0
    }

    /// How many tokens lie before it.
    pub const fn distance_from_start(self) -> u64 {
        self.0.abs_diff(i64::MIN)
    }

    /// The next token on the ring, on which the lowest follows the highest.
    pub const fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    pub const fn previous(self) -> Self {
        Self(self.0.wrapping_sub(1))
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
