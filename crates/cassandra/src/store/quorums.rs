//! Whether a read is sure to see the writes that have been acknowledged before it.

use lastword_core::config::Consistency;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use scylla::routing::Token;

use super::Store;

impl Store {
    /// The consistency for a write that the next read must see, wherever it is made.
    pub(super) fn level_that_every_read_sees(&self, name: &TableName) -> scylla::statement::Consistency {
        super::consistency(match self.check_overlap(name, "") {
            Ok(None) => self.consistency,
            Ok(Some(_datacenter)) => Consistency::EachQuorum,
            Err(_) => Consistency::All,
        })
    }

    /// Fails unless the replicas of a read overlap with those of a write. If they do so only among the clients of one
    /// data centre, this answers with its name. `reason` says what needs the overlap.
    pub fn check_overlap(&self, name: &TableName, reason: &str) -> Result<Option<String>> {
        let cluster = self.session.get_cluster_state();
        let replicas = cluster.get_token_endpoints(&name.keyspace, &name.table, Token::new(0));
        let answering = match self.consistency {
            Consistency::One | Consistency::LocalOne => 1,
            Consistency::Two => 2,
            Consistency::Three => 3,
            Consistency::Quorum | Consistency::EachQuorum | Consistency::All => return Ok(None),
            Consistency::LocalQuorum => {
                let is_elsewhere =
                    |(node, _): &(std::sync::Arc<scylla::cluster::Node>, _)| node.datacenter != self.datacenter;
                return Ok(self.datacenter.clone().filter(|_| replicas.iter().any(is_elsewhere)));
            }
        };
        if 2 * answering > replicas.len() {
            return Ok(None);
        }
        Err(Error::new(
            Code::Config,
            format!(
                "{reason}, and at this `consistency` a read may miss a write to one of the {} replicas; use \
                 LOCAL_QUORUM or QUORUM",
                replicas.len()
            ),
        ))
    }
}
