//! One Kafka message to one record.
//!
//! A key or a value is first made plain JSON, whatever it came as:
//!
//! | Bytes | Becomes |
//! |---|---|
//! | `{"born": "2024-03-01"}` | itself |
//! | `{"schema": ..., "payload": {"born": 19783}}`, from Kafka Connect | `{"born":"2024-03-01"}` |
//! | a zero, a schema's id, and Avro | `{"born":"2024-03-01"}` |
//!
//! That is the row, or a Debezium envelope around it. The key, the headers and the timestamp join its fields as
//! `$key`, `$header.NAME` and `$timestamp`.

mod avro;
mod blanks;
mod columns;
mod connect;
mod debezium;
mod doubts;
mod event;
mod flattened;
mod frame;
mod logical;
mod mongodb;
mod origin;
mod placeholder;
#[cfg(test)]
mod remark_tests;
#[cfg(test)]
mod safety_tests;
mod source_key;
#[cfg(test)]
mod source_tests;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

pub use self::avro::{Registered, Schemas};
use self::columns::SourceColumns;
use self::connect::Connect;
use self::debezium::Event;
use self::doubts::{Context, Doubts, Faults};
use self::flattened::{Flattened, RecentDeletes};
pub use self::frame::SchemaId;
pub use self::origin::EventOrigin;
use self::placeholder::Placeholders;
use self::source_key::KeyWatch;
use crate::json::{Extra, MessageReader, syntax, text_of};
use crate::spell;
use lastword_core::config::{MessageFormat, OnNull};
use lastword_core::error::Error;
use lastword_core::mapping::projection::{Slots, fold};
use lastword_core::mapping::{Change, Mapping, Rejected};
use lastword_core::model::{Cause, Cells, Datum, Record, Reject, show_date, time};

const KEY: &str = "$key";
const HEADER: &str = "$header";
const TIMESTAMP: &str = "$timestamp";
const SOURCE: &str = "$source";
const PAYLOAD: &str = "payload";

/// The microseconds in the unit of Kafka's timestamps.
const KAFKA_RESOLUTION: i64 = 1_000;

/// What a message says beside its record.
#[derive(Debug, Default)]
pub struct Remarks {
    /// The microseconds in the unit of its date, where that is known to be coarse; else 0.
    pub resolution: i64,
    /// The key of the row that an update has left, where the table's key goes beyond the source's.
    pub old_key: Option<Cells>,
    /// Why writing it would leave a wrong row, and the way out.
    pub hazard: Option<String>,
}

/// What a message consists of.
#[derive(Debug, Default)]
pub struct Parts<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Vec<(&'a str, Option<&'a [u8]>)>,
    /// Microseconds since 1970.
    pub timestamp: Option<i64>,
}

/// Why a message gave no record.
#[derive(Debug)]
pub enum Unread {
    /// The fault is the message's.
    Rejected(Rejected),
    /// Its schema could not be asked for, so nothing is known about it yet.
    NoAnswer(Error),
}

impl<T: Into<Rejected>> From<T> for Unread {
    fn from(rejected: T) -> Self {
        Self::Rejected(rejected.into())
    }
}

/// A key or a value as plain JSON.
struct Plain<'a> {
    json: Cow<'a, str>,
    /// If it came with a schema.
    columns: Option<Arc<SourceColumns>>,
}

impl<'a> From<&'a str> for Plain<'a> {
    fn from(json: &'a str) -> Self {
        Self { json: json.into(), columns: None }
    }
}

/// Reads the messages of one topic.
pub struct TopicReader {
    mapping: Arc<Mapping>,
    json: MessageReader,
    format: MessageFormat,
    on_null: OnNull,
    connect: Connect,
    schemas: Option<Arc<dyn Schemas>>,
    wants_key: bool,
    wants_headers: bool,
    wants_timestamp: bool,
    wants_source: bool,
    /// A mapping with a path into `payload` takes Connect's wrapper as it is.
    unwraps: bool,
    /// One that reads `payload` whole means the row's own field of that name, if it has one.
    wants_payload: bool,
    keys: KeyWatch,
    placeholders: Placeholders,
    doubts: Doubts,
    /// Whether the last event came from MongoDB.
    from_mongodb: bool,
    /// Whether the last update came with its old row, and so with its large values. Before any, a delete may show it.
    updates_are_whole: Option<bool>,
    recent_deletes: RecentDeletes,
    remarks: Remarks,
}

impl TopicReader {
    pub fn new(
        mapping: Arc<Mapping>,
        format: MessageFormat,
        on_null: OnNull,
        schemas: Option<Arc<dyn Schemas>>,
    ) -> Self {
        let wants = |name| mapping.projection.find(name).is_some();
        let debezium = format == MessageFormat::Debezium;
        let payload =
            mapping.projection.find(PAYLOAD).filter(|_| !debezium).map(|route| mapping.projection.route(route));
        let placeholders = Placeholders::new(mapping.stream.as_ref().and_then(|stream| stream.placeholder.as_deref()));
        Self {
            wants_key: wants(KEY),
            wants_headers: wants(HEADER),
            wants_timestamp: wants(TIMESTAMP),
            wants_source: wants(SOURCE),
            unwraps: payload.is_none_or(|route| route.inside.is_empty()),
            wants_payload: payload.is_some(),
            connect: Connect::new(debezium),
            json: MessageReader::new(Arc::clone(&mapping)),
            keys: KeyWatch::new(Arc::clone(&mapping), placeholders.clone()),
            placeholders,
            doubts: Doubts::new(&mapping),
            from_mongodb: false,
            updates_are_whole: None,
            recent_deletes: RecentDeletes::default(),
            remarks: Remarks::default(),
            mapping,
            format,
            on_null,
            schemas,
        }
    }

    /// What the message last read says beside its record, even if it was rejected.
    pub fn take_remarks(&mut self) -> Remarks {
        std::mem::take(&mut self.remarks)
    }

    /// The message's record; `None` if it is one to be skipped.
    pub fn read(&mut self, message: &Parts<'_>, now: i64) -> Result<Option<Record>, Unread> {
        self.remarks = Remarks::default();
        let value = message.value.map(|value| self.value(value, message)).transpose()?;
        let is_null = value.as_ref().is_none_or(|value| value.json == "null");
        match (&value, self.format) {
            (_, MessageFormat::Debezium) if is_null => return Ok(None),
            (Some(envelope), MessageFormat::Debezium) => self.event(envelope, message, now),
            (Some(row), _) => self.row(row, message, now),
            (None, _) if self.on_null == OnNull::Delete => {
                let undated = "the message has no value and no timestamp to date the delete";
                let change = Change { delete: true, date: Some(message.timestamp.ok_or(undated)), ..Change::default() };
                self.remarks.resolution = KAFKA_RESOLUTION;
                self.by_key(message, self.extras(message)?, change, now)
            }
            (None, _) if message.key.is_some_and(|key| self.recent_deletes.take(key)) => return Ok(None),
            (None, _) => {
                let remedy = "the message has no value; if that means a delete, set on-null = \"delete\"";
                Err(Reject::new(Cause::Syntax, remedy).into())
            }
        }
        .map(Some)
    }

    fn row(&mut self, plain: &Plain<'_>, message: &Parts<'_>, now: i64) -> Result<Record, Unread> {
        let (row, extras) = (&*plain.json, self.extras(message)?);
        let mut slots = self.json.fields(row, &extras)?;
        self.remarks.resolution = self.field_resolution(&slots);
        let flattened = Flattened::of(row);
        let delete = flattened.as_ref().is_some_and(|event| self.is_flattened_delete(event, &slots));
        let mut withheld = self.placeholders.slots(row, &slots, &self.mapping.projection);
        let context = Context {
            columns: plain.columns.as_deref(),
            connector: flattened.as_ref().and_then(|event| event.connector),
            from_debezium: flattened.is_some(),
        };
        let mut faults = self.doubts.settle(&mut slots, &withheld, context);
        if flattened.is_some() {
            debezium::unpack_decimals(&mut slots);
        }
        let has_old_key = event::has_old_key(message);
        if !delete {
            let is_whole = flattened.as_ref().is_some_and(Flattened::is_insert) && !has_old_key;
            let hazard = if is_whole { None } else { self.find_withheld_in_row(row, &slots, &mut withheld, context) };
            self.remarks.hazard = hazard.or_else(|| self.doubts.undeclared_array(&slots, context));
        }
        if !withheld.is_empty() && has_old_key {
            faults.data = self.left_behind(&withheld);
        }
        let mut change = Change { delete, withheld: &withheld, published: message.timestamp, ..Change::default() };
        if let Some(event) = flattened.filter(|_| delete) {
            change.date = self.date_flattened_delete(&event, &slots, message, now).map(Ok);
            if let Some(key) = message.key {
                self.recent_deletes.add(key);
            }
        }
        let hint = "it looks like an event of Debezium, so try format = \"debezium\"";
        match self.record(&slots, change, faults, now) {
            Ok(_) if self.is_unread_envelope(row) => {
                Err(Reject::new(Cause::Syntax, format!("no column is fed from its `after`; {hint}")).into())
            }
            Ok(record) => Ok(record),
            Err(mut rejected) => {
                if matches!(rejected.reject.cause, Cause::Key | Cause::Date) && is_envelope(row) {
                    rejected.reject.message = rejected.reject.message.map(|message| format!("{message}; {hint}"));
                }
                Err(rejected.into())
            }
        }
    }

    fn is_flattened_delete(&self, event: &Flattened<'_>, slots: &Slots<'_>) -> bool {
        event.is_delete() && (!event.is_overridden(&self.mapping.projection) || self.mapping.has_delete_mark(slots))
    }

    /// A deleted row's `modified` field is the date of its last update at best, and often null or 1970. So the delete
    /// takes its commit time, or else its Kafka timestamp. `None` leaves it to the field, where that is no earlier.
    fn date_flattened_delete(
        &mut self,
        event: &Flattened<'_>,
        slots: &Slots<'_>,
        message: &Parts<'_>,
        now: i64,
    ) -> Option<i64> {
        let published = message.timestamp.map(|timestamp| (timestamp, KAFKA_RESOLUTION));
        let (date, resolution) = event.committed().or(published)?;
        if self.mapping.field_date(slots, message.timestamp, now).is_some_and(|own| own >= date) {
            return None;
        }
        self.remarks.resolution = resolution;
        Some(date)
    }

    /// Adds the large values that a row with no envelope lacks, and answers why it cannot be trusted, if so.
    fn find_withheld_in_row(
        &self,
        row: &str,
        slots: &Slots<'_>,
        withheld: &mut Vec<usize>,
        context: Context<'_>,
    ) -> Option<String> {
        // Only a placeholder shows that the source holds large values back. It may be in a field that feeds nothing.
        let may_be_partial = !withheld.is_empty()
            || self.doubts.takes_null_for_unchanged()
            || (self.doubts.has_null_array(slots, context) && self.placeholders.any_in(row));
        if may_be_partial && let Err(hazard) = self.doubts.find_unmarked(slots, withheld, context) {
            return Some(hazard);
        }
        if context.from_debezium { self.doubts.unknown_placeholder(slots, withheld) } else { None }
    }

    /// Whether a row is Debezium's envelope, and the mapping takes nothing from the rows inside it.
    fn is_unread_envelope(&self, row: &str) -> bool {
        let is_read = |name| self.mapping.projection.find(name).is_some();
        is_envelope(row) && !["after", "before", PAYLOAD].into_iter().any(is_read)
    }

    /// The record of some fields, unless one that it needs cannot be trusted.
    fn record(&mut self, slots: &Slots<'_>, change: Change<'_>, faults: Faults, now: i64) -> Result<Record, Rejected> {
        if let Some(reject) = faults.key {
            return Err(reject.into());
        }
        let record = match (self.json.record(slots, change, now), &faults.data) {
            // What is known of the source gives better advice than the column's type can.
            (Err(rejected), Some(fault)) if rejected.reject.cause == Cause::Value => {
                return Err(Rejected { reject: fault.clone(), ..rejected });
            }
            (record, _) => record?,
        };
        let Some(reject) = faults.data.filter(|_| !record.delete) else { return Ok(record) };
        let key = Cells::from_bytes(record.cells.prefix(self.mapping.key_slots().count()).to_vec());
        Err(Rejected { reject, key: Some(key), tick: Some(record.version.as_tick()) })
    }

    /// The resolution of the date in a record's fields.
    fn field_resolution(&self, slots: &Slots<'_>) -> i64 {
        let Some(field) = self.mapping.date_field() else { return 0 };
        match &slots[field.slot] {
            Some(_) if field.name == TIMESTAMP => KAFKA_RESOLUTION,
            Some(date) => time::resolution(date, &field.spelling),
            None => 0,
        }
    }

    /// The delete of the row that the message's key names: an object, or the bare value of a one-column key.
    fn by_key(
        &mut self,
        message: &Parts<'_>,
        extras: Vec<Extra>,
        change: Change<'_>,
        now: i64,
    ) -> Result<Record, Unread> {
        let no_key = || Reject::new(Cause::Key, "the message has neither a row nor a key, so it names no row");
        let key = self.key(message.key.ok_or_else(no_key)?, message)?;
        let is_object = key.get().starts_with('{');
        let mut slots = self.json.fields(if is_object { key.get() } else { "{}" }, &extras).map_err(in_key)?;
        let unfed: Vec<usize> = self.mapping.key_slots().filter(|slot| slots[*slot].is_none()).collect();
        if let ([slot], false) = (&unfed[..], is_object) {
            slots[*slot] = Some(Datum::from_json(&key).map_err(|error| in_key(syntax(&error)))?);
        }
        Ok(self.json.record(&slots, change, now)?)
    }

    /// The fields from outside the value that the mapping wants.
    fn extras(&self, message: &Parts<'_>) -> Result<Vec<Extra>, Unread> {
        let mut extras: Vec<Extra> = Vec::new();
        if let Some(key) = message.key.filter(|_| self.wants_key) {
            extras.push((KEY.into(), self.key(key, message)?));
        }
        if let Some(timestamp) = message.timestamp.filter(|_| self.wants_timestamp) {
            extras.push((TIMESTAMP.into(), string(&show_date(timestamp))?));
        }
        let projection = &self.mapping.projection;
        // Of headers that share a name, the last counts.
        for (name, value) in message.headers.iter().rev().filter(|_| self.wants_headers) {
            let path = format!("{HEADER}.{name}");
            let wanted = projection.find(&path).is_some_and(|route| !projection.route(route).slots.is_empty());
            if wanted && extras.iter().all(|(other, _)| *other != path) {
                let binary = |_| Reject::in_field(Cause::Value, &path, "it is not UTF-8; send the header as text");
                let text = value.map(str::from_utf8).transpose().map_err(binary)?;
                extras.push((path, text.map_or(Ok(RawValue::NULL.to_owned()), string)?));
            }
        }
        Ok(extras)
    }

    fn value<'a>(&self, value: &'a [u8], message: &Parts<'_>) -> Result<Plain<'a>, Unread> {
        let text = match (self.format, frame::VALUE.frame(value, &message.headers)) {
            (MessageFormat::Json, Ok(None)) => text_of(value)?,
            (MessageFormat::Json, _) => {
                let remedy = "it starts with a zero byte or has a schema's id in a header, as Avro does; if it is Avro, \
                              set format = \"avro\"";
                return Err(Reject::new(Cause::Syntax, remedy).into());
            }
            (MessageFormat::Debezium, Ok(None)) => text_of(value)?,
            (_, frame) => return self.avro(&frame?.ok_or_else(frame::missing)?),
        };
        let plain = if self.unwraps { self.connect.unwrap(text)? } else { text.into() };
        let is_wrappers = self.wants_payload && matches!(&plain.json, Cow::Owned(row) if !has_payload(row));
        Ok(if is_wrappers { text.into() } else { plain })
    }

    /// A key is Avro, a JSON object or string, or else bare text, whatever the format of the value.
    fn key(&self, key: &[u8], message: &Parts<'_>) -> Result<Box<RawValue>, Unread> {
        let Plain { json, .. } = if let Some(frame) = frame::KEY.frame(key, &message.headers).map_err(in_key)? {
            self.avro(&frame).map_err(|unread| match unread {
                Unread::Rejected(rejected) => in_key(rejected.reject).into(),
                no_answer => no_answer,
            })?
        } else {
            let text = text_of(key).map_err(in_key)?;
            if !text.trim_start().starts_with(['{', '"']) {
                return Ok(string(text)?);
            }
            self.connect.unwrap(text).map_err(in_key)?
        };
        let json = self.from_mongodb.then(|| mongodb::key(&json)).flatten().unwrap_or_else(|| json.into_owned());
        Ok(RawValue::from_string(json).map_err(|error| in_key(syntax(&error)))?)
    }

    fn avro(&self, frame: &frame::Frame<'_>) -> Result<Plain<'static>, Unread> {
        avro::to_json(frame, self.schemas.as_deref(), self.format == MessageFormat::Debezium)
    }
}

fn is_envelope(row: &str) -> bool {
    // A glance spares every other row a second parse.
    let is_likely = row.contains("\"op\"") && (row.contains("\"after\"") || row.contains("\"before\""));
    is_likely && Event::parse(row).is_ok_and(|event| event.committed.is_ok())
}

fn has_payload(row: &str) -> bool {
    let members = serde_json::from_str::<HashMap<String, IgnoredAny>>(row);
    members.is_ok_and(|members| members.keys().any(|name| fold(name) == PAYLOAD))
}

fn in_key(reject: Reject) -> Reject {
    Reject::new(Cause::Key, reject.reason().within(&"the message's key".into()))
}

fn string(text: &str) -> Result<Box<RawValue>, Reject> {
    let mut json = String::new();
    spell::text(text, &mut json);
    RawValue::from_string(json).map_err(|error| syntax(&error))
}
