//! `pause`: the last record to arrive wins, and the stream is made to arrive last.
//!
//! Consumers hold while a load runs, and then read again from before the file's export time. It needs no
//! dates, but changes wait for the load, and a reader sees old values until the stream has caught up.

use lastword_core::model::StoredRow;

use super::eventual::Eventual;
use super::{Needs, Reply, Step, Strategy, Winner, Write};

/// The strategy `pause`.
pub struct Pause;

impl Strategy for Pause {
    fn name(&self) -> &'static str {
        "pause"
    }

    fn needs(&self) -> Needs {
        Needs { holds_stream: true, ..Eventual.needs() }
    }

    fn step(&self, write: &Write, last: Option<Reply>) -> Step {
        Eventual.step(write, last)
    }

    fn overwrites(&self) -> bool {
        true
    }

    fn wins_by_write_times(&self) -> bool {
        false
    }

    fn winner(&self, rows: &[StoredRow]) -> Option<Winner> {
        Eventual.winner(rows)
    }
}
