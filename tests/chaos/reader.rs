//! Reads the table at a quorum with plain CQL, as `docs/concepts/strategies.md` says to, and not through the proxies.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use rand::prelude::*;
use scylla::statement::{Consistency, Statement};
use serde::Deserialize;

use crate::feed::Feed;
use crate::judge::{Moment, Read};
use crate::workload::{Record, Row, partition};
use testkit::{Cassandra, Table, block_on, eventually};

const KEYS_PER_QUERY: usize = 20;
/// Half of the reads go to the keys of this many latest records.
const RECENT: usize = 400;

#[derive(Deserialize)]
struct Stored {
    id: i32,
    version: Option<i64>,
    deleted: Option<bool>,
    #[serde(flatten)]
    row: Row,
}

/// Whether a query succeeds at this consistency. Cassandra mends the replicas that it finds to differ.
pub fn has_answer(cassandra: &Cassandra, cql: &str, level: Consistency) -> bool {
    let mut statement = Statement::new(cql);
    statement.set_consistency(level);
    block_on(cassandra.session.query_unpaged(statement, ())).is_ok()
}

pub struct Reader {
    cassandra: Cassandra,
    level: Consistency,
    table: String,
    pub reads: Vec<Read>,
}

impl Reader {
    pub fn new(table: &Table) -> Self {
        let cassandra = Cassandra::connect(&table.sandbox.addresses.cassandra);
        Self { cassandra, level: Consistency::Quorum, table: table.name.clone(), reads: Vec::new() }
    }

    /// From now on, reads only the data centre that a session of [`crate::cluster::Cluster`] sends to.
    pub fn move_to(&mut self, cassandra: Cassandra) {
        (self.cassandra, self.level) = (cassandra, Consistency::LocalQuorum);
    }

    /// Reads a few keys. A query that fails shows nothing, and is left out.
    pub fn sample(&mut self, random: &mut StdRng, records: &[Record], feed: &Feed, loaded: bool) {
        let (made, committed) = (feed.made(), feed.committed());
        let from = |turn: usize| if turn.is_multiple_of(2) { 0 } else { made.saturating_sub(RECENT) };
        let keys = (0..KEYS_PER_QUERY).map(|turn| records[random.random_range(from(turn)..made)].key);
        let keys = keys.unique().collect_vec();
        let clause = format!("WHERE id IN ({})", keys.iter().join(", "));
        let Some(mut rows) = self.select(&clause, Duration::from_secs(1)) else { return };
        for key in keys {
            let moment = Moment::During { committed: committed[partition(key)], loaded };
            self.reads.push(Read { key, row: rows.remove(&key), moment, made: feed.made() });
        }
    }

    /// Reads every key of the records or of the table, which must be at rest.
    pub fn scan(&mut self, records: &[Record], moment: Moment) {
        let mut rows = HashMap::new();
        eventually("the table can be read", || {
            self.select("", Duration::from_secs(30)).map(|all| rows = all).is_some()
        });
        for key in records.iter().map(|record| record.key).chain(rows.keys().copied()).unique().collect_vec() {
            self.reads.push(Read { key, row: rows.remove(&key), moment, made: records.len() });
        }
    }

    /// The live rows, by key. One page holds them all, so a key's two rows are read together.
    fn select(&self, clause: &str, patience: Duration) -> Option<HashMap<i32, Row>> {
        let mut statement = Statement::new(format!("SELECT JSON * FROM {} {clause}", self.table));
        statement.set_consistency(self.level);
        statement.set_request_timeout(Some(patience));
        let reply = block_on(self.cassandra.session.query_unpaged(statement, ())).ok()?.into_rows_result().unwrap();
        let rows = reply.rows::<(&str,)>().unwrap().map(|row| serde_json::from_str::<Stored>(row.unwrap().0).unwrap());
        let is_live = |row: &Stored| row.deleted == row.version.map(|_| false);
        let winners = rows.into_grouping_map_by(|row| row.id).max_by_key(|_, row| (row.version, !is_live(row)));
        Some(winners.into_iter().filter(|(_, stored)| is_live(stored)).map(|(key, stored)| (key, stored.row)).collect())
    }
}
