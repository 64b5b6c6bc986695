//! A field's name, or its names while it is being renamed.

use std::fmt;
use std::ops::Deref;

use serde::Deserialize;
use toml::Value;

/// `"phone"`, or `["mobile", "phone"]` for the first of these that a record has. As text it is its first name.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub struct FieldName(Vec<String>);

impl FieldName {
    /// Its names, the preferred one first. There is at least one.
    pub fn all(&self) -> &[String] {
        &self.0
    }
}

impl From<&str> for FieldName {
    fn from(name: &str) -> Self {
        Self(vec![name.to_owned()])
    }
}

impl TryFrom<Value> for FieldName {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let names = match value {
            Value::String(name) => Some(vec![name]),
            list => list.try_into().ok().filter(|names: &Vec<String>| !names.is_empty()),
        };
        names.map(Self).ok_or("a field takes a name, or a list of its names such as [\"mobile\", \"phone\"]")
    }
}

impl Deref for FieldName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0[0]
    }
}

impl fmt::Display for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" or "))
    }
}
