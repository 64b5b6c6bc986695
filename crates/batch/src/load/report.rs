//! What a load reports to its caller.

use std::sync::Arc;

use lastword_cassandra::merge::DateSummary;
use lastword_cassandra::write::follow::FollowerCounts;
use lastword_core::model::Outcome;

use super::sstables::SstableReport;
use super::write::WriteTotals;
use crate::compare::Samples;
use crate::rejects::RejectsReport;
use crate::stage::{StageCounts, Staged};

/// What a load has done, also when it has stopped early.
#[derive(Default)]
pub struct LoadReport {
    /// Whether the whole input was read, so that the counts mean something.
    pub staged: bool,
    /// Whether the rows were written without reading the table, so that some outcomes are not known.
    pub skips_comparison: bool,
    /// The range of the rows' dates.
    pub dates: Option<DateSummary>,
    /// The staged rows, and then those of the static columns, with which the table can be verified.
    pub input: Vec<(Staged, Arc<StageCounts>)>,
    pub totals: WriteTotals,
    /// What has become of the static columns. Their counts are of partitions.
    pub statics: Option<WriteTotals>,
    /// The rows that were sent to each follower, by its name.
    pub followers: Vec<(String, FollowerCounts)>,
    pub samples: Samples,
    pub rejected: RejectsReport,
    pub swept_file: Option<std::path::PathBuf>,
    pub sstables: Option<SstableReport>,
}

impl LoadReport {
    pub(super) fn add_statics(&mut self, Self { totals: statics, input, .. }: Self) {
        self.input.extend(input);
        self.totals.conflicts += statics.conflicts;
        self.totals.corrected += statics.corrected;
        self.statics = Some(statics);
    }

    /// Whether a key is left for which the table may be wrong.
    pub fn has_conflicts(&self) -> bool {
        [&self.totals]
            .into_iter()
            .chain(&self.statics)
            .any(|totals| totals.counts[Outcome::Conflict] > 0 || totals.conflicts.iter().next().is_some())
    }
}
