//! `lastword unsweep`.

use std::path::PathBuf;
use std::time::Instant;

use lastword_batch::swept::{UnsweepOptions, Unswept, unsweep};
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::TableName;

use super::summary::{JsonSummary, print_count};
use super::{CommandOutcome, open, output};

#[derive(clap::Args)]
pub struct UnsweepArgs {
    /// The table that was swept
    #[arg(value_name = "KS.T")]
    table: TableName,
    /// The files of swept rows; a load's summary names its file as swept_file
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also restore rows that a later full export lacks, or that were swept longer ago than gc_grace_seconds
    #[arg(long)]
    allow_old: bool,
}

impl UnsweepArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        let started = Instant::now();
        let (store, tables) = open::with_sources(config, strategies, &self.table).await?;
        let (options, mut report) =
            (UnsweepOptions { files: self.files.clone(), allow_old: self.allow_old }, Unswept::default());
        let ended = unsweep(&store, &tables, &options, &mut report).await;
        if ended.is_ok() || report.read > report.conflict {
            if json {
                output::json(&JsonSummary::new(&report, started.elapsed()).ended(&ended))?;
            } else {
                print(&report)?;
            }
            report.causes.iter().for_each(|(cause, count)| tracing::error!("conflicts: {count}, where {cause}"));
        }
        ended?;
        if report.restored > 0 {
            tracing::info!(
                "the restored rows are as they were before the sweep; to bring them up to date, load a new export with --restate"
            );
        }
        Ok(if report.conflict == 0 { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
    }
}

fn print(&Unswept { read, restored, unchanged, newer, expired, erased, conflict, .. }: &Unswept) -> Result<()> {
    print_count("read", read)?;
    let counts = [
        ("  restored", restored),
        ("  unchanged", unchanged),
        ("  newer", newer),
        ("  expired", expired),
        ("  erased", erased),
        ("  conflict", conflict),
    ];
    counts.into_iter().filter(|(_, count)| *count > 0).try_for_each(|(name, count)| print_count(name, count))
}
