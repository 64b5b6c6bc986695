//! The summaries that loads leave in the keyspace.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use indexmap::IndexMap;
use lastword_core::error::Result;
use lastword_core::model::TableName;
use serde::{Deserialize, Serialize};

use super::lease::new_name;
use crate::store::{StateDocument, Store};

const KEPT: Duration = Duration::from_secs(90 * 24 * 3600);
const PATHS_KEPT: usize = 5;

/// One run of the loader.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LoadRecord {
    /// Sorts the newest first.
    pub id: String,
    pub started: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    pub outcome: LoadOutcome,
    pub error: Option<String>,
    /// The first few input paths, as they were typed.
    pub paths: Vec<String>,
    pub as_of: Option<DateTime<Utc>>,
    pub shard: String,
    /// `read`, the outcomes and `swept`; empty until the whole input has been read.
    pub counts: IndexMap<String, Option<u64>>,
}

/// How a load has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LoadOutcome {
    /// It is running, or was killed.
    Unfinished,
    Done,
    /// Some keys were left in conflict.
    Conflicts,
    Refused,
    Failed,
}

impl LoadOutcome {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl StateDocument for LoadRecord {
    const KIND: &'static str = "load";
    const FORMAT: u64 = 1;
}

impl LoadRecord {
    /// A load that starts now.
    pub fn new(paths: &[String], as_of: Option<i64>, shard: String) -> Self {
        let started = Utc::now().trunc_subsecs(3);
        Self {
            id: format!("{:016x}{}", i64::MAX - started.timestamp_millis(), new_name()),
            started,
            ended: None,
            outcome: LoadOutcome::Unfinished,
            error: None,
            paths: paths.iter().take(PATHS_KEPT).cloned().collect(),
            as_of: as_of.and_then(DateTime::from_timestamp_micros),
            shard,
            counts: IndexMap::new(),
        }
    }

    pub fn end(&mut self, outcome: LoadOutcome, error: Option<String>) {
        self.ended = Some(Utc::now().trunc_subsecs(3).max(self.started));
        self.outcome = outcome;
        self.error = error;
    }

    /// Does nothing in a keyspace where nothing has been written yet.
    pub async fn record(&self, store: &Store, table: &TableName) -> Result<()> {
        let (state, stamp) = (store.state(table), self.started.timestamp_micros() + i64::from(self.ended.is_some()));
        if state.exists().await? { state.put_for(&self.id, self, stamp, KEPT).await } else { Ok(()) }
    }

    /// Reads the summaries of the last `count` loads, newest first.
    pub async fn latest(store: &Store, table: &TableName, count: i32) -> Result<Vec<Self>> {
        let state = store.state(table);
        let loads = if state.exists().await? { state.first(count).await? } else { Vec::new() };
        Ok(loads.into_iter().map(|(_, load)| load).collect())
    }

    pub fn seconds(&self) -> Option<f64> {
        Some((self.ended? - self.started).as_seconds_f64())
    }
}
