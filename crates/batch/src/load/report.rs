//! What a load reports to its caller.

use super::write::WriteTotals;
use crate::compare::Samples;
use crate::rejects::RejectsReport;

/// What a load has done, also when it has stopped early.
#[derive(Debug, Default)]
pub struct LoadReport {
    /// Whether the whole input was read, so that the counts mean something.
    pub staged: bool,
    /// Whether the rows were written without reading the table, so that some outcomes are not known.
    pub skips_comparison: bool,
    pub totals: WriteTotals,
    pub samples: Samples,
    pub rejected: RejectsReport,
    pub swept_file: Option<std::path::PathBuf>,
}
