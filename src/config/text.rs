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
