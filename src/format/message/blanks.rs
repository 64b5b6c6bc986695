//! The values that Debezium makes up for the columns of an old row that the source has not told it.
//!
//! A column that may be null gets null. Any other gets its default, or else the zero of its type.

use std::collections::HashMap;

use serde_json::Value;

use super::placeholder;
use crate::model::Datum;

/// Marks in a schema of the types whose values are respelled on reading, so that they no longer equal their default.
const RESPELLED: [&str; 4] = ["\"bytes\"", "\"logicalType\"", "io.debezium.time.", "org.apache.kafka.connect.data."];

/// The defaults of the source's columns, less those that are blank. `None` is one that cannot be compared.
#[derive(Debug)]
pub struct Defaults(HashMap<String, Option<Value>>);

impl Defaults {
    /// From the schema of an envelope, as Kafka Connect's JSON has it.
    pub fn of_connect(envelope: &Value) -> Self {
        let before = fields(envelope).find(|field| field["field"] == "before");
        Self::of(before.into_iter().flat_map(fields), "field")
    }

    /// From the Avro schema of an envelope, where `before` is a union of null and the row.
    pub fn of_avro(envelope: &Value) -> Self {
        let before = fields(envelope).find(|field| field["name"] == "before");
        let union = before.and_then(|before| before["type"].as_array());
        Self::of(union.into_iter().flatten().flat_map(fields), "name")
    }

    fn of<'a>(columns: impl Iterator<Item = &'a Value>, name_key: &str) -> Self {
        let defaults = columns.filter(|column| !is_blank(&column["default"])).map(|column| {
            let schema = column.to_string();
            let is_respelled = RESPELLED.iter().any(|mark| schema.contains(mark));
            let name = column[name_key].as_str().unwrap_or_default();
            (name.to_owned(), (!is_respelled).then(|| column["default"].clone()))
        });
        Self(defaults.collect())
    }

    /// Whether a value may be its column's default.
    pub fn may_be(&self, column: &str, value: &Value) -> bool {
        match self.0.get(column) {
            None => false,
            Some(None) => true,
            Some(Some(default)) => default == value || (default.is_f64() && default.as_f64() == value.as_f64()),
        }
    }
}

fn fields(record: &Value) -> impl Iterator<Item = &Value> {
    record["fields"].as_array().into_iter().flatten()
}

/// Whether a value is null, a placeholder, or the zero of some type.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => is_zero(text) || placeholder::is(&Datum::Text(text.into())),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(members) => members.values().all(is_blank),
    }
}

/// Such as `0.00`, `0x`, `1970-01-01T00:00:00Z`, `P0Y0M0DT0H0M0S` and the UUID of zeros. `AA==` is a zero in Base64.
fn is_zero(text: &str) -> bool {
    let rest = text.strip_prefix("1970-01-01").unwrap_or(text);
    let only_zeros = rest.contains('0') && rest.chars().all(|c| "0 .:+-xTZPYMDHS".contains(c));
    only_zeros || ["", "{}", "[]", "AA=="].contains(&rest)
}
