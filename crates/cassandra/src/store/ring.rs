//! Tokens, and which nodes hold them.

use std::hash::Hash;

use indexmap::IndexSet;
use itertools::Itertools;
use lastword_core::model::{Cells, Layout, TableName, Token};
use scylla::routing::partitioner::{Murmur3Partitioner, Partitioner, PartitionerHasher};

use super::Store;

/// The token of the partition that `cells` belong to.
pub fn token(layout: &Layout, cells: &Cells) -> Token {
    let mut hasher = Murmur3Partitioner.build_hasher();
    each_piece_of_routing_key(layout, cells, |piece| hasher.write(piece));
    Token::new(hasher.finish().value())
}

/// The bytes whose hash is that token.
pub fn routing_key(layout: &Layout, cells: &Cells) -> Vec<u8> {
    let mut bytes = Vec::new();
    each_piece_of_routing_key(layout, cells, |piece| bytes.extend_from_slice(piece));
    bytes
}

#[inline]
fn each_piece_of_routing_key(layout: &Layout, cells: &Cells, mut take: impl FnMut(&[u8])) {
    for part in cells.iter().take(layout.partition_len) {
        let part = part.value().unwrap_or_default();
        if layout.partition_len == 1 {
            take(part);
        } else {
            take(&(part.len() as u16).to_be_bytes());
            take(part);
            take(&[0]);
        }
    }
}

/// Which nodes hold each range of the ring. Nodes, and sets of replicas, are numbered from 0.
pub struct Replicas {
    /// Each range's last token and the index of its replica set, in ring order.
    ranges: Vec<(i64, usize)>,
    sets: IndexSet<Vec<usize>>,
    node_count: usize,
}

impl Replicas {
    /// From each range's last token and its nodes, in ring order.
    pub fn new<N: Hash + Eq>(ranges: impl Iterator<Item = (i64, Vec<N>)>) -> Self {
        let (mut nodes, mut sets) = (IndexSet::new(), IndexSet::new());
        let ranges = ranges.map(|(last, holders)| {
            (last, sets.insert_full(holders.into_iter().map(|node| nodes.insert_full(node).0).sorted().collect()).0)
        });
        Self { ranges: ranges.collect(), sets, node_count: nodes.len() }
    }

    /// The index of the replica set that holds a token.
    pub fn of(&self, token: Token) -> usize {
        let index = self.ranges.partition_point(|(last, _)| *last < token.get());
        self.ranges.get(index).or(self.ranges.first()).map_or(0, |(_, set)| *set)
    }

    pub fn nodes(&self, set: usize) -> &[usize] {
        self.sets.get_index(set).map_or(&[], Vec::as_slice)
    }

    pub fn node_count(&self) -> usize {
        self.node_count
    }

    pub fn has_all_on_every_node(&self) -> bool {
        self.sets.iter().all(|set| set.len() == self.node_count)
    }

    /// The least number of token ranges that together involve every node.
    pub fn breadth(&self) -> usize {
        self.node_count.div_ceil(self.nodes(0).len().max(1))
    }
}

impl Store {
    /// Reads the current ring. If it later goes out of date, batches cost the server more but are still correct.
    pub fn replicas(&self, name: &TableName) -> Replicas {
        let cluster = self.session.get_cluster_state();
        Replicas::new(cluster.replica_locator().ring().iter().map(|(last, _)| {
            let nodes = cluster.get_token_endpoints(&name.keyspace, &name.table, *last);
            (last.value(), nodes.iter().map(|(node, _)| node.host_id).collect())
        }))
    }
}
