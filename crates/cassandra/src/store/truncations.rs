//! When a table was last truncated. The schema does not say; each node keeps a record of its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use itertools::Itertools;
use lastword_core::error::Result;
use scylla::cluster::Node;
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::statement::{Consistency, Statement};
use tokio::time::timeout;
use uuid::Uuid;

use super::{Fault, Retry, Store, unreadable};

const RECORDS: &str = "SELECT truncated_at FROM system.local WHERE key = 'local'";

/// `TRUNCATE` runs on every node, so it is enough to ask a few.
const NODES_ASKED: usize = 3;
/// How long the other nodes are waited for, once one has answered.
const STRAGGLER_TIME: Duration = Duration::from_secs(1);

/// By the id of each node that has answered: when it last truncated the table, in microseconds, or 0 for never.
pub type Truncations = BTreeMap<String, i64>;

impl Store {
    /// Asks the same nodes each time, as long as they are up. The result is empty if the role or the server does not
    /// allow the query.
    pub async fn truncations(&self, table_id: &str) -> Result<Truncations> {
        let attempt = || async {
            let cluster = self.session.get_cluster_state();
            let nodes = cluster.get_nodes_info().iter().filter(|node| node.is_connected());
            let nodes = nodes.sorted_by_key(|node| node.host_id).take(NODES_ASKED).cloned();
            let mut answers: FuturesUnordered<_> = nodes.map(|node| self.truncation_on(node, table_id)).collect();
            let mut fault = Fault::Outage("no node is connected".into());
            while let Some(answer) = answers.next().await {
                match answer {
                    Ok(first) => {
                        let mut found = Truncations::from([first]);
                        while let Ok(Some(answer)) = timeout(STRAGGLER_TIME, answers.next()).await {
                            found.extend(answer.ok());
                        }
                        return Ok(found);
                    }
                    Err(failed) => fault = failed,
                }
            }
            if matches!(fault, Fault::Stop(_)) { Ok(Truncations::new()) } else { Err(fault) }
        };
        Retry::new(self.retry_limit).run(attempt).await
    }

    async fn truncation_on(&self, node: Arc<Node>, table_id: &str) -> Result<(String, i64), Fault> {
        let (host, mut statement) = (node.host_id.to_string(), Statement::new(RECORDS));
        statement.set_consistency(Consistency::One);
        statement
            .set_load_balancing_policy(Some(SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(node), None)));
        let reply = Box::pin(self.counted().query_unpaged(statement, ())).await?;
        let reply = reply.into_rows_result().map_err(unreadable)?;
        let (records,) = reply.first_row::<(Option<HashMap<Uuid, Vec<u8>>>,)>().map_err(unreadable)?;
        let record = records.into_iter().flatten().find(|(id, _)| id.to_string() == table_id);
        // A record is a position in the commit log, followed by the time in milliseconds.
        let millis = record.and_then(|(_, bytes)| bytes.last_chunk().copied()).map_or(0, i64::from_be_bytes);
        Ok((host, millis.saturating_mul(1_000)))
    }
}
