//! A plan as DAGs for Airflow 3, whose tasks call `plan step`.

mod python;
mod refusal;
mod tasks;

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, chain};
use xxhash_rust::xxh3::xxh3_64;

pub use self::python::identifier;
pub use self::refusal::check_entry;
use self::refusal::refusal;
use self::tasks::{Task, TaskKind};
use crate::error::{Mistakes, Result};
use crate::graph::{Graph, Kind, Step};
use crate::journal::{Head, RunRecord};
use crate::run::{Role, Roles};

pub struct Dag {
    graph: Graph,
    tasks: Vec<(Task, BTreeSet<Task>)>,
    roles: Vec<Role>,
    /// The resources whose names change from day to day, and so are no assets.
    daily_names: BTreeSet<String>,
}

impl Dag {
    pub fn new(head: &Head, graph: Graph) -> Result<Self> {
        let roles = Roles::new(&RunRecord::new(head.clone(), head.night.tick), None).assign(&graph, 0);
        Ok(Self { tasks: tasks::tasks(&graph, &roles)?, graph, roles, daily_names: BTreeSet::new() })
    }

    /// Each task with the names of those before it.
    fn outline(&self) -> BTreeMap<(&str, TaskKind), BTreeSet<(&str, TaskKind)>> {
        let named = |&(step, task_kind): &Task| (self.graph.steps[step].name.as_str(), task_kind);
        self.tasks.iter().map(|(task, before)| (named(task), before.iter().map(named).collect())).collect()
    }

    /// A hash of the tasks and their order. A worker compares it, to notice a DAG that is out of date.
    pub fn shape(&self) -> String {
        let line = |(name, task_kind): &(&str, TaskKind)| format!("{}{name}\n", *task_kind as u8);
        let text = self.outline().iter().map(|(task, before)| chain!([task], before).map(line).join("")).join("\n");
        format!("{:016x}", xxh3_64(text.as_bytes()))
    }

    /// Refuses what is not the same in every run. `others` are the DAGs of other days.
    pub fn checked(mut self, others: &[Self]) -> Result<Self> {
        let written = |dag: &Self| {
            BTreeSet::from_iter(
                dag.graph.steps.iter().flat_map(|step| &step.writes).map(|reference| reference.name.clone()),
            )
        };
        self.daily_names = others.iter().flat_map(|other| &written(&self) - &written(other)).collect();
        let mut mistakes = Mistakes::default();
        for (_, step) in
            self.graph.steps.iter().enumerate().filter(|(id, step)| !step.placeholder && self.roles[*id] == Role::Run)
        {
            let cause = match &step.module.parallel {
                _ if step.kind != Kind::FanOut => continue,
                _ if self.looks_for_files(step) => {
                    "its rows come from `glob`, and a DAG's tasks are fixed; give it a `wait` or a parent, which makes it one task"
                }
                Some(text) if text.awaits(&step.known) || text.lacks(&step.known).next().is_some() => {
                    "its `parallel` is known only during the run"
                }
                _ => continue,
            };
            mistakes.keep::<()>(Err(refusal(step, cause)))?;
        }
        for other in others {
            let (ours, theirs) = (self.outline(), other.outline());
            let differing =
                [(&self, &ours, &theirs), (other, &theirs, &ours)].into_iter().flat_map(|(dag, one, other)| {
                    let differs = one.iter().filter(|(task, before)| other.get(task) != Some(before));
                    let first = differs.min_by_key(|(task, _)| other.contains_key(task));
                    first.and_then(|((name, _), _)| Some(&dag.graph.steps[dag.graph.find(name)?]))
                });
            for step in differing.take(1) {
                mistakes.keep::<()>(Err(refusal(
                    step,
                    "its rows or its order differ from day to day, and a DAG's tasks are fixed",
                )))?;
            }
        }
        mistakes.finish().map(|()| self)
    }

    fn looks_for_files(&self, fan: &Step) -> bool {
        let bindings = chain!(
            &fan.module.for_each,
            fan.module.vars.iter().rev(),
            self.graph.scopes[fan.scope].plan.vars.iter().rev()
        );
        let mut used: BTreeSet<_> = fan.module.for_each.iter().map(|binding| &binding.name).collect();
        for binding in bindings {
            if used.contains(&binding.name) {
                used.extend(binding.shape.templates().into_iter().flat_map(|text| &text.names));
            }
        }
        used.iter().any(|name| *name == "glob")
    }
}
