//! A message as it goes into the reader, and what comes out beside its record.

use std::borrow::Cow;
use std::sync::Arc;

use lastword_core::error::Error;
use lastword_core::mapping::Rejected;
use lastword_core::model::Cells;

use super::columns::SourceColumns;

pub const KEY: &str = "$key";
pub const HEADER: &str = "$header";
pub const TIMESTAMP: &str = "$timestamp";
pub const SOURCE: &str = "$source";
pub const PAYLOAD: &str = "payload";

/// The microseconds in the unit of Kafka's timestamps.
pub const KAFKA_RESOLUTION: i64 = 1_000;

/// What a message says beside its record.
#[derive(Debug, Clone, Default)]
pub struct Remarks {
    /// The microseconds in the unit of its date, where that is known to be coarse; else 0.
    pub resolution: i64,
    /// The key of the row that an update has left, where the table's key goes beyond the source's.
    pub old_key: Option<Cells>,
    /// Why writing it would leave a wrong row, and the way out.
    pub hazard: Option<String>,
    /// Whether it is skipped as it is not about the table.
    pub is_filtered: bool,
}

/// What a message consists of.
#[derive(Debug, Default)]
pub struct RawMessage<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Vec<(&'a str, Option<&'a [u8]>)>,
    /// Microseconds since 1970.
    pub timestamp: Option<i64>,
}

/// Why a message gave no record.
#[derive(Debug)]
pub enum ReadError {
    /// The error is in the message.
    Rejected(Rejected),
    /// Its schema could not be asked for, so nothing is known about it yet.
    NoAnswer(Error),
}

impl<T: Into<Rejected>> From<T> for ReadError {
    fn from(rejected: T) -> Self {
        Self::Rejected(rejected.into())
    }
}

/// A key or a value as plain JSON.
pub struct PlainJson<'a> {
    pub json: Cow<'a, str>,
    /// If it came with a schema.
    pub columns: Option<Arc<SourceColumns>>,
    /// The slots that read a key of a Protobuf map. A map is sent whole, so a key that it lacks is null.
    pub in_maps: Vec<usize>,
    /// Why the settings cannot be trusted with its schema, and the way out.
    pub hazard: Option<String>,
}

impl<'a> PlainJson<'a> {
    pub fn new(json: Cow<'a, str>, columns: Option<Arc<SourceColumns>>) -> Self {
        Self { json, columns, in_maps: Vec::new(), hazard: None }
    }
}

impl<'a> From<&'a str> for PlainJson<'a> {
    fn from(json: &'a str) -> Self {
        Self::new(json.into(), None)
    }
}
