//! Which part each step plays in a pass.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::graph::{Graph, Id, Kind};
use crate::journal::{Outline, RunRecord, State};

/// A group has the first of the roles of its members.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Run,
    /// In the run, but left out of this `resume`. If it is not finished, it blocks.
    LeftOut,
    /// Not in the run. It passes on the order and the failures of what it needs.
    #[default]
    PassThrough,
}

#[derive(Default)]
pub struct Roles {
    /// The run's selection, and the narrower one of a `resume`. None stands for all.
    selected: Option<HashSet<String>>,
    narrowed: Option<HashSet<String>>,
    /// The steps that failed in an earlier pass. One that is left out of this pass keeps its failure.
    pub earlier_failures: HashMap<String, (State, String)>,
}

impl Roles {
    pub fn new(record: &RunRecord, narrowed: Option<Vec<String>>) -> Self {
        let ended = record.steps.iter().filter(|(_, status)| status.state == State::Failed);
        Self {
            earlier_failures: ended
                .map(|(name, status)| (name.clone(), (status.state, status.reason.clone())))
                .collect(),
            selected: record.head.selected.clone().map(HashSet::from_iter),
            narrowed: narrowed.map(HashSet::from_iter),
        }
    }

    pub fn of_unit(&self, graph: &Graph, unit: Id) -> Role {
        let has = |names: &Option<HashSet<String>>| {
            names.as_ref().is_none_or(|names| graph.outward(unit).any(|outer| names.contains(&graph.steps[outer].name)))
        };
        match (has(&self.selected), has(&self.narrowed)) {
            (false, _) => Role::PassThrough,
            (true, false) => Role::LeftOut,
            (true, true) => Role::Run,
        }
    }

    /// The roles of the steps from `from` on.
    pub fn assign(&self, graph: &Graph, from: Id) -> Vec<Role> {
        let mut roles = vec![Role::PassThrough; graph.steps.len() - from];
        for unit in (from..graph.steps.len()).filter(|&step| graph.steps[step].is_unit()) {
            let role = self.of_unit(graph, unit);
            for step in
                graph.outward(unit).chain(graph.steps[unit].members.iter().copied()).filter(|&step| step >= from)
            {
                roles[step - from] = role.min(roles[step - from]);
            }
        }
        for junction in graph.steps[from..].iter().positions(|step| step.kind == Kind::Junction) {
            roles[junction] = Role::PassThrough;
        }
        roles
    }
}

pub fn outline(graph: &Graph, id: Id, role: Role, parents: &[Id]) -> Outline {
    let (step, name) = (&graph.steps[id], |step: Id| graph.steps[step].name.clone());
    let after = parents.iter().copied().unique().map(name).collect();
    Outline { name: name(id), kind: step.kind, relay: role == Role::PassThrough, group: step.group.map(name), after }
}
