//! Rejects counted by cause and field, with a few examples of each.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;
use lastword_core::model::{Cause, Reject};
use serde::{Serialize, Serializer};

const EXAMPLES: usize = 3;
const RAW_BYTES: usize = 200;

/// A field's name can be data. Past this many groups, further fields are counted as having none.
const MOST_GROUPS: usize = 200;

/// Rejects grouped by cause and field, for a report.
#[derive(Default)]
pub struct RejectGroups(IndexMap<(Cause, Option<String>), Group>);

/// The rejects that share a cause and a field.
#[derive(Serialize)]
pub struct Group {
    pub cause: Cause,
    pub field: Option<String>,
    pub count: u64,
    pub examples: Vec<Example>,
}

/// One reject, shown to illustrate its group.
#[derive(Serialize)]
pub struct Example {
    pub place: String,
    pub reason: String,
    /// The start of the row or of the message's value.
    pub raw: String,
}

impl RejectGroups {
    pub fn add(&mut self, reject: &Reject, raw: &[u8], place: impl FnOnce() -> String) {
        let mut key = (reject.cause, reject.field.clone());
        if self.0.len() >= MOST_GROUPS && !self.0.contains_key(&key) {
            key.1 = None;
        }
        let new = |(cause, field): &(Cause, Option<String>)| Group {
            cause: *cause,
            field: field.clone(),
            count: 0,
            examples: Vec::new(),
        };
        let group = self.0.entry(key).or_insert_with_key(new);
        group.count += 1;
        if group.examples.len() < EXAMPLES {
            let raw = String::from_utf8_lossy(&raw[..raw.len().min(RAW_BYTES)]).into_owned();
            group.examples.push(Example { place: place(), reason: reject.message.with_values().into(), raw });
        }
    }

    /// The largest first.
    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.0.values().sorted_by_key(|group| Reverse(group.count))
    }
}

impl Serialize for RejectGroups {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.groups())
    }
}
