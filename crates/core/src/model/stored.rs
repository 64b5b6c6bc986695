//! A row as Cassandra holds it.

use super::{Cell, Cells, Channel, Version};
use super::{MICROS_PER_SECOND, Record};

/// One stored cell of a mapped column.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StoredCell {
    pub value: Option<Vec<u8>>,
    /// The write time; a null has none.
    pub written: Option<Version>,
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
    pub version: Option<i64>,
    /// The deleted column; null once the row has expired.
    pub deleted: Option<bool>,
    /// The channel column.
    pub channel: Option<Channel>,
}

impl StoredRow {
    /// The highest write time of the mapped cells; `None` if they are all null.
    pub fn last_written(&self) -> Option<i64> {
        self.newest_cell().map(Version::micros)
    }

    /// [`StoredRow::last_written`] in the engine's type. Strategies see plain numbers.
    #[doc(hidden)]
    pub fn newest_cell(&self) -> Option<Version> {
        self.cells.iter().filter_map(|cell| cell.written).max()
    }

    /// The version column in the engine's type.
    #[doc(hidden)]
    pub fn column_version(&self) -> Option<Version> {
        self.version.map(Version::from_micros)
    }

    /// About how much memory the row takes.
    #[doc(hidden)]
    pub fn bytes(&self) -> usize {
        let cells = self.cells.iter().map(|cell| size_of::<StoredCell>() + cell.value.as_ref().map_or(0, Vec::len));
        size_of::<Self>() + self.key.as_bytes().len() + cells.sum::<usize>()
    }

    /// When the last of its cells expires, if they show that.
    #[doc(hidden)]
    pub fn expires(&self, now: i64) -> Option<i64> {
        self.cells.iter().filter_map(|cell| cell.ttl).max().map(|left| now + i64::from(left) * MICROS_PER_SECOND)
    }

    /// The record that would make this row.
    #[doc(hidden)]
    pub fn to_record(&self, version: Option<Version>, now: i64) -> Record {
        let version = version.unwrap_or(Version::UNDATED);
        Record { version, expires: self.expires(now), ..Record::of_key(self.content().collect(), false) }
    }

    /// The row as the cells of a record.
    #[doc(hidden)]
    pub fn content(&self) -> impl Iterator<Item = Cell<'_>> {
        self.key.iter().chain(self.cells.iter().map(|cell| cell.value.as_deref().map_or(Cell::Null, Cell::Value)))
    }
}
