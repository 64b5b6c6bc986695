//! `plan step`: one of many workers, each of which does one step of a run that they share.

use std::rc::Rc;
use std::time::Duration;

use chrono::Utc;
use itertools::Itertools;
use serde_json::json;

use super::launch::{Launch, RunFlags};
use super::output::print;
use super::project::Project;
use super::{resume, start, status};
use crate::Ending;
use crate::airflow::Dag;
use crate::calendar::Time;
use crate::error::{Error, Result, hint};
use crate::graph::{Graph, Id, Kind};
use crate::journal::{Event, Head, Journal, Lock, State};
use crate::run::{self, Focus, Part, RunContext, Signals, view};

/// How long a worker may take to stop: the grace period of its step, and two hooks.
const LONGEST_STOP: Duration = Duration::from_mins(21);
const LONGEST_OPENING: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub struct Work {
    /// A run's number, or a name of your choice; the first step that uses a new name starts the run
    run: String,
    /// A step, such as 'orders[acme]'
    instance: Option<String>,
    /// Which part of the step's work to do
    #[arg(long, value_enum, default_value_t = Part::Body)]
    part: Part,
    /// Run the step again even if it has finished
    #[arg(long)]
    again: bool,
    /// If this starts a new run: the entry of the plan to run
    #[arg(long)]
    entry: Option<String>,
    /// If this starts a new run: the time that it is for, with its time zone [default: now]
    #[arg(long, value_name = "TIMESTAMP")]
    at: Option<Time>,
    /// Refuse to start a run if the plan's tasks have changed since `plan export` wrote this fingerprint
    #[arg(long, value_name = "FINGERPRINT")]
    shape: Option<String>,
    #[command(flatten)]
    given: RunFlags,
}

impl Work {
    pub async fn run(&self, project: &Project) -> Result<Ending> {
        if self.instance.is_some() == matches!(self.part, Part::Close | Part::Deadline) {
            return Err(Error::Usage("name a step, unless --part is `close` or `deadline`, which take none".into()));
        }
        let head = self.head(project).await?;
        let (folder, run) = (project.folder.run(head.run), head.run);
        project.folder.create().and_then(|()| folder.fill())?;
        let shared = folder.share()?.ok_or_else(|| Error::Busy(format!("a sequencer is at work on run {run}")))?;
        let name = self.instance.clone().unwrap_or_else(|| format!("the {:?} of the run", self.part));
        // Airflow may count a task as ended while its worker is still stopping the step, and running its hooks.
        let longest_wait = if self.again || self.part == Part::End { LONGEST_STOP } else { Lock::AFTER_A_KILL };
        let own = Lock::retry_for(longest_wait, || folder.step_lock(&name, "worker")).await?;
        let own = own.ok_or_else(|| Error::Busy(format!("another worker has {name} of run {run}")))?;
        let journal = Journal::join(folder, view::watcher(String::new()))?;
        let graph = project.graph_of(&journal.record())?;
        let step = self.instance.as_ref().map(|name| find(&graph, name, &head)).transpose()?;
        let (host, folder, signals) = (project.host.clone(), project.folder.clone(), Signals::listen()?);
        let context = Rc::new(RunContext { host, folder, journal, signals, locks: vec![shared, own] });
        match step {
            Some(step) => self.work(project, &context, graph, step).await,
            None if self.part == Part::Close => {
                let open = context
                    .journal
                    .record()
                    .steps
                    .iter()
                    .filter(|(_, it)| it.state == State::Running)
                    .map(|(name, _)| name.clone())
                    .collect_vec();
                for name in open {
                    let free =
                        Lock::retry_for(LONGEST_STOP, || context.journal.folder.step_lock(&name, "worker")).await?;
                    free.ok_or_else(|| Error::Busy(format!("a worker still has {name} of run {run}")))?;
                }
                context.journal.catch_up()?;
                let plan = graph.plan().clone();
                run::close(&context, graph).await?;
                project.prune(&plan, &head);
                status::conclude(project, &context.journal.record())
            }
            None if run::watch_deadline(&context, graph.plan()).await? => {
                print_state(project, run, "deadline", State::Done, "")
            }
            None => print_state(project, run, "deadline", State::Waiting, ""),
        }
    }

    async fn work(&self, project: &Project, context: &Rc<RunContext>, graph: Graph, step: Id) -> Result<Ending> {
        let (name, run) = (graph.steps[step].name.clone(), context.journal.record().head.run);
        let state =
            |id: Id| context.journal.record().steps.get(&graph.steps[id].name).map_or(State::Waiting, |it| it.state);
        let again = self.again && self.part == Part::Body;
        match self.part {
            Part::Join if graph.steps[step].members.is_empty() => {
                return Err(Error::Usage(format!("{name} has no members to join; leave out --part")));
            }
            Part::End if state(step) != State::Running => {
                return print_state(project, run, &name, State::Done, "nothing is left to end");
            }
            Part::Done => {
                let (record, units) =
                    (context.journal.record().clone(), graph.units().filter(|&unit| graph.is_within(unit, step)));
                resume::mark_done(&context.journal, &record, &graph, units)?;
            }
            _ if state(step).is_finished() && !again => {}
            part => {
                let inner = (0..graph.steps.len()).filter(|&id| part == Part::Body && graph.is_within(id, step));
                let anew = inner.filter(|&id| again || !state(id).is_finished()).chain(graph.outward(step));
                let steps = anew
                    .unique()
                    .filter(|&id| !state(id).is_open())
                    .map(|id| graph.steps[id].name.clone())
                    .collect_vec();
                if !steps.is_empty() || !context.journal.record().has_workers {
                    context.journal.append(Event::Taken { steps })?;
                }
                run::work(context, graph, Focus { step: Some(step), part }).await?;
            }
        }
        let status = context.journal.record().steps.get(&name).cloned().unwrap_or_default();
        match status.state {
            _ if context.signals.stop.is_cancelled() => Err(Error::Stopped(format!("{name} was stopped by a signal"))),
            _ if self.part == Part::End => {
                print_state(project, run, &name, State::Done, &format!("it has ended as {}", status.state.word()))
            }
            State::Waiting if status.waited && self.part == Part::Wait => {
                print_state(project, run, &name, State::Done, "its wait is over")
            }
            State::Failed => {
                let log = status::log(project, &context.journal.record(), &name, &status);
                if let Some(log) = log {
                    view::say(format_args!("log: {}", log.display()));
                }
                print_state(project, run, &name, State::Failed, &status.reason)
            }
            state => print_state(project, run, &name, state, &status.reason),
        }
    }

    /// Finds the run, or opens it. One worker at a time does that.
    async fn head(&self, project: &Project) -> Result<Head> {
        let plan = project.plan()?;
        if self.run.parse::<u64>().is_ok() || plan.entries.contains_key(&self.run) {
            return project.head(Some(&self.run));
        }
        let find = || project.folder.latest(&project.file, |head| head.key.as_ref() == Some(&self.run));
        if let Some(head) = find()? {
            return Ok(head);
        }
        project.folder.create()?;
        let lock = Lock::retry_for(LONGEST_OPENING, || project.folder.lock("opening", &self.run)).await?;
        let _lock = lock.ok_or_else(|| Error::Busy(format!("another worker is still opening `{}`", self.run)))?;
        if let Some(head) = find()? {
            return Ok(head);
        }
        let launch = Launch::new(project, &plan, self.entry.as_deref(), &self.given);
        let launch = Launch { now: self.at.unwrap_or_else(Utc::now), key: Some(&self.run), ..launch };
        let (head, graph) = launch.prepare(start::next_run(project)?)?;
        if let Some(name) = &self.instance {
            self::find(&graph, name, &head)?;
        }
        if let Some(shape) = &self.shape
            && *shape != Dag::new(&head, graph)?.shape()
        {
            return Err(Error::Invalid("the plan's steps or their order have changed since this DAG was written; run `lastword plan export airflow` again".into()));
        }
        let (head, graph) = start::claim(&launch, launch.prepare(head.run)?)?;
        graph.warnings.iter().for_each(view::warn);
        Journal::start(project.folder.run(head.run), head.clone(), Box::new(|_, _| {}))?;
        Ok(head)
    }
}

fn find(graph: &Graph, name: &str, head: &Head) -> Result<Id> {
    let chosen = |&id: &Id| {
        let has = |names: &Vec<String>| {
            names
                .iter()
                .filter_map(|name| graph.find(name))
                .any(|unit| graph.is_within(id, unit) || graph.is_within(unit, id))
        };
        !graph.steps[id].placeholder && graph.steps[id].kind != Kind::Junction && head.selected.as_ref().is_none_or(has)
    };
    graph.find(name).filter(chosen).ok_or_else(|| {
        let others = graph.units().map(|unit| graph.steps[unit].name.as_str()).filter(|other| *other != name);
        Error::Usage(format!("the run has no step `{name}`{}", hint(name, others)))
    })
}

/// A DAG reads the first word of this line.
fn print_state(project: &Project, run: u64, name: &str, state: State, reason: &str) -> Result<Ending> {
    if project.host.json {
        print(json!({ "format": 1, "run": run, "step": name, "state": state, "reason": reason }))?;
    } else {
        print(format!("{} {name} of run {run}  {}", state.word(), reason.replace('\n', " ")).trim_end())?;
    }
    Ok(match state {
        State::Done | State::Skipped => Ending::Done,
        State::Waiting => Ending::NotYet,
        _ => Ending::Failed,
    })
}
