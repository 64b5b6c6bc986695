//! `timestamp`: the version is the write time, and Cassandra keeps the newest cell.
//!
//! Replay and reordering change nothing, and a plain CQL read is right. A write is blind, so
//! nobody learns whether it was stale.

use lastword_core::model::StoredRow;

use super::{Content, Needs, Reply, Stamp, Statement, Step, Strategy, Winner, Write};

/// The strategy `timestamp`, which is the default.
pub struct Timestamp;

impl Strategy for Timestamp {
    fn name(&self) -> &'static str {
        "timestamp"
    }

    fn needs(&self) -> Needs {
        Needs { dates: true, commutes: true, ..Needs::default() }
    }

    fn step(&self, write: &Write, _last: Option<Reply>) -> Step {
        let content = if write.removes { Content::Delete } else { Content::Record };
        Step::Send(vec![Statement::new(content, Stamp::At(write.version))])
    }

    fn wins_by_write_times(&self) -> bool {
        false
    }

    fn winner(&self, rows: &[StoredRow]) -> Option<Winner> {
        rows.first().map(|row| Winner { index: 0, version: row.last_written(), live: true })
    }
}
