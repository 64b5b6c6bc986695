//! The graph of a plan's steps, and the questions that can be asked of it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::step::{Id, Kind, Step};
use super::writers::Writers;
use crate::spec::{Module, Plan, Wait};
use crate::vars::Stored;

/// The rows of each `for-each`, by the name of its step.
pub type Grids = BTreeMap<String, Vec<Stored>>;

/// The root plan, or one call of a child plan.
#[derive(Debug)]
pub struct Scope {
    pub plan: Arc<Plan>,
    pub call: Option<Id>,
    /// What the names of its steps start with, such as `refresh/`.
    pub(super) prefix: String,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub steps: Vec<Step>,
    pub scopes: Vec<Scope>,
    pub grids: Grids,
    /// What looks like a mistake, but may be meant.
    pub warnings: Vec<String>,
    pub(super) by_name: HashMap<String, Id>,
    pub(super) writers: Writers,
    /// By the name of their leader.
    pub(super) followers: HashMap<String, Vec<String>>,
    /// A required variable has no value, so names that are made from variables may be unknown.
    pub(super) partial: bool,
}

impl Graph {
    pub fn plan(&self) -> &Arc<Plan> {
        &self.scopes[0].plan
    }

    pub fn find(&self, name: &str) -> Option<Id> {
        self.by_name.get(name).copied()
    }

    /// The step itself, and then the groups around it.
    pub fn outward(&self, step: Id) -> impl Iterator<Item = Id> + use<'_> {
        std::iter::successors(Some(step), |&inner| self.steps[inner].group)
    }

    pub fn is_within(&self, step: Id, group: Id) -> bool {
        self.outward(step).any(|outer| outer == group)
    }

    /// The scope itself, and then those of its callers.
    pub(super) fn scopes_outward(&self, scope: usize) -> impl Iterator<Item = usize> + use<'_> {
        std::iter::successors(Some(scope), |&inner| self.scopes[inner].call.map(|call| self.steps[call].scope))
    }

    /// Whether the step's plan, or one that calls it, shares this variable.
    pub fn shares(&self, step: Id, name: &str) -> bool {
        self.scopes_outward(self.steps[step].scope).any(|scope| self.scopes[scope].plan.shared.contains(name))
    }

    /// The step's own setting, or else that of the nearest module that calls its plan.
    pub fn inherited<T>(&self, step: Id, setting: impl Fn(&Module) -> Option<T>) -> Option<T> {
        self.outward(step).find_map(|outer| setting(&self.steps[outer].module))
    }

    /// The steps that a selector chooses among.
    pub fn units(&self) -> impl Iterator<Item = Id> + use<'_> {
        (0..self.steps.len()).filter(|&step| self.steps[step].is_unit())
    }

    /// The `wait` that applies at this step. A late `for-each` waits once, before it looks for its rows, unless the
    /// `wait` uses a row's variables; then each instance waits.
    pub fn wait_of<'a>(&self, step: &'a Step) -> Option<&'a Wait> {
        let wait = step.module.wait.as_ref()?;
        let once = !wait.templates().any(|text| text.uses(&step.module.by_row));
        let in_late_fan =
            !step.row.is_empty() && step.group.is_some_and(|fan| self.steps[fan].kind == Kind::LateFanOut);
        let here = match step.kind {
            Kind::LateFanOut => once,
            Kind::Work | Kind::ChildPlan | Kind::Shards => !(once && in_late_fan),
            Kind::FanOut | Kind::Shard | Kind::Junction => false,
        };
        here.then_some(wait)
    }
}
