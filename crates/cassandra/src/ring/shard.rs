//! The part of the token ring that one of several loaders takes.

use std::fmt;
use std::str::FromStr;

use super::{SLICES, Slices};

/// One of several loaders that share the ring, typed as `I/N`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn is_whole(self) -> bool {
        self.count == 1
    }

    pub fn slices(self) -> Slices {
        Slices::ALL.part(self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }))
            .filter(|shard| shard.index < shard.count && shard.count <= SLICES)
            .ok_or_else(|| {
                format!("expected I/N, such as 0/3: I counts from 0 and is below N, and N is at most {SLICES}")
            })
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
