//! The figures of a run: as JSON, as a table and as a page.

mod advice;
mod charts;
mod page;
mod table;
#[cfg(test)]
mod tests;

use serde::Serialize;

use self::advice::Advice;
use super::Settings;
use super::judge::Verdict;
use lastword_cassandra::store::Replication;
use lastword_cassandra::strategy::Needs;

#[derive(Serialize)]
pub struct Report {
    settings: Settings,
    keyspace: String,
    replication: Replication,
    strategies: Vec<Figures>,
    recommendation: Advice,
}

impl Report {
    pub(super) fn new(
        settings: Settings,
        keyspace: String,
        replication: Replication,
        strategies: Vec<Figures>,
    ) -> Self {
        Self { settings, keyspace, replication, recommendation: advice::advise(&strategies), strategies }
    }
}

/// How one strategy did.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Figures {
    pub strategy: &'static str,
    pub needs: Needed,
    pub first_load: Work,
    pub load: Work,
    /// In seconds from the start of the night.
    pub load_began: f64,
    pub load_ended: f64,
    pub stream: Work,
    pub backlog: Work,
    pub rows_stored: u64,
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// What a strategy asks of its user, and what it tells in return.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Needed {
    pub dates: bool,
    pub whole_rows: bool,
    pub extra_columns: u32,
    pub counts_stale: bool,
    /// Whether anything but luck keeps a late file from undoing a change.
    pub guards_order: bool,
}

impl From<Needs> for Needed {
    fn from(needs: Needs) -> Self {
        Self {
            dates: needs.dates,
            whole_rows: needs.whole_rows,
            extra_columns: 2 * u32::from(needs.version_columns) + u32::from(needs.channel_column),
            counts_stale: needs.detects_stale,
            guards_order: needs.dates || needs.holds_stream,
        }
    }
}

/// What a writer did.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Work {
    pub records: u64,
    pub seconds: f64,
    pub per_second: u64,
    pub requests: u64,
}

impl Work {
    pub fn new(records: u64, seconds: f64, requests: u64) -> Self {
        let seconds = (seconds * 1e3).round().max(1.0) / 1e3;
        Self { records, seconds, per_second: (records as f64 / seconds).round() as u64, requests }
    }
}

fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

fn time(ms: f64) -> String {
    match ms {
        ..9.95 => format!("{ms:.1} ms"),
        ..999.5 => format!("{ms:.0} ms"),
        _ => format!("{:.1} s", ms / 1e3),
    }
}
