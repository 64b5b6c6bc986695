//! Converting and printing the values of templates.

use minijinja::value::{Serde, ValueKind};
use minijinja::{ErrorKind, Value};
use serde_json::Value as Json;

pub fn from_json(json: &Json) -> Value {
    Value::from(Serde(json))
}

/// A value as a command gets it: text as it is, and all else as JSON.
pub fn plain(value: &Value) -> Result<String, minijinja::Error> {
    let invalid = |detail: String| minijinja::Error::new(ErrorKind::InvalidOperation, detail);
    match value.as_str() {
        Some(text) => Ok(text.into()),
        None if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
        None if value.is_none() => Err(invalid("the value is null; give another with `| default('', true)`".into())),
        None => serde_json::to_string(value).map_err(|error| invalid(error.to_string())),
    }
}

/// A value between two NULs, in hex, so that it can be told from the source around it. One that is `safe` is source.
pub fn marked(value: &Value) -> Result<String, minijinja::Error> {
    plain(value).map(|text| if value.is_safe() { text } else { format!("\0{}\0", hex::encode(text)) })
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}
