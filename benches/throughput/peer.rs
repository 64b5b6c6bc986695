//! The bare client: the driver alone, with nothing to parse, check or stage.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use scylla::client::session_builder::SessionBuilder;
use scylla::statement::batch::{Batch, BatchType};

use crate::rows::{NAMES, Row};

const BATCH: usize = 10;
/// As many as lastword allows itself.
const IN_FLIGHT: usize = 128;

/// Writes the rows in token order as unlogged batches, and returns how long the sending took.
pub async fn write(address: &str, table: &str, count: i32) -> Duration {
    let session = SessionBuilder::new().known_node(address).build().await.expect("a connection to Cassandra");
    let cql = format!("INSERT INTO {table} ({NAMES}) VALUES (?, ?, ?, ?, ?, ?, ?) USING TIMESTAMP ?");
    let insert = session.prepare(cql).await.expect("a prepared statement");
    let mut rows: Vec<_> = (0..count).map(|id| Row::new(id).stored(0)).collect();
    rows.sort_by_cached_key(|row| insert.calculate_token(row).expect("a token"));

    let (session, insert) = (&session, &insert);
    let started = Instant::now();
    stream::iter(rows.chunks(BATCH))
        .for_each_concurrent(IN_FLIGHT, |rows| async move {
            let batch = Batch::new_with_statements(BatchType::Unlogged, vec![insert.clone().into(); rows.len()]);
            session.batch(&batch, rows).await.expect("a stored batch");
        })
        .await;
    started.elapsed()
}
