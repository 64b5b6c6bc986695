//! One pass over a graph.
//!
//! A step begins when its parents have ended, and then goes through its `wait`, its turn in a `for-each`, the gate, its
//! attempts or its members, and its hooks. All decisions are made here, on one thread; tasks only wait for things.

mod begin;
mod end;
mod scope;
mod start;
mod worker;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;

use super::RunContext;
use super::flow::{Branch, OutputFlow};
use super::focus::Focus;
use super::gate::{Gate, Permit};
use super::job::Failure;
use super::loaded::Loads;
use super::roles::{Role, Roles};
use crate::error::Result;
use crate::graph::{Graph, Id};
use crate::journal::{Event, State};
use crate::template::Vars;
use crate::vars::{Stored, restore};

/// How often a slot or lock that another run holds is asked for.
const ASK_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Default)]
struct Outcome {
    state: State,
    reason: String,
    output: Stored,
    /// The log that tells of a failure.
    log: Option<PathBuf>,
}

impl Outcome {
    fn new(state: State, reason: impl ToString) -> Self {
        Self { state, reason: reason.to_string(), ..Self::default() }
    }
}

/// What a task of a step reports when it ends.
enum TaskResult {
    Waited(Result<(), Failure>),
    PolledOnce(Result<(), Failure>),
    Attempted(Result<Stored, Failure>),
    RetryDelayOver,
    HooksRan(Outcome),
}

#[derive(Default)]
struct Node {
    role: Role,
    /// The parents that have not ended, and the group if it has not opened.
    unmet: usize,
    /// The members that have not ended.
    open: usize,
    branch: Branch,
    loads: Loads,
    /// What a group hands to its members, and how many changes of shared variables it had seen.
    vars: (Vars, usize),
    /// How the step ends if it does no work in this pass. Its members take this over.
    preset_outcome: Option<Outcome>,
    /// Whether an earlier pass has finished it.
    replayed: bool,
    /// Whether it has done something that its hooks should follow.
    active: bool,
    tries: u32,
    has_turn: bool,
    permit: Option<Rc<Permit>>,
    stop: CancellationToken,
    ended: Option<Outcome>,
}

/// The instances of a `for-each` with `parallel`.
#[derive(Default)]
struct Turns {
    free: usize,
    queue: BTreeSet<Id>,
    /// Whether each waits for the rows before it, of which this many have ended.
    in_sequence: bool,
    passed: usize,
}

pub struct Engine {
    context: Rc<RunContext>,
    graph: Graph,
    roles: Roles,
    vars: Vars,
    nodes: Vec<Node>,
    flow: OutputFlow,
    /// The shared variables, each with the number of the change that set it.
    shared: HashMap<String, (usize, crate::template::Value)>,
    changes_of_shared: usize,
    gate: Gate,
    turns: HashMap<Id, Turns>,
    ready: VecDeque<Id>,
    /// The steps that have joined a queue since the last round, each with what it waits for. That is journalled only
    /// if they cannot start at once.
    arrived: Vec<(Id, String)>,
    tasks: FuturesUnordered<LocalBoxFuture<'static, (Id, TaskResult)>>,
    stop: CancellationToken,
    unended: usize,
    focus: Option<Focus>,
    /// Set when a worker has looked at a `wait`, and has nothing more to do.
    halted: bool,
}

impl Engine {
    pub fn new(
        context: Rc<RunContext>,
        graph: Graph,
        roles: Roles,
        stop: CancellationToken,
        focus: Option<Focus>,
    ) -> Self {
        let record = context.journal.record();
        let vars = restore(&record.head.vars);
        let shared = restore(&record.shared).into_iter().map(|(name, value)| (name, (1, value))).collect();
        drop(record);
        let gate = Gate::new(context.folder.clone());
        let (nodes, flow, turns, ready, arrived, tasks) = Default::default();
        Self {
            context,
            graph,
            roles,
            vars,
            nodes,
            flow,
            shared,
            changes_of_shared: 1,
            gate,
            turns,
            ready,
            arrived,
            tasks,
            stop,
            unended: 0,
            focus,
            halted: false,
        }
    }

    /// Ends every step. Gives a reason if they had to be cancelled because they were waiting for each other.
    pub async fn run(mut self) -> Result<Option<String>> {
        self.register_steps(0, None)?;
        let (mut stopping, mut deadlock) = (false, None);
        loop {
            self.advance()?;
            if self.unended == 0 || self.halted {
                return Ok(deadlock);
            }
            if self.tasks.is_empty() && !self.gate.contended {
                if stopping {
                    return Ok(deadlock);
                }
                // An instance may depend on a later one, so give up the strict order of rows before calling it a deadlock.
                if let Some(turns) = self.turns.values_mut().find(|turns| turns.in_sequence && !turns.queue.is_empty())
                {
                    turns.in_sequence = false;
                    continue;
                }
                if !self.stop.is_cancelled() {
                    deadlock = Some("steps were waiting for each other's turn; raise `parallel`".into());
                }
                self.stop.cancel();
            }
            tokio::select! {
                biased;
                () = self.stop.cancelled(), if !stopping => {
                    stopping = true;
                    self.withdraw_cancelled()?;
                }
                Some((step, result)) = self.tasks.next() => self.handle(step, result)?,
                () = tokio::time::sleep(ASK_EVERY), if self.gate.contended => {}
            }
        }
    }

    /// Journals the steps from `from` on, which are the instances of `fan` if there is one, and gives them nodes.
    fn register_steps(&mut self, from: Id, fan: Option<Id>) -> Result<()> {
        let roles = self.roles.assign(&self.graph, from);
        self.nodes.resize_with(from, Node::default);
        self.nodes.extend(roles.into_iter().map(|role| Node { role, ..Node::default() }));
        let new = (from..self.nodes.len()).filter(|&id| !self.graph.steps[id].placeholder).collect::<Vec<_>>();
        let outline = |&id: &Id| {
            super::roles::outline(&self.graph, id, self.nodes[id].role, &self.parents(id).collect::<Vec<_>>())
        };
        let steps = new.iter().map(outline).collect::<Vec<_>>();
        for &id in &new {
            self.nodes[id].role = self.role_in_worker(id, self.nodes[id].role);
        }
        for id in new {
            let (step, parents) = (&self.graph.steps[id], self.parents(id).count());
            let stop = step.group.map_or(&self.stop, |group| &self.nodes[group].stop).child_token();
            let node = &mut self.nodes[id];
            (node.unmet, node.stop) = (parents + usize::from(step.group.is_some()), stop);
            if node.unmet == 0 {
                self.ready.push_back(id);
            }
            self.unended += 1;
        }
        let named = self.graph.steps[from..].iter().chain(fan.map(|fan| &self.graph.steps[fan]));
        let grids = named.filter_map(|step| self.graph.grids.get_key_value(&step.name).filter(|_| !step.placeholder));
        let grids = grids.map(|(name, rows)| (name.clone(), rows.clone())).collect();
        let journal = &self.context.journal;
        journal.exclusively(|| {
            let known = self.focus.is_some()
                && fan.is_none()
                && steps.iter().all(|step| journal.record().steps.contains_key(&step.name));
            if known {
                return Ok(());
            }
            journal.append(Event::Planned { steps, grids })?;
            journal.sync()
        })
    }

    /// An edge for order alone counts only between steps that are both in the run.
    fn counts(&self, one: Id, other: Id, order_only: bool) -> bool {
        let takes_part = |id: Id| {
            self.nodes[id].role != Role::PassThrough || self.graph.steps[id].kind == crate::graph::Kind::Junction
        };
        !order_only || (takes_part(one) && takes_part(other))
    }

    fn parents(&self, id: Id) -> impl Iterator<Item = Id> + use<'_> {
        self.graph.steps[id]
            .parents
            .iter()
            .filter(move |edge| self.counts(id, edge.step, edge.order_only))
            .map(|edge| edge.step)
    }

    /// Does all that can be done without waiting. Slots are handed out last, so that every ready step competes by its priority.
    fn advance(&mut self) -> Result<()> {
        loop {
            if let Some(step) = self.ready.pop_front() {
                self.begin(step)?;
            } else if let Some((step, result)) = self.tasks.next().now_or_never().flatten() {
                self.handle(step, result)?;
            } else if !self.dispatch()? {
                return Ok(());
            }
        }
    }

    fn handle(&mut self, step: Id, result: TaskResult) -> Result<()> {
        match result {
            TaskResult::Waited(Ok(())) => self.queue(step),
            TaskResult::Waited(Err(failure)) => self.give_up(step, failure),
            TaskResult::PolledOnce(Ok(())) => {
                self.halted = true;
                Ok(())
            }
            TaskResult::PolledOnce(Err(failure)) => self.give_up(step, failure),
            TaskResult::Attempted(result) => self.attempted(step, result),
            TaskResult::RetryDelayOver => self.approach_gate(step),
            TaskResult::HooksRan(outcome) => self.end(step, outcome),
        }
    }

    fn spawn(&mut self, step: Id, task: impl Future<Output = TaskResult> + 'static) {
        self.tasks.push(task.map(move |result| (step, result)).boxed_local());
    }

    fn name(&self, step: Id) -> String {
        self.graph.steps[step].name.clone()
    }
}
