//! Compares the content of a record with that of a stored row.

use lastword_core::model::{Cell, Layout, Record, StoredRow, value};

/// A column in which a record differs from a stored row.
#[derive(Debug, Clone, Copy)]
pub struct Difference<'a> {
    /// The column's index among the non-key columns.
    pub index: usize,
    pub file: Option<&'a [u8]>,
    pub stored: Option<&'a [u8]>,
}

/// The columns that a record sets to something other than the row has.
pub fn differences<'a>(
    layout: &'a Layout,
    record: &'a Record,
    row: &'a StoredRow,
) -> impl Iterator<Item = Difference<'a>> {
    let cells = record.cells.iter().skip(layout.key_len).zip(&row.cells).zip(layout.data()).enumerate();
    cells.filter_map(|(index, ((cell, stored), column))| {
        let (file, stored) = (cell.value(), stored.value.as_deref());
        (cell != Cell::Unset && !value::same(file, stored, &column.cql_type)).then_some(Difference {
            index,
            file,
            stored,
        })
    })
}
