//! A limit that is given as a count or as a percentage.

use std::fmt;
use std::str::FromStr;

use lastword_core::config::share;
use lastword_core::error::Result;

/// A limit typed as `N` or `P%`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Threshold {
    Count(u64),
    Percent(f64),
}

impl Threshold {
    /// `--max-deletes`, where it is not stated.
    pub const DELETES: Self = Self::Percent(10.0);

    pub fn allows(self, count: u64, out_of: u64) -> bool {
        match self {
            Self::Count(most) => count <= most,
            Self::Percent(most) => count as f64 * 100.0 <= most * out_of as f64,
        }
    }
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        share(text)
            .map(Self::Percent)
            .or_else(|| text.parse().ok().map(Self::Count))
            .ok_or("expected a count, such as 100, or a share up to 100%, such as 0.5%")
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}
