//! Makes the records of a run of rows or messages, and warns of the columns that the first of them never fill.

use std::sync::Arc;

use super::change::Change;
use super::rejected::Rejected;
use super::set::Mapped;
use super::table_mapping::Mapping;
use crate::model::{Datum, Record};

/// After this many records, a column that none has filled is reported.
const SAMPLE: usize = 1_000;

/// Projects decoded fields to one table. It only borrows them, so they can be projected again.
#[derive(Debug)]
pub struct Projector {
    mapping: Arc<Mapping>,
    /// Which slots the first records filled.
    filled: Vec<bool>,
    sampled: usize,
}

impl Projector {
    pub fn new(mapping: Arc<Mapping>) -> Self {
        let filled = vec![false; mapping.projection().empty_slots().len()];
        Self { mapping, filled, sampled: 0 }
    }

    pub fn mapping(&self) -> &Mapping {
        &self.mapping
    }

    /// See [`Mapping::change`].
    pub fn project(&mut self, slots: &[Option<Datum<'_>>], change: Change<'_>, now: i64) -> Result<Record, Rejected> {
        self.mapping.change(slots, change, now).inspect(|record| self.sample(slots, record))
    }

    /// See [`Mapping::record`].
    pub fn project_row(&mut self, slots: &[Option<Datum<'_>>], now: i64) -> Mapped {
        let mapped = self.mapping.record(slots, now);
        if let Ok(Some(record)) = &mapped {
            self.sample(slots, record);
        }
        mapped
    }

    fn sample(&mut self, slots: &[Option<Datum<'_>>], record: &Record) {
        if self.sampled < SAMPLE && !record.delete {
            for (filled, slot) in self.filled.iter_mut().zip(slots) {
                *filled |= slot.is_some();
            }
            self.sampled += 1;
            if self.sampled == SAMPLE {
                self.mapping.report_unfilled(|slot| self.filled[slot]);
            }
        }
    }
}

/// A copy leaves the warnings to the original.
impl Clone for Projector {
    fn clone(&self) -> Self {
        Self { mapping: Arc::clone(&self.mapping), filled: Vec::new(), sampled: SAMPLE }
    }
}

impl Drop for Projector {
    fn drop(&mut self) {
        if (1..SAMPLE).contains(&self.sampled) {
            self.mapping.report_unfilled(|slot| self.filled[slot]);
        }
    }
}
