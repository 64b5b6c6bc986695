//! A table as Cassandra merges it: the higher write time wins; on a tie a tombstone does, and then the greater value.

use std::collections::BTreeMap;

use lastword_core::model::Version;

pub type Row = [Option<u8>; 2];

/// In the order in which they win a tie.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Byte(u8),
    Null,
}

/// The cells of a row that a read shows, each with its write time.
pub type Visible = [Option<(Version, u8)>; 2];

#[derive(Debug, Clone, Copy, Default)]
struct ModelRow {
    deleted: Option<Version>,
    /// The row marker that every insert writes.
    inserted: Option<Version>,
    cells: [Option<(Version, Value)>; 2],
}

impl ModelRow {
    fn visible(&self) -> Option<Visible> {
        let shown = |cell: Option<(Version, Value)>| match cell? {
            (written, Value::Byte(byte)) if Some(written) > self.deleted => Some((written, byte)),
            _ => None,
        };
        (self.inserted > self.deleted).then(|| self.cells.map(shown))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Table(BTreeMap<u64, ModelRow>);

impl Table {
    /// A `row` that is `None` is a delete.
    pub fn write(&mut self, key: u64, row: Option<Row>, version: Version) {
        match row {
            Some(row) => self.insert(key, row.map(|byte| byte.map(Value::Byte)), version),
            None => {
                let stored = self.0.entry(key).or_default();
                stored.deleted = stored.deleted.max(Some(version));
            }
        }
    }

    /// A cell that is `None` is left alone.
    pub fn insert(&mut self, key: u64, values: [Option<Value>; 2], version: Version) {
        let stored = self.0.entry(key).or_default();
        stored.inserted = stored.inserted.max(Some(version));
        for (cell, value) in stored.cells.iter_mut().zip(values) {
            *cell = (*cell).max(value.map(|value| (version, value)));
        }
    }

    pub fn read(&self, key: u64) -> Option<Visible> {
        self.0.get(&key)?.visible()
    }

    pub fn rows(&self) -> BTreeMap<u64, Row> {
        let values = |cells: Visible| cells.map(|cell| cell.map(|(_, byte)| byte));
        self.0.iter().filter_map(|(key, stored)| Some((*key, values(stored.visible()?)))).collect()
    }

    /// The highest version of a row's tombstone, and of a null's.
    pub fn highest_tombstones(&self) -> (Option<Version>, Option<Version>) {
        let cells = self.0.values().flat_map(|stored| stored.cells).flatten();
        let nulls = cells.filter(|(_, value)| *value == Value::Null).map(|(written, _)| written);
        (self.0.values().filter_map(|stored| stored.deleted).max(), nulls.max())
    }

    /// As a compaction does once the grace period is over: every tombstone goes, with what it hides.
    pub fn purge(&mut self) {
        self.0.retain(|_, stored| {
            let Some(cells) = stored.visible() else { return false };
            stored.cells = cells.map(|cell| cell.map(|(written, byte)| (written, Value::Byte(byte))));
            stored.deleted = None;
            true
        });
    }
}
