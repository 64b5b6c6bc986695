//! `lastword get`.

use std::io::{self, IsTerminal};

use lastword_cassandra::read::{self, Cursor, Detail, Explainer, Extent, Key, KeyRows, LARGEST_PAGE};
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

use super::args::key_part;
use super::explanation::{ExplanationLines, Line};
use super::{CommandOutcome, open, output};

#[derive(clap::Args)]
pub struct GetArgs {
    /// The table to read
    #[arg(value_name = "KS.T")]
    table: TableName,
    /// The value of each column of the primary key
    #[arg(required = true, value_name = "COLUMN=VALUE", value_parser = key_part)]
    key: Vec<(String, String)>,
    /// Also show why this row won, and each cell's date, rank and writer; as text on a terminal, or else as JSON
    #[arg(long)]
    explain: bool,
    /// Print the explanation as text, even into a pipe or a file
    #[arg(long, requires = "explain")]
    text: bool,
    /// Print every row of a partition: give the partition key, and optionally the first clustering columns
    #[arg(long)]
    partition: bool,
}

impl GetArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        if self.text && json {
            return Err(Error::new(Code::Arguments, "--text and --json exclude each other; give one"));
        }
        let (store, table) = open::for_reading(config, strategies, &self.table).await?;
        if !self.partition {
            let key = Key::from_text(&table, &self.key, Extent::Row)?;
            let found = read::get(&store, &table, &key, Detail::Explained).await?;
            return self.print(&store, &table, &[found], json).await.map(|()| CommandOutcome::Clean);
        }
        let (within, mut after) = (Key::from_text(&table, &self.key, Extent::Partition)?, None);
        loop {
            let page = read::page(&store, &table, &within, after, LARGEST_PAGE).await?;
            self.print(&store, &table, &page.found, json).await?;
            let Some(cursor) = page.cursor else { return Ok(CommandOutcome::Clean) };
            after = Some(Cursor::parse(&cursor, &table.layout, &within)?);
        }
    }

    async fn print(&self, store: &Store, table: &Table, keys: &[KeyRows<'_>], json: bool) -> Result<()> {
        if !self.explain {
            return keys.iter().try_for_each(|found| output::json(&found.row()?));
        }
        let explainer = Explainer::read(store, table).await?;
        for found in keys {
            let explanation = explainer.explain(found)?;
            if json {
                output::json(&explanation)?;
            } else if self.text || io::stdout().is_terminal() {
                output::line(as_text(ExplanationLines::of(explanation)?))?;
            } else {
                output::pretty_json(&explanation)?;
            }
        }
        Ok(())
    }
}

/// The reason, and then each column and each stored row, with its story on the line below.
fn as_text(ExplanationLines { reason, cells, stored }: ExplanationLines) -> String {
    let stored = stored.into_iter().map(|line| Line { name: format!("({})", line.name), ..line });
    let lines: Vec<Line> = cells.into_iter().chain(stored).collect();
    let width = lines.iter().map(|line| line.name.chars().count()).max().unwrap_or(0);
    let mut text = format!("{reason}\n");
    for line in &lines {
        text += &format!("  {:<width$}  {}\n", line.name, line.value);
        if let Some(story) = tell(line) {
            text += &format!("  {:<width$}    {story}\n", "");
        }
    }
    text
}

/// Such as "from the stream; dated 2024-03-01T02:05:00Z; rank 1". Nothing is known of a null.
fn tell(line: &Line) -> Option<String> {
    let story = line.story.as_ref()?;
    let parts = [
        Some(format!("from {}", line.origin.as_ref()?)),
        story.date.as_ref().map(|date| format!("dated {date}")),
        story.rank.map(|rank| format!("rank {rank}")),
        story.ttl.map(|seconds| format!("expires in {seconds} s")),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join("; "))
}
