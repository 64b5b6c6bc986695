//! A change to one row, with its values already in CQL's wire form.

use serde::{Deserialize, Serialize};

use super::{MICROS_PER_SECOND, Version};

/// The way by which a record arrived.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// A file row.
    Batch,
    /// A Kafka message.
    Stream,
}

/// What a record says about one column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cell<'a> {
    /// A value in CQL's wire form.
    Value(&'a [u8]),
    /// Clear the cell.
    Null,
    /// Leave the cell alone.
    Unset,
}

impl<'a> Cell<'a> {
    pub fn value(self) -> Option<&'a [u8]> {
        match self {
            Self::Value(bytes) => Some(bytes),
            Self::Null | Self::Unset => None,
        }
    }
}

const NULL: i32 = -1;
const UNSET: i32 = -2;

/// Cells in one buffer, each a big-endian length and its bytes, as CQL sends bound values.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Cells(Vec<u8>);

impl Cells {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Takes back what [`Cells::as_bytes`] gave.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn push(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Value(bytes) => {
                self.0.extend_from_slice(&(bytes.len() as i32).to_be_bytes());
                self.0.extend_from_slice(bytes);
            }
            Cell::Null => self.0.extend_from_slice(&NULL.to_be_bytes()),
            Cell::Unset => self.0.extend_from_slice(&UNSET.to_be_bytes()),
        }
    }

    /// Lets `write` append a value in place. It becomes a cell only if `write` answers `Ok(true)`.
    #[inline]
    pub fn push_with<E>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<bool, E>) -> Result<bool, E> {
        let start = self.0.len();
        self.0.extend_from_slice(&[0; 4]);
        let written = write(&mut self.0);
        if matches!(written, Ok(true)) {
            let length = (self.0.len() - start - 4) as i32;
            self.0[start..start + 4].copy_from_slice(&length.to_be_bytes());
        } else {
            self.0.truncate(start);
        }
        written
    }

    pub fn iter(&self) -> impl Iterator<Item = Cell<'_>> + Clone {
        Self::read(&self.0)
    }

    /// The cells of bytes that [`Cells::as_bytes`] or [`Cells::prefix`] gave.
    pub fn read(mut rest: &[u8]) -> impl Iterator<Item = Cell<'_>> + Clone {
        std::iter::from_fn(move || {
            let (length, tail) = rest.split_first_chunk()?;
            let length = i32::from_be_bytes(*length);
            let (bytes, tail) = tail.split_at_checked(length.max(0) as usize)?;
            rest = tail;
            Some(match length {
                NULL => Cell::Null,
                UNSET => Cell::Unset,
                _ => Cell::Value(bytes),
            })
        })
    }

    /// The bytes of the first `count` cells.
    pub fn prefix(&self, count: usize) -> &[u8] {
        let length = self.iter().take(count).map(|cell| 4 + cell.value().map_or(0, <[u8]>::len)).sum();
        &self.0[..length]
    }
}

impl<'a> FromIterator<Cell<'a>> for Cells {
    fn from_iter<I: IntoIterator<Item = Cell<'a>>>(cells: I) -> Self {
        let mut all = Self::default();
        cells.into_iter().for_each(|cell| all.push(cell));
        all
    }
}

/// How far from its record's expiry a row may vanish.
const EXPIRY_SLACK: i64 = 3 * MICROS_PER_SECOND;

/// One change to one row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    /// [`Version::UNDATED`] where the record has no date.
    pub version: Version,
    pub channel: Channel,
    pub delete: bool,
    /// Whether it is a delete only because it fails `where`.
    pub fails_filter: bool,
    /// Whether its version is also its time of arrival, under a strategy that writes at that time.
    pub is_backdated: bool,
    /// When the row expires, in microseconds since 1970.
    pub expires: Option<i64>,
    /// One cell for each column of the table's layout; a delete has only the key's.
    pub cells: Cells,
    /// What it says of its partition's static columns: a record of the layout's `statics`, with a version of its own.
    pub statics: Option<Box<Self>>,
}

impl Record {
    /// A load's record with no date, for the key at the start of `cells`.
    pub fn of_key(cells: Cells, delete: bool) -> Self {
        Self {
            version: Version::UNDATED,
            channel: Channel::Batch,
            delete,
            fails_filter: false,
            is_backdated: false,
            expires: None,
            cells,
            statics: None,
        }
    }

    /// Whether it leaves some cell alone.
    pub fn is_partial(&self) -> bool {
        self.cells.iter().any(|cell| cell == Cell::Unset)
    }

    /// Whether the row may be gone by `now`, as Cassandra counts a TTL in whole seconds of its own clock.
    pub fn may_be_gone(&self, now: i64) -> bool {
        self.removes(now + EXPIRY_SLACK)
    }

    /// Whether the row cannot have been there any more at `then`.
    pub fn surely_gone(&self, then: i64) -> bool {
        self.removes(then - EXPIRY_SLACK)
    }

    /// Whether the record takes its row away: it is a delete, or it has expired by `now`.
    pub fn removes(&self, now: i64) -> bool {
        self.delete || self.expires.is_some_and(|expires| expires <= now)
    }
}
