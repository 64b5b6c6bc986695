//! A plan's file and its state folder, and the runs that are in there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Host;
use crate::error::{Error, Result, hint};
use crate::graph::Graph;
use crate::journal::{Folder, Head, RunRecord};
use crate::run::view::warn;
use crate::select::{Chooser, Chosen};
use crate::spec::{Plan, PlanReader, locate};
use crate::vars::{When, complete, restore};
use crate::yaml::read_text;

pub struct Project {
    pub host: Host,
    /// As it was given, for messages.
    pub named: PathBuf,
    pub file: PathBuf,
    pub folder: Folder,
    /// The flags that lead another command to the same place.
    pub flags: String,
}

impl Project {
    pub fn new(host: Host, named: &Path, state: Option<&Path>) -> Result<Self> {
        let absolute = |path: &Path| {
            let found = locate(path).or_else(|_| std::path::absolute(path));
            found.map_err(|error| Error::Usage(format!("cannot find `{}`: {error}", path.display())))
        };
        let file = absolute(named)?;
        let folder = Folder::new(state.map_or_else(|| Ok(file.with_file_name(".lastword-plan")), absolute)?);
        let given = [("file", Some(named).filter(|named| *named != Path::new("plan.yaml"))), ("state", state)];
        let flags = given
            .iter()
            .filter_map(|(flag, path)| Some(format!(" --{flag} {}", shlex::try_quote(path.as_ref()?.to_str()?).ok()?)))
            .collect();
        let host = Host { config: host.config.as_deref().map(absolute).transpose()?, ..host };
        Ok(Self { host, named: named.into(), file, folder, flags })
    }

    pub fn plan(&self) -> Result<Arc<Plan>> {
        PlanReader::new(&self.host.loader, &read_text).read(&self.named)
    }

    pub fn config(&self) -> Option<PathBuf> {
        self.host.config.clone().or(Some(self.file.with_file_name("lastword.toml")).filter(|config| config.exists()))
    }

    pub fn tables(&self) -> Result<Vec<crate::Table>> {
        self.config().map_or(Ok(Vec::new()), |config| (self.host.tables)(&config).map_err(Error::Invalid))
    }

    /// The run's plan as it is now, with the variables and rows of the run.
    pub fn graph_of(&self, record: &RunRecord) -> Result<Graph> {
        let file = self.folder.absolute(&record.head.file);
        let plan =
            PlanReader::new(&self.host.loader, &read_text).read(if file == self.file { &self.named } else { &file })?;
        let mut vars = restore(&record.head.vars);
        complete(&plan.vars, &mut vars, When::Now)?;
        Graph::build(
            &plan,
            &vars,
            record.grids.clone(),
            &self.host.loader,
            &self.host.known_tables(self.config().as_deref()),
        )
    }

    /// The run with this number or key, or the latest of this entry, or the latest of all.
    pub fn head(&self, run: Option<&str>) -> Result<Head> {
        let found = match run.map(|run| run.parse::<u64>()) {
            Some(Ok(number)) => self.folder.run(number).look()?.map(|record| record.head),
            _ => self.folder.latest(&self.file, |head| {
                run.is_none() || [&head.entry, &head.key].map(Option::as_deref).contains(&run)
            })?,
        };
        found.ok_or_else(|| {
            let (plan, folder) = (self.named.display(), self.folder.path().display());
            let entries = self.plan().map(|plan| plan.entries.keys().cloned().collect::<Vec<_>>()).unwrap_or_default();
            Error::Usage(match run {
                None => format!("{plan} has no run in {folder} yet; start one with `lastword plan run{}`", self.flags),
                Some(run) => {
                    let others = entries.iter().map(String::as_str).filter(|entry| *entry != run);
                    format!("there is no run `{run}` in {folder}; give a run's number or an entry{}", hint(run, others))
                }
            })
        })
    }

    pub fn record(&self, run: Option<&str>) -> Result<RunRecord> {
        let folder = self.folder.run(self.head(run)?.run);
        folder.look()?.ok_or_else(|| Error::Io(format!("{} is gone", folder.journal().display())))
    }

    /// Removes old runs of the entry whose run has just ended. A failure of that is no failure of the night.
    pub fn prune(&self, plan: &Plan, ended: &Head) {
        for error in self.folder.prune(ended, plan.runs_kept()).unwrap_or_else(|error| vec![error]) {
            warn(format_args!("an old run stays: {error}"));
        }
    }

    /// What several selectors choose together. `last` gives the run that `state:` asks about.
    pub fn choose(
        &self,
        graph: &Graph,
        selectors: &[String],
        last: &dyn Fn() -> Result<Option<RunRecord>>,
    ) -> Result<Chosen> {
        let chooser = Chooser { graph, file: &self.file, loader: &self.host.loader, last };
        selectors.iter().try_fold(Chosen::new(), |chosen, selector| Ok(&chosen | &chooser.choose(selector)?))
    }
}

pub fn names(graph: &Graph, chosen: &Chosen) -> Vec<String> {
    chosen.iter().map(|&unit| graph.steps[unit].name.clone()).collect()
}
