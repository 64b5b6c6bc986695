//! `batch-loader`.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use super::args::{self, Common, EXIT_CODES, Staging};
use super::summary::Summary;
use super::{Ending, output};
use crate::batch::{self, Budget, LoadOptions, Report};
use crate::config::Config;
use crate::error::Result;
use crate::format::Inputs;
use crate::model::TableName;
use crate::strategy::Strategies;

/// Loads files into a Cassandra table, where the most recently modified record wins.
///
/// Every row is read and checked before the first is written, so a broken file changes nothing.
#[derive(clap::Parser)]
#[command(name = "batch-loader", version, after_help = EXIT_CODES)]
pub struct Args {
    /// The table to write
    #[arg(long, value_name = "KS.T")]
    table: TableName,
    /// CSV or JSON Lines: files, folders, globs, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// Write nothing unless the input has exactly this many rows
    #[arg(long, value_name = "N")]
    expect_rows: Option<u64>,
    /// Write nothing if more rows than this are rejected
    #[arg(long, value_name = "N|P%", default_value = "0")]
    max_rejects: Budget,
    /// The folder in which rejected rows are kept
    #[arg(long, value_name = "DIR", default_value = "rejects")]
    rejects: PathBuf,
    /// Show what would be done, and write nothing to Cassandra
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    staging: Staging,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub async fn run(self, strategies: &Strategies) -> Result<Ending> {
        let started = Instant::now();
        let config = Config::load(&self.common.config)?;
        let inputs = Inputs::resolve(&self.paths, &config.table(&self.table)?.batch)?;
        let (store, table) = args::open_one(&config, strategies, &self.table).await?;
        let options = LoadOptions {
            dry_run: self.dry_run,
            expect_rows: self.expect_rows,
            max_rejects: self.max_rejects,
            rejects_dir: self.rejects.clone(),
            room: self.staging.room(),
        };
        let (report, ended) = batch::load(&store, &table, &inputs, &options).await;
        let summary =
            Summary { counts: report.counts, unknowable: table.unknowable(), swept: 0, took: started.elapsed() };
        let printed = self.print(&report, &summary);
        ended.and(printed).map(|()| Ending::Clean)
    }

    fn print(&self, report: &Report, summary: &Summary) -> Result<()> {
        report.first_rejects.iter().for_each(|reject| tracing::warn!("rejected: {reject}"));
        if let Some(path) = &report.rejects_file {
            tracing::warn!("the rejected rows are kept in {}", path.display());
        }
        if !report.staged {
            return Ok(());
        }
        if self.common.json {
            let mut object = summary.to_json();
            object.insert("dry_run".into(), json!(self.dry_run));
            object
                .insert("rejects_file".into(), json!(report.rejects_file.as_ref().map(|path| path.to_string_lossy())));
            return output::json(&object);
        }
        summary.print()?;
        if self.dry_run { output::line("This was a dry run: nothing was written.") } else { Ok(()) }
    }
}
