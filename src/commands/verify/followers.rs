//! `lastword verify` with no file, which proves followers against their leader.

use std::path::Path;
use std::time::Instant;

use lastword_batch::follow::FollowerVerification;
use lastword_batch::stage::{JsonLinesFile, SortLimits};
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use serde_json::json;

use crate::commands::summary::{self, JsonSummary};
use crate::commands::{CommandOutcome, open, output};

pub async fn run(
    config: &Config,
    strategies: &Strategies,
    name: &TableName,
    limits: &SortLimits,
    differences: Option<&Path>,
    json: bool,
) -> Result<CommandOutcome> {
    let (started, settings) = (Instant::now(), config.table(name)?);
    if settings.follows.is_none() && settings.followers.is_empty() {
        let remedy = "give the export to compare it with, and its time with --as-of";
        return Err(Error::new(Code::Arguments, format!("table {name} is no follower and has none; {remedy}")));
    }
    let (leader, file) =
        (open::leader(config, strategies, name, limits).await?, differences.map(JsonLinesFile::at).transpose()?);
    let mut all = Vec::new();
    for follower in leader.followers_named(name) {
        all.push(leader.verify(follower, file.as_ref()).await?);
    }
    file.map(|file| file.sync()).transpose()?;
    match (json, &settings.follows) {
        (true, Some(_)) => output::json(&JsonSummary::new(&all[0], started.elapsed()))?,
        (true, None) => output::json(&JsonSummary::new(json!({ "tables": all }), started.elapsed()))?,
        (false, _) => all.iter().try_for_each(print)?,
    }
    for FollowerVerification { table, .. } in
        all.iter().filter(|it| !it.built || it.missing + it.ghost + it.different > 0)
    {
        tracing::error!("{table} is wrong or not built; `lastword rebuild {table}` repairs it");
    }
    Ok(if all.iter().all(FollowerVerification::is_clean) {
        CommandOutcome::Clean
    } else {
        CommandOutcome::FoundProblems
    })
}

fn print(found: &FollowerVerification) -> Result<()> {
    output::line(format_args!("{} against {}", found.table, found.follows))?;
    let always =
        [("rows", found.rows), ("missing", found.missing), ("ghost", found.ghost), ("different", found.different)];
    let if_any = [("duplicate", found.duplicate), ("rejected", found.rejected), ("changing", found.changing)];
    for (name, count) in always.into_iter().chain(if_any.into_iter().filter(|(_, count)| *count > 0)) {
        summary::print_count(name, count)?;
    }
    summary::print_samples(&found.samples)
}
