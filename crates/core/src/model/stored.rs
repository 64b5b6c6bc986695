//! A row as Cassandra holds it.

use super::{Cell, Cells, Channel, Version};

/// One stored cell of a mapped column.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StoredCell {
    pub value: Option<Vec<u8>>,
    /// The write time; a null has none.
    pub written: Option<i64>,
    /// The seconds left to live. A scan reads it only if asked to.
    pub ttl: Option<i32>,
}

/// One stored row, with whichever of lastword's own columns its table has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StoredRow {
    #[doc(hidden)]
    pub key: Cells,
    /// One for each mapped column that is not part of the key.
    #[doc(hidden)]
    pub cells: Vec<StoredCell>,
    /// The version column.
    pub version: Option<Version>,
    /// The deleted column; null once the row has expired.
    pub deleted: Option<bool>,
    /// The channel column.
    pub channel: Option<Channel>,
}

impl StoredRow {
    /// The highest write time of the mapped cells; `None` if they are all null.
    pub fn last_written(&self) -> Option<i64> {
        self.cells.iter().filter_map(|cell| cell.written).max()
    }

    /// About how much memory the row takes.
    #[doc(hidden)]
    pub fn bytes(&self) -> usize {
        let cells = self.cells.iter().map(|cell| size_of::<StoredCell>() + cell.value.as_ref().map_or(0, Vec::len));
        size_of::<Self>() + self.key.as_bytes().len() + cells.sum::<usize>()
    }

    /// The row as the cells of a record.
    #[doc(hidden)]
    pub fn content(&self) -> impl Iterator<Item = Cell<'_>> {
        self.key.iter().chain(self.cells.iter().map(|cell| cell.value.as_deref().map_or(Cell::Null, Cell::Value)))
    }
}
