//! YAML as a tree in which every value knows its line.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use serde_saphyr::Spanned;

use crate::error::{Error, Origin, Place, Result};

/// The limit for any file that is read whole.
const LARGEST_FILE: u64 = 16 << 20;

/// Reads UTF-8, or what a byte order mark names.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(io::Error::other("it is larger than the limit of 16 MiB"));
    }
    decode(&bytes)
}

pub fn decode(bytes: &[u8]) -> io::Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let line = || text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
    if malformed {
        return Err(io::Error::other(format!("line {} is not UTF-8; save the file as UTF-8", line())));
    }
    Ok(text.into_owned())
}

#[derive(Debug, Clone)]
pub struct Node {
    pub at: Place,
    pub data: Data,
}

#[derive(Debug, Clone)]
pub enum Data {
    Null,
    /// With its text in the file, as `1.10` in a command is not `1.1`.
    Scalar(Json, String),
    List(Vec<Node>),
    Map(Pairs),
}

/// Each value with the place of its key.
pub type Pairs = IndexMap<String, (Place, Node)>;

impl Node {
    pub fn parse(text: &str, origin: &Arc<Origin>) -> Result<Self> {
        let mut options = serde_saphyr::Options::default();
        (options.strict_booleans, options.leading_zero_numbers_as_strings, options.with_snippet) = (true, true, false);
        if let Some(budget) = &mut options.budget {
            (budget.max_nodes, budget.max_events, budget.max_depth) = (2_000_000, 4_000_000, 32);
            budget.enforce_alias_anchor_ratio = false;
        }
        let raw = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            let at = Place { origin: origin.clone(), line: error.location().map_or(0, |found| found.line()) };
            let line = text.lines().nth((at.line as usize).saturating_sub(1)).unwrap_or_default();
            let advice = if line.contains("{{") { "; put a value that holds `{{` in quotes" } else { "" };
            let cause = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
            at.invalid(format_args!("this is not YAML that a plan can use: {}{advice}", cause.replace('\n', " ")))
        })?;
        Self::from_raw(raw, text, origin)
    }

    fn from_raw(raw: Spanned<Raw>, text: &str, origin: &Arc<Origin>) -> Result<Self> {
        let at = Place { origin: origin.clone(), line: raw.referenced.line() };
        let data = match raw.value {
            Raw::Scalar(Json::Null) => Data::Null,
            Raw::Scalar(Json::String(string)) => Data::Scalar(string.clone().into(), string),
            Raw::Scalar(other) => {
                let span = raw.defined.span();
                let bounds = span.byte_offset().zip(span.byte_len());
                let in_file = bounds.and_then(|(start, length)| text.get(start as usize..(start + length) as usize));
                let as_written = in_file.map_or_else(|| other.to_string(), str::to_owned);
                Data::Scalar(other, as_written)
            }
            Raw::List(items) => {
                Data::List(items.into_iter().map(|item| Self::from_raw(item, text, origin)).collect::<Result<_>>()?)
            }
            Raw::Map(pairs) => {
                let pairs = pairs.into_iter().map(|(key, value)| match Self::from_raw(key, text, origin)? {
                    Self { at, data: Data::Scalar(_, name) } => Ok((name, (at, Self::from_raw(value, text, origin)?))),
                    Self { at, .. } => {
                        Err(at.invalid("a key must be a name; put a value that starts with `{{` in quotes"))
                    }
                });
                Data::Map(pairs.collect::<Result<_>>()?)
            }
        };
        Ok(Self { at, data })
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    /// Any scalar, as it was written.
    pub fn text(&self) -> Result<&str> {
        match &self.data {
            Data::Scalar(_, as_written) => Ok(as_written),
            _ => Err(self.expected("a single value")),
        }
    }

    /// A list, or one value that stands for a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.data {
            Data::Null => &[],
            Data::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn pairs(&self) -> Result<&Pairs> {
        match &self.data {
            Data::Map(pairs) => Ok(pairs),
            _ => Err(self.expected("a map of `key: value`")),
        }
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match &self.data {
            Data::Null => "nothing".into(),
            Data::Scalar(_, as_written) => {
                format!("`{}`", as_written.chars().take(60).collect::<String>().escape_debug())
            }
            Data::List(_) => "a list".into(),
            Data::Map(_) => "a map".into(),
        };
        self.at.invalid(format_args!("expected {what}, but found {found}"))
    }

    pub fn json(&self) -> Json {
        match &self.data {
            Data::Null => Json::Null,
            Data::Scalar(value, _) => value.clone(),
            Data::List(items) => items.iter().map(Self::json).collect(),
            Data::Map(pairs) => pairs.iter().map(|(key, (_, value))| (key.clone(), value.json())).collect(),
        }
    }
}

enum Raw {
    Scalar(Json),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Anything)
    }
}

struct Anything;

macro_rules! scalars {
    ($($method:ident($kind:ty)),*) => {
        $(fn $method<E>(self, value: $kind) -> Result<Raw, E> { Ok(Raw::Scalar(value.into())) })*
    };
}

impl<'de> Visitor<'de> for Anything {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number of up to 64 bits, a list or a map")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Json::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| pairs.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}
