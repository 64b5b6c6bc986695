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
mod connect;
mod debezium;
mod flattened;
mod logical;
mod origin;
mod placeholder;
#[cfg(test)]
mod remark_tests;
mod source_key;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

pub use self::avro::{Registered, Schemas};
use self::blanks::Defaults;
use self::connect::Connect;
use self::debezium::Event;
pub use self::origin::EventOrigin;
use self::source_key::{Before, KeyWatch};
use super::json::{Extra, MessageReader, syntax, text_of};
use super::mapping::{Change, Mapping, Rejected};
use super::projection::{Slots, fold};
use super::spell;
use crate::config::{MessageFormat, OnNull};
use crate::error::Error;
use crate::model::{Cause, Cells, Datum, Record, Reject, show_date, time};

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
    /// May be left empty unless the reader [wants them](TopicReader::wants_headers).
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
        Self {
            wants_key: wants(KEY),
            wants_headers: wants(HEADER),
            wants_timestamp: wants(TIMESTAMP),
            wants_source: wants(SOURCE),
            unwraps: payload.is_none_or(|route| route.inside.is_empty()),
            wants_payload: payload.is_some(),
            connect: Connect::new(debezium),
            json: MessageReader::new(Arc::clone(&mapping)),
            keys: KeyWatch::new(Arc::clone(&mapping)),
            remarks: Remarks::default(),
            mapping,
            format,
            on_null,
            schemas,
        }
    }

    pub fn wants_headers(&self) -> bool {
        self.wants_headers
    }

    /// What the message last read says beside its record, even if it was rejected.
    pub fn take_remarks(&mut self) -> Remarks {
        std::mem::take(&mut self.remarks)
    }

    /// The message's record; `None` if it is one to be skipped.
    pub fn read(&mut self, message: &Parts<'_>, now: i64) -> Result<Option<Record>, Unread> {
        self.remarks = Remarks::default();
        let value = message.value.map(|value| self.value(value)).transpose()?;
        match (value.as_deref(), self.format) {
            (None | Some("null"), MessageFormat::Debezium) => return Ok(None),
            (Some(envelope), MessageFormat::Debezium) => self.event(envelope, message, now),
            (Some(row), _) => self.row(row, message, now),
            (None, _) if self.on_null == OnNull::Delete => {
                let undated = "the message has no value and no timestamp to date the delete";
                let change = Change { delete: true, date: Some(message.timestamp.ok_or(undated)), ..Change::default() };
                self.remarks.resolution = KAFKA_RESOLUTION;
                self.by_key(message, self.extras(message)?, change, now)
            }
            (None, _) => {
                let remedy = "the message has no value; if that means a delete, set on-null = \"delete\"";
                Err(Reject::new(Cause::Syntax, remedy).into())
            }
        }
        .map(Some)
    }

    fn row(&mut self, row: &str, message: &Parts<'_>, now: i64) -> Result<Record, Unread> {
        let extras = self.extras(message)?;
        let slots = self.json.fields(row, &extras)?;
        self.remarks.resolution = self.field_resolution(&slots);
        let projection = &self.mapping.projection;
        let (delete, withheld) = (flattened::is_delete(row, projection), flattened::withheld(row, &slots, projection));
        let change = Change { delete, withheld: &withheld, published: message.timestamp, ..Change::default() };
        self.json.record(&slots, change, now).map_err(|mut rejected| {
            let misplaced = matches!(rejected.reject.cause, Cause::Key | Cause::Date);
            if misplaced && Event::parse(row).is_ok_and(|event| event.committed.is_ok()) {
                let hint = "it looks like an event of Debezium, so try format = \"debezium\"";
                rejected.reject.message = rejected.reject.message.map(|message| format!("{message}; {hint}"));
            }
            rejected.into()
        })
    }

    fn event(&mut self, envelope: &str, message: &Parts<'_>, now: i64) -> Result<Record, Unread> {
        let event = Event::parse(envelope)?;
        let mut extras = self.extras(message)?;
        extras.extend(event.source.filter(|_| self.wants_source).map(|source| (SOURCE.into(), source.to_owned())));
        let change =
            Change { delete: event.delete, date: Some(event.committed), withheld: &[], published: message.timestamp };
        let by_commit = self.mapping.takes_given_date(&change);
        if by_commit {
            self.remarks.resolution = event.resolution;
        }
        let left = self.key_left(&event, message, &extras)?;
        let Some(row) = event.row else { return self.by_key(message, extras, change, now) };
        let mut slots = self.json.fields(row.get(), &extras)?;
        let mut withheld = debezium::settle(&mut slots);
        withheld.extend(placeholder::slots_inside(row.get(), &self.mapping.projection));
        if !by_commit {
            self.remarks.resolution = self.field_resolution(&slots);
        }
        let is_key_withheld = || self.mapping.key_slots().any(|slot| withheld.contains(&slot));
        self.remarks.old_key =
            left.filter(|left| !is_key_withheld() && self.mapping.key_in(&slots).as_ref() != Some(left));
        Ok(self.json.record(&slots, Change { withheld: &withheld, ..change }, now)?)
    }

    /// The key that a row had before an update, if that may differ from the one after. Where an update or a delete
    /// should tell it and does not, that is remarked as a hazard.
    fn key_left(&mut self, event: &Event<'_>, message: &Parts<'_>, extras: &[Extra]) -> Result<Option<Cells>, Unread> {
        if !event.update && !event.delete {
            return Ok(None);
        }
        self.learn_source_key(message.key)?;
        if self.keys.is_the_sources() {
            return Ok(None);
        }
        let row = event.before.map(RawValue::get);
        let mut slots = row.and_then(|row| self.json.fields(row, extras).ok());
        let withheld = slots.as_mut().map(|slots| debezium::settle(slots)).unwrap_or_default();
        let before = row.zip(slots.as_ref()).map(|(row, slots)| Before { row, slots, withheld: &withheld });
        let schemas = self.schemas.as_deref();
        let defaults = || defaults(message.value?, schemas);
        if self.keys.is_told(event, before, defaults) {
            return Ok(slots.filter(|_| event.update).and_then(|slots| self.mapping.key_in(&slots)));
        }
        self.remarks.hazard = self.keys.hazard(event);
        Ok(None)
    }

    fn learn_source_key(&mut self, key: Option<&[u8]>) -> Result<(), Unread> {
        if key.is_some_and(|key| self.keys.knows(key)) {
            return Ok(());
        }
        let plain = match key.map(|key| self.key(key)) {
            Some(Ok(plain)) => Some(plain),
            Some(Err(no_answer @ Unread::NoAnswer(_))) => return Err(no_answer),
            // The row is in the value, so a key that cannot be read is no fault of the event.
            Some(Err(Unread::Rejected(_))) | None => None,
        };
        self.keys.learn(key.zip(plain.as_deref()));
        Ok(())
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
        let key = self.key(message.key.ok_or_else(no_key)?)?;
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
            extras.push((KEY.into(), self.key(key)?));
        }
        if let Some(timestamp) = message.timestamp.filter(|_| self.wants_timestamp) {
            extras.push((TIMESTAMP.into(), string(&show_date(timestamp))?));
        }
        let projection = &self.mapping.projection;
        // Of headers that share a name, the last counts.
        for (name, value) in message.headers.iter().rev() {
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

    fn value<'a>(&self, value: &'a [u8]) -> Result<Cow<'a, str>, Unread> {
        if self.format == MessageFormat::Avro || (self.format == MessageFormat::Debezium && avro::is_framed(value)) {
            return self.avro(value).map(Cow::Owned);
        }
        if avro::is_framed(value) {
            let remedy = "it starts with a zero byte, as Avro does; if it is Avro, set format = \"avro\"";
            return Err(Reject::new(Cause::Syntax, remedy).into());
        }
        let text = text_of(value)?;
        Ok(match if self.unwraps { self.connect.unwrap(text)? } else { text.into() } {
            Cow::Owned(row) if self.wants_payload && !has_payload(&row) => text.into(),
            row => row,
        })
    }

    /// A key is Avro, a JSON object or string, or else bare text, whatever the format of the value.
    fn key(&self, key: &[u8]) -> Result<Box<RawValue>, Unread> {
        let json = if avro::is_framed(key) {
            self.avro(key).map_err(|unread| match unread {
                Unread::Rejected(rejected) => in_key(rejected.reject).into(),
                no_answer => no_answer,
            })?
        } else {
            let text = text_of(key).map_err(in_key)?;
            if !text.trim_start().starts_with(['{', '"']) {
                return Ok(string(text)?);
            }
            self.connect.unwrap(text).map_err(in_key)?.into_owned()
        };
        Ok(RawValue::from_string(json).map_err(|error| in_key(syntax(&error)))?)
    }

    fn avro(&self, framed: &[u8]) -> Result<String, Unread> {
        avro::to_json(framed, self.schemas.as_deref(), self.format == MessageFormat::Debezium)
    }
}

/// The defaults of the source's columns, if an event has a schema to tell them.
fn defaults(value: &[u8], schemas: Option<&dyn Schemas>) -> Option<Arc<Defaults>> {
    if avro::is_framed(value) {
        return avro::defaults(value, schemas);
    }
    connect::defaults(text_of(value).ok()?).map(Arc::new)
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
