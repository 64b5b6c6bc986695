//! Which step holds which resource while it runs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{Edge, Graph, Id, Kind};

impl Graph {
    /// A child plan whose module produces something holds that from its first step to its last. So that it never waits
    /// for another holder meanwhile, it takes its members' resources too, and begins only after all that they need.
    pub(super) fn assign_locks(&mut self, from: Id) {
        let holds = |step: Id| {
            matches!(self.steps[step].kind, Kind::Work | Kind::ChildPlan | Kind::Shards)
                && self.written(step).next().is_some()
        };
        let (mut names, mut edges) = (BTreeMap::<Id, BTreeSet<String>>::new(), Vec::<(Id, Edge)>::new());
        for step in from..self.steps.len() {
            for holder in self.outward(step).filter(|&outer| outer >= from && holds(outer)) {
                names.entry(holder).or_default().extend(self.written(step).cloned());
                let outside =
                    self.steps[step].parents.iter().filter(|edge| step != holder && !self.is_within(edge.step, holder));
                edges.extend(outside.map(|edge| (holder, Edge { order_only: true, ..edge.clone() })));
            }
        }
        let keys = names.into_iter().map(|(holder, names)| {
            let outer = self.outward(holder).skip(1).find(|&outer| holds(outer));
            let key = |name| {
                outer.map_or_else(|| String::clone(name), |outer| format!("{name} within {}", self.steps[outer].name))
            };
            (holder, names.iter().map(key).collect())
        });
        for (holder, keys) in keys.collect_vec() {
            self.steps[holder].locks = keys;
        }
        for (holder, edge) in edges {
            self.add_edge(holder, edge);
        }
    }
}
