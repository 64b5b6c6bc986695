//! Reads the summary that the loader leaves in its `--summary-file`.

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::error::{Result, cannot};
use crate::journal::LoadCounts;

/// The ending of the file's name in a run's `work/`.
pub const FILE: &str = "summary.json";

/// The numbers and nulls in a table's summary that are not handed on. The rows that one shard skips are another's.
const LEFT_OUT: [&str; 4] = ["skipped", "requests", "rejects_file", "swept_file"];
/// Every shard reads the whole input, and so gives the same number for these.
const OF_THE_WHOLE_INPUT: [&str; 2] = ["read", "filtered"];
const LONGEST_CAUSE: usize = 400;

#[derive(Deserialize)]
pub struct LoadSummary {
    tables: Vec<Json>,
    error: Option<LoadError>,
}

#[derive(Deserialize)]
struct LoadError {
    message: String,
}

impl LoadSummary {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Ok(serde_json::from_slice(&std::fs::read(path)?)?);
        read().map_err(cannot("read", path))
    }

    /// The counts of all the shards of a load add up to those of the whole.
    pub fn counts(&self, is_later_shard: bool) -> LoadCounts {
        let count = |(name, value): (&String, &Json)| {
            let is_count = (value.is_u64() || value.is_null()) && !LEFT_OUT.contains(&name.as_str());
            let is_repeated = is_later_shard && OF_THE_WHOLE_INPUT.contains(&name.as_str());
            is_count.then(|| (name.clone(), if is_repeated { Some(0) } else { value.as_u64() }))
        };
        let counts_of = |table: &Json| table.as_object().into_iter().flatten().filter_map(count).collect();
        self.tables.iter().map(|table| (name_of(table).into(), counts_of(table))).collect()
    }

    /// Why the load has failed, in one line.
    pub fn cause(&self) -> Option<String> {
        if let Some(error) = &self.error {
            return Some(error.message.split_whitespace().join(" ").chars().take(LONGEST_CAUSE).collect());
        }
        self.tables.iter().find_map(|table| match (table["conflict"].as_u64(), table["verify"]["verdict"].as_str()) {
            (Some(conflicts @ 1..), _) => Some(format!("{} has conflicts: {conflicts}", name_of(table))),
            (_, Some("wrong")) => Some(format!("{} is loaded, but its verdict is wrong", name_of(table))),
            _ => None,
        })
    }
}

fn name_of(table: &Json) -> &str {
    table["table"].as_str().unwrap_or_default()
}
