//! `plan status`, and the same account at the end of a run.

use std::path::PathBuf;

use chrono::Utc;
use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::output::print;
use super::project::Project;
use crate::Ending;
use crate::error::{Error, Result};
use crate::journal::{RunRecord, State, Status};
use crate::run::view::seconds;

#[derive(clap::Args)]
pub struct Show {
    /// A run's number, or an entry's name for that entry's latest run [default: the latest run]
    run: Option<String>,
}

impl Show {
    pub fn run(&self, project: &Project) -> Result<Ending> {
        let record = project.record(self.run.as_deref())?;
        if project.host.json {
            print(document(project, &record))?;
        } else {
            print(headline(&record))?;
            let width = record.shown().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(60);
            for (name, status) in record.shown() {
                let took = status.seconds(Utc::now()).map(seconds);
                let attempts = (status.attempts > 1).then(|| format!("attempt {}", status.attempts));
                let detail = [took, attempts, Some(record.reason_of(status))]
                    .into_iter()
                    .flatten()
                    .filter(|part| !part.is_empty())
                    .join(", ");
                print(format!("{:<9} {name:<width$}  {detail}", status.state.word()).trim_end())?;
            }
        }
        if record.state.is_open() { Ok(Ending::Done) } else { ending(project, &record) }
    }
}

/// Tells how a run has ended, and what to do about it.
pub fn conclude(project: &Project, record: &RunRecord) -> Result<Ending> {
    if project.host.json {
        print(document(project, record))?;
    } else {
        print(headline(record))?;
        for (name, status) in record.shown().filter(|(_, status)| status.state == State::Failed).take(20) {
            let log = log(project, record, name, status).map(|log| format!("\n  log: {}", log.display()));
            print(format_args!("{name}: {}{}", status.reason, log.unwrap_or_default()))?;
        }
        if record.state == State::Failed {
            print(format_args!("When the cause is fixed, {}.", how_to_resume(project, record)))?;
        }
    }
    ending(project, record)
}

/// The exit code of a run that is over.
fn ending(project: &Project, record: &RunRecord) -> Result<Ending> {
    match record.state {
        State::Done => Ok(Ending::Done),
        State::Cancelled => {
            Err(Error::Stopped(format!("run {} was stopped; {}", record.head.run, how_to_resume(project, record))))
        }
        _ => Ok(Ending::Failed),
    }
}

fn how_to_resume(project: &Project, record: &RunRecord) -> String {
    format!("`lastword plan resume {}{}` runs what is left", record.head.run, project.flags)
}

pub fn headline(record: &RunRecord) -> String {
    let head = &record.head;
    let entry = head.entry.as_ref().map(|entry| format!(" of {entry}")).unwrap_or_default();
    let counts = record.counts().iter().map(|(state, count)| format!("{count} {}", state.word())).join(", ");
    let counts = if counts.is_empty() { "nothing is selected".into() } else { counts };
    let late = if record.late { "; it has missed its deadline" } else { "" };
    let reason = if record.reason.is_empty() { String::new() } else { format!("; {}", record.reason) };
    format!("run {}{entry} for {}: {} ({counts}){reason}{late}", head.run, head.night.date, record.state.word())
}

/// The newest log of a step. A `wait` writes to that of the attempt that it leads to.
pub fn log(project: &Project, record: &RunRecord, name: &str, status: &Status) -> Option<PathBuf> {
    let folder = project.folder.run(record.head.run);
    [status.attempts + 1, status.attempts].into_iter().map(|attempt| folder.log(name, attempt)).find(|log| log.exists())
}

fn document(project: &Project, record: &RunRecord) -> Json {
    let step = |(name, status): (&String, &Status)| {
        json!({
            "name": name,
            "state": status.state,
            "reason": record.reason_of(status),
            "attempts": status.attempts,
            "started": status.started,
            "ended": status.ended,
            "as_of": status.time,
            "log": log(project, record, name, status).map(|log| log.to_string_lossy().into_owned()),
        })
    };
    let counts = record.counts();
    json!({
        "format": 1,
        "run": record.head.run,
        "entry": record.head.entry,
        "date": record.head.night.date,
        "state": record.state,
        "reason": record.reason,
        "late": record.late,
        "started": record.opened,
        "ended": (!record.state.is_open()).then_some(record.touched),
        "counts": Json::from_iter(State::ALL.map(|state| (state.word(), counts.get(&state).copied().unwrap_or(0)))),
        "steps": Json::from_iter(record.shown().map(step)),
    })
}
