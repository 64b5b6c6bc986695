//! Parses a key that a reader gives as column names and values, in the format that `get` prints.

use std::ops::Deref;

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result, suggest};
use lastword_core::mapping::Members;
use lastword_core::model::check_key;
use lastword_core::model::value::excerpt;
use lastword_core::model::{Cells, Column, CqlType, Datum, ValueOptions, value};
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
                Err(_) => return Err(ill_typed(column, &datum)),
            }
        }
        check_key(layout, &cells).map_err(|reject| Error::new(Code::Key, reject.to_string()))?;
        Ok(Self(cells))
    }
}

/// The decoder's own message is not used, as it advises on the settings of files, which do not apply to a key.
fn ill_typed(Column { name, cql_type, .. }: &Column, datum: &Datum<'_>) -> Error {
    let between = |least: i64, most: i64| format!("a whole number from {least} to {most}");
    let wanted = match cql_type {
        CqlType::TinyInt => between(i8::MIN.into(), i8::MAX.into()),
        CqlType::SmallInt => between(i16::MIN.into(), i16::MAX.into()),
        CqlType::Int => between(i32::MIN.into(), i32::MAX.into()),
        CqlType::BigInt | CqlType::Counter => between(i64::MIN, i64::MAX),
        CqlType::VarInt => "a whole number".into(),
        CqlType::Decimal | CqlType::Float | CqlType::Double => "a number such as 12.5".into(),
        CqlType::Boolean => "true or false".into(),
        CqlType::Ascii => "text in ASCII".into(),
        CqlType::Text => "text".into(),
        CqlType::Blob => "hex digits after 0x, such as 0xcafe".into(),
        CqlType::Uuid => "32 hex digits, in groups of 8-4-4-4-12".into(),
        CqlType::TimeUuid => "a UUID of version 1, in groups of 8-4-4-4-12 hex digits".into(),
        CqlType::Inet => "an IP address such as 192.0.2.1".into(),
        CqlType::Date => "a day such as 2024-03-01".into(),
        CqlType::Time => "a time of day such as 10:00:00.5".into(),
        CqlType::Timestamp => "a time with its zone, such as 2024-03-01T10:00:00Z".into(),
        CqlType::Duration => "a duration such as 1h30m".into(),
        CqlType::List { .. } | CqlType::Set { .. } | CqlType::Tuple(_) | CqlType::Vector { .. } => {
            "a JSON array of its parts".into()
        }
        CqlType::Map { .. } | CqlType::Udt { .. } => "a JSON object of its parts".into(),
    };
    let typed = excerpt(datum.as_text().unwrap_or_default());
    Error::new(Code::Key, format!("key column `{name}`: {typed} is not of type {cql_type}; give {wanted}"))
}

fn key_error(table: &Table, extent: Extent, cause: &str) -> Error {
    let optional = |index| extent == Extent::Partition && index >= table.layout.partition_len;
    let parts = table.layout.key().iter().enumerate().map(|(index, column)| match optional(index) {
        true => format!("[{}=VALUE]", column.name),
        false => format!("{}=VALUE", column.name),
    });
    Error::new(Code::Key, format!("{cause}; the key of {} is {}", table.name, parts.format(" ")))
}
