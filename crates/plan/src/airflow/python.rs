//! Writes a DAG as Python.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::{Itertools, chain};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;

use super::Dag;
use super::tasks::{Task, TaskKind};
use crate::graph::{Id, Kind};
use crate::spec::{DEFAULT_POOL, Entry};

/// Airflow takes an asset's name for a URI.
const NOT_IN_AN_ASSET: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-').remove(b'/');

/// JSON's strings are Python's too.
fn literal(text: &str) -> String {
    Json::from(text).to_string()
}

/// A name as Airflow allows it for a DAG, a task or a pool.
pub fn identifier(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' || c == '_' { c } else { '.' };
    let name: String = name.chars().take(200).map(plain).collect();
    Some(name.split('.').filter(|part| !part.is_empty()).join("."))
        .filter(|name| !name.is_empty())
        .unwrap_or("_".into())
}

impl Dag {
    /// The pools that its tasks use, by their names in the plan, with their slots.
    pub fn pools(&self) -> BTreeMap<&str, usize> {
        let used = self.tasks.iter().filter_map(|&(task, _)| self.pool(task));
        used.map(|pool| (pool, self.graph.plan().slots(pool).unwrap_or(1))).collect()
    }

    fn pool(&self, (step, task_kind): Task) -> Option<&str> {
        let step = &self.graph.steps[step];
        (task_kind == TaskKind::Body && step.takes_slot()).then(|| step.pool.as_deref().unwrap_or(DEFAULT_POOL))
    }

    /// `command` is `plan step` with its options. `prefix` stands before the names of pools.
    pub fn python(&self, id: &str, prefix: &str, entry: Option<&Entry>, command: &[String]) -> String {
        let schedule = entry.map(|entry| entry.schedule.clone()).unwrap_or_default();
        let cron = schedule.line().map_or("None".into(), literal);
        let mut lines = vec![
            format!("{}\n", include_str!("dag.py")),
            format!("COMMAND += [{}]\n", command.iter().map(|word| literal(word)).join(", ")),
            format!("with night({}, {cron}, {}) as dag:", literal(id), literal(schedule.zone.name())),
        ];
        let numbers: HashMap<_, _> = self.tasks.iter().map(|(task, _)| task).zip(0..).collect();
        let mut taken = HashSet::from(["close".to_owned(), "deadline".into()]);
        for (number, (task, before)) in self.tasks.iter().enumerate() {
            let ending = ["-begins", "-wait", "", "-join", "-ends", "-teardown", "-gate"][task.1 as usize];
            let mut name = identifier(&self.graph.steps[task.0].name) + ending;
            while !taken.insert(name.to_lowercase()) {
                name += &format!("-{number}");
            }
            let before = before.iter().map(|task| numbers[task]).sorted().map(|number| format!("t{number}")).join(", ");
            lines.push(format!("    t{number} = after([{before}], {})", self.operator(*task, &name, prefix)));
        }
        lines.push(
            r#"    after(dag.tasks, Step(part="close", task_id="close").as_teardown(on_failure_fail_dagrun=True))"#
                .into(),
        );
        if entry.is_some_and(|entry| entry.deadline.is_some()) {
            lines.push(r#"    Wait(part="deadline", task_id="deadline", poke_interval=30)"#.into());
        }
        lines.join("\n") + "\n"
    }

    fn operator(&self, task @ (id, task_kind): Task, name: &str, prefix: &str) -> String {
        let step = &self.graph.steps[id];
        let (class, part) = match task_kind {
            TaskKind::In | TaskKind::Out => return format!("meet({})", literal(name)),
            TaskKind::Gate => return format!("gate({})", literal(name)),
            TaskKind::Wait => ("Wait", "wait"),
            TaskKind::Body => ("Step", "body"),
            TaskKind::Join => ("Step", "join"),
            TaskKind::Teardown => ("Step", "end"),
        };
        let shown = if task_kind == TaskKind::Body { step.name.clone() } else { format!("{} ({part})", step.name) };
        // Each look starts a task, so one a second is only for those who ask for it.
        let least = if step.module.definition["wait"]["every"].is_null() { 30 } else { 1 };
        let every = step
            .module
            .wait
            .as_ref()
            .filter(|_| task_kind == TaskKind::Wait)
            .map(|wait| wait.every.as_secs().max(least));
        let outlets = self
            .outlets(task)
            .filter(|name| !self.daily_names.contains(*name))
            .map(|name| literal(&asset(name)))
            .join(", ");
        let arguments = chain!(
            [
                format!("step={}", literal(&step.name)),
                format!("part={}", literal(part)),
                format!("task_id={}", literal(name))
            ],
            (shown != name).then(|| format!("task_display_name={}", literal(&shown))),
            [format!("priority_weight={}", step.priority.clamp(i32::MIN.into(), i32::MAX.into()))],
            self.pool(task).map(|pool| format!("pool={}", literal(&identifier(&format!("{prefix}{pool}"))))),
            every.map(|seconds| format!("poke_interval={seconds}")),
            (!outlets.is_empty()).then(|| format!("outlets=assets({outlets})")),
        );
        let teardown = if task_kind == TaskKind::Teardown { ".as_teardown()" } else { "" };
        format!("{class}({}){teardown}", { arguments }.join(", "))
    }

    /// A step's resources are fresh when its last task has ended well.
    fn outlets(&self, (id, task_kind): Task) -> impl Iterator<Item = &String> {
        let last = matches!(task_kind, TaskKind::Body | TaskKind::Join) && self.graph.steps[id].kind != Kind::Shard;
        let within = move |other: &Id| {
            *other == id || (self.graph.steps[*other].placeholder && self.graph.is_within(*other, id))
        };
        let steps = if self.graph.steps[id].kind == Kind::LateFanOut { 0..self.graph.steps.len() } else { id..id + 1 };
        steps.filter(move |_| last).filter(within).flat_map(|step| self.graph.written(step)).unique()
    }
}

fn asset(name: &str) -> String {
    let name = utf8_percent_encode(name, NOT_IN_AN_ASSET).to_string().replace("//", "/%2F");
    // Airflow keeps these two for itself.
    if ["self", "context"].contains(&&*name) { format!("{name}_") } else { name }
}
