//! `plan export airflow`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::{TimeDelta, Utc};
use itertools::{Itertools, chain};
use serde_json::{Value as Json, json};

use super::launch::{Launch, RunFlags};
use super::output::print;
use super::project::Project;
use crate::Ending;
use crate::airflow::{Dag, check_entry, identifier};
use crate::error::{Error, Mistakes, Result};

/// A DAG must be the same this many days from now: on another day of the week, of the month and of the year.
const OTHER_DAYS: [i64; 4] = [1, 3, 45, 400];

#[derive(clap::Subcommand)]
pub enum Export {
    /// Write a DAG for each entry, and pools.json for `airflow pools import`
    Airflow(Airflow),
}

#[derive(clap::Args)]
pub struct Airflow {
    /// The folder to write to, such as Airflow's folder of DAGs
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A prefix for the names of DAGs and pools, to tell several plans apart
    #[arg(long, value_name = "TEXT", default_value = "")]
    prefix: String,
}

impl Export {
    /// Nothing is written unless all can be.
    pub fn run(&self, project: &Project) -> Result<Ending> {
        let Self::Airflow(Airflow { out, prefix }) = self;
        let (plan, given, mut mistakes) = (project.plan()?, RunFlags::default(), Mistakes::default());
        let (mut files, mut pools) = (BTreeMap::new(), BTreeMap::new());
        let whole = plan.entries.is_empty().then_some(None);
        for entry in chain!(whole, plan.entries.iter().map(Some)) {
            let (name, entry) = entry.map(|(name, entry)| (name.as_str(), entry)).unzip();
            let on = |days| {
                let now = Utc::now() + TimeDelta::days(days);
                let (head, graph) = Launch { now, ..Launch::new(project, &plan, name, &given) }.prepare(days as u64)?;
                if days == 0 {
                    graph.warnings.iter().for_each(crate::run::view::warn);
                }
                Dag::new(&head, graph)
            };
            let checked = name
                .zip(entry)
                .map_or(Ok(()), |(name, entry)| check_entry(name, entry))
                .and_then(|()| on(0)?.checked(&OTHER_DAYS.into_iter().map(on).collect::<Result<Vec<_>>>()?));
            let Some(dag) = mistakes.keep(checked)? else { continue };
            let stem = project.file.file_stem().unwrap_or_default().to_string_lossy();
            let id = identifier(&format!("{prefix}{}", name.unwrap_or(&stem)));
            let python = dag.python(&id, prefix, entry, &command(project, name, &dag)?);
            if files.insert(format!("lastword_{}.py", id.to_lowercase().replace('.', "_")), python).is_some() {
                return Err(Error::Invalid(format!("two entries would both be the DAG `{id}`; rename one")));
            }
            let pool = |slots| json!({ "slots": slots, "description": "A pool of a lastword plan", "include_deferred": false });
            pools.extend(
                dag.pools().into_iter().map(|(name, slots)| (identifier(&format!("{prefix}{name}")), pool(slots))),
            );
        }
        mistakes.finish()?;
        files.insert("pools.json".into(), format!("{:#}\n", Json::from_iter(pools)));
        let cannot = |error| Error::Usage(format!("cannot write to {}: {error}; check --out", out.display()));
        std::fs::create_dir_all(out).map_err(cannot)?;
        files.iter().try_for_each(|(name, text)| std::fs::write(out.join(name), text)).map_err(cannot)?;
        let paths = files.keys().map(|name| out.join(name).display().to_string()).collect_vec();
        if project.host.json {
            print(json!({ "format": 1, "files": paths }))?;
        } else {
            print(paths.join("\n"))?;
        }
        Ok(Ending::Done)
    }
}

/// The workers find the program, the plan and its state at the same paths as here.
fn command(project: &Project, entry: Option<&str>, dag: &Dag) -> Result<Vec<String>> {
    let program = std::env::current_exe().map_err(|error| Error::Io(format!("cannot find this program: {error}")))?;
    let paths = [
        ("file", Some(&*project.file)),
        ("state", Some(project.folder.path())),
        ("config", project.host.config.as_deref()),
    ];
    Ok(chain!(
        [program.display().to_string(), "plan".into(), "step".into()],
        paths.into_iter().filter_map(|(flag, path)| Some(format!("--{flag}={}", path?.display()))),
        entry.map(|entry| format!("--entry={entry}")),
        [format!("--shape={}", dag.shape())],
    )
    .collect())
}
