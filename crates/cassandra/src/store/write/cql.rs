//! Renders a strategy's statement as CQL text and bound values. No I/O.

use itertools::Itertools;
use lastword_core::model::Part;
use lastword_core::model::{Cell, Cells, Channel, Column, Layout, quoted};
use scylla::serialize::SerializationError;
use scylla::serialize::row::{RowSerializationContext, SerializeRow};
use scylla::serialize::writers::RowWriter;

use crate::strategy::{Condition, Content, Statement};

/// The values of the channel column.
pub(crate) const fn channel_name(channel: Channel) -> &'static str {
    match channel {
        Channel::Batch => "BATCH",
        Channel::Stream => "STREAMING",
    }
}

/// Whether a write makes the row exist even if it has no value, and a delete removes all of it.
pub(crate) fn is_whole_row(content: Content, cells: &Cells, layout: &Layout) -> bool {
    // Only a row tombstone removes a row marker, and that would take the cells of other sources with it.
    let needs_marker = || content != Content::Delete && layout.keeps_blank_rows() && layout.is_blank(cells);
    layout.deletes_whole_rows() || needs_marker()
}

/// A statement with everything that it binds.
#[derive(Clone, Copy)]
pub struct Bound<'a> {
    pub statement: &'a Statement,
    pub cells: &'a Cells,
    pub timestamp: Option<i64>,
    /// `None` leaves the table's default in force.
    pub ttl: Option<i32>,
}

/// Everything that determines a statement's CQL text. It is the key of the cache of prepared statements.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Form {
    content: Content,
    /// As [`is_whole_row`] says.
    whole_row: bool,
    version: bool,
    deleted: bool,
    timestamp: bool,
    ttl: bool,
    /// The comparison of the version column.
    condition: Option<&'static str>,
}

impl Form {
    pub fn of(bound: &Bound<'_>, condition: Option<Condition>, layout: &Layout) -> Self {
        let content = bound.statement.content;
        let writes = content != Content::Delete;

        Self {
            content,
            whole_row: is_whole_row(content, bound.cells, layout),
            version: writes && bound.statement.version.is_some(),
            deleted: writes && bound.statement.deleted.is_some(),
            timestamp: bound.timestamp.is_some(),
            ttl: writes && bound.ttl.is_some(),
            condition: condition.map(|condition| match condition {
                Condition::NoVersion => "= null",
                Condition::VersionBelow(_) => "< ?",
            }),
        }
    }

    /// Only `INSERT` keeps a row whose cells are all null, and only `UPDATE` takes a comparison.
    fn is_insert(self) -> bool {
        self.content != Content::Delete && self.condition.is_none() && self.whole_row
    }

    /// The columns that it sets, apart from the key and the strategy's own.
    fn columns(self, layout: &Layout) -> impl Iterator<Item = &Column> {
        let has_data = matches!(self.content, Content::Record | Content::Nulls | Content::Blank);
        let unmapped = (self.content == Content::Blank).then(|| layout.unmapped());
        (if has_data { layout.data() } else { &[] }).iter().chain(unmapped.into_iter().flatten())
    }

    pub fn cql(self, layout: &Layout) -> String {
        let (table, own) = (layout.name.cql(), &layout.own);
        let key = layout.key().iter().map(|column| &column.name).chain(&own.channel).map(|name| quoted(name));
        let data = self.columns(layout).map(|column| &column.name);
        let data =
            data.chain(own.version.iter().filter(|_| self.version)).chain(own.deleted.iter().filter(|_| self.deleted));
        let data = data.map(|name| quoted(name));
        let using = match (self.timestamp, self.ttl) {
            (true, true) => " USING TIMESTAMP ? AND TTL ?",
            (true, false) => " USING TIMESTAMP ?",
            (false, true) => " USING TTL ?",
            (false, false) => "",
        };
        if self.is_insert() {
            let names = key.chain(data).collect_vec();
            let marks = names.iter().map(|_| "?").join(", ");
            return format!("INSERT INTO {table} ({}) VALUES ({marks}){using}", names.join(", "));
        }
        let row = key.map(|name| name + " = ?").join(" AND ");
        let test = self.condition.zip(own.version.as_ref());
        let test = test.map(|(test, version)| format!(" IF {} {test}", quoted(version))).unwrap_or_default();
        match self.content {
            Content::Delete if self.whole_row => format!("DELETE FROM {table}{using} WHERE {row}{test}"),
            Content::Delete => {
                let columns = layout.data().iter().map(|column| quoted(&column.name)).join(", ");
                format!("DELETE {columns} FROM {table}{using} WHERE {row}{test}")
            }
            _ if layout.part == Part::Claims => {
                format!(
                    "UPDATE {table}{using} SET {} WHERE {row}",
                    data.map(|name| format!("{name} = {name} + ?")).join(", ")
                )
            }
            _ => format!("UPDATE {table}{using} SET {} WHERE {row}{test}", data.map(|name| name + " = ?").join(", ")),
        }
    }
}

/// The values of a statement, in the order of the bind markers of [`Form::cql`].
pub(super) struct Values<'a> {
    pub bound: &'a Bound<'a>,
    pub condition: Option<Condition>,
    pub layout: &'a Layout,
}

pub(in crate::store) fn put(row: &mut RowWriter<'_>, cell: Cell<'_>) -> Result<(), SerializationError> {
    let writer = row.make_cell_writer();
    match cell {
        Cell::Value(bytes) => writer.set_value(bytes).map_err(SerializationError::new)?,
        Cell::Null => writer.set_null(),
        Cell::Unset => writer.set_unset(),
    };
    Ok(())
}

fn put_some(row: &mut RowWriter<'_>, value: Option<impl AsRef<[u8]>>) -> Result<(), SerializationError> {
    value.map_or(Ok(()), |bytes| put(row, Cell::Value(bytes.as_ref())))
}

impl SerializeRow for Values<'_> {
    fn serialize(&self, _: &RowSerializationContext<'_>, row: &mut RowWriter<'_>) -> Result<(), SerializationError> {
        let (Bound { statement, cells, timestamp, ttl }, layout) = (*self.bound, self.layout);
        let form = Form::of(self.bound, self.condition, layout);
        let key = |row: &mut RowWriter<'_>| {
            cells.iter().take(layout.key_len).try_for_each(|cell| put(row, cell))?;
            put_some(row, statement.channel.map(channel_name))
        };
        let data = |row: &mut RowWriter<'_>| {
            let given = cells.iter().skip(layout.key_len).filter(|_| form.content == Content::Record);
            let count = form.columns(layout).count();
            given.chain(std::iter::repeat(Cell::Null)).take(count).try_for_each(|cell| put(row, cell))?;
            put_some(row, statement.version.filter(|_| form.version).map(i64::to_be_bytes))?;
            put_some(row, statement.deleted.filter(|_| form.deleted).map(|deleted| [u8::from(deleted)]))
        };
        let using = |row: &mut RowWriter<'_>| {
            put_some(row, timestamp.map(i64::to_be_bytes))?;
            put_some(row, ttl.filter(|_| form.ttl).map(i32::to_be_bytes))
        };
        if form.is_insert() {
            key(row)?;
            data(row)?;
            return using(row);
        }
        using(row)?;
        data(row)?;
        key(row)?;
        match self.condition {
            Some(Condition::VersionBelow(version)) => put_some(row, Some(version.to_be_bytes())),
            Some(Condition::NoVersion) | None => Ok(()),
        }
    }

    fn is_empty(&self) -> bool {
        false
    }
}
