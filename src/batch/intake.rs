//! The start that a load and `verify` share: stage the input, and hold it against the guards.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::task::block_in_place;

use super::guards::{self, Budget, refuse};
use super::progress;
use crate::error::Result;
use crate::format::Inputs;
use crate::model::{Channel, Version};
use crate::stage::{Rejects, Room, Slices, Sorted, Stage, Tally};
use crate::table::Table;

pub struct IntakeOptions {
    pub expect_rows: Option<u64>,
    pub max_rejects: Budget,
    pub rejects_dir: PathBuf,
    pub room: Room,
}

/// Where a user finds the rejected rows.
#[derive(Debug, Default)]
pub struct Rejected {
    pub file: Option<PathBuf>,
    /// The messages of the first few.
    pub first: Vec<String>,
}

pub struct Intake<'a> {
    table: &'a Table,
    options: &'a IntakeOptions,
    pub rejects: Arc<Rejects>,
}

impl<'a> Intake<'a> {
    pub fn new(table: &'a Table, options: &'a IntakeOptions) -> Self {
        Self { table, options, rejects: Arc::new(Rejects::new(&options.rejects_dir, &table.name)) }
    }

    /// The cut of an input that is to be compared with the table, however long ago that was.
    pub fn cut(&self, time: i64) -> Result<Version> {
        guards::time(self.table, time, true)?;
        Ok(self.table.settings.ticks().cut(time))
    }

    /// Stages the rows of some slices. A snapshot has a `cut`, and needs no dates of its own.
    pub fn stage(&self, inputs: &Inputs, own: Slices, cut: Option<Version>) -> Result<(Sorted, Tally)> {
        let Self { table, options, rejects } = self;
        let mapping = if cut.is_some() { table.snapshot_mapping() } else { table.mapping(Channel::Batch) }?;
        let stage = Stage {
            layout: &table.layout,
            mapping: &mapping,
            room: &options.room,
            own,
            version: cut.filter(|_| table.needs.dates && !table.is_dated(Channel::Batch)),
            keep_rejected_keys: cut.is_some(),
            rejects,
            progress: &progress::bytes("reading", inputs.total_bytes()),
        };
        block_in_place(|| stage.run(inputs))
    }

    /// `whole` says that a key's absence from the input will be acted on.
    pub fn check(&self, tally: &Tally, whole: bool) -> Result<()> {
        let (read, own, rejected) = (tally.read, tally.own(), self.rejects.count());
        self.rejects.sync()?;
        if let Some(expected) = self.options.expect_rows.filter(|expected| *expected != read) {
            let cause = format!("the input has {read} rows, but --expect-rows is {expected}");
            return Err(refuse(&cause, "Check that the export is whole"));
        }
        if read == 0 && self.options.expect_rows.is_none() {
            tracing::warn!("the input has no rows; --expect-rows would catch an export that has failed");
        }
        let budget = self.options.max_rejects;
        if !budget.allows(rejected, own) {
            let cause = format!("{rejected} of {own} rows are rejected, and --max-rejects is {budget}");
            return Err(refuse(&cause, "Mend the rows or the settings, or raise --max-rejects to go on without them"));
        }
        if whole && tally.keyless > 0 {
            let cause = format!(
                "the key cannot be read in {} of the rejected rows, so any stored row may be theirs",
                tally.keyless
            );
            return Err(refuse(&cause, "Mend them, or leave out --sweep (for verify, --whole)"));
        }
        Ok(())
    }

    /// Makes the file of rejects durable.
    pub fn rejected(&self) -> Result<Rejected> {
        Ok(Rejected { file: self.rejects.sync()?, first: self.rejects.first() })
    }
}
