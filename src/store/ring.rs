//! Tokens, and which nodes hold them.

use std::collections::HashMap;

use itertools::Itertools;
use scylla::routing::partitioner::{Murmur3Partitioner, Partitioner, PartitionerHasher};

use super::Store;
use crate::model::{Cells, Layout, TableName};

/// The token of the partition that `cells` belong to.
pub fn token(layout: &Layout, cells: &Cells) -> i64 {
    let mut hasher = Murmur3Partitioner.build_hasher();
    for part in cells.iter().take(layout.partition_len) {
        let part = part.value().unwrap_or_default();
        if layout.partition_len == 1 {
            hasher.write(part);
        } else {
            hasher.write(&(part.len() as u16).to_be_bytes());
            hasher.write(part);
            hasher.write(&[0]);
        }
    }
    hasher.finish().value()
}

/// For each range of the ring, a number that ranges with the same replicas share.
pub struct Replicas {
    /// A range's last token, and its number; in ring order.
    ranges: Vec<(i64, usize)>,
}

impl Replicas {
    pub fn of(&self, token: i64) -> usize {
        let index = self.ranges.partition_point(|(last, _)| *last < token);
        self.ranges.get(index).or(self.ranges.first()).map_or(0, |(_, set)| *set)
    }
}

impl Store {
    /// The ring as it is now. Once it is out of date, batches cost the server more but stay right.
    pub fn replicas(&self, name: &TableName) -> Replicas {
        let cluster = self.session.get_cluster_state();
        let mut sets = HashMap::new();
        let ranges = cluster.replica_locator().ring().iter().map(|(last, _)| {
            let nodes = cluster.get_token_endpoints(&name.keyspace, &name.table, *last);
            let next = sets.len();
            (
                last.value(),
                *sets.entry(nodes.iter().map(|(node, _)| node.host_id).sorted().collect_vec()).or_insert(next),
            )
        });
        Replicas { ranges: ranges.collect() }
    }
}
