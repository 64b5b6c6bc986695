//! A row, as the caller hands it over. Values are in the bytes of Cassandra's native protocol.

use std::borrow::Cow;

/// A TTL, and the moment when it ends.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Expiry {
    /// In seconds.
    pub ttl: i32,
    /// In seconds since 1970. The format ends on 2038-01-19.
    pub at: i64,
}

/// What `USING TIMESTAMP` and `USING TTL` give to a write.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Stamp {
    /// In microseconds since 1970. It may be negative.
    pub timestamp: i64,
    pub expiry: Option<Expiry>,
}

/// One cell of a collection or user type that is not frozen.
///
/// | Type | Path | Value |
/// |---|---|---|
/// | set | the element | empty |
/// | map | the key | the value |
/// | list | [`list_path`] | the element |
/// | user type | the field's position, in two bytes | the field; one that is null has no cell |
#[derive(Clone, Debug)]
pub struct Element<'a> {
    pub path: Cow<'a, [u8]>,
    pub value: &'a [u8],
}

#[derive(Clone, Debug)]
pub enum Content<'a> {
    /// `SET c = value`, for a column of one cell.
    Value(&'a [u8]),
    /// `SET c = null`. For a multi-cell column that is the same as assigning no elements.
    Null,
    /// `DELETE c FROM`. Unlike `Null`, it also deletes elements that have the very same timestamp.
    Deleted,
    /// `SET c = {...}`, for a multi-cell column: what is older goes. The paths must rise in the order of their type.
    Elements(Vec<Element<'a>>),
}

/// A write to one column. A deletion never expires, whatever its stamp says.
#[derive(Clone, Debug)]
pub struct Cell<'a> {
    pub stamp: Stamp,
    pub content: Content<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    /// What `INSERT` writes and `UPDATE` does not: the row exists even if all its columns are null.
    pub marker: Option<Stamp>,
    /// The timestamp of a `DELETE` of the whole row. A newer row marker and newer cells outlive it.
    pub deleted_at: Option<i64>,
    /// One for each column, in the order of the schema. `None` leaves the column as it is.
    pub cells: &'a [Option<Cell<'a>>],
}

impl<'a> Row<'a> {
    /// The row marker, unless the row's own deletion covers it.
    pub(crate) fn surviving_marker(&self) -> Option<Stamp> {
        self.marker.filter(|marker| self.survives(marker))
    }

    /// The cell at a position of the schema, unless the row's own deletion covers it.
    pub(crate) fn surviving_cell(&self, position: usize) -> Option<&'a Cell<'a>> {
        self.cells.get(position)?.as_ref().filter(|cell| self.survives(&cell.stamp))
    }

    /// Whether anything but the deletion is left to write.
    pub(crate) fn has_survivors(&self) -> bool {
        self.surviving_marker().is_some() || self.cells.iter().flatten().any(|cell| self.survives(&cell.stamp))
    }

    /// Cassandra trusts that an SSTable holds nothing that a deletion in the same SSTable covers. A deletion wins a tie.
    fn survives(&self, stamp: &Stamp) -> bool {
        self.deleted_at.is_none_or(|deleted_at| stamp.timestamp > deleted_at)
    }
}

/// The path of a list's element: a `timeuuid` that rises with `position`.
///
/// The same list always gets the same paths, so to load it twice does not double it. Their times lie just after the
/// start of 2010. Cassandra dates what CQL prepends before that, and what it appends by the clock.
pub fn list_path(position: u32) -> [u8; 16] {
    /// A `timeuuid` counts tenths of a microsecond since 1582-10-15.
    const START_OF_2010: u64 = (12_219_292_800 + 1_262_304_000) * 10_000_000;
    const VERSION_1: u16 = 0x1000;
    const STANDARD_VARIANT: u8 = 0x80;

    let time = START_OF_2010 + u64::from(position);
    let mut path = [0; 16];
    path[..4].copy_from_slice(&(time as u32).to_be_bytes());
    path[4..6].copy_from_slice(&((time >> 32) as u16).to_be_bytes());
    path[6..8].copy_from_slice(&((time >> 48) as u16 | VERSION_1).to_be_bytes());
    path[8] = STANDARD_VARIANT;
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_paths_of_a_list_count_from_2010_and_carry_into_the_middle_of_the_time() {
        assert_eq!(hex::encode(list_path(0)), "9ab0c000f66811de8000000000000000");
        assert_eq!(hex::encode(list_path(u32::MAX)), "9ab0bffff66911de8000000000000000");
    }
}
