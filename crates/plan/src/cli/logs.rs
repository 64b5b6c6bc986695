//! `plan logs`.

use std::fs::File;
use std::io;

use itertools::Itertools;

use super::output::{print, printed};
use super::project::Project;
use super::status;
use crate::Ending;
use crate::error::{Error, Result, cannot, hint};
use crate::journal::{RunRecord, Status};

#[derive(clap::Args)]
pub struct Logs {
    /// A module, for all its steps, or one step, such as 'orders[acme]'
    module: String,
    /// Which attempt to show, counted from 1 across retries and resumes [default: the last]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// A run's number, or an entry's name for that entry's latest run [default: the latest run]
    #[arg(long)]
    run: Option<String>,
}

impl Logs {
    pub fn run(&self, project: &Project) -> Result<Ending> {
        let (record, wanted) = (project.record(self.run.as_deref())?, &self.module);
        let (run, steps) =
            (record.head.run, record.steps.iter().filter(|(name, _)| self.covers(&record, name)).collect_vec());
        if steps.is_empty() {
            let known = record.steps.iter().filter(|(_, status)| status.is_chosen()).map(|(name, _)| name.as_str());
            return Err(Error::Usage(format!("run {run} has no step `{wanted}`{}", hint(wanted, known))));
        }
        let log = |name: &str, status: &Status| match self.attempt {
            Some(attempt) => Some(project.folder.run(run).log(name, attempt)).filter(|log| log.exists()),
            None => status::log(project, &record, name, status),
        };
        let logs = steps.iter().filter_map(|(name, status)| Some((name, log(name, status)?))).collect_vec();
        if logs.is_empty() {
            let made = steps.iter().map(|(_, status)| status.attempts).max().unwrap_or(0);
            return Err(Error::Usage(format!(
                "run {run} has no such log of `{wanted}`; the number of its attempts is {made}"
            )));
        }
        for (name, log) in &logs {
            if logs.len() > 1 {
                print(format_args!("==> {name} <=="))?;
            }
            printed(io::copy(&mut File::open(log).map_err(cannot("open", log))?, &mut io::stdout()).map(drop))?;
        }
        Ok(Ending::Done)
    }

    /// Whether the step, or a group around it, has the name that is asked for, with or without its caller's.
    fn covers(&self, record: &RunRecord, step: &str) -> bool {
        let group = |name: &&str| record.steps.get(*name)?.outline.as_ref()?.group.as_deref();
        let fits = |name: &str| {
            name.strip_suffix(&self.module).is_some_and(|rest| {
                rest.is_empty() || (rest.ends_with('/') && !record.steps.contains_key(&self.module))
            })
        };
        record.steps[step].is_chosen() && std::iter::successors(Some(step), group).any(fits)
    }
}
