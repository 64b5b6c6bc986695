//! A field's value as its format wrote it, before a column's type is known.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::Notation;

/// One field of a file row or a message. An absent field has no `Datum`.
#[derive(Debug, Clone)]
pub enum Datum<'a> {
    Null,
    Bool(bool),
    /// A JSON string, or other text that is written as one.
    Text(Cow<'a, str>),
    /// A CSV field that is not null.
    Field(&'a str, Notation),
    /// A JSON number, digit for digit, so that a decimal never passes through a float.
    Number(&'a str),
    /// A JSON array or object, taken apart only if a column wants it.
    Json(&'a RawValue),
    /// A typed file's value, already in the wire form of the one column that reads it.
    Wire(&'a [u8]),
    /// A typed file's microseconds from 1970, which only date the record.
    Instant(i64),
}

impl Datum<'_> {
    /// The value as text; `None` for a null, and for a typed value that has no text.
    #[inline]
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Null | Self::Wire(_) | Self::Instant(_) => None,
            Self::Bool(value) => Some(if *value { "true" } else { "false" }),
            Self::Text(text) => Some(text),
            Self::Field(text, _) | Self::Number(text) => Some(text),
            Self::Json(raw) => Some(raw.get()),
        }
    }
}
