//! Whether a step is to run at all, and its way to the gate.

use itertools::{Itertools, chain};

use super::{Engine, Outcome, Role, TaskResult};
use crate::error::Result;
use crate::graph::Id;
use crate::journal::{Event, State};
use crate::run::focus::Part;
use crate::run::gate::Request;
use crate::run::job::{Failure, Limit};
use crate::run::loaded::Loads;
use crate::spec::{DEFAULT_POOL, Wait};
use crate::vars::When;

impl Engine {
    pub(super) fn begin(&mut self, id: Id) -> Result<()> {
        if self.nodes[id].role == Role::Run && self.follows_failure(id) {
            self.nodes[id].stop.cancel();
        }
        let step = &self.graph.steps[id];
        let sources = chain!(step.parents.iter().filter(|edge| !edge.order_only).map(|edge| edge.step), step.group);
        let sources = sources.filter(|&source| self.graph.steps[source].scope == step.scope).collect_vec();
        self.nodes[id].branch = self.flow.merge(sources.iter().map(|&source| &self.nodes[source].branch));
        self.nodes[id].loads = Loads::merge(sources.iter().map(|&source| &self.nodes[source].loads));
        if let Some(preset_outcome) = self.preset_outcome(id) {
            self.nodes[id].preset_outcome = Some(preset_outcome);
            return self.open(id);
        }
        match self.condition(id) {
            Ok(true) => self.wait(id),
            Ok(false) => {
                self.nodes[id].preset_outcome = Some(Outcome::new(State::Skipped, "its `if` is false"));
                self.open(id)
            }
            Err(error) => self.give_up(id, error.into()),
        }
    }

    fn wait(&mut self, id: Id) -> Result<()> {
        let (part, wait) = (self.part_of(id), self.wait_of(id));
        let wait = match (part, wait) {
            (Some(Part::End), _) if self.graph.steps[id].members.is_empty() => {
                self.nodes[id].tries = 1;
                return self.give_up(id, Failure::Permanent("its worker was killed".into()));
            }
            (Some(Part::Wait), None) => {
                self.halted = true;
                return self.context.journal.append(Event::Waited { step: self.name(id) });
            }
            (Some(Part::End | Part::Join), _) | (_, None) => return self.queue(id),
            (_, Some(wait)) => wait,
        };
        let job = match self.vars_of(id, When::Now) {
            Ok(vars) => self.job(id, vars),
            Err(error) => return self.give_up(id, error.into()),
        };
        let limit = Limit::new(&self.nodes[id].stop);
        self.spawn(id, async move {
            match part {
                Some(Part::Wait) => TaskResult::PolledOnce(job.poll_once(&wait, &limit).await),
                _ => TaskResult::Waited(job.wait(&wait, &limit).await),
            }
        });
        Ok(())
    }

    /// How the step ends if it is not to run.
    fn preset_outcome(&mut self, id: Id) -> Option<Outcome> {
        let (step, record) = (&self.graph.steps[id], self.context.journal.record());
        if let Some(status) = record.steps.get(&step.name).filter(|status| status.state.is_finished()) {
            self.nodes[id].replayed = true;
            self.nodes[id].loads.add(id, status.loaded.clone());
            return Some(Outcome { output: status.output.clone(), ..Outcome::new(status.state, &status.reason) });
        }
        let node = &self.nodes[id];
        let needed =
            step.parents.iter().filter(|edge| !edge.order_only).map(|edge| (edge.step, &self.nodes[edge.step]));
        let mut faults = needed.filter_map(|(parent, node)| {
            Some((parent, node, node.ended.as_ref().filter(|ended| !ended.state.is_finished())?))
        });
        let inherited = step.group.map(|group| &self.nodes[group]).and_then(|group| match &group.preset_outcome {
            Some(preset_outcome) if preset_outcome.state == State::Failed => {
                Some(Outcome::new(State::Blocked, format!("by {}", self.graph.steps[step.group?].name)))
            }
            Some(preset_outcome) if group.replayed => Some(Outcome::new(State::Skipped, &preset_outcome.reason)),
            Some(preset_outcome) if group.role == Role::Run || preset_outcome.state == State::Blocked => {
                Some(Outcome::new(preset_outcome.state, &preset_outcome.reason))
            }
            _ => None,
        });
        match (node.role, faults.next(), inherited) {
            (Role::Run, _, inherited)
                if node.stop.is_cancelled()
                    && inherited.as_ref().is_none_or(|preset_outcome| !preset_outcome.state.is_finished()) =>
            {
                Some(self.cancelled(id))
            }
            (Role::LeftOut, ..) if let Some((state, reason)) = self.roles.earlier_failures.get(&step.name) => {
                Some(Outcome::new(*state, reason))
            }
            (Role::LeftOut, None, _) => Some(Outcome::new(
                State::Cancelled,
                if self.focus.is_some() { "it has not run" } else { "it was not selected" },
            )),
            (_, Some((_, parent, fault)), _)
                if (parent.role == Role::PassThrough && self.focus.is_none()) || fault.state == State::Blocked =>
            {
                Some(Outcome::new(State::Blocked, &fault.reason))
            }
            (_, Some((parent, ..)), _) => {
                Some(Outcome::new(State::Blocked, format!("by {}", self.graph.steps[parent].name)))
            }
            (Role::PassThrough, None, None) => Some(Outcome::new(State::Done, "")),
            (_, None, inherited) => inherited,
        }
    }

    pub(super) fn cancelled(&self, id: Id) -> Outcome {
        let halted =
            !self.stop.is_cancelled() && self.graph.outward(id).any(|outer| !self.graph.steps[outer].row.is_empty());
        Outcome::new(State::Cancelled, if halted { "an earlier instance failed" } else { "the run was stopped" })
    }

    fn condition(&self, id: Id) -> Result<bool> {
        let step = &self.graph.steps[id];
        let Some(condition) = step.module.condition.as_ref().filter(|_| step.decides()) else { return Ok(true) };
        // A false condition may be there to skip `vars` that cannot be worked out.
        match self.vars_of(id, When::Now) {
            Ok(vars) => condition.holds(&vars),
            Err(error) => {
                let known = self.vars_of(id, When::BeforeRun)?;
                let is_false = !condition.awaits(&known) && condition.holds(&known).is_ok_and(|holds| !holds);
                let parents_agree = self.flow.values(&self.nodes[id].branch).is_ok();
                if is_false && parents_agree { Ok(false) } else { Err(error) }
            }
        }
    }

    fn wait_of(&self, id: Id) -> Option<Wait> {
        let step = &self.graph.steps[id];
        let over =
            self.context.journal.record().steps.get(&step.name).is_some_and(|status| status.submitted || status.waited);
        self.graph.wait_of(step).filter(|_| !over).cloned()
    }

    pub(super) fn queue(&mut self, id: Id) -> Result<()> {
        let step = &self.graph.steps[id];
        match step.group.and_then(|group| self.turns.get_mut(&group)).filter(|_| !self.nodes[id].stop.is_cancelled()) {
            Some(turns) => {
                turns.queue.insert(id);
                self.arrived.push((id, "for its turn".into()));
                Ok(())
            }
            None => self.approach_gate(id),
        }
    }

    pub(super) fn approach_gate(&mut self, id: Id) -> Result<()> {
        let step = &self.graph.steps[id];
        if self.nodes[id].stop.is_cancelled() {
            return self.give_up(id, Failure::Cancelled);
        }
        let pool = step.pool.as_deref().unwrap_or(DEFAULT_POOL);
        let pool = step.takes_slot().then(|| (pool.to_owned(), self.graph.plan().slots(pool).unwrap_or(1)));
        if pool.is_none() && step.locks.is_empty() {
            return self.start(id);
        }
        let slot = pool.iter().map(|(pool, _)| format!("a slot in the pool {pool}"));
        let turn =
            (!step.locks.is_empty()).then(|| format!("its turn to write {}", step.locks.iter().take(3).join(", ")));
        self.arrived.push((id, format!("for {}", slot.chain(turn).join(" and "))));
        self.gate.enqueue(Request {
            step: id,
            priority: step.priority,
            sort_key: step.sort_key.clone(),
            pool,
            resources: step.locks.clone(),
            owner: self
                .surrounds(id)
                .then(|| format!("{} of run {}", step.name, self.context.journal.record().head.run)),
        });
        Ok(())
    }

    /// Hands out turns, or if there are none, slots. Tells whether anything has moved.
    pub(super) fn dispatch(&mut self) -> Result<bool> {
        let mut called = Vec::new();
        for (&fan, turns) in &mut self.turns {
            let rows = &self.graph.steps[fan].members;
            turns.passed += rows[turns.passed..].iter().take_while(|&&row| self.nodes[row].ended.is_some()).count();
            let due = !turns.in_sequence || turns.queue.first() == rows.get(turns.passed);
            let count = if due { turns.free.min(turns.queue.len()) } else { 0 };
            turns.free -= count;
            called.extend(std::iter::from_fn(|| turns.queue.pop_first()).take(count));
        }
        let admitted = if called.is_empty() { self.gate.admit()? } else { Vec::new() };
        let moved = !(called.is_empty() && admitted.is_empty());
        for id in called {
            self.nodes[id].has_turn = true;
            self.arrived.retain(|(other, _)| *other != id);
            self.approach_gate(id)?;
        }
        for (id, permit) in admitted {
            self.nodes[id].permit = Some(permit.into());
            self.start(id)?;
        }
        if moved {
            return Ok(true);
        }
        for (id, reason) in std::mem::take(&mut self.arrived) {
            if self.nodes[id].permit.is_none() && self.nodes[id].ended.is_none() && !self.surrounds(id) {
                self.context.journal.append(Event::Waiting { step: self.name(id), reason, queued: true })?;
            }
        }
        Ok(false)
    }

    /// Takes the steps that have been cancelled out of their queues.
    pub(super) fn withdraw_cancelled(&mut self) -> Result<()> {
        let cancelled = |id: Id| self.nodes[id].stop.is_cancelled();
        let mut gone = self.gate.withdraw(cancelled);
        for turns in self.turns.values_mut() {
            gone.extend(turns.queue.extract_if(.., |&id| cancelled(id)));
        }
        gone.into_iter().try_for_each(|id| self.give_up(id, Failure::Cancelled))
    }
}
