//! Making and removing a keyspace of lastword's own, for a measurement.

use std::collections::BTreeMap;

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{TableName, quoted};

use super::Store;

const USUAL_REPLICAS: usize = 3;

/// The number of replicas in each data centre.
pub type Replication = BTreeMap<String, usize>;

impl Store {
    /// `wanted` replicas in every data centre; by default the usual number, or as many as it has nodes.
    pub fn replication(&self, wanted: Option<usize>) -> Result<Replication> {
        let cluster = self.session.get_cluster_state();
        let centres = cluster.get_nodes_info().iter().filter_map(|node| node.datacenter.clone()).counts();
        let fit = |(name, nodes): (String, usize)| match wanted {
            Some(wanted) if wanted > nodes => Err(Error::new(
                Code::Arguments,
                format!("--replication is {wanted}, but the data centre `{name}` has nodes for only {nodes}"),
            )),
            _ => Ok((name, wanted.unwrap_or(nodes.min(USUAL_REPLICAS)))),
        };
        centres.into_iter().map(fit).collect()
    }

    pub fn has_keyspace(&self, name: &str) -> bool {
        self.session.get_cluster_state().get_keyspace(name).is_some()
    }

    pub async fn create_keyspace(&self, name: &str, replication: &Replication) -> Result<()> {
        let centres = replication.iter().map(|(centre, count)| format!("'{}': {count}", centre.replace('\'', "''")));
        let options = format!("{{'class': 'NetworkTopologyStrategy', {}}}", centres.format(", "));
        self.define(&format!("CREATE KEYSPACE IF NOT EXISTS {} WITH replication = {options}", quoted(name))).await
    }

    /// `columns` are names with their types; `key` is the partition key's column and the clustering columns.
    pub async fn create_table(&self, name: &TableName, columns: &[(&str, &str)], key: &[&str]) -> Result<()> {
        let columns = columns.iter().map(|(name, cql_type)| format!("{} {cql_type}", quoted(name))).join(", ");
        let key = key.iter().map(|name| quoted(name)).join(", ");
        self.define(&format!("CREATE TABLE IF NOT EXISTS {} ({columns}, PRIMARY KEY ({key}))", name.cql())).await
    }

    pub async fn drop_keyspace(&self, name: &str) -> Result<()> {
        self.define(&format!("DROP KEYSPACE IF EXISTS {}", quoted(name))).await
    }
}
