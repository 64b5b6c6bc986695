//! `init --sample`: the settings, and if need be the table, that the first rows of a file suggest.
//!
//! Values are tested against types with the same code that converts them in a load. The finished proposal is then tried
//! on the same rows.

mod columns;
mod conventions;
mod date_field;
mod fields;
mod file_format;
mod grid;
mod marks;
mod names;
pub mod print;
mod query;
mod schema;
mod section;
mod types;

use std::sync::Arc;

use lastword_batch::input::{Inputs, first_rows};
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::bind;
use lastword_core::config::{BatchSettings, Config, FileFormat, S3Settings, TableSettings};
use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::{Mapping, Requirements};
use lastword_core::model::{Channel, TableName, TableShape};
use lastword_formats::FileOptions;

use self::file_format::SampleFiles;
use self::section::{TomlSection, text};

/// The settings of a `batch` section without which a file may not be readable.
const FILE_SETTINGS: [&str; 10] =
    ["format", "dialect", "delimiter", "header", "null", "quotes", "escapes", "line-end", "encoding", "decimal-mark"];

/// The settings, and perhaps the table, that a sample suggests.
pub struct Proposal {
    /// `CREATE TABLE`, if there is no table.
    pub cql: Option<String>,
    pub toml: String,
    /// How many rows were tried, and how many of them load with the proposal as it stands.
    pub rows: usize,
    pub loads: usize,
    /// What the user has to decide.
    pub open: Vec<String>,
}

/// Makes a proposal for one table.
pub struct Proposer<'a> {
    pub name: &'a TableName,
    /// `None` if there is no such table.
    pub shape: Option<TableShape>,
    pub config: &'a Config,
    /// The configuration as it was typed.
    pub typed: &'a toml::Table,
    pub strategies: &'a Strategies,
}

impl Proposer<'_> {
    /// Reads the file's first rows, and proposes settings for them. This blocks.
    pub fn propose(&self, file: &str) -> Result<Proposal> {
        if file == "-" || std::fs::metadata(file).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Err(Error::new(
                Code::Arguments,
                "a sample is read more than once, so it cannot be a pipe; save it first",
            ));
        }
        let declared = &self.config.tables.get(self.name).map(|table| table.batch.clone()).unwrap_or_default();
        let [mut main, mut mappings, mut batch] = <[TomlSection; 3]>::default();
        let inputs = &resolve(file, declared, &self.config.s3, &mut batch)?;
        let sample = SampleFiles { table: self.name, shape: self.shape.as_ref(), inputs, declared }.read(&mut batch)?;
        if sample.rows == 0 || sample.fields.is_empty() {
            return Err(Error::new(
                Code::BadFile,
                format!(
                    "{file} has no row that can be read; give a sample with rows, or set its `format`, `encoding` \
                 or `delimiter` in [tables.'{}'.batch]",
                    self.name
                ),
            ));
        }
        self.keep_declared(&mut batch);

        let date = date_field::propose(&sample, &mut main);
        let mark = marks::propose(&sample, &mut main);
        let shape = match &self.shape {
            Some(shape) => {
                columns::of_table(shape, &sample, date, mark, &mut mappings);
                shape.clone()
            }
            None => schema::table(self.name, &sample, date, mark, &mut mappings),
        };
        let origin =
            "Guess: the types fit the sample, and the key tells its rows apart. Use the key that the source has.";
        let sections = vec![(main, ""), (mappings, ".columns"), (batch, ".batch")];
        self.finish(sections, &shape, origin, inputs, sample.rows)
    }

    /// Prints the sections, each under its suffix, and tries them. `origin` says where a new table's types and key come
    /// from, and `sampled` how many rows are known of without the trial.
    fn finish(
        &self,
        sections: Vec<(TomlSection, &str)>,
        shape: &TableShape,
        origin: &str,
        inputs: &Inputs,
        sampled: usize,
    ) -> Result<Proposal> {
        let (table, mut top) = (format!("tables.{}", text(&self.name.to_string())), TomlSection::default());
        let printed = sections.iter().filter_map(|(section, suffix)| section.print(&format!("{table}{suffix}")));
        let body = printed.collect::<Vec<_>>().join("\n");
        let mut open: Vec<String> = sections.into_iter().flat_map(|(section, _)| section.open).collect();

        let mut trial = Trial::default();
        let fault = match self.try_out(&body, shape, inputs, &mut trial) {
            Err(error) if error.is_retryable() => return Err(error),
            tried => tried.err().map(|error| error.to_string()),
        };
        let (rows, loads) = (if trial.rows == 0 { sampled } else { trial.rows }, trial.loads);
        top.note(&format!("Check each guess. As it stands, this loads {loads} of the sample's first {rows} rows."));
        match fault.or(trial.first_reject) {
            Some(fault) if open.is_empty() => top.decide(&format!("fix the sample or the settings: {fault}"), &[]),
            Some(fault) => top.note(&format!("The first error: {fault}")),
            None => {}
        }
        open.append(&mut top.open);
        let cql = self.shape.is_none().then(|| schema::create_table(shape, origin));
        Ok(Proposal { cql, toml: format!("{}{body}", top.lines), rows, loads, open })
    }

    /// Repeats what the user has said about the files, which the trial needs too.
    fn keep_declared(&self, batch: &mut TomlSection) {
        let tables = self.typed.get("tables").and_then(toml::Value::as_table).into_iter().flatten();
        let mut own = tables.filter(|(name, _)| name.parse::<TableName>().as_ref() == Ok(self.name));
        let declared = own.next().and_then(|(_, table)| table.get("batch")?.as_table());
        for (name, value) in declared.into_iter().flatten().filter(|(name, _)| FILE_SETTINGS.contains(&name.as_str())) {
            batch.keep(name, value);
        }
    }

    /// Reads the first rows as a load would under the printed settings.
    fn try_out(&self, printed: &str, shape: &TableShape, inputs: &Inputs, trial: &mut Trial) -> Result<()> {
        let broken =
            |error: toml::de::Error| Error::new(Code::Internal, format!("the proposal is wrong: {}", error.message()));
        let document: toml::Table = printed.parse().map_err(broken)?;
        let settings: TableSettings = document["tables"][self.name.to_string()].clone().try_into().map_err(broken)?;
        if !shape.columns.iter().any(|column| column.is_key()) {
            return Err(Error::new(Code::Arguments, "the table has no key"));
        }
        let strategy = self.strategies.find(None)?;
        let layout = Arc::new(bind(shape, &settings, strategy.as_ref(), self.strategies)?);
        let requirements = Requirements { dates: true, whole_rows: strategy.needs().whole_rows };
        let mapping = Arc::new(Mapping::new(layout, &settings, Channel::Batch, requirements)?);
        first_rows(inputs, &FileOptions::new(mapping, &settings), &mut |row| {
            trial.rows += 1;
            match row.record {
                Ok(_) => trial.loads += 1,
                Err(bad) => {
                    _ = trial.first_reject.get_or_insert_with(|| format!("{}: {}", row.origin.place(), bad.reject))
                }
            }
            Ok(())
        })
    }
}

/// Hive and Redshift give their text files names that tell no format.
fn resolve(file: &str, declared: &BatchSettings, s3: &S3Settings, batch: &mut TomlSection) -> Result<Inputs> {
    let paths = [file.to_owned()];
    Inputs::resolve(&paths, declared, s3).or_else(|error| {
        let mut as_text = declared.clone();
        as_text.format.get_or_insert(FileFormat::Csv);
        let inputs = Inputs::resolve(&paths, &as_text, s3).map_err(|_| error)?;
        batch.guess("the files' names do not tell their format.", "format", &text("csv"));
        Ok(inputs)
    })
}

#[derive(Default)]
struct Trial {
    rows: usize,
    loads: usize,
    first_reject: Option<String>,
}
