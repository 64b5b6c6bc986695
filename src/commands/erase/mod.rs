//! `lastword erase`.

mod print;

use std::path::PathBuf;
use std::time::Instant;

use itertools::Itertools;
use lastword_batch::erase::{Erased, KeyList, erase, lift};
use lastword_batch::input::Inputs;
use lastword_cassandra::read::{Extent, Key};
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::imports::PendingImport;
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use tokio::task::block_in_place;

use self::print::Printer;
use super::args::key_part;
use super::{CommandOutcome, open};

const LONGEST_REASON: usize = 500;

#[derive(clap::Args)]
pub struct EraseArgs {
    /// The table to erase rows from
    #[arg(value_name = "KS.T")]
    table: TableName,
    /// The keys to erase: every column of the first primary key, then every column of the next, and so on
    #[arg(value_name = "COLUMN=VALUE", value_parser = key_part, required_unless_present_any = ["keys", "list"])]
    key: Vec<(String, String)>,
    /// A file of keys, with a field for each key column; - is standard input
    #[arg(long, value_name = "FILE")]
    keys: Vec<String>,
    /// The reason, such as a request number. It is stored permanently, so leave out personal data
    #[arg(long, value_name = "TEXT", value_parser = reason, required_unless_present = "list", conflicts_with = "list")]
    reason: Option<String>,
    /// End the erasure of the keys, so that they can be written again
    #[arg(long, conflicts_with = "list")]
    lift: bool,
    /// Change nothing, and show the table's erasures, or those of the given keys
    #[arg(long)]
    list: bool,
    /// The folder of rejected and swept rows, from which the keys' rows are removed too [default: rejects]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["list", "lift"])]
    rejects: Option<PathBuf>,
}

fn reason(text: &str) -> Result<String, String> {
    let is_usable =
        !text.trim().is_empty() && text.chars().count() <= LONGEST_REASON && !text.contains(char::is_control);
    is_usable
        .then(|| text.to_owned())
        .ok_or_else(|| format!("expected one line of at most {LONGEST_REASON} characters"))
}

impl EraseArgs {
    pub async fn run(&self, config: &Config, strategies: &Strategies, json: bool) -> Result<CommandOutcome> {
        let started = Instant::now();
        if let Some(path) = self.rejects.as_ref().filter(|path| !path.is_dir()) {
            return Err(Error::new(Code::Arguments, format!("there is no folder {}; check --rejects", path.display())));
        }
        let (store, tables) = open::with_sources(config, strategies, &self.table).await?;
        let (table, printer) = (&tables[0], Printer { json, started });
        let keys = self.read_keys(config, table)?;
        match &self.reason {
            None => {
                let asked = (keys.count() > 0).then(|| keys.iter());
                let (log, erased) = (table.list_erasures(&store, asked).await?, table.erased_keys());
                let of_keys = keys.iter().filter(|key| erased.has(&table.layout, key)).count() as u64;
                printer.list(&log, if keys.count() > 0 { of_keys } else { erased.count() })?;
            }
            Some(reason) if self.lift => printer.lifted(keys.count(), lift(&store, table, &keys, reason).await?)?,
            Some(reason) => {
                let (folder, mut report) =
                    (self.rejects.clone().unwrap_or_else(|| "rejects".into()), Erased::default());
                let waiting = PendingImport::first_waiting(&store, table).await?;
                let ended = erase(&store, &tables, &keys, (reason, &folder), &mut report).await;
                if report.keys > 0 {
                    printer.erased(&report, &tables, &folder, waiting.as_ref(), &ended)?;
                }
                ended?;
                if waiting.is_some() && table.statics.is_some() {
                    tracing::error!(
                        "the SSTables that wait for their import may bring back these rows' static columns; erase the \
                         keys again after the import"
                    );
                    return Ok(CommandOutcome::FoundProblems);
                }
                // Most likely the keys are misspelled, or the table is the wrong one.
                let was_in_a_file = report.files.iter().any(|file| file.removed > 0);
                if report.unknown > 0 && report.unknown == report.keys && !was_in_a_file {
                    return Ok(CommandOutcome::FoundProblems);
                }
            }
        }
        Ok(CommandOutcome::Clean)
    }

    fn read_keys(&self, config: &Config, table: &Table) -> Result<KeyList> {
        let mut keys = KeyList::default();
        for parts in self.key.chunks(table.layout.key_len) {
            keys.add(Key::from_text(table, parts, Extent::Row)?.into_cells())?;
        }
        if !self.keys.is_empty() {
            let inputs = Inputs::resolve(&self.keys, &table.settings.for_list_of_keys().batch, &config.s3);
            inputs.and_then(|inputs| block_in_place(|| keys.read(table, &inputs))).map_err(|error| {
                let names = table.layout.key().iter().map(|column| &column.name).join(",");
                let form = format!("give a UTF-8 file such as keys.csv, with the header `{names}` and ISO dates");
                Error::new(error.code(), format!("{error}. No setting applies to a list of keys, though: {form}"))
            })?;
        }
        Ok(keys)
    }
}
