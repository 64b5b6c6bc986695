//! The settings of the `batch` section that say how a text file is written.

use encoding_rs::Encoding;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

/// `header = true`, `header = false` or `header = ["id", "name"]`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub enum HeaderSetting {
    Present,
    /// There is none, and the fields are the table's columns.
    Absent,
    /// There is none, and the fields have these names.
    Names(Vec<String>),
}

impl TryFrom<Value> for HeaderSetting {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Boolean(true) => Some(Self::Present),
            Value::Boolean(false) => Some(Self::Absent),
            other => other.try_into().ok().filter(|names: &Vec<String>| !names.is_empty()).map(Self::Names),
        }
        .ok_or("header takes true, false, or the names of a file's fields, such as [\"id\", \"name\"]")
    }
}

/// What a backslash means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Escapes {
    /// It is itself.
    None,
    /// It escapes a delimiter, a quote, a line break or itself, and starts `\n`, `\t` and their like.
    Backslash,
    /// Inside quotes it escapes a quote or itself. Outside them it is itself.
    BackslashInQuotes,
    /// Inside quotes and outside, it escapes only a quote or itself.
    #[serde(skip)]
    Cqlsh,
}

/// The one line break that ends a row. Any other is part of a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LineEnd {
    Lf,
    Crlf,
}

pub fn null_markers<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<String>>, D::Error> {
    let markers = match Value::deserialize(input)? {
        Value::String(marker) => Ok(vec![marker]),
        list => list.try_into(),
    };
    markers
        .map(Some)
        .map_err(|_| D::Error::custom("null takes the texts that mean null, such as [\"NULL\"] or ['\\N']"))
}

pub fn delimiter<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    match String::deserialize(input)? {
        text if text == "\\t" => Err(D::Error::custom("for a tab, write the delimiter in double quotes: \"\\t\"")),
        text if text.is_empty() || text.contains(['"', '\\', '\r', '\n']) => {
            Err(D::Error::custom("the delimiter must be text without a quote, a backslash or a line break"))
        }
        text => Ok(Some(text)),
    }
}

pub fn encoding<'de, D: Deserializer<'de>>(input: D) -> Result<Option<&'static Encoding>, D::Error> {
    let name = String::deserialize(input)?;
    let known = Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        D::Error::custom(format!("`{name}` is not a known encoding; use a name such as windows-1252 or utf-16le"))
    })?;
    Ok(Some(known))
}
