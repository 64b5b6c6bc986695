//! Arguments that several commands share.

use std::path::PathBuf;

use bytesize::ByteSize;
use lastword_batch::load::{RowCount, StagingOptions, Threshold};
use lastword_batch::stage::SortLimits;
use lastword_core::error::Result;
use lastword_core::model::{Datum, Precision, TableName, Ticks, TimeFormat, time};

use super::logging::LogArgs;

pub const EXIT_CODES: &str = "\
Exit codes:
  0  done
  1  a difference or a problem was found
  2  wrong usage or configuration
  3  refused by a safety check; nothing was written
  4  could not finish; safe to run again";

pub const DEFAULT_CONFIG: &str = "lastword.toml";

const LEAST_MEMORY: ByteSize = ByteSize::mib(1);

#[derive(clap::Args)]
pub struct CommonArgs {
    /// The configuration file
    #[arg(long, global = true, value_name = "FILE", default_value = DEFAULT_CONFIG)]
    #[arg(env = unless_empty("LASTWORD_CONFIG"), hide_env_values = true)]
    pub config: PathBuf,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub logging: LogArgs,
}

/// The name of an environment variable, for clap. One that is empty counts as unset.
pub fn unless_empty(variable: &'static str) -> Option<&'static str> {
    std::env::var_os(variable).is_none_or(|value| !value.is_empty()).then_some(variable)
}

/// How input is staged and checked.
#[derive(clap::Args)]
pub struct StagingArgs {
    /// Stop unless the input has exactly this many rows; give a number, or a file that holds the number
    #[arg(long, value_name = "N|FILE", value_parser = row_count)]
    expect_rows: Option<RowCount>,
    /// Stop if more than this number or percentage of rows are rejected
    #[arg(long, value_name = "N|P%", default_value = "0")]
    max_rejects: Threshold,
    /// The folder in which to save rejected rows, and the rows that a load's --sweep deletes
    #[arg(long, value_name = "DIR", default_value = "rejects")]
    rejects: PathBuf,
    #[command(flatten)]
    pub sorting: SortArgs,
}

/// The room in which rows are sorted.
#[derive(clap::Args)]
pub struct SortArgs {
    /// The memory for sorting and buffering rows; the rest goes to disk
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = memory)]
    memory: usize,
    /// The folder for temporary copies of the input's rows [default: the system's temporary folder]
    #[arg(long, value_name = "DIR")]
    stage_dir: Option<PathBuf>,
}

impl SortArgs {
    pub fn limits(&self) -> SortLimits {
        SortLimits { memory: self.memory, dir: self.stage_dir.clone().unwrap_or_else(std::env::temp_dir) }
    }
}

impl StagingArgs {
    pub fn options(&self, whole: bool) -> StagingOptions {
        StagingOptions {
            whole,
            expect_rows: self.expect_rows.clone(),
            max_rejects: self.max_rejects,
            rejects_dir: self.rejects.clone(),
            limits: self.sorting.limits(),
        }
    }
}

fn row_count(text: &str) -> Result<RowCount, &'static str> {
    match text.trim().parse() {
        Ok(count) => Ok(RowCount::Given(count)),
        Err(_) if text.trim().is_empty() || text.parse::<f64>().is_ok() => {
            Err("expected a number of rows, or a file that holds one")
        }
        Err(_) => Ok(RowCount::InFile(text.into())),
    }
}

fn memory(text: &str) -> Result<usize, &'static str> {
    let size = text.parse::<ByteSize>().ok().filter(|size| *size >= LEAST_MEMORY);
    size.and_then(|size| size.as_u64().try_into().ok()).ok_or("expected a size of 1MiB or more, such as 256MiB")
}

/// One column of a key, with its value.
pub fn key_part(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected COLUMN=VALUE, such as id=1")
}

/// A time with its zone, in microseconds since 1970.
pub fn instant(text: &str) -> Result<i64, &'static str> {
    let ticks = Ticks { precision: Precision::Us, timezone: chrono_tz::UTC };
    time::record_date(&Datum::Text(text.into()), &TimeFormat::default(), ticks)
        .map_err(|_| "expected a time with its zone, such as 2024-03-01T02:00:00Z")
}

/// Chooses one of a table's other sources.
#[derive(clap::Args)]
pub struct SourceArg {
    /// Use this one of the table's `sources` instead of its main source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

impl SourceArg {
    pub fn of(&self, table: &TableName) -> TableName {
        self.source.as_ref().map_or_else(|| table.clone(), |source| table.with_source(source))
    }
}
