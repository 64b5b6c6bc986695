//! The values that Debezium makes up for the columns of an old row that the source has not told it.
//!
//! A column that may be null gets null. Any other gets its default, or else the zero of its type.

use std::collections::HashMap;

use serde_json::Value;

use lastword_core::mapping::projection::fold;

/// Signs in a schema of the types whose values are rewritten on reading, so that they no longer equal their default.
const CONVERTED: [&str; 4] = ["\"bytes\"", "\"logicalType\"", "io.debezium.time.", "org.apache.kafka.connect.data."];

/// The defaults of the source's columns, by their folded names.
#[derive(Debug, Default)]
pub struct Defaults(HashMap<String, Fallback>);

#[derive(Debug)]
struct Fallback {
    value: Value,
    is_converted: bool,
    /// Whether its column may be null.
    optional: bool,
}

impl Defaults {
    /// Takes the default of a schema's field, if it has one.
    pub fn add(&mut self, name: &str, field: &Value, optional: bool) {
        if !field["default"].is_null() {
            let schema = field.to_string();
            let is_converted = CONVERTED.iter().any(|mark| schema.contains(mark));
            self.0.insert(fold(name), Fallback { value: field["default"].clone(), is_converted, optional });
        }
    }

    /// Whether a value may be its column's default.
    pub fn may_be(&self, column: &str, value: &Value) -> bool {
        self.0.get(&fold(column)).is_some_and(|default| default.may_be(value))
    }

    /// The same, of a column that may be null.
    pub fn may_replace_null(&self, folded: &str, value: impl FnOnce() -> Option<Value>) -> bool {
        self.0
            .get(folded)
            .is_some_and(|default| default.optional && value().is_some_and(|value| default.may_be(&value)))
    }
}

impl Fallback {
    fn may_be(&self, value: &Value) -> bool {
        if is_blank(&self.value) {
            return is_blank(value);
        }
        self.is_converted || self.value == *value || (self.value.is_f64() && self.value.as_f64() == value.as_f64())
    }
}

/// Whether a value is null, or the zero of some type.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => is_zero(text),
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
