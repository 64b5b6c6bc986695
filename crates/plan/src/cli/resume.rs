//! `plan resume`.

use std::rc::Rc;

use itertools::Itertools;

use super::project::{Project, names};
use super::start::{lock_entry, overlap};
use super::status;
use crate::Ending;
use crate::error::{Error, Result};
use crate::graph::{Graph, Id};
use crate::journal::{Event, Head, Journal, Lock, MARKED_AS_DONE, RunRecord, State};
use crate::run::{self, Role, Roles, RunContext, Signals, view};

#[derive(clap::Args)]
pub struct Resume {
    /// A run's number, or an entry's name for that entry's latest run [default: the latest run]
    run: Option<String>,
    /// Run only the unfinished steps that this selector matches; may be repeated
    #[arg(short, long, value_name = "SELECTOR")]
    select: Vec<String>,
    /// Count these steps as done without running them
    #[arg(long, value_name = "SELECTOR")]
    mark_done: Vec<String>,
}

impl Resume {
    /// The plan is read as it is now. The variables, rows and selection are those of the run.
    pub async fn run(&self, mut project: Project) -> Result<Ending> {
        let head = project.head(self.run.as_deref())?;
        if project.folder.absolute(&head.file) != project.file {
            project.file = project.folder.absolute(&head.file);
            project.named = project.file.clone();
        }
        project.folder.create().and_then(|()| project.folder.run(head.run).fill())?;
        let locks = lock(&project, &head).await?;
        let journal = Journal::reopen(project.folder.run(head.run), view::watcher(String::new()))?;
        let mut record = journal.record().clone();
        if record.state.is_open() {
            record.abandon();
        }
        let graph = project.graph_of(&record)?;
        let choose = |selectors: &[String]| project.choose(&graph, selectors, &|| Ok(Some(record.clone())));
        let (narrowed, marked) = (choose(&self.select)?, choose(&self.mark_done)?);
        if record.state == State::Done {
            return status::conclude(&project, &record);
        }
        check_changes(&record, &graph)?;
        mark_done(&journal, &record, &graph, marked)?;
        let narrowed = (!self.select.is_empty()).then(|| names(&graph, &narrowed));
        let (host, folder) = (project.host.clone(), project.folder.clone());
        let context = Rc::new(RunContext { host, folder, journal, signals: Signals::listen()?, locks });
        run::run_to_end(&context, graph, narrowed, true).await?;
        status::conclude(&project, &context.journal.record())
    }
}

/// A selection is journalled as names, so it cannot follow a step that is renamed or added.
fn check_changes(record: &RunRecord, graph: &Graph) -> Result<()> {
    let left = || record.shown().filter(|(_, status)| !status.state.is_finished()).map(|(name, _)| name);
    let mut lost = left()
        .filter(|name| graph.find(name).is_none())
        .map(|name| format!("{name} is not finished, but the plan no longer has it"));
    if record.head.selected.is_none() {
        lost.for_each(view::warn);
        return Ok(());
    }
    let units = left().filter_map(|name| graph.outward(graph.find(name)?).find(|&outer| graph.steps[outer].is_unit()));
    let needed = graph.reach(&units.collect(), false, usize::MAX).into_iter().map(|unit| &graph.steps[unit].name);
    let mut new = needed
        .filter(|name| !record.steps.contains_key(*name))
        .map(|name| format!("what is left needs {name}, which is new"));
    lost.next().or_else(|| new.next()).map_or(Ok(()), |change| {
        Err(Error::Invalid(format!(
            "{change}; the selection of run {} cannot follow that, so start a new run",
            record.head.run
        )))
    })
}

async fn lock(project: &Project, head: &Head) -> Result<Vec<Lock>> {
    let (folder, entry) = (project.folder.run(head.run), head.entry.as_deref());
    let under_way = || Error::Busy(format!("run {} is under way; see `lastword plan status`", head.run));
    let own = Lock::retry_for(Lock::AFTER_A_KILL, || folder.lock()).await?.ok_or_else(under_way)?;
    let locks = Lock::retry_for(Lock::AFTER_A_KILL, || lock_entry(project, entry)).await?;
    Ok(locks.ok_or_else(|| overlap(entry))?.into_iter().chain([own]).collect())
}

pub fn mark_done(
    journal: &Journal,
    record: &RunRecord,
    graph: &Graph,
    units: impl IntoIterator<Item = Id>,
) -> Result<()> {
    let roles = Roles::new(record, None);
    let units = units.into_iter().filter(|&unit| roles.of_unit(graph, unit) == Role::Run);
    let steps = units
        .flat_map(|unit| graph.steps[unit].members.iter().copied().chain([unit]))
        .map(|step| graph.steps[step].name.clone());
    for step in steps.filter(|name| !record.state_of(name).is_some_and(State::is_finished)).collect_vec() {
        let (output, shared, loaded) = Default::default();
        journal.append(Event::Ended {
            step,
            state: State::Done,
            reason: MARKED_AS_DONE.into(),
            output,
            shared,
            loaded,
        })?;
    }
    Ok(())
}
