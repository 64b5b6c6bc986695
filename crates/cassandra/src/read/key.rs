//! Parses a key that a reader gives as column names and values, in the format that `get` prints.

use std::ops::Deref;

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result, suggest};
use lastword_core::mapping::Members;
use lastword_core::model::check_key;
use lastword_core::model::value::excerpt;
use lastword_core::model::{Cells, Datum, ValueOptions, value};
use serde::Deserializer;
use serde_json::value::RawValue;

use crate::table::Table;

/// The most keys that one request may ask for.
pub const MOST_KEYS: usize = 1_000;

/// How much of the primary key has to be given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Row,
    /// The partition key, which the first clustering columns may follow.
    Partition,
}

/// The first cells of a table's key, or all of them.
pub struct Key(pub(super) Cells);

impl Key {
    pub fn from_text(table: &Table, given: &[(String, String)], extent: Extent) -> Result<Self> {
        Self::new(table, given.iter().map(|(name, text)| (name.as_str(), Datum::Text(text.into()))), extent)
    }

    pub fn into_cells(self) -> Cells {
 self.0
}

pub fn from_json(table: &Table, object: &RawValue, extent: Extent) -> Result<Self> {
        let mut members = Vec::new();
        let each = Members(|name: &str, json| members.push((name.to_owned(), json)));
        serde_json::Deserializer::from_str(object.get())
            .deserialize_map(each)
            .map_err(|_| key_error(table, extent, &format!("{} is not a JSON object", excerpt(object.get()))))?;
        let given = members.iter().map(|(name, json)| Ok((name.as_str(), Datum::from_json(json)?)));
        let given: Vec<_> =
            given.try_collect().map_err(|error: serde_json::Error| Error::new(Code::Key, error.to_string()))?;
        Self::new(table, given, extent)
    }

    /// Parses full primary keys. Fails if there are more than [`MOST_KEYS`].
    pub fn all_from_json(table: &Table, objects: &[impl Deref<Target = RawValue>]) -> Result<Vec<Self>> {
        if objects.len() > MOST_KEYS {
            return Err(Error::new(
                Code::TooLarge,
                format!("there are {} keys; ask for at most {MOST_KEYS} at once", objects.len()),
            ));
        }
        let keys = objects.iter().map(|object| Self::from_json(table, object, Extent::Row));
        keys.enumerate().map(|(index, key)| key.map_err(|error| error.within(format_args!("keys[{index}]")))).collect()
    }

    fn new<'a>(table: &Table, given: impl IntoIterator<Item = (&'a str, Datum<'a>)>, extent: Extent) -> Result<Self> {
        let (layout, columns) = (&table.layout, table.layout.key());
        let names = || columns.iter().map(|column| column.name.as_str());
        let key_error = |cause: String| key_error(table, extent, &cause);
        let mut values = vec![None; columns.len()];
        for (typed, datum) in given {
            let alike = || names().positions(|name| name.eq_ignore_ascii_case(typed)).exactly_one().ok();
            let unknown = || key_error(format!("{} is not a key column{}", excerpt(typed), suggest(typed, names())));
            let index = names().position(|name| name == typed).or_else(alike).ok_or_else(unknown)?;
            if values[index].replace(datum).is_some() {
                return Err(key_error(format!("`{typed}` is given twice")));
            }
        }
        if extent == Extent::Partition {
            values.truncate(
                values.iter().rposition(Option::is_some).map_or(0, |last| last + 1).max(layout.partition_len),
            );
        }
        // The value formats that are configured for files or the stream do not apply to a reader's key.
        let mut options = ValueOptions::default();
        options.time.timezone = table.settings.file_timezone();
        let mut cells = Cells::default();
        for (column, datum) in columns.iter().zip(values) {
            let name = &column.name;
            let datum = datum.ok_or_else(|| key_error(format!("`{name}` is missing")))?;
            match cells.push_with(|out| value::encode(&datum, &column.cql_type, &options, out)) {
                Ok(true) => {}
                Ok(false) => return Err(key_error(format!("`{name}` is empty"))),
                Err(cause) => {
                    return Err(Error::new(Code::Key, format!("key column `{name}`: {}", cause.with_values())));
                }
            }
        }
        check_key(layout, &cells).map_err(|reject| Error::new(Code::Key, reject.to_string()))?;
        Ok(Self(cells))
    }
}

fn key_error(table: &Table, extent: Extent, cause: &str) -> Error {
    let optional = |index| extent == Extent::Partition && index >= table.layout.partition_len;
    let parts = table.layout.key().iter().enumerate().map(|(index, column)| match optional(index) {
        true => format!("[{}=VALUE]", column.name),
        false => format!("{}=VALUE", column.name),
    });
    Error::new(Code::Key, format!("{cause}; the key of {} is {}", table.name, parts.format(" ")))
}
