//! The checks that stand between a staged load and the table.

use std::fmt;
use std::str::FromStr;

use super::LoadOptions;
use crate::compare::MergeCounts;
use lastword_core::config::{CLOCK_SKEW, share};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{now, show_date};

/// A limit typed as `N` or `P%`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Threshold {
    Count(u64),
    Percent(f64),
}

/// Whether anything shows that a snapshot has every key: a row count, a marker, a manifest, or the user's word on how
/// many rows may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Completeness {
    Given,
    Missing,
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

pub fn refuse(cause: &str, remedy: &str) -> Error {
    Error::new(Code::LoadGuard, format!("{cause}; nothing was written. {remedy}"))
}

/// A snapshot's TIME must not lie ahead.
pub fn time(time: i64) -> Result<()> {
    let (age, shown) = (now() - time, show_date(time));
    if -age > CLOCK_SKEW.as_micros() as i64 {
        let cause = format!("--as-of {shown} lies in the future, as this machine's clock says {}", show_date(now()));
        return Err(refuse(&cause, "Give the time at which the export began, with its own zone, or set the clocks"));
    }
    Ok(())
}

/// The rows that a load would remove although the input does not name them as deletes.
pub fn deletes(options: &LoadOptions, &MergeCounts { sweeps, expired, stored, .. }: &MergeCounts) -> Result<()> {
    if sweeps > 0 && options.snapshot.is_some_and(|snapshot| snapshot.sweep == Some(Completeness::Missing)) {
        return Err(refuse(
            &format!(
                "--sweep would delete {sweeps} of {stored} stored rows, and nothing shows that the export is whole"
            ),
            "Give its row count with --expect-rows, load all of a folder that has a manifest or a _SUCCESS marker \
             as new as its files, or state how many rows may go with --max-deletes",
        ));
    }
    let (budget, removed) = (options.max_deletes, sweeps + expired);
    if budget.allows(removed, stored) {
        return Ok(());
    }
    let (by, check) = match (sweeps, expired) {
        (_, 0) => ("--sweep", "that the export is whole"),
        (0, _) => ("the `ttl`", "the `ttl`, which has run out for these rows of the input"),
        _ => ("--sweep and the `ttl`", "the `ttl`, and that the export is whole"),
    };
    Err(refuse(
        &format!("{by} would delete {removed} of {stored} stored rows, and --max-deletes is {budget}"),
        &format!(
            "Check {check}; --dry-run --max-deletes 100% lists the rows. Rows that have no version to read count too, \
             though they may be newer"
        ),
    ))
}

/// Cassandra can refuse a row that looked right, by a guardrail of its own.
pub fn after_writing(budget: Threshold, rows: u64, rejected: u64) -> Result<()> {
    if budget.allows(rejected, rows) {
        return Ok(());
    }
    Err(Error::new(
        Code::LoadIncomplete,
        format!(
            "with the rows that Cassandra refused, the rejects ({rejected}) exceed --max-rejects ({budget}). \
         The other rows are written; mend these before you run again"
        ),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_includes_its_limit() {
        let allows = |budget: &str, count| budget.parse::<Threshold>().unwrap().allows(count, 200);
        assert!(allows("3", 3) && allows("1.5%", 3) && allows("0", 0) && allows("100%", 200));
        assert!(!allows("3", 4) && !allows("1.5%", 4) && !allows("0%", 1));
        for text in ["-1", "101%", "NaN%", "1.5", "%", ""] {
            assert!(text.parse::<Threshold>().is_err(), "{text}");
        }
    }
}
