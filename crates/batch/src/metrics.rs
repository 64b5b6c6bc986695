//! The metrics of the last load and the last `verify` of each table and shard.

use lastword_cassandra::table::history::{LoadOutcome, LoadRecord};
use lastword_cassandra::table::verdict::{Verdict, VerdictOutcome};
use lastword_core::error::Result;
use lastword_core::metrics::Registry;
use lastword_core::model::TableName;
use prometheus::{GaugeVec, IntGaugeVec, Opts};

/// The Prometheus gauges that describe finished loads.
pub struct LoadMetrics {
    registry: Registry,
    ended: IntGaugeVec,
    seconds: GaugeVec,
    done: IntGaugeVec,
    rows: IntGaugeVec,
    mended: IntGaugeVec,
}

/// The values of the gauges for one load.
pub struct LoadFigures<'a> {
    /// In seconds since 1970.
    pub ended: i64,
    pub seconds: f64,
    pub done: bool,
    pub rows: Vec<(&'a str, u64)>,
}

impl LoadMetrics {
    pub fn new() -> Result<Self> {
        let (registry, labels) = (Registry::default(), ["table", "shard"]);
        let ended = Opts::new("lastword_load_end_timestamp_seconds", "When the last load ended.");
        let seconds = Opts::new("lastword_load_seconds", "How long the last load took.");
        let done = Opts::new("lastword_load_success", "1 if the last load ended well and with no conflict, else 0.");
        let rows = Opts::new("lastword_load_rows", "The rows of the last load, by what became of them.");
        let mended = Opts::new("lastword_load_mended_rows", "The keys that the last snapshot changed for a reader.");
        Ok(Self {
            ended: registry.add(IntGaugeVec::new(ended, &labels))?,
            seconds: registry.add(GaugeVec::new(seconds, &labels))?,
            done: registry.add(IntGaugeVec::new(done, &labels))?,
            rows: registry.add(IntGaugeVec::new(rows, &["table", "shard", "outcome"]))?,
            mended: registry.add(IntGaugeVec::new(mended, &labels))?,
            registry,
        })
    }

    pub fn set(&self, table: &str, shard: &str, figures: &LoadFigures<'_>) {
        self.ended.with_label_values(&[table, shard]).set(figures.ended);
        self.seconds.with_label_values(&[table, shard]).set(figures.seconds);
        self.done.with_label_values(&[table, shard]).set(figures.done.into());
        for &(name, count) in &figures.rows {
            match name {
                // It is the sum of the outcomes.
                "read" => {}
                "mended" => self.mended.with_label_values(&[table, shard]).set(count as i64),
                outcome => self.rows.with_label_values(&[table, shard, outcome]).set(count as i64),
            }
        }
    }

    pub fn render(&self) -> Result<String> {
        self.registry.render()
    }
}

/// Sets the metrics of a load's shard, if the load has ended.
pub fn publish(load: &LoadRecord, table: &TableName, metrics: &LoadMetrics) {
    let Some((ended, seconds)) = load.ended.zip(load.seconds()) else { return };
    let rows = load.counts.iter().filter_map(|(outcome, count)| Some((outcome.as_str(), (*count)?))).collect();
    let figures = LoadFigures { ended: ended.timestamp(), seconds, done: load.outcome == LoadOutcome::Done, rows };
    metrics.set(&table.to_string(), &load.shard, &figures);
}

/// The Prometheus gauges that describe the verdicts of `verify`.
pub struct VerifyMetrics {
    registry: Registry,
    ended: IntGaugeVec,
    is_right: IntGaugeVec,
    rows: IntGaugeVec,
}

impl VerifyMetrics {
    pub fn new() -> Result<Self> {
        let (registry, labels) = (Registry::default(), ["table", "shard"]);
        let ended = Opts::new("lastword_verify_end_timestamp_seconds", "When the last verify ended.");
        let is_right = Opts::new("lastword_verify_success", "1 if the last verify found the table right, else 0.");
        let rows = Opts::new("lastword_verify_rows", "The rows of the last verify, by what it found.");
        Ok(Self {
            ended: registry.add(IntGaugeVec::new(ended, &labels))?,
            is_right: registry.add(IntGaugeVec::new(is_right, &labels))?,
            rows: registry.add(IntGaugeVec::new(rows, &["table", "shard", "outcome"]))?,
            registry,
        })
    }

    pub fn set(&self, table: &TableName, verdict: &Verdict) {
        let (table, shard) = (&table.to_string(), &verdict.shard);
        self.ended.with_label_values(&[table, shard]).set(verdict.ended.timestamp());
        self.is_right.with_label_values(&[table, shard]).set((verdict.outcome == VerdictOutcome::Right).into());
        for (outcome, count) in &verdict.counts {
            self.rows.with_label_values(&[table, shard, outcome]).set(*count as i64);
        }
    }

    pub fn render(&self) -> Result<String> {
        self.registry.render()
    }
}
