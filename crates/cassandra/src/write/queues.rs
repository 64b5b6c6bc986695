//! The order of writes where they do not commute: each key has a queue, and a round takes one write from every queue.
//! No I/O.
//!
//! A key that changes a thousand times would need a thousand rounds. So where a strategy
//! [overwrites](crate::strategy::Strategy::overwrites), one write stands for several records in a row:
//!
//! | A key's records | Are sent as |
//! |---|---|
//! | `a=1 b=1`, `a=2 b=2` | `a=2 b=2` |
//! | `a=1`, a delete, `b=2`, a delete, `a=3` | a delete, and then `a=3` |
//! | `a=1`, `b=2`, `a=3` | `a=3 b=2`, where the last write wins |
//!
//! Each record gets the result that it would have had alone. If Cassandra refuses such a write, nothing has changed,
//! and the key's records go one by one.

use std::borrow::Cow;
use std::collections::VecDeque;

use indexmap::IndexMap;
use lastword_core::model::{Cell, Layout, Outcome, Record, Version};

use super::WriteResult;

/// Cassandra refuses a record that has passed our checks mostly for its size. So a larger one than this is always
/// sent, to learn its result.
const LARGE_RECORD: usize = 16 << 10;

/// Which of a key's records need no write of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortcut {
    None,
    /// The last write wins. The cells of several records may go in one write.
    ByArrival,
    /// A conditional write compares versions. Cells are never moved to a later record, as another writer's version
    /// may lie between the two.
    ByVersion,
}

/// What is sent for one key in one round.
pub struct KeyWrite<'a> {
    pub record: Cow<'a, Record>,
    /// The index of the last record that it stands for.
    index: usize,
    /// The earlier records that it stands for.
    overwritten: Vec<usize>,
}

/// What came of one write.
pub struct Answer {
    pub result: WriteResult,
    /// The row's version, if a conditional write has found it to be too high.
    pub stored: Option<Version>,
}

impl Answer {
    pub fn is(result: WriteResult) -> Self {
        Self { result, stored: None }
    }
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<usize>,
    /// The row's version according to the last answer. Another writer can only have raised it.
    stored: Option<Version>,
    goes_one_by_one: bool,
}

/// The records of one call, by key.
pub struct KeyQueues<'a> {
    plan: Planner<'a>,
    queues: Vec<Queue>,
    /// A record that is passed over keeps its first result, which is `Stale`.
    results: Vec<WriteResult>,
}

impl<'a> KeyQueues<'a> {
    pub fn new(records: &'a [Record], layout: &Layout, shortcut: Shortcut) -> Self {
        let mut queues = IndexMap::<&[u8], Queue>::with_capacity(records.len());
        for (index, record) in records.iter().enumerate() {
            queues.entry(record.cells.prefix(layout.key_len)).or_default().waiting.push_back(index);
        }
        Self {
            plan: Planner { records, shortcut, is_shared: layout.is_shared(), now: 0 },
            queues: queues.into_values().collect(),
            results: vec![Ok(Outcome::Stale); records.len()],
        }
    }

    /// One write for each key that still needs one. They must be settled before the next round.
    pub fn next_round(&mut self, now: i64) -> Vec<KeyWrite<'a>> {
        self.plan.now = now;
        let (plan, mut round) = (&self.plan, Vec::with_capacity(self.queues.len()));
        self.queues.retain_mut(|queue| {
            round.extend(plan.next_write(queue));
            !queue.waiting.is_empty()
        });
        round
    }

    /// Takes the answers to a round, in its order.
    pub fn settle(&mut self, round: Vec<KeyWrite<'_>>, answers: Vec<Answer>) {
        for ((queue, write), Answer { result, stored }) in self.queues.iter_mut().zip(round).zip(answers) {
            match result {
                Ok(Outcome::Written | Outcome::Deleted) => {
                    queue.stored = Some(write.record.version);
                    for index in write.overwritten {
                        let removes = self.plan.removes(index);
                        self.results[index] = Ok(if removes { Outcome::Deleted } else { Outcome::Written });
                    }
                }
                Ok(Outcome::Stale) => queue.stored = stored,
                _ if write.overwritten.is_empty() => {}
                _ => {
                    queue.goes_one_by_one = true;
                    continue;
                }
            }
            self.results[write.index] = result;
            let done = queue.waiting.partition_point(|index| *index <= write.index);
            queue.waiting.drain(..done);
        }
    }

    /// One for each record, in their order.
    pub fn into_results(self) -> Vec<WriteResult> {
        self.results
    }
}

struct Planner<'a> {
    records: &'a [Record],
    shortcut: Shortcut,
    /// Whether the table has columns that only other clients write.
    is_shared: bool,
    now: i64,
}

impl<'a> Planner<'a> {
    /// Drops the records at the front that are known to be stale. `None` if no other is left.
    fn next_write(&self, queue: &mut Queue) -> Option<KeyWrite<'a>> {
        let mut first = *queue.waiting.front()?;
        while self.is_stale(first, queue.stored) && !self.needs_own_write(first) {
            queue.waiting.pop_front();
            first = *queue.waiting.front()?;
        }
        let may_stand_for_several = match self.shortcut {
            Shortcut::None => false,
            Shortcut::ByArrival => true,
            // Which records are stale depends on the row's version, which only an answer tells.
            Shortcut::ByVersion => queue.stored.is_some(),
        };
        if !may_stand_for_several || queue.waiting.len() == 1 || queue.goes_one_by_one || self.needs_own_write(first) {
            return Some(self.write_of(first, Vec::new()));
        }
        let later = self.would_be_stored_after(first, queue);
        // A delete leaves nothing of the records before it.
        Some(match later.iter().rposition(|index| self.removes(*index)) {
            Some(last) => self.write_of(later[last], [&[first][..], &later[..last]].concat()),
            None => self.combine(first, &later),
        })
    }

    fn write_of(&self, index: usize, overwritten: Vec<usize>) -> KeyWrite<'a> {
        let records = self.records;
        KeyWrite { record: Cow::Borrowed(&records[index]), index, overwritten }
    }

    /// The records behind the first that are not stale, up to one that needs a write of its own.
    fn would_be_stored_after(&self, first: usize, queue: &Queue) -> Vec<usize> {
        let (mut stored, mut version) = (Vec::new(), self.records[first].version);
        for index in queue.waiting.iter().copied().skip(1).take_while(|index| !self.needs_own_write(*index)) {
            if !self.is_stale(index, Some(version)) {
                version = self.records[index].version;
                stored.push(index);
            }
        }
        stored
    }

    /// One write for the first record and as many of the upserts behind it as possible.
    fn combine(&self, first: usize, upserts: &[usize]) -> KeyWrite<'a> {
        let (records, mut write) = (self.records, self.write_of(first, Vec::new()));
        if self.removes(first) {
            return write;
        }
        for &index in upserts {
            let (earlier, later) = (&*write.record, &records[index]);
            let record = if sets_all_cells_of(later, earlier) {
                Cow::Borrowed(later)
            } else if self.shortcut == Shortcut::ByArrival && earlier.expires == later.expires {
                Cow::Owned(with_cells_of(later, earlier))
            } else {
                break;
            };
            write.overwritten.push(write.index);
            (write.record, write.index) = (record, index);
        }
        write
    }

    fn removes(&self, index: usize) -> bool {
        self.records[index].removes(self.now)
    }

    fn is_stale(&self, index: usize, stored: Option<Version>) -> bool {
        self.shortcut == Shortcut::ByVersion && Some(self.records[index].version) <= stored
    }

    fn needs_own_write(&self, index: usize) -> bool {
        let record = &self.records[index];
        // What a conditional delete does to other clients' columns depends on whether it is stale.
        let clears_others = self.shortcut == Shortcut::ByVersion && self.is_shared && self.removes(index);
        clears_others || record.is_backdated || record.cells.as_bytes().len() > LARGE_RECORD
    }
}

fn sets_all_cells_of(later: &Record, earlier: &Record) -> bool {
    earlier.cells.iter().zip(later.cells.iter()).all(|(old, new)| old == Cell::Unset || new != Cell::Unset)
}

/// The later record, with the earlier one's cells where it has none.
fn with_cells_of(later: &Record, earlier: &Record) -> Record {
    let pairs = earlier.cells.iter().zip(later.cells.iter());
    Record { cells: pairs.map(|(old, new)| if new == Cell::Unset { old } else { new }).collect(), ..later.clone() }
}

#[cfg(test)]
mod tests;
