//! Which columns the rows of a load's input give, and which they leave out.

use std::collections::BTreeMap;
use std::ops::BitOrAssign;

use crate::model::{Cell, Cells};

/// What some rows, none of them a delete, say about one column.
#[derive(Debug, Clone, Copy, Default)]
pub struct Seen {
    given: bool,
    left_out: bool,
}

impl Seen {
    /// Adds a row to `columns`, which has an element for each of its cells.
    pub fn note(columns: &mut [Self], cells: &Cells) {
        for (seen, cell) in columns.iter_mut().zip(cells.iter()) {
            *seen |= Self { given: cell != Cell::Unset, left_out: cell == Cell::Unset };
        }
    }

    fn is_lacking(self) -> bool {
        self.left_out && !self.given
    }
}

impl BitOrAssign for Seen {
    fn bitor_assign(&mut self, other: Self) {
        self.given |= other.given;
        self.left_out |= other.left_out;
    }
}

/// A file with a header or a schema speaks for itself, under its name. JSON leaves out what is null, so all files of
/// JSON count as one, with no name. A column is given by its place among a record's cells.
#[derive(Debug, Default)]
pub struct Presence(BTreeMap<Option<String>, Vec<Seen>>);

impl Presence {
    pub fn add(&mut self, file: Option<String>, columns: Vec<Seen>) {
        let known = self.0.entry(file).or_insert_with(|| vec![Seen::default(); columns.len()]);
        known.iter_mut().zip(columns).for_each(|(known, seen)| *known |= seen);
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(file, columns)| self.add(file, columns));
    }

    /// Whether there is a row that is not a delete.
    pub fn has_rows(&self) -> bool {
        self.is_given(0)
    }

    pub fn is_given(&self, column: usize) -> bool {
        self.0.values().any(|columns| columns[column].given)
    }

    /// Whether some rows give the column and others do not.
    pub fn has_gaps(&self, column: usize) -> bool {
        self.is_given(column) && self.0.values().any(|columns| columns[column].left_out)
    }

    /// A file that has rows, none of which gives the column.
    pub fn file_without(&self, column: usize) -> Option<&str> {
        let (file, _) = self.0.iter().find(|(_, columns)| columns[column].is_lacking())?;
        Some(file.as_deref().unwrap_or("the JSON input"))
    }
}
