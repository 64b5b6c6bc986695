//! The measurements of one strategy.

use lastword_cassandra::strategy::Needs;
use serde::Serialize;

use crate::commands::compare::judge::Scores;

/// How one strategy did.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Figures {
    pub strategy: &'static str,
    pub needs: StrategyNeeds,
    pub first_load: Throughput,
    pub load: Throughput,
    /// In seconds from the start of the night.
    pub load_began: f64,
    pub load_ended: f64,
    pub stream: Throughput,
    pub backlog: Throughput,
    pub rows_stored: u64,
    #[serde(flatten)]
    pub verdict: Scores,
}

impl Figures {
    /// Whether the nightly load began only after the stream's last change, so that the two never competed.
    pub fn load_missed_the_stream(&self) -> bool {
        self.load_began > self.stream.seconds
    }
}

/// What a strategy asks of its user, and what it tells in return.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct StrategyNeeds {
    pub dates: bool,
    pub whole_rows: bool,
    pub extra_columns: u32,
    pub counts_stale: bool,
    /// Whether anything but luck keeps a late file from undoing a change.
    pub guards_order: bool,
}

impl From<Needs> for StrategyNeeds {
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
pub struct Throughput {
    pub records: u64,
    pub seconds: f64,
    pub per_second: u64,
    pub requests: u64,
}

impl Throughput {
    pub fn new(records: u64, seconds: f64, requests: u64) -> Self {
        let seconds = (seconds * 1e3).round().max(1.0) / 1e3;
        Self { records, seconds, per_second: (records as f64 / seconds).round() as u64, requests }
    }
}
