//! `lastword export`.

use serde::Deserialize;
use serde::de::IntoDeserializer;
use std::path::{Path, PathBuf};
use std::time::Instant;

use lastword_cassandra::strategy::Strategies;
use lastword_core::config::FileFormat;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use lastword_formats::Form;
use serde::de::value::Error as Unknown;
use serde_json::json;

use crate::commands::args::CommonArgs;
use crate::commands::one_off::OneOffArgs;
use crate::commands::signals::stop_on_signal;
use crate::commands::summary::{self, JsonSummary};
use crate::commands::{CommandOutcome, open, output};

const STANDARD_OUTPUT: [&str; 3] = ["-", "/dev/stdout", "/dev/fd/1"];

#[derive(clap::Args)]
pub struct ExportArgs {
    /// The table to read
    #[arg(value_name = "KS.T")]
    table: TableName,
    /// csv, tsv, jsonl or parquet [default: by the extension of --out, or else jsonl]
    #[arg(long, value_name = "FORMAT", value_parser = format)]
    format: Option<FileFormat>,
    /// The file to write; it is compressed if its name ends in .gz or .zst [default: standard output]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Put an apostrophe before text that a spreadsheet would run as a formula; a load would keep the apostrophe
    #[arg(long)]
    for_spreadsheet: bool,
    #[command(flatten)]
    one_off: OneOffArgs,
}

fn format(text: &str) -> Result<FileFormat, &'static str> {
    FileFormat::deserialize(text.to_ascii_lowercase().into_deserializer())
        .map_err(|_: Unknown| "expected csv, tsv, jsonl or parquet")
}

impl ExportArgs {
    pub async fn run(&self, common: &CommonArgs, strategies: &Strategies) -> Result<CommandOutcome> {
        let config = &self.one_off.config(common, std::slice::from_ref(&self.table))?;
        let (started, path) =
            (Instant::now(), self.out.as_deref().filter(|path| !STANDARD_OUTPUT.map(Path::new).contains(path)));
        let form = Form::choose(self.format, path, self.for_spreadsheet)?;
        let (store, table) = open::for_reading(config, strategies, &self.table).await?;
        store.check_unmasked(&table.layout).await?;
        if path.is_none() {
            output::claim();
        }
        let done = stop_on_signal()?.run_until_cancelled_owned(super::export(&store, &table, form, path)).await;
        let rows = done
            .unwrap_or_else(|| Err(Error::new(Code::Interrupted, "stopped by a signal before the export was whole")))?;
        match path {
            // Standard output has the rows.
            None => tracing::info!("{}: exported {rows} rows", table.name),
            Some(_) if common.json => output::json(&JsonSummary::new(json!({ "rows": rows }), started.elapsed()))?,
            Some(_) => summary::print_count("rows", rows)?,
        }
        Ok(CommandOutcome::Clean)
    }
}
