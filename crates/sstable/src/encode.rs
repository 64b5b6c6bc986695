//! A row as the bytes of `Data.db`, before compression.
//!
//! ```text
//! head: flags, clustering values, length of the rest, distance back to the previous row
//! body: [row marker] [deletion] [which columns it has] cells
//! ```

use crate::statistics::Statistics;
use crate::times::{Times, check_expiry, check_timestamp};
use crate::{Cell, Column, Content, Element, Error, Row, Schema, Stamp, header, vint};

/// The flags that start a row.
mod row_flag {
    pub const HAS_MARKER: u8 = 0x04;
    pub const MARKER_EXPIRES: u8 = 0x08;
    pub const HAS_DELETION: u8 = 0x10;
    pub const HAS_ALL_COLUMNS: u8 = 0x20;
    /// Every multi-cell column of the row starts with a deletion.
    pub const HAS_COLUMN_DELETIONS: u8 = 0x40;
    pub const HAS_SECOND_BYTE: u8 = 0x80;
    /// In the second byte.
    pub const IS_STATIC: u8 = 0x01;
}

/// The flags that start a cell.
mod cell_flag {
    pub const IS_DELETED: u8 = 0x01;
    pub const EXPIRES: u8 = 0x02;
    pub const IS_EMPTY: u8 = 0x04;
    pub const HAS_MARKERS_TIMESTAMP: u8 = 0x08;
    pub const HAS_MARKERS_EXPIRY: u8 = 0x10;
}

/// Cassandra takes a longer value for corruption, unless its `max_value_size` was raised.
const LONGEST_VALUE: usize = 256 << 20;

/// Where in its partition a row stands.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Static,
    /// `clustering` is from [`Encoder::clustering`]. The distance of the first row is to the start of the partition.
    Clustered {
        clustering: &'a [u8],
        distance_to_previous: u64,
    },
}

/// How the cells of one column are stored.
struct StoredColumn {
    /// Where a [`Row`] has this column.
    position: usize,
    fixed_length: Option<usize>,
    is_multi_cell: bool,
}

pub(crate) struct Encoder {
    times: Times,
    clustering_lengths: Vec<Option<usize>>,
    statics: Vec<StoredColumn>,
    regulars: Vec<StoredColumn>,
    head: Vec<u8>,
    body: Vec<u8>,
}

impl Encoder {
    pub fn new(schema: &Schema, times: Times) -> Encoder {
        Encoder {
            times,
            clustering_lengths: schema.clustering.iter().map(|column| column.kind.fixed_length()).collect(),
            statics: stored_columns(&schema.statics),
            regulars: stored_columns(&schema.regulars),
            head: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Replaces `out` with a row's clustering values.
    pub fn clustering(&self, values: &[&[u8]], out: &mut Vec<u8>) -> Result<(), Error> {
        if values.len() != self.clustering_lengths.len() {
            return Err(Error::Misuse("a row must have a value for each clustering column"));
        }
        Error::check_length("a clustering key", values.iter().map(|value| value.len()).sum(), u16::MAX.into())?;

        // Each group of 32 values starts with two bits for each. The lower says that the value is empty, and left out.
        out.clear();
        for (values, lengths) in values.chunks(32).zip(self.clustering_lengths.chunks(32)) {
            let empty = values.iter().enumerate().filter(|(_, value)| value.is_empty());
            vint::put(out, empty.map(|(place, _)| 1 << (2 * place)).sum());
            for (value, fixed_length) in values.iter().zip(lengths) {
                put_value(out, value, *fixed_length)?;
            }
        }
        Ok(())
    }

    /// Returns the row's head and body, and adds what it holds to `statistics`.
    pub fn row(&mut self, place: Place<'_>, row: Row<'_>, statistics: &mut Statistics) -> Result<[&[u8]; 2], Error> {
        let (columns, has_clustering) = match place {
            Place::Static => (&self.statics, false),
            Place::Clustered { clustering, .. } => (&self.regulars, !clustering.is_empty()),
        };
        // Without clustering columns, the row's deletion is stored as that of its partition.
        let deletion = row.deleted_at.filter(|_| has_clustering);

        self.body.clear();
        let mut body = Body { out: &mut self.body, times: self.times, statistics, marker: None, flags: 0 };
        if let Some(marker) = row.surviving_marker() {
            body.put_marker(marker)?;
        }
        if let Some(timestamp) = deletion {
            body.flags |= row_flag::HAS_DELETION;
            body.put_deletion(timestamp);
        }
        body.put_columns(columns, row)?;
        let flags = body.flags;

        self.head.clear();
        let distance_to_previous = match place {
            Place::Static => {
                self.head.extend([flags | row_flag::HAS_SECOND_BYTE, row_flag::IS_STATIC]);
                0
            }
            Place::Clustered { clustering, distance_to_previous } => {
                self.head.push(flags);
                self.head.extend_from_slice(clustering);
                distance_to_previous
            }
        };
        vint::put(&mut self.head, (vint::length(distance_to_previous) + self.body.len()) as u64);
        vint::put(&mut self.head, distance_to_previous);
        Ok([&self.head, &self.body])
    }
}

fn stored_columns(columns: &[Column]) -> Vec<StoredColumn> {
    let stored = |(position, column): (usize, &Column)| StoredColumn {
        position,
        fixed_length: column.kind.fixed_length(),
        is_multi_cell: column.kind.is_multi_cell(),
    };
    header::in_stored_order(columns).into_iter().map(stored).collect()
}

/// The body of one row while it is written, and the flags that will announce its parts.
struct Body<'a> {
    out: &'a mut Vec<u8>,
    times: Times,
    statistics: &'a mut Statistics,
    marker: Option<Stamp>,
    flags: u8,
}

impl Body<'_> {
    fn put_marker(&mut self, marker: Stamp) -> Result<(), Error> {
        check_timestamp(marker.timestamp)?;
        self.flags |= row_flag::HAS_MARKER;
        self.times.put_timestamp(self.out, marker.timestamp);
        if let Some(expiry) = marker.expiry {
            check_expiry(expiry)?;
            self.flags |= row_flag::MARKER_EXPIRES;
            vint::put(self.out, expiry.ttl as u64);
            self.times.put_local_deletion_time(self.out, expiry.at);
        }
        self.marker = Some(marker);
        self.statistics.add_write(marker);
        Ok(())
    }

    fn put_deletion(&mut self, timestamp: i64) {
        self.times.put_deletion(self.out, timestamp);
        self.statistics.add_deletion(timestamp, self.times.now);
    }

    fn put_columns(&mut self, columns: &[StoredColumn], row: Row<'_>) -> Result<(), Error> {
        let presence = columns.iter().map(|column| row.surviving_cell(column.position).is_some());
        let present = presence.clone().filter(|is_present| *is_present).count();
        if present == columns.len() {
            self.flags |= row_flag::HAS_ALL_COLUMNS;
        } else {
            put_subset(self.out, presence, present);
        }
        if present > 0 || row.marker.is_some() || row.deleted_at.is_some() {
            self.statistics.add_row();
        }

        for column in columns {
            if let Some(cell) = row.surviving_cell(column.position) {
                self.put_column(column, cell)?;
            }
        }
        Ok(())
    }

    fn put_column(&mut self, column: &StoredColumn, cell: &Cell<'_>) -> Result<(), Error> {
        let stamp = cell.stamp;
        check_timestamp(stamp.timestamp)?;
        if !column.is_multi_cell || matches!(&cell.content, Content::Elements(elements) if !elements.is_empty()) {
            self.statistics.add_column();
        }
        match (&cell.content, column.is_multi_cell) {
            (Content::Value(value), false) => {
                self.start_live_cell(stamp, value)?;
                put_value(self.out, value, column.fixed_length)
            }
            (Content::Null | Content::Deleted, false) => {
                self.put_cell_tombstone(stamp.timestamp);
                Ok(())
            }
            // An assignment deletes just below its own timestamp, so that its own elements survive.
            (Content::Elements(elements), true) => self.put_elements(stamp.timestamp - 1, stamp, elements),
            (Content::Null, true) => self.put_elements(stamp.timestamp - 1, stamp, &[]),
            (Content::Deleted, true) => self.put_elements(stamp.timestamp, stamp, &[]),
            (Content::Value(_), true) => Err(Error::Misuse("a multi-cell column was given a single value")),
            (Content::Elements(_), false) => Err(Error::Misuse("a column of one cell was given elements")),
        }
    }

    fn put_elements(&mut self, deleted_at: i64, stamp: Stamp, elements: &[Element<'_>]) -> Result<(), Error> {
        self.flags |= row_flag::HAS_COLUMN_DELETIONS;
        self.put_deletion(deleted_at);
        vint::put(self.out, elements.len() as u64);
        for element in elements {
            self.start_live_cell(stamp, element.value)?;
            vint::put_bytes(self.out, &element.path);
            // An element's value has its length before it, whatever its type.
            put_value(self.out, element.value, None)?;
        }
        Ok(())
    }

    /// Writes what comes before a cell's path and value.
    fn start_live_cell(&mut self, stamp: Stamp, value: &[u8]) -> Result<(), Error> {
        let own_expiry = stamp.expiry.filter(|_| stamp.expiry != self.marker.and_then(|marker| marker.expiry));
        let mut flags = match (stamp.expiry, own_expiry) {
            (None, _) => 0,
            (Some(_), Some(_)) => cell_flag::EXPIRES,
            (Some(_), None) => cell_flag::EXPIRES | cell_flag::HAS_MARKERS_EXPIRY,
        };
        if value.is_empty() {
            flags |= cell_flag::IS_EMPTY;
        }
        self.start_cell(flags, stamp.timestamp);
        if let Some(expiry) = own_expiry {
            check_expiry(expiry)?;
            self.times.put_local_deletion_time(self.out, expiry.at);
            vint::put(self.out, expiry.ttl as u64);
        }
        self.statistics.add_write(stamp);
        Ok(())
    }

    fn put_cell_tombstone(&mut self, timestamp: i64) {
        self.start_cell(cell_flag::IS_DELETED | cell_flag::IS_EMPTY, timestamp);
        self.times.put_local_deletion_time(self.out, self.times.now.into());
        self.statistics.add_cell_tombstone(timestamp, self.times.now);
    }

    /// Writes a cell's flags, and its timestamp unless the row marker has the same.
    fn start_cell(&mut self, flags: u8, timestamp: i64) {
        if self.marker.is_some_and(|marker| marker.timestamp == timestamp) {
            self.out.push(flags | cell_flag::HAS_MARKERS_TIMESTAMP);
        } else {
            self.out.push(flags);
            self.times.put_timestamp(self.out, timestamp);
        }
        self.statistics.add_cell();
    }
}

/// Writes nothing for an empty value, which a flag has announced. Even an `int` may be empty.
#[inline]
fn put_value(out: &mut Vec<u8>, value: &[u8], fixed_length: Option<usize>) -> Result<(), Error> {
    match fixed_length {
        _ if value.is_empty() => {}
        Some(expected) if value.len() == expected => out.extend_from_slice(value),
        Some(expected) => return Err(Error::ValueLength { expected, found: value.len() }),
        None => {
            Error::check_length("a value", value.len(), LONGEST_VALUE)?;
            vint::put_bytes(out, value);
        }
    }
    Ok(())
}

/// Says which of the header's columns a row has, when `present` of them are and some are not.
///
/// Below 64 columns, that is a bit for each missing one. From 64 on, it is the number of missing ones, and then the
/// places of either the present or the missing ones, whichever are fewer.
fn put_subset(out: &mut Vec<u8>, presence: impl ExactSizeIterator<Item = bool>, present: usize) {
    let columns = presence.len();
    if columns < 64 {
        let missing = presence.enumerate().filter(|(_, is_present)| !is_present);
        vint::put(out, missing.map(|(place, _)| 1 << place).sum());
        return;
    }
    vint::put(out, (columns - present) as u64);
    let lists_present = present < columns / 2;
    for (place, _) in presence.enumerate().filter(|(_, is_present)| *is_present == lists_present) {
        vint::put(out, place as u64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The subset of a row that has only the first `present` of `columns`.
    fn subset(columns: usize, present: usize) -> Vec<u8> {
        let mut out = Vec::new();
        put_subset(&mut out, (0..columns).map(|place| place < present), present);
        out
    }

    #[test]
    fn a_subset_is_a_bitmap_below_64_columns_and_from_there_the_shorter_list() {
        assert_eq!(subset(3, 1), [0b110]);
        assert_eq!(subset(63, 62), [0xff, 0x40, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!(subset(64, 62), [2, 62, 63]);
        assert_eq!(subset(64, 0), [64]);
        assert_eq!(subset(65, 31), Vec::from_iter([34].into_iter().chain(0..31)));
        assert_eq!(subset(65, 32), Vec::from_iter([33].into_iter().chain(32..65)));
    }
}
