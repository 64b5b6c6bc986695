//! `plan run`.

use std::rc::Rc;

use chrono::Utc;
use futures::future::join_all;
use itertools::{Itertools, chain};
use serde_json::json;

use super::launch::{Launch, RunFlags};
use super::output::print;
use super::project::Project;
use super::status;
use crate::Ending;
use crate::error::{Error, Result};
use crate::graph::{Graph, Kind};
use crate::journal::{Head, Journal, Lock, RunRecord};
use crate::run::{self, Role, Roles, RunContext, Signals, view};

#[derive(clap::Args)]
pub struct Start {
    /// The entry of the plan to run [default: the whole plan]
    entry: Option<String>,
    /// Run only the steps that this selector matches, such as '+report' or 'state:failed+'; may be repeated
    #[arg(short, long, value_name = "SELECTOR")]
    select: Vec<String>,
    #[command(flatten)]
    given: RunFlags,
    /// Print the steps in an order that they could run in, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Run each entry that has not yet run for its latest scheduled time; call this from cron or a timer
    #[arg(long, conflicts_with_all = ["select", "date"])]
    due: bool,
}

impl Start {
    pub async fn run(&self, project: &Project) -> Result<Ending> {
        let plan = project.plan()?;
        let launch = |entry| Launch {
            selectors: &self.select,
            due: self.due,
            ..Launch::new(project, &plan, entry, &self.given)
        };
        let only = launch(self.entry.as_deref());
        only.entry()?;
        let entries = plan.entries.keys().filter(|name| self.entry.as_ref().is_none_or(|entry| entry == *name));
        let launches = if self.due { entries.map(|name| launch(Some(name))).collect_vec() } else { vec![only] };
        if self.dry_run {
            for launch in &launches {
                if !self.due || is_due(launch)? {
                    dry_run(launch)?;
                }
            }
            return Ok(Ending::Done);
        }
        // One entry's trouble leaves the others running.
        let signals = Signals::listen()?;
        let (mut ending, mut errors) = (Ending::Done, Vec::new());
        for ended in join_all(launches.iter().map(|launch| start(launch, &signals))).await {
            match ended {
                Ok(Ending::Done) => {}
                Ok(other) => ending = other,
                Err(error) => errors.push(error),
            }
        }
        let last = errors.pop();
        for error in &errors {
            view::say(format_args!("error: {error} [{}]", error.code()));
        }
        last.map_or(Ok(ending), Err)
    }
}

fn is_due(launch: &Launch<'_>) -> Result<bool> {
    let Some(tick) = launch.entry()?.and_then(|entry| entry.schedule.last_tick(launch.now)) else { return Ok(false) };
    Ok(last_scheduled(launch)?.is_none_or(|last| last.night.tick < tick))
}

fn last_scheduled(launch: &Launch<'_>) -> Result<Option<Head>> {
    let Project { folder, file, .. } = launch.project;
    folder.latest(file, |head| head.due && head.entry.as_deref() == launch.entry)
}

pub fn next_run(project: &Project) -> Result<u64> {
    Ok(project.folder.runs()?.first().map_or(1, |last| last.saturating_add(1)))
}

fn dry_run(launch: &Launch<'_>) -> Result<()> {
    let (head, graph) = launch.prepare(next_run(launch.project)?)?;
    graph.warnings.iter().for_each(view::warn);
    let date = head.night.date;
    let roles = Roles::new(&RunRecord::new(head, Utc::now()), None).assign(&graph, 0);
    let steps = graph.begun()?.filter(|&step| roles[step] == Role::Run).map(|step| &graph.steps[step]);
    let names = steps
        .filter(|step| matches!(step.kind, Kind::Work | Kind::Shard | Kind::LateFanOut))
        .map(|step| &step.name)
        .collect_vec();
    if launch.project.host.json {
        return print(json!({ "format": 1, "entry": launch.entry, "date": date, "steps": names }));
    }
    names.iter().try_for_each(print)
}

/// Makes the run's folder. If another has just taken its number, the run is prepared again with the next.
pub fn claim(launch: &Launch<'_>, (mut head, mut graph): (Head, Graph)) -> Result<(Head, Graph)> {
    while !launch.project.folder.run(head.run).create()? {
        (head, graph) = launch.prepare(head.run + 1)?;
    }
    Ok((head, graph))
}

/// None if another run of the entry is under way.
pub fn lock_entry(project: &Project, entry: Option<&str>) -> Result<Option<Vec<Lock>>> {
    let Some(entry) = entry else { return Ok(Some(Vec::new())) };
    let name = format!("{entry} of {}", project.folder.relative(&project.file).display());
    Ok(project.folder.lock("entry", &name)?.map(|lock| vec![lock]))
}

pub fn overlap(entry: Option<&str>) -> Error {
    let entry = entry.unwrap_or_default();
    Error::Busy(format!("a run of the entry `{entry}` is under way; see `lastword plan status {entry}`"))
}

/// Nobody watches a scheduled run, so the next `--due` raises the alarm if its sequencer has died.
async fn alert_if_abandoned(launch: &Launch<'_>, signals: &Signals) -> Result<()> {
    let Project { host, folder, .. } = launch.project;
    let last = last_scheduled(launch)?;
    let (Some(own), Some(entry)) = (last.map(|head| folder.run(head.run)), launch.entry()?) else { return Ok(()) };
    let Some(lock) = own.lock()? else { return Ok(()) };
    let journal = Journal::reopen(own, Box::new(|_, _| {}))?;
    if !journal.record().state.is_open() || journal.record().has_workers {
        return Ok(());
    }
    let context =
        RunContext { host: host.clone(), folder: folder.clone(), journal, signals: signals.clone(), locks: vec![lock] };
    run::close_abandoned(&Rc::new(context), launch.plan, entry).await
}

async fn start(launch: &Launch<'_>, signals: &Signals) -> Result<Ending> {
    let Project { host, folder, .. } = launch.project;
    if launch.due {
        alert_if_abandoned(launch, signals).await?;
    }
    if launch.due && !is_due(launch)? {
        return Ok(Ending::Done);
    }
    let prepared = launch.prepare(next_run(launch.project)?)?;
    folder.create()?;
    let locks = match lock_entry(launch.project, launch.entry)? {
        Some(locks) if !launch.due || is_due(launch)? => locks,
        _ if launch.due => return Ok(Ending::Done),
        _ => return Err(overlap(launch.entry)),
    };
    let (head, graph) = claim(launch, prepared)?;
    graph.warnings.iter().for_each(view::warn);
    let own = folder.run(head.run);
    let locks = chain!(locks, own.lock()?).collect();
    let label = launch.entry.filter(|_| launch.due).map_or_else(String::new, |entry| format!("{entry}: "));
    let journal = Journal::start(own, head, view::watcher(label))?;
    let context =
        Rc::new(RunContext { host: host.clone(), folder: folder.clone(), journal, signals: signals.clone(), locks });
    run::run_to_end(&context, graph, None, false).await?;
    launch.project.prune(launch.plan, &context.journal.record().head);
    status::conclude(launch.project, &context.journal.record())
}
