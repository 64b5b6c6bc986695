//! How the outputs of modules travel down their branches.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::Itertools;
use serde_json::Value as Json;

use crate::template::{Vars, from_json};
use crate::vars::Stored;

/// For each variable, the changes that reach a step and that no later one has replaced.
#[derive(Debug, Clone, Default)]
pub struct Branch(Rc<BTreeMap<String, BTreeSet<usize>>>);

/// Every change of a run, oldest first.
#[derive(Default)]
pub struct OutputFlow(Vec<Change>);

struct Change {
    value: Json,
    by: String,
    replaces: BTreeSet<usize>,
}

impl OutputFlow {
    pub fn change(&mut self, branch: &mut Branch, by: &str, output: &Stored) {
        for (name, value) in output {
            let replaces = Rc::make_mut(&mut branch.0).insert(name.clone(), [self.0.len()].into()).unwrap_or_default();
            self.0.push(Change { value: value.clone(), by: by.into(), replaces });
        }
    }

    pub fn merge<'a>(&self, branches: impl Iterator<Item = &'a Branch>) -> Branch {
        let mut branches = branches.filter(|branch| !branch.0.is_empty()).unique_by(|branch| Rc::as_ptr(&branch.0));
        let mut merged = branches.next().cloned().unwrap_or_default();
        let mut touched = BTreeSet::new();
        for (name, changes) in branches.flat_map(|branch| branch.0.iter()) {
            if merged.0.get(name) != Some(changes) {
                Rc::make_mut(&mut merged.0).entry(name.clone()).or_default().extend(changes);
                touched.insert(name);
            }
        }
        for name in touched {
            Rc::make_mut(&mut merged.0).entry(name.clone()).and_modify(|changes| self.drop_replaced(changes));
        }
        merged
    }

    fn drop_replaced(&self, changes: &mut BTreeSet<usize>) {
        let oldest = changes.first().copied().unwrap_or(0);
        let mut replaced: BTreeSet<usize> =
            changes.iter().flat_map(|&change| &self.0[change].replaces).copied().collect();
        while let Some(change) = replaced.pop_last().filter(|&change| change >= oldest) {
            changes.remove(&change);
            replaced.extend(&self.0[change].replaces);
        }
    }

    pub fn values(&self, branch: &Branch) -> Result<Vars, String> {
        let value = |(name, changes): (&String, &BTreeSet<usize>)| {
            let mut changes = changes.iter().map(|&change| &self.0[change]);
            let first = changes.next()?;
            Some(match changes.find(|other| other.value != first.value) {
                None => Ok((name.clone(), from_json(&first.value))),
                Some(other) => Err(format!(
                    "{} and {} disagree on `{name}`; give their outputs two names, or let one depend on the other",
                    first.by, other.by
                )),
            })
        };
        branch.0.iter().filter_map(value).collect()
    }

    /// For each variable that instances have changed since their `for-each` began, their values in the order of the rows.
    pub fn gather<'a>(&self, before: &Branch, instances: impl Iterator<Item = &'a Branch>) -> Stored {
        let changed =
            instances.flat_map(|branch| branch.0.iter()).filter(|(name, changes)| before.0.get(*name) != Some(changes));
        let values = changed.filter_map(|(name, changes)| Some((name.clone(), self.0[*changes.last()?].value.clone())));
        values.into_group_map().into_iter().map(|(name, values)| (name, values.into())).collect()
    }
}
