//! Tells a load that is running from one that was killed. Both leave an unfinished [`LoadRecord`], but only a running
//! one goes on storing its pulse.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use lastword_core::error::Result;
use lastword_core::model::TableName;
use serde::{Deserialize, Serialize};

use super::history::{KEPT, LoadRecord};
use crate::store::{StateDocument, Store};

const BEAT: Duration = Duration::from_secs(5);

/// How often the first load of a keyspace looks whether it has made `lastword_state` yet.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// A load that has not been seen for this long is taken to be dead.
pub const LONGEST_SILENCE: TimeDelta = TimeDelta::seconds(30);

/// When a load was last at work. It is stored under the load's id.
#[derive(Serialize, Deserialize)]
pub struct Pulse {
    seen: DateTime<Utc>,
}

impl StateDocument for Pulse {
    const KIND: &'static str = "pulse";
    const FORMAT: u64 = 1;
}

impl Pulse {
    /// Stores a load's pulse until the future is dropped.
    pub async fn beat(store: Arc<Store>, table: TableName, load: LoadRecord) {
        let state = store.state(&table);
        if state.exists().await == Ok(false) {
            while state.exists().await != Ok(true) {
                tokio::time::sleep(LOOK_EVERY).await;
            }
            store.wait_for_schema_changes().await;
            // The load could not record its beginning. This loses to the record of its end, whichever comes first.
            if let Err(error) = load.record(&store, &table).await {
                tracing::debug!("{table}: cannot record that the load has begun: {error}");
            }
        }
        loop {
            tokio::time::sleep(BEAT).await;
            let pulse = Self { seen: Utc::now().trunc_subsecs(3) };
            // The load's own requests report an outage.
            if let Err(error) = state.put_for(&load.id, &pulse, pulse.seen.timestamp_micros(), KEPT).await {
                tracing::debug!("{table}: cannot record that the load is running: {error}");
            }
        }
    }

    /// When each of the latest `count` loads was last seen, by its id. A short load has no pulse.
    pub async fn latest(store: &Store, table: &TableName, count: i32) -> Result<HashMap<String, DateTime<Utc>>> {
        let state = store.state(table);
        let pulses = if state.exists().await? { state.first::<Self>(count).await? } else { Vec::new() };
        Ok(pulses.into_iter().map(|(id, pulse)| (id, pulse.seen)).collect())
    }
}
