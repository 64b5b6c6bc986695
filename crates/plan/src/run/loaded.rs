//! How the counts of loads travel down their branches, as the variable `loaded`.
//!
//! Two parents that put out different values for one variable fail their child. Counts are never in dispute, as they
//! are kept by step and added up by table: after two loads that have written 3 and 4 rows of `shop.person`,
//! `loaded['shop.person'].written` is 7.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::json;

use crate::graph::Id;
use crate::journal::LoadCounts;
use crate::template::{Value, from_json};

/// The loads that reach a step, each with its counts.
#[derive(Clone, Default)]
pub struct Loads(Rc<BTreeMap<Id, Rc<LoadCounts>>>);

impl Loads {
    pub fn add(&mut self, step: Id, counts: LoadCounts) {
        if !counts.is_empty() {
            Rc::make_mut(&mut self.0).insert(step, counts.into());
        }
    }

    pub fn of(&self, step: Id) -> LoadCounts {
        self.0.get(&step).map(|counts| LoadCounts::clone(counts)).unwrap_or_default()
    }

    /// A load that arrives by several ways counts once.
    pub fn merge<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = all.filter(|loads| !loads.0.is_empty());
        let mut merged = all.next().cloned().unwrap_or_default();
        for (step, counts) in all.flat_map(|loads| loads.0.iter()) {
            Rc::make_mut(&mut merged.0).entry(*step).or_insert_with(|| counts.clone());
        }
        merged
    }

    /// The value of `loaded`, if there is any load. A count that one of them could not tell is null.
    pub fn total(&self) -> Option<Value> {
        let mut total = LoadCounts::new();
        for (table, counts) in self.0.values().flat_map(|load| load.iter()) {
            let sums = total.entry(table.clone()).or_default();
            for (name, count) in counts {
                let sum = sums.entry(name.clone()).or_insert(Some(0));
                *sum = sum.zip(*count).map(|(sum, count)| sum + count);
            }
        }
        (!total.is_empty()).then(|| from_json(&json!(total)))
    }
}
