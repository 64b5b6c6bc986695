//! A few keys for each outcome, to show what its count is made of.

use std::collections::BTreeMap;

use serde::Serialize;

use lastword_core::error::{Error, Result};
use lastword_core::model::{Cells, JsonRow, Layout};

const KEPT: usize = 5;

#[derive(Debug, Serialize)]
pub struct Sample {
    pub key: JsonRow,
    /// The columns in which the file and the table differ.
    pub columns: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Samples(pub BTreeMap<&'static str, Vec<Sample>>);

impl Samples {
    /// `columns` are places among the columns after the key, and are not read unless the sample is kept.
    pub fn offer(
        &mut self,
        outcome: &'static str,
        layout: &Layout,
        key: &Cells,
        columns: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let kept = self.0.entry(outcome).or_default();
        if kept.len() < KEPT {
            let columns = columns.map(|index| layout.data()[index].name.clone()).collect();
            kept.push(Sample { key: layout.key_to_json(key).map_err(Error::internal)?, columns });
        }
        Ok(())
    }

    pub fn absorb(&mut self, other: Self) {
        for (outcome, more) in other.0 {
            let kept = self.0.entry(outcome).or_default();
            kept.extend(more);
            kept.truncate(KEPT);
        }
    }
}
