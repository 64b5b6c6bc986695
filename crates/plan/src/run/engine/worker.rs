//! A pass for one worker of many. It goes through the whole graph, so that a step gets the variables and the outcome that
//! it would get from a sequencer, but only that step does any work.

use super::{Engine, Role};
use crate::graph::{Id, Kind};
use crate::journal::State;
use crate::run::focus::Part;

impl Engine {
    /// What is to be done, if this is the worker's own step.
    pub(super) fn part_of(&self, id: Id) -> Option<Part> {
        self.focus.filter(|focus| focus.step == Some(id)).map(|focus| focus.part)
    }

    /// Whether it is a group around the worker's step. Other workers are in it too.
    pub(super) fn surrounds(&self, id: Id) -> bool {
        self.focus.and_then(|focus| focus.step).is_some_and(|own| own != id && self.graph.is_within(own, id))
    }

    /// The steps of other workers end as the journal has them, and their groups as their members do.
    pub(super) fn role_in_worker(&self, id: Id, role: Role) -> Role {
        let (Some(focus), Role::Run, step) = (self.focus, role, &self.graph.steps[id]) else { return role };
        let inner = matches!(focus.part, Part::Body | Part::Wait)
            && focus.step.is_some_and(|own| self.graph.is_within(id, own));
        if inner || focus.step == Some(id) || self.surrounds(id) {
            Role::Run
        } else if step.members.is_empty() || step.needs_closing() || step.kind == Kind::LateFanOut {
            Role::LeftOut
        } else {
            Role::PassThrough
        }
    }

    /// Whether this pass should journal that the step has ended in this state.
    pub(super) fn should_journal(&self, id: Id, state: State) -> bool {
        let Some(focus) = self.focus else { return self.nodes[id].role != Role::PassThrough };
        let own_fault = self.surrounds(id)
            && self.nodes[id]
                .preset_outcome
                .as_ref()
                .is_some_and(|preset_outcome| preset_outcome.state == State::Failed);
        let differs =
            self.context.journal.record().state_of(&self.graph.steps[id].name).is_some_and(|known| known != state);
        differs && (own_fault || focus.step.is_none_or(|own| self.graph.is_within(id, own)))
    }

    /// `fail-fast`, where the instance that has failed was another worker's.
    pub(super) fn follows_failure(&self, id: Id) -> bool {
        let (step, record) = (&self.graph.steps[id], self.context.journal.record());
        let Some(fan) = step.group.filter(|_| self.focus.is_some() && step.module.fail_fast && !step.row.is_empty())
        else {
            return false;
        };
        let begun = record.steps.get(&step.name).is_some_and(|status| status.state == State::Running);
        let failed = record.steps.iter().filter(|(_, status)| status.state == State::Failed);
        let mut failed = failed.filter_map(|(name, _)| self.graph.find(name));
        !begun
            && failed.any(|other| other != fan && self.graph.is_within(other, fan) && !self.graph.is_within(other, id))
    }
}
