//! Which columns the rows of a load's input give, and which they leave out.

use std::collections::BTreeMap;
use std::ops::BitOrAssign;

use lastword_core::model::{Cell, Cells};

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
            match cell {
                Cell::Unset => seen.left_out = true,
                Cell::Value(_) | Cell::Null => seen.given = true,
            }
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

/// One of the input's files.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub name: String,
    pub has_schema: bool,
}

/// A column is given by its place among a record's cells.
#[derive(Debug, Default)]
pub struct Presence(BTreeMap<Source, Vec<Seen>>);

impl Presence {
    pub fn add(&mut self, file: Source, columns: Vec<Seen>) {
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

    /// A file that has rows, none of which gives the column. JSON leaves out what is null, so one such file among
    /// others tells nothing, unless the input `has_stray_fields`, of which one may be the field under a new name.
    pub fn file_without(&self, column: usize, has_stray_fields: bool) -> Option<&str> {
        let in_other_json = self.0.iter().any(|(file, columns)| !file.has_schema && columns[column].given);
        let mut lacking = self.0.iter().filter(|(_, columns)| columns[column].is_lacking()).map(|(file, _)| file);
        lacking.find(|file| file.has_schema || has_stray_fields || !in_other_json).map(|file| file.name.as_str())
    }
}
