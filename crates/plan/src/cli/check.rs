//! `plan check`.

use indexmap::IndexSet;
use itertools::chain;
use serde_json::json;

use super::launch::{Launch, RunFlags};
use super::output::print;
use super::project::Project;
use crate::Ending;
use crate::error::{Error, Mistakes, Result};
use crate::run::view::warn;

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    given: RunFlags,
    /// Fail on warnings too, such as when the tables that a step uses could only be guessed
    #[arg(long)]
    strict: bool,
}

impl Check {
    /// Lays out the plan as it stands, and as each entry would run it.
    pub fn run(&self, project: &Project) -> Result<Ending> {
        let (plan, mut mistakes, mut warnings, mut steps) = (project.plan()?, Mistakes::default(), IndexSet::new(), 0);
        // A mistake that the plan has without any entry is reported once, and not again for each entry.
        let mut without_entry = None;
        for entry in chain!([None], plan.entries.keys().map(|name| Some(name.as_str()))) {
            let launch = Launch { lenient: true, ..Launch::new(project, &plan, entry, &self.given) };
            let prepared = launch.prepare(0).map_err(|error| match (&error, entry) {
                (_, None) => without_entry.insert(error).clone(),
                (Error::Invalid(_) | Error::Usage(_), Some(entry)) if without_entry.as_ref() != Some(&error) => {
                    Error::Invalid(format!("{error} (in the entry `{entry}`)"))
                }
                _ => error,
            });
            if let Some((_, graph)) = mistakes.keep(prepared)? {
                steps = graph.units().count().max(steps);
                warnings.extend(graph.warnings);
            }
        }
        mistakes.finish()?;
        warnings.iter().for_each(warn);
        if self.strict && !warnings.is_empty() {
            return Err(Error::Invalid("with --strict, a warning is a mistake".into()));
        }
        let (modules, entries) = (plan.modules.len(), plan.entries.len());
        if project.host.json {
            print(
                json!({ "format": 1, "modules": modules, "steps": steps, "entries": entries, "warnings": warnings }),
            )?;
        } else {
            print(format_args!(
                "{} is valid: modules {modules}, steps {steps}, entries {entries}",
                project.named.display()
            ))?;
        }
        Ok(Ending::Done)
    }
}
