//! Builds a graph: expands the modules into steps, links and orders those, and checks their templates.

use std::sync::Arc;

use super::{Graph, Grids, Id, Kind};
use crate::Table;
use crate::error::{Mistakes, Result};
use crate::spec::Plan;
use crate::template::Vars;

impl Graph {
    /// Where `grids` has the rows of a `for-each`, they are not worked out again.
    pub fn build(
        plan: &Arc<Plan>,
        vars: &Vars,
        grids: Grids,
        loader: &clap::Command,
        tables: &[Table],
    ) -> Result<Self> {
        let followers = tables.iter().map(|table| (table.name.clone(), table.followers.clone())).collect();
        let partial = vars.values().any(|value| value.is_undefined());
        let (mut graph, mut mistakes) = (Self { grids, partial, followers, ..Self::default() }, Mistakes::default());
        graph.add_plan(plan, None, vars, &mut mistakes)?;
        mistakes.finish()?;
        graph.connect(0, None, loader)?;
        let warnings = graph.warnings_about_sources();
        graph.warnings.extend(plan.warnings.iter().cloned().chain(warnings));
        let mut next = 0;
        while let Some(step) = graph.steps.get(next) {
            if step.kind == Kind::LateFanOut && !step.placeholder && graph.grids.contains_key(&step.name) {
                graph.expand(next, loader)?;
            }
            next += 1;
        }
        Ok(graph)
    }

    /// Adds the instances of a late `for-each`, whose rows must be in [`Self::grids`].
    pub fn expand(&mut self, fan: Id, loader: &clap::Command) -> Result<()> {
        let (from, mut mistakes) = (self.steps.len(), Mistakes::default());
        let added = self.add_instances(fan, &mut mistakes).and_then(|()| mistakes.finish());
        let connected = added.and_then(|()| self.connect(from, Some(fan), loader));
        if connected.is_err() {
            // The steps that were added stay in the list, and must never run.
            self.steps[fan].members.clear();
            for step in &mut self.steps[from..] {
                step.placeholder = true;
            }
        }
        connected
    }

    /// Works on the steps from `from` on, which are all within `fan` if there is one.
    fn connect(&mut self, from: Id, fan: Option<Id>, loader: &clap::Command) -> Result<()> {
        self.link(from, fan)?;
        self.assign_locks(from);
        let order = self.sorted(from)?;
        self.assign_priorities(&order);
        self.lint(&order, fan.is_some(), loader)
    }
}
