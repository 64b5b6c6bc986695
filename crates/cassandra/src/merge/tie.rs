//! One record against the stored rows of its key, for writers that have no rank to keep it from blending with them.

use std::ops::RangeInclusive;

use super::differences;
use lastword_core::model::{Layout, Outcome, Record, StoredRow, Version};

/// The outcome of a record that is not to be sent. `rivals` are the versions against which its place is not known.
pub fn settle_tie(
    layout: &Layout,
    record: &Record,
    rivals: &RangeInclusive<Version>,
    rows: &[StoredRow],
    now: i64,
) -> Option<Outcome> {
    let is_rival = |version: Option<Version>| version.is_some_and(|version| rivals.contains(&version));
    let by_cell = layout.own.version.is_none();
    let has_rival = |row: &&StoredRow| {
        if by_cell { row.cells.iter().any(|cell| is_rival(cell.written)) } else { is_rival(row.column_version()) }
    };
    if !by_cell && rows.iter().any(|row| row.column_version() > Some(*rivals.end())) {
        return Some(Outcome::Stale);
    }
    let row = rows.iter().find(has_rival)?;

    let (removes, removed) = (record.removes(now), !by_cell && row.deleted != Some(false));
    if removes || removed {
        return Some(if removes == removed { Outcome::Unchanged } else { Outcome::Conflict });
    }
    let differing: Vec<usize> = differences(layout, record, row).map(|cell| cell.index).collect();
    let clashes = differing.iter().any(|index| !by_cell || is_rival(row.cells[*index].written));
    if differing.is_empty() { Some(Outcome::Unchanged) } else { clashes.then_some(Outcome::Conflict) }
}
