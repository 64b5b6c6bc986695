//! `lastword verify`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use lastword_batch::input::Inputs;
use lastword_batch::input::postgres::Purpose;
use lastword_batch::report_file::ReportFile;
use lastword_cassandra::ring::Shard;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::{Error, Result};
use lastword_core::model::{TableName, show_date};

use super::{Verdicts, Verification, VerifyOptions, followers};
use crate::commands::args::{self, CommonArgs, SourceArg, StagingArgs};
use crate::commands::query::{self, QueryArgs};
use crate::commands::summary::{self, JsonSummary};
use crate::commands::{CommandOutcome, open, output};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("timed").args(["as_of", "query"]).multiple(true))]
pub struct VerifyArgs {
    /// The table to examine
    #[arg(value_name = "KS.T")]
    table: TableName,
    #[command(flatten)]
    source: SourceArg,
    /// The export: files, folders, globs, s3:// paths, or - for standard input. With --query, a postgresql:// address. A follower needs none
    #[arg(value_name = "PATH", requires = "timed")]
    paths: Vec<String>,
    #[command(flatten)]
    postgres: QueryArgs,
    /// The time at which the export began, with its time zone: for the keys in it, the export has every change up to
    /// this time
    #[arg(long, value_name = "EXPORT_TIME", value_parser = args::instant, requires = "paths")]
    as_of: Option<i64>,
    /// This is a full export, so a stored row that it lacks counts as a difference
    #[arg(long, requires = "paths")]
    whole: bool,
    /// Write every difference to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    differences: Option<PathBuf>,
    /// Write the result to this file for Prometheus's textfile collector, even if the run fails
    #[arg(long, value_name = "FILE")]
    metrics_file: Option<PathBuf>,
    #[command(flatten)]
    staging: StagingArgs,
}

impl VerifyArgs {
    pub async fn run(&self, common: &CommonArgs, strategies: &Strategies) -> Result<CommandOutcome> {
        let metrics_file = self.metrics_file.as_deref().map(ReportFile::for_metrics).transpose()?;
        let (config, name) = (Config::load(&common.config), self.source.of(&self.table));
        let verified = match &config {
            Ok(config) => self.verify(config, strategies, &name, common.json).await,
            Err(error) => Err(error.clone()),
        };
        let (verdicts, ended) = match verified {
            Ok((store, verdicts)) => {
                let saved = verdicts.save(&store).await;
                (verdicts, saved)
            }
            Err(error) => (self.record_failure(config.as_ref().ok(), name, &error).await, Err(error)),
        };
        let filed = metrics_file.map_or(Ok(()), |file| file.write(&verdicts.metrics()?));
        ended.and(filed)?;
        Ok(if verdicts.are_right() { CommandOutcome::Clean } else { CommandOutcome::FoundProblems })
    }

    /// Verifies and prints.
    async fn verify(
        &self,
        config: &Config,
        strategies: &Strategies,
        name: &TableName,
        json: bool,
    ) -> Result<(Arc<Store>, Verdicts)> {
        let (started, staging, differences) =
            (Instant::now(), self.staging.options(self.whole), self.differences.clone());
        let request = self.postgres.request(&self.paths)?;
        if self.paths.is_empty() {
            return followers::run(config, strategies, name, &staging.limits, differences.as_deref(), json).await;
        }
        let settings = config.table(name)?;
        let connect = open::for_comparing(config, strategies, std::slice::from_ref(name));
        let ((inputs, time), (store, tables)) = match &request {
            Some(request) => {
                let (store, tables) = connect.await?;
                let purpose = Purpose::snapshot(self.as_of, &store, &tables, Shard::WHOLE).await?;
                (query::open(request, purpose).await?, (store, tables))
            }
            None => ((Inputs::resolve(&self.paths, &settings.batch, &config.s3)?, self.as_of), connect.await?),
        };
        inputs.check_as_of(time)?;
        let time = time.ok_or_else(|| Error::internal("the snapshot has no export time"))?;
        let options = VerifyOptions { staging, time, whole: self.whole, shard: Shard::WHOLE, differences };
        let (rejected, found) = super::verify(config, &store, &tables[0], &inputs, &options).await;
        summary::log_rejects(&rejected);
        let found = Verification { as_of: inputs.is_query().then(|| show_date(time)), ..found? };
        if json {
            output::json(&JsonSummary::new(&found, started.elapsed()))?;
        } else {
            found.print()?;
        }
        let mut verdicts = Verdicts::default();
        verdicts.add_table(name, &found, &options);
        Ok((store, verdicts))
    }

    /// Gives the verdict `failed` to the tables that were to be proved. Only configured ones get it in the keyspace.
    async fn record_failure(&self, config: Option<&Config>, name: TableName, error: &Error) -> Verdicts {
        let settings = config.and_then(|config| config.table(&name).ok());
        let tables = match settings {
            // With no export, a leader stands for its followers.
            Some(settings) if self.paths.is_empty() && settings.follows.is_none() => settings.followers.clone(),
            _ => vec![name],
        };
        let verdicts = Verdicts::failed(tables, error, self.as_of, Shard::WHOLE);
        if let Some(config) = config.filter(|_| settings.is_some()) {
            verdicts.try_to_save(config).await;
        }
        verdicts
    }
}
