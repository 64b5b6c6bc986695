//! `lastword verify` with no file, which proves followers against their leader.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use lastword_batch::follow::{FollowerVerification, Leader};
use lastword_batch::stage::{JsonLinesFile, SortLimits};
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use serde_json::json;

use super::Verdicts;
use crate::commands::summary::{self, JsonSummary};
use crate::commands::{open, output};

/// Verifies and prints. The verdicts are the caller's to save.
pub async fn run(
    config: &Config,
    strategies: &Strategies,
    name: &TableName,
    limits: &SortLimits,
    differences: Option<&Path>,
    json: bool,
) -> Result<(Arc<Store>, Verdicts)> {
    let (started, settings) = (Instant::now(), config.table(name)?);
    if settings.follows.is_none() && settings.followers.is_empty() {
        let remedy = "give the export to compare it with, and its time with --as-of";
        return Err(Error::new(Code::Arguments, format!("table {name} is no follower and has none; {remedy}")));
    }
    let leader = open::leader(config, strategies, name, limits).await?;
    let file = differences.map(JsonLinesFile::at).transpose()?;
    let mut verdicts = Verdicts::default();
    let all = verify(&leader, name, file.as_ref(), &mut verdicts).await?;
    file.map(|file| file.sync()).transpose()?;
    match (json, &settings.follows) {
        (true, Some(_)) => output::json(&JsonSummary::new(&all[0], started.elapsed()))?,
        (true, None) => output::json(&JsonSummary::new(json!({ "tables": all }), started.elapsed()))?,
        (false, _) => all.iter().try_for_each(print)?,
    }
    Ok((leader.store.clone(), verdicts))
}

/// Verifies the follower that has this name, or every follower if it is the leader's.
pub async fn verify(
    leader: &Arc<Leader>,
    name: &TableName,
    differences: Option<&JsonLinesFile>,
    verdicts: &mut Verdicts,
) -> Result<Vec<FollowerVerification>> {
    let mut all = Vec::new();
    for follower in leader.followers_named(name) {
        let (found, table) =
            (leader.verify(follower, differences).await?, &leader.table.follower_tables[follower].name);
        if !found.built || found.missing + found.ghost + found.different > 0 {
            tracing::error!("{table} is wrong or not built; `lastword rebuild {table}` repairs it");
        }
        verdicts.add_follower(table, &found);
        all.push(found);
    }
    Ok(all)
}

pub fn print(found: &FollowerVerification) -> Result<()> {
    output::line(format_args!("{} against {}", found.table, found.follows))?;
    let always =
        [("rows", found.rows), ("missing", found.missing), ("ghost", found.ghost), ("different", found.different)];
    let if_any = [("duplicate", found.duplicate), ("rejected", found.rejected), ("changing", found.changing)];
    for (name, count) in always.into_iter().chain(if_any.into_iter().filter(|(_, count)| *count > 0)) {
        summary::print_count(name, count)?;
    }
    summary::print_samples(&found.samples)
}
