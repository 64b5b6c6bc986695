//! A load or an export that has flags in place of a configuration file.
//!
//! Flags and a file are never mixed. A file may say what deletes a row, when it expires or which field fills a column,
//! and a load that did not know that would write wrong rows under right versions.

use std::path::Path;
use std::sync::Arc;

use lastword_cassandra::store::Store;
use lastword_cassandra::table::history::LoadRecord;
use lastword_cassandra::table::{Table, contract};
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;

use super::args::{CommonArgs, DEFAULT_CONFIG};

#[derive(clap::Args)]
pub struct OneOffArgs {
    /// Connect to this Cassandra node instead of using a configuration file; may be repeated
    #[arg(long = "host", value_name = "HOST:PORT")]
    hosts: Vec<String>,
    /// With --host: the field that says when the source changed a record
    #[arg(long, value_name = "FIELD", requires = "hosts")]
    modified: Option<String>,
}

impl OneOffArgs {
    pub fn is_given(&self) -> bool {
        !self.hosts.is_empty()
    }

    /// The settings of the flags, or else those of the file.
    pub fn config(&self, common: &CommonArgs, tables: &[TableName]) -> Result<Config> {
        let file = &common.config;
        if !self.is_given() {
            return Config::load(file);
        }
        if file != Path::new(DEFAULT_CONFIG) || file.exists() {
            let message = format!(
                "--host takes the place of a configuration, and {} is one; leave out --host and --modified, or run \
                 this with no --config, no LASTWORD_CONFIG and no {DEFAULT_CONFIG} in the folder",
                file.display()
            );
            return Err(Error::new(Code::Arguments, message));
        }
        Config::without_file(&self.hosts, tables, self.modified.as_deref())
    }

    /// Fails if the flags date no record of a load whose export time is `time`.
    pub fn check_dated(&self, time: Option<i64>) -> Result<()> {
        if self.is_given() && self.modified.is_none() && time.is_none() {
            let remedy = "name its field with --modified FIELD, or date the whole file with --as-of";
            return Err(Error::new(Code::Arguments, format!("a load needs each record's date; {remedy}")));
        }
        Ok(())
    }

    /// Fails if the flags are to load a table that a configuration file governs. A contract holds only the settings
    /// that make versions, so to agree with it is not enough.
    pub async fn check_may_write(&self, store: &Store, tables: &[Arc<Table>]) -> Result<()> {
        if !self.is_given() {
            return Ok(());
        }
        for table in tables {
            let Some(recorded) = contract::stored(store, table).await? else { continue };
            let last_load = LoadRecord::latest(store, &table.name, 1).await?.pop();
            if recorded.has_stream() || !last_load.is_some_and(|load| load.is_one_off) {
                let message = format!(
                    "table {}: it has a contract, and was not last loaded with --host, so it may have settings that \
                     flags cannot give, such as `delete-when`, `ttl` or `columns`; load it with its configuration file",
                    table.name
                );
                return Err(Error::new(Code::Contract, message));
            }
        }
        Ok(())
    }
}
