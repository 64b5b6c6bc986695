//! Makes the statements for one key into the row that Cassandra would store for them. No I/O.

use lastword_core::error::Result;
use lastword_core::model::{Cell, Layout, MICROS_PER_SECOND, Record};
use lastword_sstable::{self as sstable, Expiry, Row, Stamp};

use super::schema::content_of;
use crate::store::is_whole_row;
use crate::strategy::{Content, Statement};

/// A statement, with its write time and its expiry worked out.
pub struct StampedStatement {
    statement: Statement,
    stamp: Stamp,
    /// The value of the version column, as it is stored.
    version: Option<[u8; 8]>,
}

impl StampedStatement {
    /// A `ttl` of 0 means for ever.
    pub fn new(statement: Statement, timestamp: i64, ttl: i32, now: i64) -> Self {
        let expiry = (ttl > 0).then(|| Expiry { ttl, at: now.div_euclid(MICROS_PER_SECOND) + i64::from(ttl) });
        Self { statement, stamp: Stamp { timestamp, expiry }, version: statement.version.map(i64::to_be_bytes) }
    }

    /// When its cells expire, in microseconds since 1970.
    pub fn expires(&self) -> Option<i64> {
        self.stamp.expiry.map(|expiry| expiry.at * MICROS_PER_SECOND)
    }
}

/// One key's row, with a place for each column of [`schema_of`](super::schema::schema_of).
pub struct MergedRow<'a> {
    layout: &'a Layout,
    marker: Option<Stamp>,
    deleted_at: Option<i64>,
    cells: Vec<Option<sstable::Cell<'a>>>,
}

impl<'a> MergedRow<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        let count = layout.data().len() + [&layout.own.version, &layout.own.deleted].into_iter().flatten().count();
        Self { layout, marker: None, deleted_at: None, cells: std::iter::repeat_with(|| None).take(count).collect() }
    }

    pub fn apply(&mut self, record: &'a Record, stamped: &'a StampedStatement) -> Result<()> {
        let StampedStatement { statement, stamp, version } = stamped;
        let (layout, stamp) = (self.layout, *stamp);
        let (mapped, is_whole_row) = (layout.data().len(), is_whole_row(statement.content, &record.cells, layout));
        match statement.content {
            Content::Delete if is_whole_row => self.deleted_at = self.deleted_at.max(Some(stamp.timestamp)),
            Content::Delete => (0..mapped).for_each(|place| self.set(place, stamp, sstable::Content::Deleted)),
            Content::Nulls | Content::Blank => {
                (0..mapped).for_each(|place| self.set(place, stamp, sstable::Content::Null))
            }
            Content::Record => {
                for (place, (cell, column)) in record.cells.iter().skip(layout.key_len).zip(layout.data()).enumerate() {
                    match cell {
                        Cell::Value(bytes) => self.set(place, stamp, content_of(bytes, &column.cql_type)?),
                        Cell::Null => self.set(place, stamp, sstable::Content::Null),
                        Cell::Unset => {}
                    }
                }
            }
            Content::Untouched => {}
        }
        if statement.content == Content::Delete {
            return Ok(());
        }
        if let Some(version) = version.as_ref().filter(|_| layout.own.version.is_some()) {
            self.set(mapped, stamp, sstable::Content::Value(version));
        }
        if let Some(deleted) = statement.deleted.filter(|_| layout.own.deleted.is_some()) {
            self.set(self.cells.len() - 1, stamp, sstable::Content::Value(if deleted { &[1] } else { &[0] }));
        }
        // Of two row markers with one write time, Cassandra keeps the one that expires.
        let precedence = |stamp: Stamp| (stamp.timestamp, stamp.expiry.map(|expiry| expiry.at));
        if is_whole_row && self.marker.map(precedence) < Some(precedence(stamp)) {
            self.marker = Some(stamp);
        }
        Ok(())
    }

    /// A key's records never set one column at one write time, so no tie is left to settle.
    fn set(&mut self, place: usize, stamp: Stamp, content: sstable::Content<'a>) {
        let cell = &mut self.cells[place];
        if cell.as_ref().is_none_or(|earlier| earlier.stamp.timestamp <= stamp.timestamp) {
            *cell = Some(sstable::Cell { stamp, content });
        }
    }

    /// The row without what its own delete hides, or `None` if nothing is left to store.
    pub fn finish(&mut self) -> Option<Row<'_>> {
        let deleted_at = self.deleted_at;
        let is_hidden = |stamp: &Stamp| Some(stamp.timestamp) <= deleted_at;
        self.cells.iter_mut().for_each(|cell| drop(cell.take_if(|cell| is_hidden(&cell.stamp))));
        let marker = self.marker.filter(|marker| !is_hidden(marker));
        let is_empty = marker.is_none() && deleted_at.is_none() && self.cells.iter().all(Option::is_none);
        (!is_empty).then_some(Row { marker, deleted_at, cells: &self.cells })
    }
}
