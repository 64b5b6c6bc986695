//! `lastword rejects`.

use std::path::PathBuf;
use std::time::Instant;

use indicatif::HumanCount;
use itertools::Itertools;
use lastword_batch::rejects;
use lastword_cassandra::replay::{RejectGroups, ReplayOptions, ReplayReport};
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Outcome, TableName};
use serde::Serialize;

use super::RejectLocations;
use crate::commands::summary::{JsonSummary, Summary, print_count};
use crate::commands::{CommandOutcome, open, output};

#[derive(clap::Subcommand)]
pub enum RejectsArgs {
    /// Show a table's rejected rows and dead letters, by cause and field
    List(RejectsSelection),
    /// Write the rejects whose cause is fixed, each at the version that it would have had; exit 1 if any is left
    Replay {
        #[command(flatten)]
        selection: RejectsSelection,
        /// Read, check and count, but change nothing
        #[arg(long)]
        dry_run: bool,
        /// Also write records whose rows may have been deleted or swept since; such rows then come back
        #[arg(long)]
        allow_old: bool,
    },
}

#[derive(clap::Args)]
pub struct RejectsSelection {
    /// The table whose rejects to list or replay
    #[arg(value_name = "KS.T")]
    table: TableName,
    /// Take only the rejects of this one of the table's `sources` [default: all sources]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// The folder of rejects files, or one such file [default: rejects]
    #[arg(long, value_name = "PATH")]
    rejects: Option<PathBuf>,
    /// Take only rejected rows of files, or only dead letters
    #[arg(long, value_name = "KIND")]
    only: Option<RejectKind>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum RejectKind {
    Rows,
    DeadLetters,
}

impl RejectsSelection {
    /// The main source comes first, as its rows may be the ones that the others' orphans wait for.
    fn writers(&self, config: &Config, strategies: &Strategies) -> Result<Vec<TableName>> {
        let name = self.source.as_ref().map_or_else(|| self.table.clone(), |source| self.table.with_source(source));
        let mut names = open::writer_names(config, strategies, &[name])?;
        // One file is of one source.
        if let Some(file) = self.rejects.as_deref().filter(|path| path.is_file())
            && let Some(owner) = names.iter().find(|name| rejects::find(Some(file), name).is_ok())
        {
            names = vec![owner.clone()];
        }
        Ok(names)
    }

    fn locations(&self) -> Result<RejectLocations> {
        if let Some(path) = self.rejects.as_ref().filter(|path| !path.exists()) {
            return Err(Error::new(Code::Arguments, format!("there is no {}; check --rejects", path.display())));
        }
        let files = self.rejects.clone().unwrap_or_else(|| "rejects".into());
        Ok(RejectLocations {
            files: (self.only != Some(RejectKind::DeadLetters)).then_some(files),
            dead_letters: self.only != Some(RejectKind::Rows),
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

impl RejectsArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        match *self {
            Self::List(ref selection) => list(config, strategies, selection, json).await,
            Self::Replay { ref selection, dry_run, allow_old } => {
                replay(config, strategies, selection, ReplayOptions { dry_run, allow_old }, json).await
            }
        }
    }
}

async fn list(
    config: &Config,
    strategies: &Strategies,
    selection: &RejectsSelection,
    json: bool,
) -> Result<CommandOutcome> {
    let (started, locations) = (Instant::now(), selection.locations()?);
    let store = open::connect(config, strategies, &[&selection.table]).await?;
    let listing = super::list(config, &store, &selection.writers(config, strategies)?, &locations).await?;
    if json {
        return output::json(&JsonSummary::new(&listing, started.elapsed())).map(|()| CommandOutcome::Clean);
    }
    print_count("rows", listing.rows)?;
    for file in &listing.files {
        let unloaded = if file.loaded { "" } else { ", of a run that wrote nothing" };
        output::line(format_args!("  {} in {}{unloaded}", HumanCount(file.rows), file.path.display()))?;
    }
    print_count("dead letters", listing.dead_letters)?;
    print_groups(&listing.groups).map(|()| CommandOutcome::Clean)
}

async fn replay(
    config: &Config,
    strategies: &Strategies,
    selection: &RejectsSelection,
    options: ReplayOptions,
    json: bool,
) -> Result<CommandOutcome> {
    let (started, locations) = (Instant::now(), selection.locations()?);
    let (store, tables) = open::for_comparing(config, strategies, &selection.writers(config, strategies)?).await?;
    let mut report = ReplayReport::default();
    let ended = super::replay(config, &store, &tables, &locations, options, &mut report).await;
    let ReplayReport { counts, left } = &report;
    if ended.is_ok() || counts.total() > 0 {
        let knows_stale = tables.iter().all(|table| table.mode.detects_stale()) && !options.dry_run;
        let summary = Summary::new(*counts, if knows_stale { &[] } else { &[Outcome::Stale] }, 0, store.requests());
        if json {
            let summary = ReplaySummary { summary, dry_run: options.dry_run, groups: left };
            output::json(&JsonSummary::new(summary, started.elapsed()).ended(&ended))?;
        } else {
            summary.print(None, started.elapsed())?;
            print_groups(left)?;
            if options.dry_run {
                output::line("\nThis was a dry run: nothing has changed.")?;
            }
        }
    }
    ended?;
    let left_over = counts[Outcome::Rejected] + counts[Outcome::Conflict];
    Ok(if left_over == 0 { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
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

/// Escapes control characters, so that bad data cannot send commands to the terminal.
fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).join("")
}
