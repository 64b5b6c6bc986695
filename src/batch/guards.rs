//! The checks that stand between a staged load and the table.

use std::fmt;
use std::str::FromStr;

use super::LoadOptions;
use crate::error::{Error, Result};

/// A limit typed as `N` or `P%`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Budget {
    Count(u64),
    Percent(f64),
}

impl Budget {
    pub fn allows(self, count: u64, out_of: u64) -> bool {
        match self {
            Self::Count(most) => count <= most,
            Self::Percent(most) => count as f64 * 100.0 <= most * out_of as f64,
        }
    }
}

impl FromStr for Budget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        }
        .ok_or("expected a count, such as 100, or a share up to 100%, such as 0.5%")
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

pub fn refuse(cause: &str, remedy: &str) -> Error {
    Error::Refused(format!("{cause}; nothing was written. {remedy}"))
}

pub fn before_writing(options: &LoadOptions, read: u64, rejected: u64) -> Result<()> {
    if let Some(expected) = options.expect_rows.filter(|expected| *expected != read) {
        let cause = format!("the input has {read} rows, but --expect-rows is {expected}");
        return Err(refuse(&cause, "Check that the export is whole"));
    }
    if !options.max_rejects.allows(rejected, read) {
        let cause = format!("{rejected} of {read} rows are rejected, and --max-rejects is {}", options.max_rejects);
        return Err(refuse(&cause, "Mend the rows or the settings, or raise --max-rejects to load the rest"));
    }
    Ok(())
}

/// Cassandra can refuse a row that looked right, by a guardrail of its own.
pub fn after_writing(options: &LoadOptions, read: u64, rejected: u64) -> Result<()> {
    if options.max_rejects.allows(rejected, read) {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "Cassandra refused rows, which makes {rejected} rejects where --max-rejects is {}; the other rows are written",
        options.max_rejects
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_includes_its_limit() {
        let allows = |budget: &str, count| budget.parse::<Budget>().unwrap().allows(count, 200);
        assert!(allows("3", 3) && allows("1.5%", 3) && allows("0", 0) && allows("100%", 200));
        assert!(!allows("3", 4) && !allows("1.5%", 4) && !allows("0%", 1));
        for text in ["-1", "101%", "NaN%", "1.5", "%", ""] {
            assert!(text.parse::<Budget>().is_err(), "{text}");
        }
    }
}
