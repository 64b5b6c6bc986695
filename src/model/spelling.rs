//! What the user has said about how a source spells its values.

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

/// What a number counts from 1970-01-01, or from midnight in a `time` column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Day,
    S,
    Ms,
    Us,
    Ns,
}

/// How a field spells a date or a time.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TimeSpelling {
    pub unit: Option<Unit>,
    /// A `strftime` pattern.
    pub format: Option<String>,
    /// The zone of a time that names none.
    pub timezone: Option<Tz>,
}

/// How text spells bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Base64,
    Hex,
}

/// What becomes of a value that does not fit its column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OnInvalid {
    #[default]
    Reject,
    Null,
}

/// What becomes of a null inside a collection, which Cassandra cannot store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NullElements {
    #[default]
    Reject,
    Drop,
}

/// Everything that steers the conversion of one column's values.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ValueOptions {
    pub time: TimeSpelling,
    /// The digits after the point of a decimal that arrives as a whole number or as bytes.
    pub scale: Option<i32>,
    pub encoding: Option<Encoding>,
    pub on_invalid: OnInvalid,
    pub null_elements: NullElements,
}
