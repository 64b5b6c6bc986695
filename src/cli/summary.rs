//! The summary with which a writer ends.

use std::time::Duration;

use indicatif::HumanCount;
use serde_json::{Map, Value, json};

use super::output;
use crate::error::Result;
use crate::model::{Counts, Outcome};

const FORMAT: u32 = 1;

pub struct Summary {
    pub counts: Counts,
    /// The outcomes that this run could not tell.
    pub unknowable: Vec<Outcome>,
    pub swept: u64,
    pub took: Duration,
}

impl Summary {
    pub fn to_json(&self) -> Map<String, Value> {
        let known =
            |outcome| (self.counts[outcome] > 0 || !self.unknowable.contains(&outcome)).then(|| self.counts[outcome]);
        let outcomes = Outcome::ALL.map(|outcome| (outcome.name(), json!(known(outcome))));
        let head = [("format", json!(FORMAT)), ("read", json!(self.counts.total()))];
        let tail = [("swept", json!(self.swept)), ("seconds", json!(self.took.as_millis() as f64 / 1e3))];
        head.into_iter().chain(outcomes).chain(tail).map(|(name, value)| (name.to_owned(), value)).collect()
    }

    pub fn print(&self) -> Result<()> {
        let outcomes = Outcome::ALL.map(|outcome| (format!("  {}", outcome.name()), self.counts[outcome]));
        let others = outcomes.into_iter().chain([("swept".into(), self.swept)]).filter(|(_, count)| *count > 0);
        for (name, count) in [("read".into(), self.counts.total())].into_iter().chain(others) {
            output::line(format_args!("{name:<13}{:>14}", HumanCount(count).to_string()))?;
        }
        let seconds = self.took.as_secs_f64();
        let rate = HumanCount((self.counts.total() as f64 / seconds) as u64);
        output::line(format_args!("{seconds:.1} s, {rate} records/s"))
    }
}
