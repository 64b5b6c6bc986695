//! `eventual`: the last record to arrive wins, whatever its date.
//!
//! This is what other loaders do, and the baseline for the other strategies. A late file or a
//! replay undoes newer changes until the next load.

use lastword_core::model::StoredRow;

use super::{Content, Needs, Reply, Stamp, Statement, Step, Strategy, Winner, Write};

/// The strategy `eventual`.
pub struct Eventual;

impl Strategy for Eventual {
    fn name(&self) -> &'static str {
        "eventual"
    }

    fn needs(&self) -> Needs {
        Needs::default()
    }

    fn step(&self, write: &Write, _last: Option<Reply>) -> Step {
        let content = if write.removes { Content::Delete } else { Content::Record };
        Step::Send(vec![Statement::new(content, Stamp::Arrival)])
    }

    fn overwrites(&self) -> bool {
        true
    }

    fn wins_by_write_times(&self) -> bool {
        false
    }

    fn winner(&self, rows: &[StoredRow]) -> Option<Winner> {
        rows.first().map(|_| Winner { index: 0, version: None, live: true })
    }
}
