//! A line for each seed, and the table for the run.

use std::fmt;
use std::time::Duration;

use itertools::Itertools;

use crate::faults::Blow;
use crate::judge::Finding;
use crate::schedule::{KINDS, Kind, Seed};
use testkit::STRATEGIES;

pub struct Report {
    pub seed: Seed,
    pub blows: Vec<Blow>,
    pub records: usize,
    pub reads: usize,
    pub findings: Vec<Finding>,
    /// What went wrong other than a row.
    pub complaints: Vec<String>,
    pub time: Duration,
}

impl Report {
    pub fn has_passed(&self) -> bool {
        self.findings.is_empty() && self.complaints.is_empty()
    }

    fn hits(&self) -> usize {
        self.blows.iter().map(|blow| blow.hits as usize).sum()
    }

    fn rows_wrong(&self) -> usize {
        self.findings.iter().unique_by(|finding| finding.key).count()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, records, reads, .. } = self;
        let load = if seed.is_snapshot() { "snapshot" } else { "plain" };
        write!(
            f,
            "seed {:2}  {:7}  {:9}  {load:8}  {:3} s  ",
            seed.0,
            seed.shape(),
            seed.strategy(),
            self.time.as_secs()
        )?;
        write!(f, "{} failures hit {} requests; {records} records, {reads} reads, ", self.blows.len(), self.hits())?;
        write!(f, "{} rows wrong: {}", self.rows_wrong(), if self.has_passed() { "ok" } else { "FAILED" })?;
        let by_wrong = self.findings.iter().into_group_map_by(|finding| finding.wrong);
        for (wrong, findings) in by_wrong.into_iter().sorted_by_key(|(wrong, _)| *wrong) {
            let keys = findings.iter().unique_by(|finding| finding.key).count();
            write!(f, "\n  {}, for {keys} keys. The first: {:.600}", wrong.name(), findings[0].evidence)?;
        }
        self.complaints.iter().try_for_each(|complaint| write!(f, "\n  {complaint}"))
    }
}

/// A Markdown table with a column for each strategy that has run.
pub fn table(reports: &[Report]) -> String {
    let of = |strategy| reports.iter().filter(|report| report.seed.strategy() == strategy).collect_vec();
    let mut columns = STRATEGIES.map(|strategy| (format!("`{strategy}`"), of(strategy))).to_vec();
    columns.retain(|(_, reports)| !reports.is_empty());
    columns.push(("All".into(), reports.iter().collect()));

    let line = |name: &str, cells: Vec<String>| {
        format!("| {name:20} | {} |\n", cells.iter().map(|cell| format!("{cell:>12}")).join(" | "))
    };
    let row = |name: &str, cell: &dyn Fn(&[&Report]) -> String| {
        line(name, columns.iter().map(|(_, reports)| cell(reports)).collect())
    };
    let sum =
        |name, count: fn(&Report) -> usize| row(name, &|all| all.iter().copied().map(count).sum::<usize>().to_string());
    let blows = |all: &[&Report], kind: Kind| {
        let blows = all.iter().flat_map(|report| &report.blows).filter(|blow| blow.kind == kind);
        format!("{} ({})", blows.clone().count(), blows.map(|blow| blow.hits).sum::<u64>())
    };
    [
        line("", columns.iter().map(|(name, _)| name.clone()).collect()),
        line(&"-".repeat(20), vec!["-----------:".into(); columns.len()]),
        sum("Seeds", |_| 1),
        sum("Seeds failed", |report| usize::from(!report.has_passed())),
        sum("Failures", |report| report.blows.len()),
        KINDS.map(|(kind, name)| row(&format!("… {name}"), &|all| blows(all, kind))).concat(),
        sum("Requests hit", Report::hits),
        sum("Records", |report| report.records),
        sum("Reads", |report| report.reads),
        sum("Rows wrong", Report::rows_wrong),
        "\nThe requests that each kind of failure hit are in brackets.".into(),
    ]
    .concat()
}
