//! A strategy's statements, rendered as CQL and sent.
//!
//! Names are quoted and every value is bound, so nothing of a user's data is ever part of the text.

mod vectors;

use std::collections::HashMap;
use std::sync::{Arc, Once};

use itertools::Itertools;
use parking_lot::Mutex;
use scylla::deserialize::row::ColumnIterator;
use scylla::response::query_result::QueryResult;
use scylla::serialize::SerializationError;
use scylla::serialize::row::{RowSerializationContext, SerializeRow};
use scylla::serialize::writers::RowWriter;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;

use self::vectors::Vectors;
use super::{Fault, Store, unreadable};
use crate::strategy::{Condition, Content, Reply, Statement};
use lastword_core::error::Result;
use lastword_core::model::{Cell, Cells, Channel, Column, Layout, quoted};

/// The values of the channel column.
pub(super) const fn channel_name(channel: Channel) -> &'static str {
    match channel {
        Channel::Batch => "BATCH",
        Channel::Stream => "STREAMING",
    }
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

/// What decides a statement's text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Form {
    content: Content,
    version: bool,
    deleted: bool,
    timestamp: bool,
    ttl: bool,
    /// The comparison of the version column.
    condition: Option<&'static str>,
}

impl Form {
    fn of(bound: &Bound<'_>, condition: Option<Condition>) -> Self {
        let content = bound.statement.content;
        let writes = content != Content::Delete;
        Self {
            content,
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
        self.content != Content::Delete && self.condition.is_none()
    }

    /// The columns that it sets, apart from the key and the strategy's own.
    fn columns(self, layout: &Layout) -> impl Iterator<Item = &Column> {
        let has_data = matches!(self.content, Content::Record | Content::Nulls | Content::Blank);
        let unmapped = (self.content == Content::Blank).then(|| layout.unmapped());
        (if has_data { layout.data() } else { &[] }).iter().chain(unmapped.into_iter().flatten())
    }

    fn cql(self, layout: &Layout) -> String {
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
            Content::Delete => format!("DELETE FROM {table}{using} WHERE {row}{test}"),
            _ => format!("UPDATE {table}{using} SET {} WHERE {row}{test}", data.map(|name| name + " = ?").join(", ")),
        }
    }
}

/// The values of a statement, in the order of the marks of [`Form::cql`].
struct Values<'a> {
    bound: &'a Bound<'a>,
    condition: Option<Condition>,
    layout: &'a Layout,
}

pub(super) fn put(row: &mut RowWriter<'_>, cell: Cell<'_>) -> Result<(), SerializationError> {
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
        let form = Form::of(self.bound, self.condition);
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

/// The write statements of one table, each prepared when it is first needed.
pub struct Statements {
    store: Arc<Store>,
    layout: Arc<Layout>,
    prepared: Mutex<HashMap<Form, PreparedStatement>>,
    /// The batches that repeat one statement, by their length.
    uniform: Mutex<HashMap<(Form, usize), Arc<Batch>>>,
    vectors: Vectors,
    warned: Once,
}

impl Statements {
    pub fn new(store: Arc<Store>, layout: Arc<Layout>) -> Self {
        let vectors = Vectors::of(&layout);
        Self { store, layout, prepared: Mutex::default(), uniform: Mutex::default(), vectors, warned: Once::new() }
    }

    /// Sends the statements once, as one request.
    pub async fn send(&self, all: &[Bound<'_>]) -> Result<(), Fault> {
        self.request(all, None).await.map(drop)
    }

    /// Sends statements for one row once, to be applied together if the condition holds.
    pub async fn ask(&self, all: &[Bound<'_>], condition: Condition, after_lost_reply: bool) -> Result<Reply, Fault> {
        let rows = self.request(all, Some(condition)).await?.into_rows_result().map_err(unreadable)?;
        let (mut applied, mut stored) = (false, None);
        for column in rows.first_row::<ColumnIterator<'_, '_>>().map_err(unreadable)? {
            let column = column.map_err(unreadable)?;
            let bytes = column.slice.map_or(&[][..], |slice| slice.as_slice());
            if column.index == 0 {
                applied = bytes == [1];
            } else if Some(column.spec.name()) == self.layout.own.version.as_deref() {
                stored = bytes.try_into().ok().map(i64::from_be_bytes);
            }
        }
        Ok(if applied { Reply::Applied } else { Reply::NotApplied { stored, after_lost_reply } })
    }

    async fn request(&self, all: &[Bound<'_>], condition: Option<Condition>) -> Result<QueryResult, Fault> {
        self.vectors.check(&self.store, all).await?;
        let values = |bound| Values { bound, condition, layout: &self.layout };
        let reply = if let [only] = all {
            let prepared = self.prepare(Form::of(only, condition)).await?;
            self.store.counted().execute_unpaged(&prepared, values(only)).await?
        } else {
            let batch = self.batch(all, condition).await?;
            let values: Vec<_> = all.iter().map(values).collect();
            self.store.counted().batch(&batch, values).await?
        };
        if let Some(warning) = reply.warnings().next().map(super::redact::without_values) {
            let table = &self.layout.name;
            self.warned.call_once(|| tracing::warn!("{table}: Cassandra warns, perhaps of more writes too: {warning}"));
        }
        Ok(reply)
    }

    async fn batch(&self, all: &[Bound<'_>], condition: Option<Condition>) -> Result<Arc<Batch>, Fault> {
        let cache = || self.uniform.lock();
        let key = all.iter().map(|bound| Form::of(bound, condition)).all_equal_value().ok().zip(Some(all.len()));
        if let Some(known) = key.and_then(|key| cache().get(&key).cloned()) {
            return Ok(known);
        }
        let mut batch = Batch::new(BatchType::Unlogged);
        for bound in all {
            batch.append_statement(self.prepare(Form::of(bound, condition)).await?);
        }
        let batch = Arc::new(batch);
        cache().extend(key.zip(Some(batch.clone())));
        Ok(batch)
    }

    async fn prepare(&self, form: Form) -> Result<PreparedStatement, Fault> {
        let cache = || self.prepared.lock();
        if let Some(known) = cache().get(&form) {
            return Ok(known.clone());
        }
        let prepared = self.store.prepare(&form.cql(&self.layout)).await?;
        cache().insert(form, prepared.clone());
        Ok(prepared)
    }
}
