//! `batch-loader --verify`, which compares each table with the rows that its load has staged.
//!
//! The input is not read again. So standard input can be proved, and a file that changes meanwhile does no harm.

use std::sync::Arc;

use lastword_batch::follow::{FollowerVerification, Leader};
use lastword_batch::load::LoadReport;
use lastword_cassandra::ring::Shard;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::verdict::VerdictOutcome;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::Outcome;
use serde::Serialize;

use super::verdicts::{Verdicts, outcome};
use super::{Verification, Verify, VerifyOptions, followers};
use crate::commands::output;

/// What was found in one table of a load, and in its followers.
#[derive(Serialize)]
pub struct Proof {
    verdict: VerdictOutcome,
    #[serde(flatten)]
    table: Verification,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    followers: Vec<FollowerVerification>,
}

/// Refuses a load whose result cannot be proved at the moment when it ends.
pub fn check_provable(table: &Table, shard: Shard) -> Result<()> {
    let name = &table.name;
    let (cause, remedy) = if table.has_stream() && !table.mode.uses_dates() {
        let cause = format!("under `{}` the load undoes the stream's later changes", table.strategy.name());
        (cause, "run `lastword verify` once the stream has caught up".into())
    } else if !table.follower_tables.is_empty() && !shard.is_whole() {
        let cause = "the rows of its followers come from every shard".to_owned();
        (cause, format!("once all have ended, run `lastword verify {name}` with the export and without"))
    } else {
        return Ok(());
    };
    let message = format!("table {name} cannot be verified at once, as {cause}; leave out --verify, and {remedy}");
    Err(Error::new(Code::Arguments, message))
}

impl Proof {
    /// Compares a table with its load's rows, and its followers with the table.
    pub async fn of(
        config: &Config,
        store: &Arc<Store>,
        (table, report): (&Arc<Table>, &LoadReport),
        options: &VerifyOptions,
        verdicts: &mut Verdicts,
    ) -> Result<Self> {
        let mut parts = Vec::new();
        let totals = [&report.totals].into_iter().chain(&report.statics);
        for ((part, (rows, stage_counts)), totals) in table.parts().zip(&report.input).zip(totals) {
            let verify = Verify { config, store, whole_table: table, table: part, options, differences: None };
            let (filtered, rejected) = (stage_counts.filtered, totals.counts[Outcome::Rejected]);
            let read = stage_counts.own() + filtered + stage_counts.erased;
            let compared = verify.run(rows.clone()).await?;
            let erased = stage_counts.erased + compared.erased;
            parts.push(Verification { read, filtered, erased, rejected, ..compared });
        }
        let found = Verification::of_parts(parts);
        verdicts.add_table(&table.name, &found, options);
        if !found.is_clean() {
            tracing::error!("{} is loaded, but not shown to be right: {}", table.name, found.describe_faults());
        }
        let mut followers = Vec::new();
        if !table.follower_tables.is_empty() {
            let leader = Leader::new(store, table, &options.staging.limits)?;
            followers = followers::verify(&leader, &table.name, None, verdicts).await?;
        }
        let verdict = outcome(found.is_clean() && followers.iter().all(FollowerVerification::is_clean));
        Ok(Self { verdict, table: found, followers })
    }

    pub fn is_right(&self) -> bool {
        self.verdict == VerdictOutcome::Right
    }

    pub fn print(&self) -> Result<()> {
        output::line(format_args!("\nThe verdict is: {}", self.verdict.name()))?;
        self.table.print()?;
        self.followers.iter().try_for_each(followers::print)
    }
}
