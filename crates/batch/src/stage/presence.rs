//! Which columns the rows of a load's input give, and which they leave out.

use std::collections::BTreeMap;
use std::ops::BitOrAssign;

use lastword_core::model::{Cell, Cells};

/// Whether some rows give one column, and whether some leave it out. Deletes are not counted.
#[derive(Debug, Clone, Copy, Default)]
pub struct ColumnUse {
    given: bool,
    left_out: bool,
}

impl ColumnUse {
    /// Adds a row to `columns`, which has an element for each of its cells.
    pub fn note(columns: &mut [Self], cells: &Cells) {
        for (usage, cell) in columns.iter_mut().zip(cells.iter()) {
            match cell {
                Cell::Unset => usage.left_out = true,
                Cell::Value(_) | Cell::Null => usage.given = true,
            }
        }
    }

    fn is_lacking(self) -> bool {
        self.left_out && !self.given
    }
}

impl BitOrAssign for ColumnUse {
    fn bitor_assign(&mut self, other: Self) {
        self.given |= other.given;
        self.left_out |= other.left_out;
    }
}

/// One of the input's files.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputFile {
    pub name: String,
    pub has_schema: bool,
}

/// Which columns each input file gives. A column is identified by its index among a record's cells.
#[derive(Debug, Default)]
pub struct ColumnPresence(BTreeMap<InputFile, Vec<ColumnUse>>);

impl ColumnPresence {
    pub fn add(&mut self, file: InputFile, columns: Vec<ColumnUse>) {
        let known = self.0.entry(file).or_insert_with(|| vec![ColumnUse::default(); columns.len()]);
        known.iter_mut().zip(columns).for_each(|(known, usage)| *known |= usage);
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

    /// Finds a file that has rows, none of which gives the column. JSON often omits nulls, so a JSON file does not
    /// count if another JSON file gives the column. The exception is an input that `has_stray_fields`, because one of
    /// those may be the same field under a new name.
    pub fn file_without(&self, column: usize, has_stray_fields: bool) -> Option<&str> {
        let in_other_json = self.0.iter().any(|(file, columns)| !file.has_schema && columns[column].given);
        let mut lacking = self.0.iter().filter(|(_, columns)| columns[column].is_lacking()).map(|(file, _)| file);
        lacking.find(|file| file.has_schema || has_stray_fields || !in_other_json).map(|file| file.name.as_str())
    }
}
