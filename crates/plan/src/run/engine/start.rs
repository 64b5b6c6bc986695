//! A step that has all it needs starts an attempt, or lets its members begin.

use std::num::NonZeroUsize;

use super::{Engine, TaskResult, Turns};
use crate::error::{Error, Result};
use crate::graph::{Id, Kind, rows};
use crate::journal::{Event, State};
use crate::run::attempt::Shard;
use crate::run::focus::Part;
use crate::run::job::Limit;
use crate::spec::{Body, Module};
use crate::template::Vars;
use crate::vars::{LOADED, When, complete};

impl Engine {
    pub(super) fn start(&mut self, id: Id) -> Result<()> {
        let attempt = self.attempt_of(id) + u32::from(self.nodes[id].tries > 0);
        let joins = self.surrounds(id) || matches!(self.part_of(id), Some(Part::Join | Part::End));
        if !joins || self.context.journal.record().state_of(&self.graph.steps[id].name) != Some(State::Running) {
            self.context.journal.append(Event::Started { step: self.name(id), attempt })?;
        }
        let node = &mut self.nodes[id];
        (node.tries, node.active) = (node.tries + 1, !self.graph.steps[id].kind.is_fan_out());
        let is_group = self.vars_of(id, When::Now).and_then(|vars| match self.graph.steps[id].kind {
            Kind::Work | Kind::Shard => {
                self.attempt(id, vars);
                Ok(false)
            }
            Kind::FanOut | Kind::LateFanOut => self.fan_out(id, &vars).map(|()| true),
            Kind::ChildPlan | Kind::Shards | Kind::Junction => self.pass_vars_to_members(id, vars).map(|()| true),
        });
        match is_group {
            Ok(true) => self.open(id),
            Ok(false) => Ok(()),
            Err(error @ Error::Invalid(_)) => self.give_up(id, error.into()),
            Err(error) => Err(error),
        }
    }

    fn attempt(&mut self, id: Id, vars: Vars) {
        let (step, mut job) = (&self.graph.steps[id], self.job(id, vars));
        let part = step.group.filter(|_| step.kind == Kind::Shard).map(|whole| Shard {
            whole: self.name(whole),
            index: id - whole - 1,
            count: self.graph.steps[whole].members.len(),
        });
        let limit =
            Limit::new(&self.nodes[id].stop).within(self.graph.inherited(id, |module| module.policy.timeout), "it");
        let module = step.module.clone();
        self.spawn(id, async move { TaskResult::Attempted(job.attempt(&module, part, &limit).await) });
    }

    fn pass_vars_to_members(&mut self, id: Id, mut vars: Vars) -> Result<()> {
        if let Body::Plan(child) = &self.graph.steps[id].module.body {
            // A child plan has the counts of its own loads, and may have a variable of its own by that name.
            if vars.get(LOADED) == self.nodes[id].loads.total().as_ref() {
                vars.remove(LOADED);
            }
            complete(&child.vars, &mut vars, When::Now)?;
        }
        self.nodes[id].vars = (vars, self.changes_of_shared);
        Ok(())
    }

    fn fan_out(&mut self, id: Id, vars: &Vars) -> Result<()> {
        let step = &self.graph.steps[id];
        let module = step.module.clone();
        let names =
            || module.for_each.iter().flat_map(|binding| binding.shape.templates()).flat_map(|text| &text.names);
        // A resume keeps its rows, whatever files have come or gone since.
        let changed = |name: &&String| {
            vars.get(*name) != step.known.get(*name)
                || (*name == "glob" && self.context.journal.record().resumed.is_empty() && self.focus.is_none())
        };
        if !self.graph.grids.contains_key(&step.name) {
            self.graph.grids.insert(step.name.clone(), rows(&module, vars)?);
            let from = self.graph.steps.len();
            self.graph.expand(id, &self.context.host.loader)?;
            self.register_steps(from, Some(id))?;
        } else if let Some(name) = names().find(changed).filter(|_| step.kind == Kind::FanOut)
            && Some(&rows(&module, vars)?) != self.graph.grids.get(&step.name)
        {
            return Err(module.at.invalid(format_args!(
                "`{name}` has changed since the start of the run, when its rows were laid out; \
                 a grid that a module makes needs no default or an empty one, and may not name resources"
            )));
        }
        if let Some(text) = &module.parallel {
            let free = text.parse::<NonZeroUsize>(vars, Module::PARALLEL)?.get();
            self.turns.insert(id, Turns { free, in_sequence: free == 1, ..Turns::default() });
        }
        Ok(())
    }

    /// Lets the members begin. If the group does no work, they take over its outcome.
    pub(super) fn open(&mut self, id: Id) -> Result<()> {
        let members = self.graph.steps[id].members.clone();
        self.nodes[id].open = members.len();
        for &member in &members {
            self.satisfy(member);
        }
        if members.is_empty() { self.close(id) } else { Ok(()) }
    }

    /// One of the things that the step waits for has happened.
    pub(super) fn satisfy(&mut self, id: Id) {
        self.nodes[id].unmet -= 1;
        if self.nodes[id].unmet == 0 {
            self.ready.push_back(id);
        }
    }
}
