//! The rows that a load is about to write.

use std::sync::Arc;

use itertools::{Either, Itertools};
use lastword_cassandra::merge::{Action, MergeRules};
use lastword_cassandra::ring::Slices;
use lastword_cassandra::store::Scanner;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::state::TableState;
use lastword_core::error::Result;

use super::destination::{KeyWrite, Portion};
use crate::compare::{MergeCounts, Plan};
use crate::stage::{Groups, Staged};

const ROWS_PER_PORTION: usize = 2048;

/// The rows to be written, with the rules and the table state that decide their outcomes.
pub struct PendingWrites {
    pub rows: PendingRows,
    pub rules: MergeRules,
    pub table_state: Arc<TableState>,
    /// The scanner that reads rows back, or `None` if they are read back by key.
    pub scanner: Option<Arc<Scanner>>,
}

impl PendingWrites {
    pub fn uncompared(staged: Staged, rules: MergeRules, table_state: Arc<TableState>) -> Self {
        Self { rows: PendingRows::Uncompared(staged), rules, table_state, scanner: None }
    }

    pub fn planned(plan: Plan, rules: MergeRules, table_state: Arc<TableState>, scanner: Option<Scanner>) -> Self {
        Self { rows: PendingRows::Planned(plan), rules, table_state, scanner: scanner.map(Arc::new) }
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

    /// The writes of some slices, in portions of about `memory` bytes at most. Reading blocks.
    pub fn portions(
        &self,
        table: &Table,
        span: &Slices,
        memory: usize,
    ) -> Result<impl Iterator<Item = Result<Portion>> + use<>> {
        let mut changes = match &self.rows {
            PendingRows::Uncompared(rows) => {
                let groups = Groups::new(rows.read(span)?, table.layout.clone(), table.whole_rows());
                Either::Left(groups.filter_ok(|group| !group.is_only_rejected()).map_ok(KeyWrite::uncompared))
            }
            PendingRows::Planned(plan) => Either::Right(plan.writes.read(span)?.map_ok(KeyWrite::planned)),
        };
        let stored_in_span = self.merge_counts(span).stored;
        Ok(std::iter::from_fn(move || next_portion(&mut changes, memory, stored_in_span).transpose()))
    }

    pub fn merge_counts(&self, span: &Slices) -> MergeCounts {
        match &self.rows {
            PendingRows::Uncompared(_) => MergeCounts::default(),
            PendingRows::Planned(plan) => plan.spans.get(span).copied().unwrap_or_default(),
        }
    }
}

fn next_portion(
    from: &mut impl Iterator<Item = Result<KeyWrite>>,
    memory: usize,
    stored_in_span: u64,
) -> Result<Option<Portion>> {
    let (mut changes, mut to_compact, mut bytes) = (Vec::new(), Vec::new(), 0);
    while changes.len() + to_compact.len() < ROWS_PER_PORTION && bytes < memory {
        let Some(change) = from.next().transpose()? else { break };
        bytes += change.bytes();
        // A key's compaction is sorted after its write, so it never lands in an earlier portion.
        match change.write.action {
            Action::Compact => to_compact.push(change.write.record),
            _ => changes.push(change),
        }
    }
    Ok((bytes > 0).then_some(Portion { changes, to_compact, stored_in_span }))
}

/// Where the rows to be written come from.
pub enum PendingRows {
    /// A plain load's rows, to be written without reading.
    Uncompared(Staged),
    Planned(Plan),
}
