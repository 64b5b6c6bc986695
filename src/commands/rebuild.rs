//! `lastword rebuild`.

use std::num::NonZeroU32;
use std::time::Instant;

use lastword_batch::follow::{RebuildOptions, Rebuilt};
use lastword_cassandra::merge::Conflict;
use lastword_cassandra::ring::Shard;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

use super::args::SortArgs;
use super::signals::stop_on_signal;
use super::summary::{JsonSummary, print_count};
use super::{CommandOutcome, open, output};

#[derive(clap::Args)]
pub struct RebuildArgs {
    /// The follower to rebuild, or a leader to rebuild all its followers
    #[arg(value_name = "KS.T")]
    table: TableName,
    /// Copy or repair at most this many rows of the leader a second
    #[arg(long, value_name = "ROWS_PER_S")]
    rate: Option<NonZeroU32>,
    /// Continue an interrupted first build, skipping the token ranges that it has copied
    #[arg(long)]
    resume: bool,
    /// Write only for part I of N of the leader's token ring, counted from 0
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    #[command(flatten)]
    sorting: SortArgs,
}

impl RebuildArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        let (started, stop) = (Instant::now(), stop_on_signal()?);
        let leader = open::leader(config, strategies, &self.table, &self.sorting.limits()).await?;
        let (chosen, options) = (
            leader.followers_named(&self.table),
            RebuildOptions { shard: self.shard, rate: self.rate, resume: self.resume },
        );
        let interrupted = || Error::new(Code::Interrupted, "stopped by a signal; run again with --resume");
        let rebuilt = stop.run_until_cancelled(leader.rebuild(&chosen, &options)).await.ok_or_else(interrupted)??;
        if json {
            output::json(&JsonSummary::new(&rebuilt, started.elapsed()))?
        } else {
            print(&rebuilt)?
        }
        let left = [(Conflict::NotUnique, rebuilt.duplicate), (Conflict::NotFollowed, rebuilt.rejected)];
        for (conflict, count) in left.iter().filter(|(_, count)| *count > 0) {
            tracing::error!("conflicts: {count}, where {}. {}", conflict.cause(), conflict.remedy());
        }
        Ok(if rebuilt.duplicate + rebuilt.rejected == 0 {
            CommandOutcome::Clean
        } else {
            CommandOutcome::FoundProblems
        })
    }
}

fn print(rebuilt: &Rebuilt) -> Result<()> {
    if rebuilt.copied > 0 {
        print_count("copied", rebuilt.copied)?;
    }
    // A copy replaces rows without a look at what they were.
    let all_right = if rebuilt.copied > 0 { "Its rows were written anew." } else { "No row was wrong." };
    for table in &rebuilt.tables {
        let state = if table.built { "is built" } else { "waits for the other shards" };
        if table.missing + table.ghost + table.different == 0 {
            output::line(format_args!("{} {state}. {all_right}", table.table))?;
            continue;
        }
        output::line(format_args!("{} {state}. Rows that were repaired:", table.table))?;
        let counts = [("  missing", table.missing), ("  ghost", table.ghost), ("  different", table.different)];
        counts.into_iter().try_for_each(|(name, count)| print_count(name, count))?;
    }
    Ok(())
}
