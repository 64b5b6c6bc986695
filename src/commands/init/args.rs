//! `lastword init`.

use super::follower_cql;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::contract;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use serde_json::json;

use super::{InitOptions, Initialised, sample};
use crate::commands::args::CommonArgs;
use crate::commands::query::QueryArgs;
use crate::commands::{CommandOutcome, open, output};

#[derive(clap::Args)]
pub struct InitArgs {
    /// The table to set up [default: every configured table]
    #[arg(value_name = "KS.T")]
    table: Option<TableName>,
    /// Replace the table's contract (its recorded settings for making versions) if the configuration differs from it;
    /// writers with the old settings stop within a minute
    #[arg(long)]
    replace: bool,
    /// Accept the table's existing rows: state that their write timestamps are the times at which the source changed
    /// them, not the times at which they were written
    #[arg(long, requires = "table")]
    stamped_by_date: bool,
    /// Propose settings for the table, and a CREATE TABLE if it does not exist, from the first rows of this file or of
    /// --query at this postgresql:// address. Changes nothing
    #[arg(long, value_name = "FILE", requires = "table", conflicts_with_all = ["replace", "stamped_by_date"])]
    sample: Option<String>,
    #[command(flatten)]
    postgres: QueryArgs,
}

impl InitArgs {
    pub async fn run(&self, common: &CommonArgs, strategies: &Strategies) -> Result<CommandOutcome> {
        let request = self.postgres.request(self.sample.as_slice())?;
        if let (Some(table), Some(file)) = (&self.table, &self.sample) {
            return sample::print::run(common, strategies, table, file, request.as_ref()).await;
        }
        let (config, json) = (&Config::load(&common.config)?, common.json);
        let names = open::writer_names(config, strategies, self.table.as_slice())?;
        let names = Vec::from_iter(&names);
        let store = open::connect(config, strategies, &names).await?;
        print_missing_cql(&store, config, strategies, &names, json).await?;
        let options = InitOptions { replace: self.replace, stamped_by_date: self.stamped_by_date };
        let mut done = Vec::new();
        for table in open::tables(&store, config, strategies, &names).await?.iter().flat_map(Table::parts) {
            let (contract, unadopted) = super::init(&store, table, options).await?;
            let (name, strategy) = (table.name.to_string(), table.strategy.name());
            let what = match contract {
                Initialised::Recorded => "is recorded",
                Initialised::Unchanged => "was recorded already",
                Initialised::Replaced => "is replaced",
            };
            if !json {
                output::line(format_args!("{name}: the contract for the strategy `{strategy}` {what}"))?;
            }
            if let Some(fault) = unadopted.fault(table) {
                tracing::warn!("writers will refuse table {name}, as {fault}");
            }
            let adopted = unadopted.is_empty();
            done.push(json!({ "table": name, "strategy": strategy, "contract": contract, "adopted": adopted }));
            for follower in &table.follower_tables {
                let (follower, built) = (follower.name.to_string(), contract::is_built(&store, table, follower).await?);
                let state =
                    if built { "is built".into() } else { format!("is not built; run `lastword rebuild {follower}`") };
                if !json {
                    output::line(format_args!("{follower}: it follows {name}, and {state}"))?;
                }
                done.push(json!({ "table": follower, "follows": name, "built": built }));
            }
        }
        if json {
            output::json(&json!({ "format": 1, "tables": done, "cql": [] }))?;
        }
        Ok(CommandOutcome::Clean)
    }
}

/// Prints the CQL that strategies and followers still need, and then fails; does nothing if they need none.
async fn print_missing_cql(
    store: &Store,
    config: &Config,
    strategies: &Strategies,
    names: &[&TableName],
    json: bool,
) -> Result<()> {
    let mut missing = Vec::new();
    for name in names {
        missing.extend(Table::missing_cql(store, config, strategies, name).await?);
    }
    let needs_columns = !missing.is_empty();
    for name in names.iter().filter(|_| !needs_columns) {
        missing.extend(follower_cql::of_missing(store, config, strategies, name).await?);
    }
    match (missing.is_empty(), json) {
        (true, _) => return Ok(()),
        (false, true) => output::json(&json!({ "format": 1, "tables": [], "cql": missing }))?,
        (false, false) => output::line(missing.join("\n"))?,
    }
    if !needs_columns {
        let remedy =
            "check the key in the CQL that was printed against your query, run it, and then `lastword init` again";
        return Err(Error::new(Code::Schema, format!("a follower does not exist; {remedy}")));
    }
    Err(Error::new(
        Code::Arguments,
        "a strategy needs columns that its table lacks; run the CQL that was printed, and then `lastword init` again. \
         A primary key cannot be changed: where the CQL makes a new table, configure and load that one",
    ))
}
