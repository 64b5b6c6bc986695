//! `plan report`.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::json;

use super::launch::{Launch, RunFlags};
use super::output::print;
use super::project::Project;
use super::status;
use crate::Ending;
use crate::error::{Error, Result};
use crate::journal::RunRecord;
use crate::picture::Dataflow;
use crate::report::Report;
use crate::run::view::warn;
use crate::spec::locate;

/// The trends go back over this many runs.
const RUNS: usize = 30;

#[derive(clap::Args)]
pub struct Write {
    /// A run's number, or an entry's name for that entry's latest run [default: the latest run, if there is one]
    run: Option<String>,
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = "plan-report.html")]
    out: PathBuf,
}

impl Write {
    pub fn run(&self, project: &Project) -> Result<Ending> {
        let is_page = self.out.extension().is_some_and(|ending| ending == "html" || ending == "htm");
        if self.out.is_file() && !is_page {
            return Err(Error::Usage(format!(
                "{} would be overwritten; give --out a name that ends in .html",
                self.out.display()
            )));
        }
        let has_run = self.run.is_some() || project.folder.latest(&project.file, |_| true)?.is_some();
        let record = has_run.then(|| project.record(self.run.as_deref())).transpose()?;
        let flow = dataflow(project, record.as_ref());
        match (&flow, &record) {
            (Err(error), None) => return Err(error.clone()),
            (Err(error), _) => warn(format_args!("the report has no lineage: {error}")),
            _ => {}
        }
        let cannot = |error| Error::Usage(format!("cannot write {}: {error}; check --out", self.out.display()));
        let folder = std::path::absolute(&self.out).and_then(|out| locate(&out.with_file_name("."))).map_err(cannot)?;
        let report = Report {
            plan: project.named.display().to_string(),
            headline: record.as_ref().map(status::headline),
            flow: flow.map_err(|error| error.to_string()),
            earlier: record.as_ref().map(|record| earlier(project, record)).transpose()?.unwrap_or_default(),
            record,
            state: &project.folder,
            folder: &folder,
        };
        std::fs::write(&self.out, report.page()?).map_err(cannot)?;
        if project.host.json {
            print(json!({ "format": 1, "report": self.out.to_string_lossy() }))?;
        } else {
            print(self.out.display())?;
        }
        Ok(Ending::Done)
    }
}

fn dataflow(project: &Project, record: Option<&RunRecord>) -> Result<Dataflow> {
    let graph = match record {
        Some(record) => project.graph_of(record)?,
        None => {
            Launch { lenient: true, ..Launch::new(project, &project.plan()?, None, &RunFlags::default()) }.prepare(0)?.1
        }
    };
    Dataflow::new(&graph, None, project.tables()?)
}

/// Those of the same plan and entry, oldest first. One that cannot be read is told of, and left out.
fn earlier(project: &Project, record: &RunRecord) -> Result<Vec<RunRecord>> {
    let runs = project.folder.runs()?.into_iter().filter(|run| *run < record.head.run);
    let records = runs.filter_map(|run| project.folder.run(run).look().inspect_err(|error| warn(error)).ok().flatten());
    let alike =
        records.filter(|other| (&other.head.file, &other.head.entry) == (&record.head.file, &record.head.entry));
    Ok(alike.take(RUNS - 1).collect_vec().into_iter().rev().collect())
}
