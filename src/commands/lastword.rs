//! `lastword`, which hands each subcommand on.

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;

use super::args::{CommonArgs, EXIT_CODES};
use super::check::print::CheckArgs;
use super::compare::args::CompareArgs;
use super::demo::args::DemoArgs;
use super::erase::EraseArgs;
use super::export::args::ExportArgs;
use super::get::GetArgs;
use super::import::ImportArgs;
use super::init::args::InitArgs;
use super::manuals::ManualsArgs;
use super::preview::PreviewArgs;
use super::rebuild::RebuildArgs;
use super::rejects::args::RejectsArgs;
use super::serve::args::ServeArgs;
use super::status::args::StatusArgs;
use super::unsweep::UnsweepArgs;
use super::verify::args::VerifyArgs;
use super::{CommandOutcome, config_schema, plan};

/// Sets up, examines and reads the tables that batch-loader and stream-consumer write, and runs plans of jobs.
#[derive(clap::Parser)]
#[command(name = "lastword", version, after_help = EXIT_CODES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: CommonArgs,
    #[arg(skip)]
    config_is_given: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create lastword's state table in the keyspace, and record the settings that each table's writers must share
    Init(InitArgs),
    /// Translate a DSBulk job or a Kafka Connect sink into lastword.toml, and list what does not translate
    Import(ImportArgs),
    /// Test every server, table, topic and mapping, and say how to fix each problem
    Check(CheckArgs),
    /// Print the rows that a file or a topic's newest messages would give, and write nothing
    Preview(PreviewArgs),
    /// Show each table's health, with its consumer, its loads and its last verify
    Status(StatusArgs),
    /// Print one row as JSON (null if there is none), or the rows of a partition
    Get(GetArgs),
    /// Answer reads over HTTP, and show a status page
    Serve(ServeArgs),
    /// Write a table's current rows as CSV, JSON Lines or Parquet
    Export(ExportArgs),
    /// Compare a table with an export, or a follower (a query table) with its leader; exit 1 if it is wrong
    Verify(VerifyArgs),
    /// Build or repair a follower (a query table) from its leader, while the writers keep running
    Rebuild(RebuildArgs),
    /// List rejected rows and dead letters, or replay them once the cause is fixed
    #[command(subcommand)]
    Rejects(RejectsArgs),
    /// Restore the rows that a load with --sweep deleted; newer changes are kept
    Unsweep(UnsweepArgs),
    /// Remove rows permanently, so that no file or message brings them back
    Erase(EraseArgs),
    /// Run a plan: loads and other jobs, in the order of their declared dependencies
    Plan(lastword_plan::Args),
    /// Measure the strategies on your servers, in a separate keyspace, and recommend one
    Compare(CompareArgs),
    /// Show a late file losing to a newer change, on real servers
    Demo(DemoArgs),
    /// Write man pages and shell completions for the three programs
    Manuals(ManualsArgs),
    /// Print the JSON Schema of the configuration file, for an editor
    ConfigSchema,
}

impl Args {
    pub fn read() -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches()?;
        let args = Self::from_arg_matches(&matches)?;
        Ok(Self { config_is_given: matches.value_source("config") != Some(ValueSource::DefaultValue), ..args })
    }

    pub async fn run(self, strategies: &Strategies) -> Result<CommandOutcome> {
        self.common.logging.start();
        let (config, json) = (|| Config::load(&self.common.config), self.common.json);
        match &self.command {
            Command::Init(init) => init.run(&self.common, strategies).await,
            Command::Check(check) => check.run(&self.common, strategies).await,
            Command::Import(import) => import.run(json).await,
            Command::Preview(preview) => preview.run(&config()?, strategies, json).await,
            Command::Verify(verify) => verify.run(&self.common, strategies).await,
            Command::Rebuild(rebuild) => rebuild.run(&config()?, strategies, json).await,
            Command::Get(get) => get.run(&config()?, strategies, json).await,
            Command::Status(status) => status.run(&config()?, strategies, json).await,
            Command::Serve(serve) => serve.run(config()?, strategies).await,
            Command::Export(export) => export.run(&self.common, strategies).await,
            Command::Rejects(rejects) => rejects.run(&config()?, strategies, json).await,
            Command::Unsweep(unsweep) => unsweep.run(&config()?, strategies, json).await,
            Command::Erase(erase) => erase.run(&config()?, strategies, json).await,
            Command::Plan(plan) => plan::run(plan, &self.common, self.config_is_given),
            Command::Compare(compare) => compare.run(&self.common, strategies).await,
            Command::Manuals(manuals) => manuals.run(Self::command(), json),
            Command::ConfigSchema => config_schema::run(),
            Command::Demo(demo) => demo.run(strategies, json).await,
        }
    }
}
