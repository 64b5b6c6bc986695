//! A table as Cassandra merges it: the higher write time wins; on a tie a delete does, and then the greater value.

use std::collections::BTreeMap;

use crate::model::Version;

pub type Row = [Option<u8>; 2];

#[derive(Debug, Clone, Copy, Default)]
struct Stored {
    deleted: Option<Version>,
    /// The row marker that every insert writes.
    inserted: Option<Version>,
    cells: [Option<(Version, u8)>; 2],
}

#[derive(Debug, Clone, Default)]
pub struct Table(BTreeMap<u64, Stored>);

impl Table {
    /// A `row` that is `None` is a delete.
    pub fn write(&mut self, key: u64, row: Option<Row>, version: Version) {
        let stored = self.0.entry(key).or_default();
        let Some(row) = row else { return stored.deleted = stored.deleted.max(Some(version)) };
        stored.inserted = stored.inserted.max(Some(version));
        for (cell, value) in stored.cells.iter_mut().zip(row) {
            *cell = (*cell).max(value.map(|value| (version, value)));
        }
    }

    pub fn rows(&self) -> BTreeMap<u64, Row> {
        let visible = |stored: &Stored| {
            stored.cells.map(|cell| cell.filter(|(written, _)| Some(*written) > stored.deleted).map(|(_, value)| value))
        };
        self.0
            .iter()
            .filter(|(_, stored)| stored.inserted > stored.deleted)
            .map(|(key, row)| (*key, visible(row)))
            .collect()
    }
}
