//! `lastword status`.

use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::TableName;

use super::{Health, StatusReport, survey, text};
use crate::commands::{CommandOutcome, open, output};

#[derive(clap::Args)]
pub struct StatusArgs {
    /// The tables to show in full [default: a line for every configured table]
    #[arg(value_name = "KS.T")]
    tables: Vec<TableName>,
}

impl StatusArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        let names = open::status_names(config, strategies, &self.tables)?;
        let store = Store::connect_impatiently(&config.cassandra).await;
        let (at, tables) = survey(store, config, strategies, &names).await?;
        let report = StatusReport::new(at, tables);
        if json {
            output::json(&report)?;
        } else if self.tables.is_empty() && names.len() > 1 {
            output::line(text::overview(&report))?;
        } else {
            output::line(text::in_full(&report))?;
        }
        if let Some(fault) = report.tables.iter().find_map(|table| table.faults.first()) {
            return Err(fault.clone().within("the status is not whole"));
        }
        Ok(if report.health == Health::Trouble { CommandOutcome::FoundProblems } else { CommandOutcome::Clean })
    }
}
