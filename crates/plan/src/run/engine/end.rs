//! Retries, hooks, and what follows from a step's end.

use std::time::Duration;

use humantime::format_duration;
use itertools::Itertools;

use super::{Engine, Outcome, Role, TaskResult};
use crate::error::Result;
use crate::graph::{Id, Kind};
use crate::journal::{Event, State};
use crate::run::job::{Failure, Limit};
use crate::run::loaded::Loads;
use crate::run::summary::{self, LoadSummary};
use crate::vars::{Stored, When, restore};

/// The end of a step that took at least this long is made to outlive a power failure before anything follows it.
const WORTH_A_SYNC: f64 = 0.1;

impl Engine {
    pub(super) fn attempted(&mut self, id: Id, result: Result<Stored, Failure>) -> Result<()> {
        let result = result.and_then(|output| self.take_counts(id).map(|()| output));
        let checked = |output| {
            self.check_output(id, &output).map(|()| output).map_err(|cause| format!("in PLAN_OUTPUT: {cause}"))
        };
        let failure = match result.and_then(|output| checked(output).map_err(Failure::Permanent)) {
            Ok(output) => return self.finish(id, Outcome { output, ..Outcome::new(State::Done, "") }),
            Err(failure) => failure,
        };
        let (step, node) = (&self.graph.steps[id], &self.nodes[id]);
        let (reason, permanent) = match &failure {
            Failure::Transient(reason) => (reason.clone(), false),
            Failure::Permanent(reason) => (reason.clone(), true),
            // Its remote job runs on, unless `finally` is there to end it.
            Failure::Cancelled if step.module.policy.finally.is_none() => return self.give_up(id, failure),
            Failure::Cancelled => (self.cancelled(id).reason, false),
        };
        self.context.journal.append(Event::AttemptFailed { step: self.name(id), reason: reason.clone(), permanent })?;
        let retries =
            self.graph.inherited(id, |module| module.policy.retries).filter(|_| step.members.is_empty()).unwrap_or(0);
        if !matches!(failure, Failure::Transient(_)) || node.tries > retries {
            return self.give_up(id, failure);
        }
        let delay = self.graph.inherited(id, |module| module.policy.retry_delay).unwrap_or(Duration::ZERO);
        let limit = Limit::new(&node.stop);
        self.job(id, Default::default()).log_line(&reason);
        let reason = format!("{} for retry {} of {retries}, after: {reason}", format_duration(delay), node.tries);
        self.context.journal.append(Event::Waiting { step: self.name(id), reason, queued: false })?;
        self.nodes[id].permit = None;
        self.spawn(id, async move {
            // If the run is stopped meanwhile, the step notices at the gate.
            let _ = limit.bound(tokio::time::sleep(delay)).await;
            TaskResult::RetryDelayOver
        });
        Ok(())
    }

    /// If the step has run the loader, notes the counts that it has left.
    fn take_counts(&mut self, id: Id) -> Result<(), Failure> {
        let step = &self.graph.steps[id];
        if step.module.load().is_none() || !matches!(step.kind, Kind::Work | Kind::Shard) {
            return Ok(());
        }
        let file = self.context.journal.folder.work(&step.name, summary::FILE);
        let summary = LoadSummary::read(&file).map_err(|error| Failure::Transient(error.to_string()))?;
        let first_shard =
            step.group.filter(|_| step.kind == Kind::Shard).map(|whole| self.graph.steps[whole].members[0]);
        self.nodes[id].loads.add(id, summary.counts(first_shard.is_some_and(|first| first != id)));
        Ok(())
    }

    pub(super) fn give_up(&mut self, id: Id, failure: Failure) -> Result<()> {
        let outcome = match failure {
            Failure::Cancelled => self.cancelled(id),
            Failure::Transient(reason) | Failure::Permanent(reason) => {
                let job = self.job(id, Default::default());
                job.log_line(&reason);
                self.nodes[id].active = true;
                Outcome { log: Some(job.log), ..Outcome::new(State::Failed, reason) }
            }
        };
        let members = &self.graph.steps[id].members;
        if members.first().is_none_or(|&member| self.nodes[member].ended.is_some()) {
            return self.finish(id, outcome);
        }
        self.nodes[id].preset_outcome = Some(outcome);
        self.open(id)
    }

    /// All members have ended, or there are none.
    pub(super) fn close(&mut self, id: Id) -> Result<()> {
        let step = &self.graph.steps[id];
        // Like other outputs, the counts of a child plan's loads stay within it.
        if step.kind != Kind::ChildPlan {
            self.nodes[id].loads = Loads::merge(step.members.iter().chain([&id]).map(|&step| &self.nodes[step].loads));
        }
        let (step, node) = (&self.graph.steps[id], &self.nodes[id]);
        if self.surrounds(id) && node.preset_outcome.is_none() {
            return self.end(id, Outcome::new(State::Done, ""));
        }
        let ended = || step.members.iter().filter_map(|&member| Some((member, self.nodes[member].ended.as_ref()?)));
        let worst = ended().filter(|(_, ended)| !ended.state.is_finished()).min_by_key(|(_, ended)| ended.state);
        let mut outcome = match (node.preset_outcome.clone(), worst) {
            (Some(preset_outcome), _) if node.replayed || preset_outcome.state == State::Failed => {
                return self.finish(id, preset_outcome);
            }
            (_, Some((member, worst))) if worst.state == State::Failed => Outcome {
                log: worst.log.clone(),
                ..Outcome::new(State::Failed, format!("{} failed", self.name(member)))
            },
            (_, Some((_, worst))) => Outcome::new(worst.state, &worst.reason),
            (Some(preset_outcome), None) => preset_outcome,
            (None, None) if step.kind.is_fan_out() && step.members.is_empty() => {
                Outcome::new(State::Skipped, "it has no rows")
            }
            (None, None) if step.kind.is_fan_out() && ended().all(|(_, ended)| ended.state == State::Skipped) => {
                Outcome::new(State::Skipped, "")
            }
            (None, None) => Outcome::new(State::Done, ""),
        };
        if step.kind.is_fan_out() {
            outcome.output =
                self.flow.gather(&node.branch, step.members.iter().map(|&member| &self.nodes[member].branch));
        } else if let Some(until) = step.module.until.clone().filter(|_| node.active && outcome.state == State::Done) {
            let (job, limit) = (self.job(id, self.vars_of(id, When::BeforeRun)?), Limit::new(&node.stop));
            let limit = limit.within(self.graph.inherited(id, |module| module.policy.timeout), "it");
            self.spawn(id, async move { TaskResult::Attempted(job.until(Some(&until), &limit).await) });
            return Ok(());
        }
        self.finish(id, outcome)
    }

    /// Runs the hooks, with the slot and the resources still held.
    fn finish(&mut self, id: Id, mut outcome: Outcome) -> Result<()> {
        let step = &self.graph.steps[id];
        let mut policy = step.module.policy.clone();
        policy.finally = policy.finally.filter(|_| !step.kind.is_fan_out());
        if !self.nodes[id].active || step.kind == Kind::Shard || policy.hooks().next().is_none() {
            return self.end(id, outcome);
        }
        let mut job = self.job(id, self.vars_of(id, When::BeforeRun)?);
        let submitted = self.context.journal.record().steps.get(&step.name).map(|status| status.output.clone());
        job.vars.extend(submitted.iter().chain([&outcome.output]).flat_map(restore));
        job.vars.extend(outcome.log.iter().map(|log| ("log".into(), log.to_string_lossy().into())));
        self.spawn(id, async move {
            let failed = job.run_hooks(&policy, outcome.state, &outcome.reason).await;
            if let Some(reason) = failed.filter(|_| outcome.state == State::Done) {
                outcome = Outcome { log: Some(job.log.clone()), ..Outcome::new(State::Failed, reason) };
                policy.finally = None;
                job.run_hooks(&policy, outcome.state, &outcome.reason).await;
            }
            TaskResult::HooksRan(outcome)
        });
        Ok(())
    }

    pub(super) fn end(&mut self, id: Id, mut outcome: Outcome) -> Result<()> {
        let name = self.name(id);
        if !self.nodes[id].replayed && self.should_journal(id, outcome.state) {
            let shared = if self.graph.steps[id].kind.is_fan_out() {
                Stored::new()
            } else {
                self.share(id, &mut outcome.output)
            };
            let Outcome { state, reason, output, .. } = outcome.clone();
            let loaded = self.nodes[id].loads.of(id);
            self.context.journal.append(Event::Ended { step: name.clone(), state, reason, output, shared, loaded })?;
            let record = self.context.journal.record();
            let seconds = record.steps.get(&name).and_then(|status| status.seconds(record.touched));
            if self.nodes[id].active && seconds.is_some_and(|seconds| seconds >= WORTH_A_SYNC) {
                self.context.journal.sync()?;
            }
        }
        let node = &mut self.nodes[id];
        self.flow.change(&mut node.branch, &name, &std::mem::take(&mut outcome.output));
        let failed = outcome.state == State::Failed && node.role == Role::Run;
        (node.permit, node.vars, node.ended) = (None, Default::default(), Some(outcome));
        self.unended -= 1;
        self.turns.remove(&id);

        let step = &self.graph.steps[id];
        let children =
            step.children.iter().filter(|edge| self.counts(id, edge.step, edge.order_only)).map(|edge| edge.step);
        let (group, halts) = (step.group, failed && step.module.fail_fast && !step.row.is_empty());
        for child in children.collect_vec() {
            self.satisfy(child);
        }
        let Some(group) = group else { return Ok(()) };
        if let Some(turns) = self.turns.get_mut(&group).filter(|_| self.nodes[id].has_turn) {
            turns.free += 1;
        }
        if halts {
            let unstarted = self.graph.steps[group]
                .members
                .iter()
                .map(|&member| &self.nodes[member])
                .filter(|node| node.tries == 0);
            for node in unstarted {
                node.stop.cancel();
            }
            self.withdraw_cancelled()?;
        }
        self.nodes[group].open -= 1;
        if self.nodes[group].open == 0 { self.close(group) } else { Ok(()) }
    }
}
