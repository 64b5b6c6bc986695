//! Warnings about input that is passed over and columns that get none, each given once.

use std::collections::HashSet;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::projection::fold;
use crate::model::{TableName, value};

/// Input whose keys are data would otherwise fill the log, and memory.
const MOST_FIELDS: usize = 50;

#[derive(Debug)]
pub struct Notices {
    table: TableName,
    /// The folded names of the columns that are set to `false`, whose fields are no surprise.
    unmapped: HashSet<String>,
    fields: Mutex<HashSet<u64>>,
    columns: Mutex<HashSet<String>>,
    any_unused: AtomicBool,
    title: Once,
    delete_mark: Once,
}

impl Notices {
    pub fn new<'a>(table: TableName, unmapped: impl Iterator<Item = &'a str>) -> Self {
        Self {
            table,
            unmapped: unmapped.map(fold).collect(),
            fields: Mutex::default(),
            columns: Mutex::default(),
            any_unused: AtomicBool::new(false),
            title: Once::new(),
            delete_mark: Once::new(),
        }
    }

    /// Notes a field that feeds no column, though it may have another use, such as dating its record.
    pub fn field_without_column(&self, name: &str) {
        // The key, the headers and the like feed a column only where the settings name them.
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
        if told.len() < MOST_FIELDS && told.insert(xxh3_64(name.as_bytes())) && !self.unmapped.contains(&fold(name)) {
            let more = if told.len() == MOST_FIELDS { "; further such fields are not reported" } else { "" };
            tracing::warn!("{}: the field {} feeds no column{more}", self.table, value::excerpt(name));
        }
    }

    pub fn title(&self, lines: usize) {
        self.title.call_once(|| {
            tracing::warn!("{}: {lines} line(s) above the header are skipped as a title", self.table);
        });
    }

    pub fn saw_delete_mark(&self) {
        self.delete_mark.call_once(|| {});
    }

    /// An export of live rows has none, so this is no fault.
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
                "{}: no field `{field}` was found to feed the column `{column}`; `absent` says what becomes of it",
                self.table
            );
        }
    }
}
