//! The settings that say what a record means: its date, its expiry, whether it is a delete, and its nulls.

use std::time::Duration;

use chrono_tz::Tz;
use serde::Deserialize;
use toml::Value;

use super::values;
use crate::model::{TimeFormat, Unit};

/// A field that holds a date.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DateField {
    pub field: String,
    pub unit: Option<Unit>,
    #[serde(default)]
    pub zoneless: bool,
    #[serde(default, deserialize_with = "values::strftime")]
    pub format: Option<String>,
    #[serde(default, deserialize_with = "values::pivot")]
    pub pivot: Option<i32>,
}

impl DateField {
    pub fn time_format(&self, timezone: Option<Tz>) -> TimeFormat {
        let Self { unit, zoneless, pivot, .. } = *self;
        TimeFormat { unit, format: self.format.clone(), pivot, timezone, zoneless }
    }

    /// A record's date lies between 1970 and today, so its century is known.
    pub(super) fn as_record_date(&self) -> Self {
        Self { pivot: self.pivot.or(Some(1970)), ..self.clone() }
    }
}

/// The value of a field that makes its record a delete.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeleteWhen {
    pub field: String,
    #[serde(deserialize_with = "values::scalar")]
    pub equals: String,
}

/// When rows expire.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Ttl {
    /// This long after the record's date.
    After(Duration),
    /// At the time in this field.
    At(DateField),
}

impl TryFrom<Value> for Ttl {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Table(table) => table.try_into().map(Self::At).map_err(|error| error.message().to_owned()),
            Value::String(text) => match values::parse_duration(&text)? {
                length if length.as_secs() == 0 => Err("a ttl must be at least a second".into()),
                length => Ok(Self::After(length)),
            },
            _ => Err("ttl takes a length of time, such as \"30d\", or { field = \"expires_at\" }".into()),
        }
    }
}

/// What a null does to its cell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Nulls {
    #[default]
    Clear,
    Keep,
}

/// What a field that is left out does to its cell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Absent {
    /// It keeps the cell, but it is null in a whole snapshot, and a file may not lack a field that earlier ones had.
    #[default]
    #[serde(skip)]
    Unstated,
    Keep,
    Null,
}
