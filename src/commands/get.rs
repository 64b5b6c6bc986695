//! `lastword get`.

use lastword_cassandra::read::{self, Cursor, Detail, Extent, Key, KeyRows, LARGEST_PAGE};
use lastword_cassandra::strategy::Strategies;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::model::TableName;

use super::args::key_part;
use super::{CommandOutcome, open, output};

#[derive(clap::Args)]
pub struct GetArgs {
    /// The table to read
    #[arg(value_name = "KS.T")]
    table: TableName,
    /// Each column of the primary key
    #[arg(required = true, value_name = "COLUMN=VALUE", value_parser = key_part)]
    key: Vec<(String, String)>,
    /// Add why the row has won, and each cell's date, rank and channel
    #[arg(long)]
    explain: bool,
    /// Take a partition key, which the first clustering columns may follow, and print each of its rows
    #[arg(long)]
    partition: bool,
}

impl GetArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        let (store, table) = open::for_reading(config, strategies, &self.table).await?;
        let print = |found: &KeyRows<'_>| match (self.explain, json) {
            (false, _) => output::json(&found.row()?),
            (true, true) => output::json(&found.explain()?),
            (true, false) => output::pretty_json(&found.explain()?),
        };
        if !self.partition {
            let key = Key::from_text(&table, &self.key, Extent::Row)?;
            return print(&read::get(&store, &table, &key, Detail::Explained).await?).map(|()| CommandOutcome::Clean);
        }
        let (within, mut after) = (Key::from_text(&table, &self.key, Extent::Partition)?, None);
        loop {
            let page = read::page(&store, &table, &within, after, LARGEST_PAGE).await?;
            page.found.iter().try_for_each(print)?;
            let Some(cursor) = page.cursor else { return Ok(CommandOutcome::Clean) };
            after = Some(Cursor::parse(&cursor, &table.layout, &within)?);
        }
    }
}
