//! A table as Cassandra merges it: the higher write time wins; on a tie a tombstone does, and then the greater value.

use std::collections::BTreeMap;

use lastword_core::model::{Cell, Cells, MICROS_PER_SECOND, StoredCell, StoredRow, Version};

/// Its fields are in the order in which they settle which of two cells wins.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ModelCell {
    written: Version,
    is_tombstone: bool,
    expires: Option<i64>,
    value: Vec<u8>,
}

#[derive(Debug, Default)]
struct ModelRow {
    deleted: Option<Version>,
    /// By column. `None` stands for the row marker, which every insert writes.
    cells: BTreeMap<Option<usize>, ModelCell>,
}

#[derive(Debug, Default)]
pub struct Table(BTreeMap<Vec<u8>, ModelRow>);

impl Table {
    pub fn write(&mut self, key: &[u8], column: Option<usize>, cell: Cell<'_>, written: Version, expires: Option<i64>) {
        let value = cell.value().unwrap_or_default().to_vec();
        let new = ModelCell { written, is_tombstone: cell == Cell::Null, expires, value };
        let cells = &mut self.0.entry(key.to_vec()).or_default().cells;
        if cell != Cell::Unset && cells.get(&column) < Some(&new) {
            cells.insert(column, new);
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.0.keys()
    }

    pub fn delete(&mut self, key: &[u8], version: Version) {
        let row = self.0.entry(key.to_vec()).or_default();
        row.deleted = row.deleted.max(Some(version));
    }

    pub fn read(&self, key: &[u8], columns: usize, now: i64) -> Option<StoredRow> {
        let row = self.0.get(key)?;
        let is_live = |cell: &&ModelCell| {
            !cell.is_tombstone && Some(cell.written) > row.deleted && cell.expires.is_none_or(|end| end > now)
        };
        let shown = |cell: &ModelCell| StoredCell {
            value: Some(cell.value.clone()),
            written: Some(cell.written),
            ttl: cell.expires.map(|end| (end / MICROS_PER_SECOND - now / MICROS_PER_SECOND) as i32),
        };
        row.cells.values().find(is_live)?;
        let cells = (0..columns).map(|column| row.cells.get(&Some(column)).filter(is_live).map(shown));
        let (key, cells) = (Cells::from_bytes(key.to_vec()), cells.map(Option::unwrap_or_default).collect());
        Some(StoredRow { key, cells, ..StoredRow::default() })
    }
}
