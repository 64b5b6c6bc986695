//! Readers for single settings whose plain serde form would accept too much or explain too little.

use std::time::Duration;

use chrono::format::StrftimeItems;
use chrono::{DateTime, NaiveDate, NaiveTime};
use chrono_tz::Tz;
use indexmap::IndexMap;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

use super::{java_pattern, without_value};
use crate::model::TableName;

/// Far beyond any use, and small enough that dates plus durations cannot overflow.
const LONGEST: Duration = Duration::from_secs(1000 * 366 * 86_400);

pub fn yes() -> bool {
    true
}

/// The error in an inline section such as `{ scale = "x" }`, with the key at which it lies.
pub fn inner_fault(error: toml::de::Error) -> String {
    let cause = without_value(error.message());
    match error.to_string().trim_end().rsplit_once("\nin ") {
        Some((_, key)) => format!("{key}: {cause}"),
        None => cause,
    }
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).ok().filter(|duration| *duration <= LONGEST).ok_or_else(|| {
        format!("`{text}` is not a length of time; write a number and a unit, such as \"30d\" or \"90s\"")
    })
}

pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    parse_duration(&scalar(input)?).map_err(D::Error::custom)
}

pub fn latency<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let zero = || D::Error::custom("no answer comes in no time; write a latency such as \"10ms\", or remove the line");
    Some(duration(input)?).filter(|latency| !latency.is_zero()).map(Some).ok_or_else(zero)
}

pub fn timezone<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Tz>, D::Error> {
    let name = String::deserialize(input)?;
    let unknown = |_| D::Error::custom(format!("`{name}` is not a time zone; use a name such as Europe/Paris or UTC"));
    name.parse().map(Some).map_err(unknown)
}

pub fn strftime<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let pattern = String::deserialize(input)?;
    match StrftimeItems::new(&pattern).parse() {
        Ok(_) if pattern.contains('%') => Ok(Some(pattern)),
        Ok(_) if let Some(own) = java_pattern::to_strftime(&pattern) => Err(D::Error::custom(format!(
            "`{pattern}` is a Java date pattern, and `format` takes a strftime pattern; write {own:?}"
        ))),
        _ => Err(D::Error::custom(format!("`{pattern}` is not a strftime pattern, such as \"%d/%m/%Y %H:%M\""))),
    }
}

pub fn pivot<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i32>, D::Error> {
    let wrong = || D::Error::custom("pivot is the earliest year that two digits can mean, in full, such as 1930");
    scalar(input)?.parse().ok().filter(|year| (1000..=9900).contains(year)).map(Some).ok_or_else(wrong)
}

/// A day (its start in UTC) or an RFC 3339 time, with or without quotes.
pub fn date<'de, D: Deserializer<'de>>(input: D) -> Result<i64, D::Error> {
    let text = scalar(input)?;
    let day = text.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN).and_utc());
    day.or_else(|_| DateTime::parse_from_rfc3339(&text).map(|time| time.to_utc()))
        .map(|time| time.timestamp_micros())
        .map_err(|_| D::Error::custom(format!("`{text}` is not a date, such as 1971-01-01")))
}

/// Text, a number, a boolean or a date, as text.
pub fn scalar<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    text_of(Value::deserialize(input)?).map_err(D::Error::custom)
}

fn text_of(value: Value) -> Result<String, &'static str> {
    match value {
        Value::String(text) => Ok(text),
        Value::Datetime(time) => Ok(time.to_string()),
        Value::Array(_) | Value::Table(_) => Err("expected text, a number or a boolean"),
        other => Ok(other.to_string()),
    }
}

/// librdkafka's names have dots, which TOML reads as nested tables unless the name is quoted.
pub fn properties<'de, D: Deserializer<'de>>(input: D) -> Result<IndexMap<String, String>, D::Error> {
    let mut pending: Vec<(String, Value)> = toml::Table::deserialize(input)?.into_iter().collect();
    let mut properties = IndexMap::new();
    while let Some((name, value)) = pending.pop() {
        if let Value::Table(table) = value {
            pending.extend(table.into_iter().map(|(rest, value)| (format!("{name}.{rest}"), value)));
        } else {
            let text = text_of(value).map_err(|cause| D::Error::custom(format!("`{name}`: {cause}")))?;
            properties.insert(name, text);
        }
    }
    Ok(properties)
}

/// Two forms of one table's name would otherwise let the second section hide the first.
pub fn distinct_tables<'de, D, T>(input: D) -> Result<IndexMap<TableName, T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    let mut tables = IndexMap::new();
    for (typed, settings) in IndexMap::<String, T>::deserialize(input)? {
        let name: TableName = typed.parse().map_err(D::Error::custom)?;
        if let Some(source) = &name.source {
            let table = name.without_source();
            return Err(D::Error::custom(format!("a source has its settings in [tables.'{table}'.sources.{source}]")));
        }
        if tables.insert(name, settings).is_some() {
            return Err(D::Error::custom(format!("the table {typed} is configured twice")));
        }
    }
    Ok(tables)
}

/// `P%`, from 0 to 100.
pub fn share(text: &str) -> Option<f64> {
    text.strip_suffix('%')?.trim_end().parse().ok().filter(|share| (0.0..=100.0).contains(share))
}
