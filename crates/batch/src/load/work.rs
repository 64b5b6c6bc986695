//! The rows that a load is about to write.

use std::sync::Arc;

use lastword_cassandra::merge::MergeRules;
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::Scanner;
use lastword_cassandra::table::state::TableState;

use crate::compare::{MergeCounts, Plan};
use crate::stage::Staged;

/// The rows to be written, with the rules and the table state that decide their outcomes.
pub struct PendingWrites {
    pub rows: PendingRows,
    pub rules: MergeRules,
    pub table_state: Arc<TableState>,
    /// The scanner that reads rows back, or `None` if they are read back by key.
    pub scanner: Option<Scanner>,
}

impl PendingWrites {
    pub fn uncompared(staged: Staged, rules: MergeRules, table_state: Arc<TableState>) -> Self {
        Self { rows: PendingRows::Uncompared(staged), rules, table_state, scanner: None }
    }

    pub fn planned(plan: Plan, rules: MergeRules, table_state: Arc<TableState>, scanner: Option<Scanner>) -> Self {
        Self { rows: PendingRows::Planned(plan), rules, table_state, scanner }
    }

    pub fn skips_comparison(&self) -> bool {
        matches!(self.rows, PendingRows::Uncompared(_))
    }

    pub fn entries(&self) -> u64 {
        match &self.rows {
            PendingRows::Uncompared(rows) => rows.entries(),
            PendingRows::Planned(plan) => plan.writes.entries,
        }
    }

    pub fn merge_counts(&self, span: &Slices) -> MergeCounts {
        match &self.rows {
            PendingRows::Uncompared(_) => MergeCounts::default(),
            PendingRows::Planned(plan) => plan.spans.get(span).copied().unwrap_or_default(),
        }
    }
}

/// Where the rows to be written come from.
pub enum PendingRows {
    /// A plain load's rows, to be written without reading.
    Uncompared(Staged),
    Planned(Plan),
}
