//! Warnings about input that is passed over and columns that get none, each given once.

use std::collections::HashSet;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::projection::fold;
use crate::error::suggest;
use crate::model::{TableName, value};

/// Input whose keys are data would otherwise fill the log, and memory.
const MOST_FIELDS: usize = 50;
const LONGEST_NAME: usize = 100;

/// How the CSV files of an input end.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum FileEnds {
    /// No such file has had a row, or each ends with a closing quote, which shows that its last value is whole.
    #[default]
    Unknown,
    /// Each of the others ends with a line break.
    LineBreak,
    /// Nothing follows the last value of the file with this name, so that value may be truncated.
    Open(String),
}

#[derive(Debug)]
pub struct Notices {
    table: TableName,
    /// The folded names of the columns that are set to `false`, whose fields are no surprise.
    unmapped: HashSet<String>,
    /// The fields that have had no use, truncated if they are long.
    fields: Mutex<HashSet<String>>,
    /// The slot and the folded name of each field that an expression reads, and whether an unused one is nearly that.
    watched: Vec<(usize, String, AtomicBool)>,
    columns: Mutex<HashSet<String>>,
    any_unused: AtomicBool,
    title: Once,
    delete_mark: Once,
    file_ends: Mutex<FileEnds>,
}

impl Notices {
    pub fn new<'a>(
        table: TableName,
        unmapped: impl Iterator<Item = &'a str>,
        watched: impl Iterator<Item = (usize, &'a str)>,
    ) -> Self {
        Self {
            table,
            unmapped: unmapped.map(fold).collect(),
            fields: Mutex::default(),
            watched: watched.map(|(slot, name)| (slot, fold(name), AtomicBool::new(false))).collect(),
            columns: Mutex::default(),
            any_unused: AtomicBool::new(false),
            title: Once::new(),
            delete_mark: Once::new(),
            file_ends: Mutex::default(),
        }
    }

    /// Notes a field that is mapped to no column, though it may have another use, such as dating its record.
    pub fn field_without_column(&self, name: &str) {
        // The key, the headers and the like fill a column only where the settings name them.
        if !name.starts_with('$') {
            self.any_unused.store(true, Ordering::Release);
        }
    }

    pub fn has_unused_fields(&self) -> bool {
        self.any_unused.load(Ordering::Acquire)
    }

    /// Whether any field so far has had no use at all.
    pub fn has_stray_fields(&self) -> bool {
        !self.fields.lock().is_empty()
    }

    pub fn unused_field(&self, name: &str) {
        self.field_without_column(name);
        let mut told = self.fields.lock();
        if told.len() >= MOST_FIELDS || !told.insert(name.chars().take(LONGEST_NAME).collect()) {
            return;
        }
        let folded = fold(name);
        for (_, watched, is_near) in self.watched.iter().filter(|_| name.len() <= LONGEST_NAME) {
            is_near.fetch_or(is_a_slip_for(watched, &folded), Ordering::Release);
        }
        if !self.unmapped.contains(&folded) {
            let more = if told.len() == MOST_FIELDS { "; further such fields are not reported" } else { "" };
            tracing::warn!("{}: the field {} is not mapped to any column{more}", self.table, value::excerpt(name));
        }
    }

    /// Whether a field that has no use is named nearly as the field of an expression's slot.
    pub fn has_near_miss(&self, slot: usize) -> bool {
        self.watched.iter().any(|(watched, _, is_near)| *watched == slot && is_near.load(Ordering::Acquire))
    }

    /// A hint with the unused field whose name is nearest, or nothing.
    pub fn suggest(&self, name: &str) -> String {
        let fields = self.fields.lock();
        let slip = fields.iter().filter(|field| is_a_slip_for(&fold(name), &fold(field))).min();
        slip.map_or_else(
            || suggest(name, fields.iter().map(String::as_str)),
            |field| format!("; did you mean `{field}`?"),
        )
    }

    pub fn title(&self, lines: usize) {
        self.title.call_once(|| {
            tracing::warn!("{}: {lines} line(s) above the header are skipped as a title", self.table);
        });
    }

    pub fn end_of_file(&self, name: &str, has_line_break: bool) {
        let mut ends = self.file_ends.lock();
        if !matches!(*ends, FileEnds::Open(_)) {
            *ends = if has_line_break { FileEnds::LineBreak } else { FileEnds::Open(name.to_owned()) };
        }
    }

    pub fn file_ends(&self) -> FileEnds {
        self.file_ends.lock().clone()
    }

    pub fn saw_delete_mark(&self) {
        self.delete_mark.call_once(|| {});
    }

    /// An export of live rows has none, so this is not an error.
    pub fn no_delete_mark(&self, field: &str) {
        self.delete_mark.call_once(|| {
            tracing::warn!(
                "{}: no field `{field}` was found for `delete-when`; a record without it is not a delete",
                self.table
            );
        });
    }

    pub fn unfilled_column(&self, column: &str, field: &str) {
        if self.columns.lock().insert(column.to_owned()) {
            tracing::warn!(
                "{}: no field `{field}` was found for the column `{column}`; the `absent` setting says what happens to \
                 that column",
                self.table
            );
        }
    }
}

/// Whether two names differ by one letter or one swap. `line1` and `line2` are two fields, and so are `x` and `y`.
fn is_a_slip_for(typed: &str, name: &str) -> bool {
    let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    typed.len() > 2 && strsim::osa_distance(typed, name) == 1 && letters(typed) != letters(name)
}
