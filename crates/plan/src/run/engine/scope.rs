//! The variables of a step at the moment that it needs them.

use super::Engine;
use crate::error::{Error, Result};
use crate::graph::{Id, Kind};
use crate::run::job::Job;
use crate::template::{Vars, is_list};
use crate::vars::{LOADED, Stored, When, bind, check_type, restore};

impl Engine {
    /// From weakest to strongest: `loaded`, the plan's, the branch's, the shared ones, the row's and the module's own.
    pub(super) fn vars_of(&self, id: Id, when: When) -> Result<Vars> {
        let step = &self.graph.steps[id];
        if let (Kind::Shard, Some(whole)) = (step.kind, step.group) {
            return Ok(self.nodes[whole].vars.0.clone());
        }
        let (mut vars, seen) = match self.graph.scopes[step.scope].call {
            Some(call) => self.nodes[call].vars.clone(),
            None => (self.vars.clone(), 0),
        };
        if let Some(loaded) = self.nodes[id].loads.total() {
            vars.entry(LOADED.into()).or_insert(loaded);
        }
        match self.flow.values(&self.nodes[id].branch) {
            Ok(changed) => vars.extend(changed),
            Err(_) if when == When::BeforeRun => {}
            Err(disagreement) => return Err(Error::Invalid(disagreement)),
        }
        vars.extend(
            self.shared
                .iter()
                .filter(|(_, (place, _))| *place > seen)
                .map(|(name, (_, value))| (name.clone(), value.clone())),
        );
        vars.extend([
            ("module".into(), step.module.name.as_str().into()),
            ("instance".into(), step.name.as_str().into()),
        ]);
        if !step.module.for_each.is_empty() {
            bind(step.module.vars_for_all_rows(), &mut vars, when)?;
        }
        if !step.kind.is_fan_out() {
            vars.extend(step.row.clone());
            bind(step.module.vars_of_one_row(), &mut vars, when)?;
        }
        Ok(vars)
    }

    /// The number of the current or latest attempt. If this pass has made none yet, the number that its first will have.
    pub(super) fn attempt_of(&self, id: Id) -> u32 {
        let made =
            self.context.journal.record().steps.get(&self.graph.steps[id].name).map_or(0, |status| status.attempts);
        made + u32::from(self.nodes[id].tries == 0)
    }

    pub(super) fn job(&self, id: Id, mut vars: Vars) -> Job {
        let (name, attempt) = (self.name(id), self.attempt_of(id));
        let log = self.context.journal.folder.log(&name, attempt);
        vars.extend([
            ("attempt".into(), attempt.into()),
            ("log".into(), log.to_string_lossy().into()),
            ("reason".into(), "".into()),
        ]);
        let permits = self.graph.outward(id).filter_map(|outer| self.nodes[outer].permit.clone()).collect();
        let script = self.graph.steps[id].module.rendered().cloned();
        Job { context: self.context.clone(), name, vars, log, permits, inherited_lock: None, script }
    }

    /// A variable keeps the type of its default. The outputs of instances may also be the items of a list.
    pub(super) fn check_output(&self, id: Id, output: &Stored) -> Result<(), String> {
        let step = &self.graph.steps[id];
        restore(output).iter().try_for_each(|(name, value)| match step.known.get(name) {
            Some(default) if step.row.is_empty() || !is_list(default) => check_type(name, default, value),
            _ => Ok(()),
        })
    }

    /// Moves the shared variables out of an output.
    pub(super) fn share(&mut self, id: Id, output: &mut Stored) -> Stored {
        let shared: Stored = output.extract_if(.., |name, _| self.graph.shares(id, name)).collect();
        self.changes_of_shared += 1;
        self.shared.extend(restore(&shared).into_iter().map(|(name, value)| (name, (self.changes_of_shared, value))));
        shared
    }
}
