//! `lastword rejects`.

use std::path::PathBuf;
use std::time::Instant;

use indicatif::HumanCount;
use itertools::Itertools;
use serde::Serialize;

use super::Places;
use crate::commands::summary::{Document, Summary, print_count};
use crate::commands::{Ending, args, output};
use lastword_cassandra::replay::{RejectGroups, ReplayOptions, ReplayReport};
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Outcome, TableName};

#[derive(clap::Subcommand)]
pub enum Rejects {
    /// Show a table's rejected rows and dead letters, by cause and field
    List(Source),
    /// Write those whose cause is mended, each at the version that it would have had; exit 1 if any is left
    Replay {
        #[command(flatten)]
        source: Source,
        /// Read, check and count, but change nothing
        #[arg(long)]
        dry_run: bool,
        /// Also write what was set aside longer ago than the table's gc_grace_seconds
        #[arg(long)]
        allow_old: bool,
    },
}

#[derive(clap::Args)]
pub struct Source {
    /// The table whose rejects are meant
    #[arg(value_name = "KS.T")]
    table: TableName,
    /// The folder of rejects files, or one such file [default: rejects]
    #[arg(long, value_name = "PATH")]
    rejects: Option<PathBuf>,
    /// Take only one kind
    #[arg(long, value_name = "KIND")]
    only: Option<Kind>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    Rows,
    DeadLetters,
}

impl Source {
    fn places(&self) -> Result<Places> {
        if let Some(path) = self.rejects.as_ref().filter(|path| !path.exists()) {
            return Err(Error::new(Code::Arguments, format!("there is no {}; check --rejects", path.display())));
        }
        let files = self.rejects.clone().unwrap_or_else(|| "rejects".into());
        Ok(Places {
            files: (self.only != Some(Kind::DeadLetters)).then_some(files),
            dead_letters: self.only != Some(Kind::Rows),
        })
    }
}

#[derive(Serialize)]
struct ReplaySummary<'a> {
    #[serde(flatten)]
    summary: Summary,
    dry_run: bool,
    groups: &'a RejectGroups,
}

impl Rejects {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<Ending> {
        match *self {
            Self::List(ref source) => list(config, strategies, source, json).await,
            Self::Replay { ref source, dry_run, allow_old } => {
                replay(config, strategies, source, ReplayOptions { dry_run, allow_old }, json).await
            }
        }
    }
}

async fn list(config: &Config, strategies: &Strategies, source: &Source, json: bool) -> Result<Ending> {
    let (started, places) = (Instant::now(), source.places()?);
    let store = args::connect(config, strategies, &[&source.table]).await?;
    let listing = super::list(config, &store, &source.table, &places).await?;
    if json {
        return output::json(&Document::new(&listing, started.elapsed())).map(|()| Ending::Clean);
    }
    print_count("rows", listing.rows)?;
    for file in &listing.files {
        let unloaded = if file.loaded { "" } else { ", of a run that wrote nothing" };
        output::line(format_args!("  {} in {}{unloaded}", HumanCount(file.rows), file.path.display()))?;
    }
    print_count("dead letters", listing.dead_letters)?;
    print_groups(&listing.groups).map(|()| Ending::Clean)
}

async fn replay(
    config: &Config,
    strategies: &Strategies,
    source: &Source,
    options: ReplayOptions,
    json: bool,
) -> Result<Ending> {
    let (started, places) = (Instant::now(), source.places()?);
    let (store, table) = args::open_one(config, strategies, &source.table).await?;
    let mut report = ReplayReport::default();
    let ended = super::replay(config, &store, &table, &places, options, &mut report).await;
    let ReplayReport { counts, left } = &report;
    if ended.is_ok() || counts.total() > 0 {
        let knows_stale = table.mode.detects_stale() && !options.dry_run;
        let summary = Summary::new(*counts, if knows_stale { &[] } else { &[Outcome::Stale] }, 0, store.requests());
        if json {
            let summary = ReplaySummary { summary, dry_run: options.dry_run, groups: left };
            output::json(&Document::new(summary, started.elapsed()).ended(&ended))?;
        } else {
            summary.print(None, started.elapsed())?;
            print_groups(left)?;
            if options.dry_run {
                output::line("\nThis was a dry run: nothing has changed.")?;
            }
        }
    }
    ended.map(
        |()| if counts[Outcome::Rejected] + counts[Outcome::Conflict] == 0 { Ending::Clean } else { Ending::Flawed },
    )
}

fn print_groups(reasons: &RejectGroups) -> Result<()> {
    for group in reasons.groups() {
        let cause = serde_json::json!(group.cause);
        let field = group.field.as_deref().map(|field| format!(", field `{}`", one_line(field))).unwrap_or_default();
        output::line(format_args!("\n{}{field}: {}", cause.as_str().unwrap_or_default(), HumanCount(group.count)))?;
        for example in &group.examples {
            output::line(format_args!("  {}: {}", one_line(&example.place), one_line(&example.reason)))?;
            output::line(format_args!("    {}", one_line(&example.raw)))?;
        }
    }
    Ok(())
}

/// Bad data must not steer the terminal.
fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).join("")
}
