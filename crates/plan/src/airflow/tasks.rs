//! A graph of steps as a flat graph of Airflow's tasks.

use std::collections::{BTreeSet, HashMap};

use itertools::{Itertools, chain};
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;

use super::refusal::refusal;
use crate::error::Result;
use crate::graph::{Graph, Id, Kind};
use crate::run::Role;

/// What an Airflow task does for its step. A step becomes one or more tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TaskKind {
    /// `In` and `Out` only pass the order on. Most of them are left out.
    In,
    Wait,
    Body,
    /// What a group does after its members.
    Join,
    Out,
    /// Runs the hooks if no other task got to them.
    Teardown,
    /// For those that follow the step however it ends.
    Gate,
}

pub type Task = (Id, TaskKind);

struct Builder<'a> {
    graph: &'a Graph,
    roles: &'a [Role],
    flow: DiGraphMap<Task, ()>,
    /// The tasks that do the work of a step and of its members.
    work: HashMap<Id, Vec<Task>>,
}

/// Each task with those right before it, in an order that they could run in.
pub fn tasks(graph: &Graph, roles: &[Role]) -> Result<Vec<(Task, BTreeSet<Task>)>> {
    let mut builder = Builder { graph, roles, flow: DiGraphMap::new(), work: HashMap::new() };
    let steps = graph.begun()?.filter(|&id| !graph.steps[id].placeholder).collect_vec();
    for &id in &steps {
        builder.add(id);
    }
    for &id in &steps {
        for edge in &graph.steps[id].parents {
            builder.link(edge.step, id, edge.order_only);
        }
        builder.take_turns(id);
        builder.tear_down(id);
    }
    builder.keep_writers_apart(&steps);
    let order = toposort(&builder.flow, None).map_err(|cycle| {
        let step = &graph.steps[cycle.node_id().0];
        refusal(step, "the turns of `parallel`, or of the writers of one resource, have no fixed order")
    })?;
    for &task in &order {
        builder.bypass(task);
    }
    let flow = builder.flow;
    let kept = order.into_iter().filter(|&task| flow.contains_node(task));
    Ok(kept.map(|task| (task, flow.neighbors_directed(task, Incoming).collect())).collect())
}

impl Builder<'_> {
    fn edge(&mut self, from: Task, to: Task) {
        self.flow.add_edge(from, to, ());
    }

    fn add(&mut self, id: Id) {
        let (step, runs) = (&self.graph.steps[id], self.roles[id] == Role::Run);
        let (waits, works) = (runs && self.graph.wait_of(step).is_some(), runs && step.members.is_empty());
        let start =
            chain!([TaskKind::In], waits.then_some(TaskKind::Wait), works.then_some(TaskKind::Body)).collect_vec();
        let end = chain!((runs && step.needs_closing()).then_some(TaskKind::Join), [TaskKind::Out]).collect_vec();
        let own_tasks = || chain!(&start, &end).map(|&task_kind| (id, task_kind));
        for (from, to) in own_tasks().tuple_windows() {
            // Between the two halves of a group lie its members.
            if step.members.is_empty() || to.1 != end[0] {
                self.edge(from, to);
            }
        }
        for &member in &step.members {
            self.edge((id, start[start.len() - 1]), (member, TaskKind::In));
            self.edge((member, TaskKind::Out), (id, end[0]));
        }
        let tears_down = runs && step.has_hooks();
        let own = own_tasks()
            .filter(|(_, task_kind)| !matches!(task_kind, TaskKind::In | TaskKind::Out))
            .chain(tears_down.then_some((id, TaskKind::Teardown)));
        for (outer, task) in self.graph.outward(id).cartesian_product(own.collect_vec()) {
            self.work.entry(outer).or_default().push(task);
        }
    }

    fn tear_down(&mut self, id: Id) {
        let own = (id, TaskKind::Teardown);
        let work = self.work.get(&id).filter(|work| work.contains(&own)).cloned().unwrap_or_default();
        for task in work.into_iter().filter(|&task| task != own) {
            self.edge(task, own);
        }
    }

    /// A gate follows each task of the parent itself: a task between them would fail as soon as the first one does.
    fn link(&mut self, parent: Id, child: Id, order_only: bool) {
        if !order_only {
            return self.edge((parent, TaskKind::Out), (child, TaskKind::In));
        }
        let step = &self.graph.steps[parent];
        let sources = if step.kind == Kind::Junction {
            step.parents.iter().map(|edge| edge.step).collect()
        } else {
            vec![parent]
        };
        let work = sources.iter().filter_map(|source| self.work.get(source)).flatten().copied().collect_vec();
        if !work.is_empty() && self.roles[child] == Role::Run {
            if !self.flow.contains_node((parent, TaskKind::Gate)) {
                for task in work {
                    self.edge(task, (parent, TaskKind::Gate));
                }
            }
            self.edge((parent, TaskKind::Gate), (child, TaskKind::In));
        }
    }

    /// With `parallel: N`, each instance follows the one N before it.
    fn take_turns(&mut self, id: Id) {
        let step = &self.graph.steps[id];
        let lanes = step.module.parallel.as_ref().filter(|_| step.kind == Kind::FanOut);
        let Some(lanes) = lanes.and_then(|text| text.parse::<usize>(&step.known, "").ok()) else { return };
        let chosen = step.members.iter().copied().filter(|&member| self.roles[member] == Role::Run).collect_vec();
        for (&parent, &child) in chosen.iter().zip(chosen.iter().skip(lanes)) {
            self.link(parent, child, true);
        }
    }

    /// Between the tasks of a group nobody holds its locks, so other writers go before it or after it.
    fn keep_writers_apart(&mut self, steps: &[Id]) {
        let graph = self.graph;
        let chosen = steps.iter().filter(|&&id| self.roles[id] == Role::Run);
        let writers = chosen.flat_map(|&id| graph.steps[id].locks.iter().map(move |lock| (lock, id))).into_group_map();
        for (_, writers) in writers.into_iter().sorted() {
            if writers.iter().any(|&id| !graph.steps[id].members.is_empty()) {
                for (parent, child) in writers.into_iter().tuple_windows() {
                    self.link(parent, child, true);
                }
            }
        }
    }

    /// Leaves out a task that only passes the order on, unless that would multiply the edges.
    fn bypass(&mut self, task: Task) {
        let [before, after] = [Incoming, Outgoing].map(|way| self.flow.neighbors_directed(task, way).collect_vec());
        if matches!(task.1, TaskKind::In | TaskKind::Out)
            && before.len() * after.len() <= before.len() + after.len() + 16
        {
            self.flow.remove_node(task);
            for (from, to) in before.into_iter().cartesian_product(after) {
                self.edge(from, to);
            }
        }
    }
}
