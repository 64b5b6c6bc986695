//! `lastword import`: prints another tool's job as `lastword.toml`.
//!
//! [`dsbulk`] or [`connect`] reads the job into [`Options`], and takes out each option as it translates it, so that all
//! that are left can be named. The result is a [`Job`], which the tables' columns then complete.

mod cluster;
mod codec;
mod columns;
mod connect;
mod dsbulk;
mod expiry;
mod job;
mod notes;
mod options;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use lastword_core::error::Result;
use serde_json::json;

use self::job::Job;
use self::notes::Effect;
use self::options::Options;
use super::{CommandOutcome, output};

#[derive(clap::Args)]
pub struct ImportArgs {
    #[command(subcommand)]
    tool: Tool,
    /// Do not read the tables' columns from the job's cluster; settings that depend on them are listed as not
    /// translated
    #[arg(long, global = true)]
    offline: bool,
}

#[derive(clap::Subcommand)]
enum Tool {
    /// Translate a DSBulk load job
    Dsbulk {
        /// DSBulk's own arguments, such as: load -url people.csv -k shop -t person, or -f job.conf
        #[arg(last = true, required = true, value_name = "ARGS")]
        arguments: Vec<String>,
    },
    /// Translate DataStax's sink for Kafka Connect
    Connect {
        /// The connector's properties, or its JSON from the REST API
        file: PathBuf,
        /// The worker's properties, which name the brokers and the default converters
        #[arg(long, value_name = "FILE")]
        worker: Option<PathBuf>,
    },
}

impl ImportArgs {
    pub async fn run(&self, as_json: bool) -> Result<CommandOutcome> {
        let (job, mut options) = self.tool.translate()?;
        let mut shapes = Vec::new();
        if !self.offline && job.cluster.is_whole {
            match job.cluster.shapes(job.tables.iter().map(|table| table.name.clone()).collect()).await {
                Ok(found) => shapes = found,
                Err(error) => options.note(Effect::Changed, "columns", format!("they could not be read: {error}")),
            }
        }
        let commands = job.commands.clone();
        let toml = job.into_file(&shapes, &mut options)?;
        if as_json {
            let (same_rows, notes) = (!options.rows_differ(), options.notes());
            output::json(
                &json!({ "format": 1, "toml": toml, "commands": commands, "same_rows": same_rows, "notes": notes }),
            )?;
        } else {
            output::line(toml.trim_end())?;
        }
        for note in options.notes().iter().filter(|note| note.effect == Effect::Differs) {
            tracing::warn!("{note}");
        }
        Ok(if options.rows_differ() { CommandOutcome::FoundProblems } else { CommandOutcome::Clean })
    }
}

impl Tool {
    fn translate(&self) -> Result<(Job, Options)> {
        let mut options = Options::default();
        let job = match self {
            Self::Dsbulk { arguments } => dsbulk::translate(arguments, &mut options)?,
            Self::Connect { file, worker } => connect::translate(file, worker.as_deref(), &mut options)?,
        };
        Ok((job, options))
    }
}
