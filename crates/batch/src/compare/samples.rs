//! A few keys for each outcome, to show what its count is made of.

use std::collections::BTreeMap;

use lastword_core::error::{Error, Result};
use lastword_core::model::{Cells, JsonRow, Layout};
use serde::Serialize;

const SAMPLES_PER_OUTCOME: usize = 5;

/// One key that serves as an example of an outcome.
#[derive(Debug, Serialize)]
pub struct SampleKey {
    pub key: JsonRow,
    /// The columns in which the file and the table differ.
    pub columns: Vec<String>,
}

/// A few example keys for each outcome, by the outcome's name.
#[derive(Debug, Default, Serialize)]
pub struct Samples(pub BTreeMap<&'static str, Vec<SampleKey>>);

impl Samples {
    /// Keeps the key as a sample unless the outcome has enough. `columns` are indexes among the non-key columns, and
    /// are only read if the key is kept.
    pub fn offer(
        &mut self,
        outcome: &'static str,
        layout: &Layout,
        key: &Cells,
        columns: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let samples_so_far = self.0.entry(outcome).or_default();
        if samples_so_far.len() < SAMPLES_PER_OUTCOME {
            let columns = columns.map(|index| layout.data()[index].name.clone()).collect();
            samples_so_far.push(SampleKey { key: layout.key_to_json(key).map_err(Error::internal)?, columns });
        }
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        for (outcome, more) in other.0 {
            let samples_so_far = self.0.entry(outcome).or_default();
            samples_so_far.extend(more);
            samples_so_far.truncate(SAMPLES_PER_OUTCOME);
        }
    }
}
