//! The summaries with which commands end.

use std::time::Duration;

use indexmap::IndexMap;
use indicatif::HumanCount;
use lastword_batch::compare::{SampleKey, Samples};
use lastword_batch::rejects::RejectsReport;
use lastword_core::error::Result;
use lastword_core::model::{Counts, Outcome};
use serde::Serialize;

use super::output;

/// The object that `--json` prints.
#[derive(Serialize)]
pub struct JsonSummary<T> {
    format: u32,
    #[serde(flatten)]
    body: T,
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<output::Failure>,
}

impl<T> JsonSummary<T> {
    pub fn new(body: T, took: Duration) -> Self {
        Self { format: 1, body, seconds: took.as_millis() as f64 / 1e3, error: None }
    }

    /// Adds the error, for a command that has counts to report although it failed.
    pub fn ended(self, ended: &Result<()>) -> Self {
        Self { error: ended.as_ref().err().map(Into::into), ..self }
    }
}

/// A writer's counts.
#[derive(Serialize)]
pub struct Summary {
    read: u64,
    #[serde(flatten)]
    outcomes: IndexMap<&'static str, Option<u64>>,
    swept: u64,
    requests: u64,
}

impl Summary {
    /// `unknowable` are the outcomes that the run could not tell.
    pub fn new(counts: Counts, unknowable: &[Outcome], swept: u64, requests: u64) -> Self {
        Self { read: counts.total(), outcomes: counts.named(unknowable).into(), swept, requests }
    }

    pub fn print(&self, corrected: Option<u64>, took: Duration) -> Result<()> {
        print_count("read", self.read)?;
        let outcomes = self.outcomes.iter().map(|(name, count)| (format!("  {name}"), count.unwrap_or(0)));
        for (name, count) in outcomes.chain([("swept".into(), self.swept)]).filter(|(_, count)| *count > 0) {
            print_count(&name, count)?;
        }
        if let Some(corrected) = corrected {
            print_count("changed", corrected)?;
        }
        let seconds = took.as_secs_f64();
        output::line(format_args!("{seconds:.1} s, {} records/s", HumanCount((self.read as f64 / seconds) as u64)))
    }
}

pub fn print_time(time: &str) -> Result<()> {
    output::line(format_args!("as of {time}"))
}

pub fn print_count(name: &str, count: u64) -> Result<()> {
    output::line(format_args!("{name:<13}{:>14}", HumanCount(count).to_string()))
}

pub fn print_samples(samples: &Samples) -> Result<()> {
    for (outcome, samples) in &samples.0 {
        output::line(format_args!("\n{outcome}, for example:"))?;
        for SampleKey { key, columns } in samples {
            let key = serde_json::to_string(key).unwrap_or_default();
            let differs = if columns.is_empty() { "" } else { " differs in " };
            output::line(format_args!("  {key}{differs}{}", columns.join(", ")))?;
        }
    }
    Ok(())
}

pub fn log_rejects(rejected: &RejectsReport) {
    rejected.first.iter().for_each(|reject| tracing::warn!("rejected: {reject}"));
    let Some(path) = rejected.file.as_ref().map(|path| path.display()) else { return };
    if !rejected.first.is_empty() {
        tracing::warn!("the rejected rows are kept in {path}");
    }
    if rejected.orphans > 0 {
        tracing::info!(
            "the orphans are kept in {path}; `lastword rejects replay` writes those whose row has come since"
        );
    }
}
