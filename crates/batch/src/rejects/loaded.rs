//! The record that a load with rejects went on to write, which allows their replay.

use lastword_cassandra::store::{StateDocument, Store};
use lastword_core::error::Result;
use lastword_core::model::{TableName, Version};
use serde::{Deserialize, Serialize};

use super::rejected_row::RejectedRow;

/// Records that a load with rejects went on to write its other rows. A dry run, `verify` and a load that a safety check
/// stops also leave rejects files, but those must not be replayed, because the rest of their input was never written.
#[derive(Default, Serialize, Deserialize)]
pub struct RejectsLoaded {
    /// The write timestamp at which the load began. It is only set if the last write wins.
    pub arrival: Option<i64>,
    /// The load's cutoff, if it was a snapshot. Format 1 does not have this field.
    pub cut: Option<Version>,
}

impl StateDocument for RejectsLoaded {
    const KIND: &'static str = "rejects";
    const FORMAT: u64 = 2;
}

impl RejectsLoaded {
    /// `None` unless the load that rejected a row has written its other rows to this table.
    pub async fn of(store: &Store, table: &TableName, rejected_row: &RejectedRow) -> Result<Option<Self>> {
        let state = store.state(table);
        let recorded = if state.exists().await? { state.get(&rejected_row.load).await? } else { None };
        Ok(recorded.or_else(|| rejected_row.rebuilt.then(Self::default)))
    }
}
