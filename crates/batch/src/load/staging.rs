//! The first step of both a load and `verify`: stage the input, and check it against the guards.

use std::sync::{Arc, OnceLock};

use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::fields::InputKind;
use lastword_core::config::Nulls;
use lastword_core::error::Result;
use lastword_core::mapping::Mapping;
use lastword_core::model::{Channel, Date, Version};
use lastword_formats::FileOptions;
use tokio::task::block_in_place;

use super::fields::InputFields;
use super::guards::{self, refuse};
use super::options::StagingOptions;
use super::progress;
use super::row_count::RowCount;
use crate::input::Inputs;
use crate::rejects::Rejects;
use crate::stage::{SnapshotRules, Stage, StageCounts, Staged};

/// Stages one input, and collects its rejected rows.
pub struct Staging<'a> {
    table: &'a Table,
    options: &'a StagingOptions,
    pub rejects: Arc<Rejects>,
    /// The mapping with which the input was staged.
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

    /// Checks a snapshot's time, and returns its cut: the highest version that the snapshot covers.
    pub fn cut(&self, time: i64) -> Result<Version> {
        guards::check_time(time)?;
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
            let (sorted, mut stage_counts) = stage.run(inputs)?;
            stage_counts.expected = expected;
            if cut.is_none() {
                return Ok((sorted, stage_counts));
            }
            // Spark and BigQuery leave a null out of their JSON.
            let clears = options.whole && table.settings.nulls == Nulls::Clear;
            let nulls = mapping
                .mapped_columns()
                .map(|mapped| mapped.place)
                .filter(|place| clears && stage_counts.presence.has_gaps(*place));
            Ok((sorted.into_snapshot(SnapshotRules::new(nulls.collect(), &stage_counts)), stage_counts))
        })
    }

    /// Checks the staged input against the guards. Nothing is written.
    pub async fn check(&self, store: &Store, stage_counts: &StageCounts) -> Result<()> {
        self.check_counts(stage_counts)?;
        let Some(input_fields) = self.input_fields(stage_counts) else { return Ok(()) };
        input_fields.check(store).await
    }

    /// Notes the input's fields, which later loads must then have too.
    pub async fn record_fields(&self, store: &Store, stage_counts: &StageCounts) -> Result<()> {
        let Some(input_fields) = self.input_fields(stage_counts) else { return Ok(()) };
        input_fields.record(store).await
    }

    fn input_fields<'b>(&'b self, stage_counts: &'b StageCounts) -> Option<InputFields<'b>> {
        let kind = if self.options.whole { InputKind::Whole } else { InputKind::Changes };
        Some(InputFields { table: self.table, mapping: self.mapping.get()?, presence: &stage_counts.presence, kind })
    }

    fn check_counts(&self, stage_counts: &StageCounts) -> Result<()> {
        let (read, own, rejected) = (stage_counts.read, stage_counts.own(), self.rejects.count());
        self.rejects.sync()?;
        if let Some(expected) = stage_counts.expected.filter(|expected| *expected != read) {
            let cause = format!("the input has {read} rows, but --expect-rows is {expected}");
            return Err(refuse(&cause, "Check that the export is whole"));
        }
        if read == 0 && stage_counts.expected.is_none() {
            tracing::warn!("the input has no rows; --expect-rows would catch an export that has failed");
        }
        let threshold = self.options.max_rejects;
        if !threshold.allows(rejected, own) {
            let cause = format!("{rejected} of {own} rows are rejected, and --max-rejects is {threshold}");
            return Err(refuse(&cause, "Mend the rows or the settings, or raise --max-rejects to go on without them"));
        }
        if self.options.whole && stage_counts.keyless > 0 {
            let cause = format!(
                "the key cannot be read in {} of the rejected rows, so any stored row may be theirs",
                stage_counts.keyless
            );
            return Err(refuse(&cause, "Mend them, or leave out --sweep (for verify, --whole)"));
        }
        Ok(())
    }
}
