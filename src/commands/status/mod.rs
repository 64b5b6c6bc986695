//! The status of each table: its stream, its loads, its last `verify`, and whether any of that is trouble. Nothing is
//! written. `lastword status` and the status page show the same report.

pub mod args;
mod findings;
mod loads;
mod survey;
mod text;
pub mod words;

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use lastword_cassandra::table::imports::PendingImport;
use lastword_cassandra::table::verdict::Verdict;
use lastword_core::error::Error;
use lastword_stream::dead_letters::DeadLetterCount;
use serde::Serialize;

pub use self::findings::{Finding, Health};
pub use self::loads::LoadStatus;
pub use self::survey::survey;

/// The status of some tables at one moment.
#[derive(Serialize)]
pub struct StatusReport {
    format: u32,
    pub at: DateTime<Utc>,
    /// That of the worst table.
    pub health: Health,
    pub tables: Vec<TableStatus>,
}

/// The status of one table.
#[derive(Default, Serialize)]
pub struct TableStatus {
    pub table: String,
    /// That of the worst finding.
    pub health: Health,
    /// What is wrong, worst first.
    pub findings: Vec<Finding>,
    pub strategy: &'static str,
    /// The leader, if this is a follower.
    pub follows: Option<String>,
    pub stream: Option<StreamStatus>,
    pub dead_letters: Option<DeadLetterCount>,
    pub pause: Option<PauseStatus>,
    pub loads: Vec<LoadStatus>,
    pub verify: Option<Verdict>,
    /// Why something could not be found out.
    #[serde(serialize_with = "as_texts")]
    pub faults: Vec<Error>,
    /// Whether no writer has recorded a contract for the table as it is now.
    #[serde(skip)]
    is_unwritten: bool,
    /// Whether a part of the ring has no load that is as new as the latest.
    #[serde(skip)]
    lacks_shards: bool,
    /// Whether a load that has stopped may have written to a follower, and not to the leader.
    #[serde(skip)]
    has_followers_ahead: bool,
    /// SSTables whose rows the table does not show.
    #[serde(skip)]
    pending_import: Option<PendingImport>,
}

/// How far a table's consumer group is behind its topics. What Kafka does not tell is `None`.
#[derive(Default, Serialize)]
pub struct StreamStatus {
    /// The names of the topics, with commas between them.
    pub topic: String,
    group: String,
    /// Offsets between the group's commits and the ends of the partitions.
    pub lag: Option<i64>,
    /// Those of them that have waited for long.
    overdue: Option<i64>,
    /// The topics that no consumer reads.
    unread: Option<Vec<String>>,
}

/// The load that has paused a table's stream.
#[derive(Serialize)]
pub struct PauseStatus {
    pub load: u64,
    pub as_of: Option<DateTime<Utc>>,
    /// Unless the loader renews its lease.
    pub expires: Option<DateTime<Utc>>,
}

fn as_texts<S: serde::Serializer>(faults: &[Error], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(faults.iter().map(Error::to_string))
}

impl StatusReport {
    /// Judges the tables, which were surveyed `at` that time.
    pub fn new(at: DateTime<Utc>, mut tables: Vec<TableStatus>) -> Self {
        let leaders = tables.iter().filter(|table| table.has_followers_ahead);
        let leaders = leaders.map(|table| table.table.clone()).collect_vec();
        for table in &mut tables {
            table.has_followers_ahead |= table.follows.as_ref().is_some_and(|leader| leaders.contains(leader));
            table.findings = findings::of(table);
            table.health = table.findings.iter().map(|finding| finding.health).max().unwrap_or_default();
        }
        let health = tables.iter().map(|table| table.health).max().unwrap_or_default();
        Self { format: 1, at, health, tables }
    }

    pub fn worst_first(&self) -> impl Iterator<Item = &TableStatus> {
        self.tables.iter().sorted_by_key(|table| (Reverse(table.health), &table.table))
    }
}
