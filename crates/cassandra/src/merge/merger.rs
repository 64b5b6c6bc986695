//! Merges records that are not part of a load, such as those of a service or a replay, by the rules of a plain load.

use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Record, now};

use super::PlannedWrite;
use super::read_back::{FinalResult, ReadBack};
use super::{Action, Decision, MergeRules, WinningRow, spare_newer_collections};
use crate::store::{Store, token};
use crate::table::Table;
use crate::table::state::{RangeState, TableState};
use crate::write::Writer;

/// Reads the stored row of each record, decides, and writes.
pub struct RecordMerger<'a> {
    pub store: &'a Store,
    pub table: &'a Table,
    pub rules: MergeRules,
    pub table_state: &'a TableState,
}

impl RecordMerger<'_> {
    /// Reads the record's stored row and decides. Returns the record as it is to be written, with the decision.
    pub async fn decide(&self, mut record: Record) -> Result<(Record, Decision)> {
        let Table { layout, mode, .. } = self.table;
        // Whatever is stored, the writer settles it.
        if self.table.erased_keys().has(layout, &record.cells) {
            let decision = Decision::Do(Action::Write, record.version);
            return Ok((record, decision));
        }
        let rows = self.store.rows(layout, &record.cells).await?;
        let (stored, state) =
            (WinningRow::of(self.table, &rows), self.table_state.of_token(token(layout, &record.cells)));
        let rules = self
            .rules
            .with_state(RangeState { has_tied_delete: self.table_state.has_tied_delete(layout, &record), ..state });
        let decision = match rules.decide(layout, &record, stored, now()) {
            // Another writer may store a record of the same date between our read and our write, so the row is read
            // back.
            Decision::Do(Action::Write | Action::Refresh, at) if mode.commutes() && !record.delete => {
                Decision::Do(Action::WriteAndCheck, at)
            }
            decision => decision,
        };
        if let Some(stored) = stored.filter(|_| mode.has_cell_versions()) {
            spare_newer_collections(layout, &mut record, stored.row);
        }
        Ok((record, decision))
    }

    /// Carries out the decisions, and returns their results in the same order.
    pub async fn write(&self, writer: &Writer, decided: Vec<(Record, Decision)>) -> Result<Vec<FinalResult>> {
        let Self { store, table, rules, table_state } = self;
        let (mut writes, mut known_results) = (Vec::new(), Vec::new());
        for (record, decision) in decided {
            known_results.push(match decision {
                Decision::Leave(outcome) => Some(FinalResult::is(Ok(outcome))),
                Decision::Conflict(conflict) => Some(FinalResult::conflict(conflict)),
                Decision::Do(action, version) => {
                    let (token, record) = (token(&table.layout, &record.cells), Record { version, ..record });
                    writes.push(PlannedWrite { token, action, record });
                    None
                }
            });
        }
        let results = writer.write(writes.iter().map(|write| write.record.clone()).collect()).await?;
        let read_back = ReadBack { store, table, writer, rules, table_state, scanner: None };
        let mut written = read_back.final_results(&writes.iter().collect_vec(), results).await?.into_iter();
        // The gaps among the known results are those of the writes, in order.
        Ok(known_results.into_iter().filter_map(|known| known.or_else(|| written.next())).collect())
    }
}
