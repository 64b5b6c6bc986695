//! `lastword verify`.

use std::path::PathBuf;
use std::time::Instant;

use lastword_batch::input::Inputs;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::TableName;

use super::{Verification, VerifyOptions};
use crate::commands::args::{self, SourceArg, StagingArgs};
use crate::commands::summary::{self, JsonSummary};
use crate::commands::{CommandOutcome, open, output};

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// The table to examine
    #[arg(value_name = "KS.T")]
    table: TableName,
    #[command(flatten)]
    source: SourceArg,
    /// The export: files, folders, globs, s3:// paths, or - for standard input. A follower needs none
    #[arg(value_name = "PATH", requires = "as_of")]
    paths: Vec<String>,
    /// For its keys, the export has every change up to this time, which needs its zone
    #[arg(long, value_name = "TIME", value_parser = args::instant, requires = "paths")]
    as_of: Option<i64>,
    /// The export has every key, so a stored row that it lacks is a difference
    #[arg(long, requires = "paths")]
    whole: bool,
    /// Write every difference to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    differences: Option<PathBuf>,
    #[command(flatten)]
    staging: StagingArgs,
}

impl VerifyArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        let started = Instant::now();
        let name = self.source.of(&self.table);
        let Some(time) = self.as_of else {
            return super::followers::run(
                config,
                strategies,
                &name,
                &self.staging.sorting.limits(),
                self.differences.as_deref(),
                json,
            )
            .await;
        };
        let inputs = Inputs::resolve(&self.paths, &config.table(&name)?.batch, &config.s3)?;
        let (store, tables) = open::for_comparing(config, strategies, &[name]).await?;
        let (staging, differences) = (self.staging.options(self.whole), self.differences.clone());
        let options = VerifyOptions { staging, time, whole: self.whole, differences };
        let (rejected, found) = super::verify(config, &store, &tables[0], &inputs, &options).await;
        summary::log_rejects(&rejected);
        let found = found?;
        if json {
            output::json(&JsonSummary::new(&found, started.elapsed()))?;
        } else {
            print(&found)?;
        }
        Ok(if found.is_clean() { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
    }
}

fn print(found: &Verification) -> Result<()> {
    let Verification { read, equal, newer, different, missing, extra, unknown, superseded, rejected, .. } = found;
    let always = [("read", read), ("equal", equal), ("newer", newer), ("different", different), ("missing", missing)];
    let if_any = [
        ("unknown", unknown),
        ("superseded", superseded),
        ("rejected", rejected),
        ("filtered", &found.filtered),
        ("orphan", &found.orphan),("erased", &found.erased),
    ]
    .into_iter()
    .filter(|(_, count)| **count > 0);
    for (name, count) in always.into_iter().chain(extra.as_ref().map(|extra| ("extra", extra))).chain(if_any) {
        summary::print_count(name, *count)?;
    }
    summary::print_samples(&found.samples)?;
    let Some(statics) = &found.statics else { return Ok(()) };
    output::line("\nThe static columns, by partition:")?;
    print(statics)
}
