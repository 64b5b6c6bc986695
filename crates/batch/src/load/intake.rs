//! The start that a load and `verify` share: stage the input, and hold it against the guards.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tokio::task::block_in_place;

use super::fields::Arrived;
use super::guards::{self, Threshold, refuse};
use super::progress;
use crate::input::Inputs;
use crate::rejects::Rejects;
use crate::stage::{SnapshotRules, SortLimits, Stage, StageCounts, Staged};
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::fields::InputKind;
use lastword_core::config::Nulls;
use lastword_core::error::{Code, Error, Result};
use lastword_core::mapping::Mapping;
use lastword_core::model::{Channel, Date, Version};
use lastword_formats::FileOptions;

/// How much of a file with a row count is read, in bytes.
const LONGEST_COUNT: u64 = 1024;

/// How many rows the source says that it has exported.
#[derive(Debug, Clone)]
pub enum RowCount {
    Given(u64),
    InFile(PathBuf),
}

impl RowCount {
    fn read(&self) -> Result<u64> {
        let path = match self {
            Self::Given(count) => return Ok(*count),
            Self::InFile(path) => path,
        };
        let wrong = |cause: String| {
            Error::new(
                Code::Arguments,
                format!("--expect-rows takes a number, or a file that holds one, and {} {cause}", path.display()),
            )
        };
        let mut text = String::new();
        let read = File::open(path).and_then(|file| file.take(LONGEST_COUNT).read_to_string(&mut text));
        read.map_err(|error| wrong(format!("cannot be read: {error}")))?;
        text.trim_start_matches('\u{feff}').trim().parse().map_err(|_| wrong("holds something else".into()))
    }
}

pub struct StagingOptions {
    /// Whether the input is said to have every key, so that the absence of one will be acted on.
    pub whole: bool,
    pub expect_rows: Option<RowCount>,
    pub max_rejects: Threshold,
    pub rejects_dir: PathBuf,
    pub limits: SortLimits,
}

/// Where a user finds the rejected rows.
#[derive(Debug, Default)]
pub struct RejectsReport {
    pub file: Option<PathBuf>,
    /// The messages of the first few.
    pub first: Vec<String>,
}

pub struct Staging<'a> {
    table: &'a Table,
    options: &'a StagingOptions,
    pub rejects: Arc<Rejects>,
    /// That by which the input was staged.
    mapping: OnceLock<Arc<Mapping>>,
}

impl<'a> Staging<'a> {
    pub fn new(table: &'a Table, options: &'a StagingOptions) -> Self {
        Self {
            table,
            options,
            rejects: Arc::new(Rejects::new(&options.rejects_dir, &table.name)),
            mapping: OnceLock::new(),
        }
    }

    /// The cut of an input that is to be compared with the table, however long ago that was.
    pub fn cut(&self, time: i64) -> Result<Version> {
        guards::time(time)?;
        Ok(self.table.ticks.cut(Date::from_micros(time)))
    }

    /// Stages the rows of some slices. A snapshot has a `cut`, and needs no dates of its own.
    pub fn stage(&self, inputs: &Inputs, own: Slices, cut: Option<Version>) -> Result<(Staged, StageCounts)> {
        let Self { table, options, rejects, .. } = self;
        let mapping = table.load_mapping(cut.is_some(), options.whole)?;
        let mapping = self.mapping.get_or_init(|| mapping);
        let stage = Stage {
            layout: &table.layout,
            files: &FileOptions::new(mapping.clone(), &table.settings),
            limits: &options.limits,
            own,
            version: cut.filter(|_| table.mode.uses_dates() && !table.is_dated(Channel::Batch)),
            keep_rejected_keys: cut.is_some(),
            rejects,
            progress: &progress::bytes("reading", inputs.total_bytes()),
        };
        block_in_place(|| {
            let expected = options.expect_rows.as_ref().map(RowCount::read).transpose()?;
            let (sorted, mut tally) = stage.run(inputs)?;
            tally.expected = expected;
            if cut.is_none() {
                return Ok((sorted, tally));
            }
            // Spark and BigQuery leave a null out of their JSON.
            let clears = options.whole && table.settings.nulls == Nulls::Clear;
            let nulls =
                mapping.mapped_columns().map(|fed| fed.place).filter(|place| clears && tally.presence.has_gaps(*place));
            Ok((sorted.into_snapshot(SnapshotRules::new(nulls.collect(), &tally)), tally))
        })
    }

    /// Holds the staged input against the guards. Writes nothing.
    pub async fn check(&self, store: &Store, tally: &StageCounts) -> Result<()> {
        self.check_counts(tally)?;
        let Some(arrived) = self.arrived(tally) else { return Ok(()) };
        arrived.check(store).await
    }

    /// Notes the input's fields, which later loads must then have too.
    pub async fn record_fields(&self, store: &Store, tally: &StageCounts) -> Result<()> {
        let Some(arrived) = self.arrived(tally) else { return Ok(()) };
        arrived.record(store).await
    }

    fn arrived<'b>(&'b self, tally: &'b StageCounts) -> Option<Arrived<'b>> {
        let kind = if self.options.whole { InputKind::Whole } else { InputKind::Changes };
        Some(Arrived { table: self.table, mapping: self.mapping.get()?, presence: &tally.presence, kind })
    }

    fn check_counts(&self, tally: &StageCounts) -> Result<()> {
        let (read, own, rejected) = (tally.read, tally.own(), self.rejects.count());
        self.rejects.sync()?;
        if let Some(expected) = tally.expected.filter(|expected| *expected != read) {
            let cause = format!("the input has {read} rows, but --expect-rows is {expected}");
            return Err(refuse(&cause, "Check that the export is whole"));
        }
        if read == 0 && tally.expected.is_none() {
            tracing::warn!("the input has no rows; --expect-rows would catch an export that has failed");
        }
        let budget = self.options.max_rejects;
        if !budget.allows(rejected, own) {
            let cause = format!("{rejected} of {own} rows are rejected, and --max-rejects is {budget}");
            return Err(refuse(&cause, "Mend the rows or the settings, or raise --max-rejects to go on without them"));
        }
        if self.options.whole && tally.keyless > 0 {
            let cause = format!(
                "the key cannot be read in {} of the rejected rows, so any stored row may be theirs",
                tally.keyless
            );
            return Err(refuse(&cause, "Mend them, or leave out --sweep (for verify, --whole)"));
        }
        Ok(())
    }

    /// Makes the file of rejects durable.
    pub fn rejected(&self) -> Result<RejectsReport> {
        Ok(RejectsReport { file: self.rejects.sync()?, first: self.rejects.first() })
    }
}
