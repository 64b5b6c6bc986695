//! MongoDB's Extended JSON, which wraps the values that JSON has no type for.
//!
//! | Written by | A date | A 64-bit integer |
//! |---|---|---|
//! | `mongoexport` (relaxed) | `{"$date":"2024-03-01T10:00:00Z"}` | `5` |
//! | `mongoexport --jsonFormat=canonical` | `{"$date":{"$numberLong":"1709287200000"}}` | `{"$numberLong":"5"}` |
//! | Debezium (legacy) | `{"$date": 1709287200000}` | `{"$numberLong": "5"}` |
//!
//! A column gets the bare value. A whole document that is kept as text gets the relaxed form.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, Datelike, SecondsFormat, Utc};
use indexmap::IndexMap;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Datum;

/// MongoDB's own limit.
const DEEPEST: usize = 100;

/// The subtype of binary data that is a UUID.
const UUID: u8 = 4;

/// The subtype in which older drivers wrote a UUID, each in a byte order of its own.
const LEGACY_UUID: u8 = 3;

type Members<'a> = IndexMap<String, &'a RawValue>;

enum Wrapped<'a> {
    Integer(&'a str),
    Double(f64),
    Date(DateTime<Utc>),
    Binary(Vec<u8>, u8),
    /// Its wrapper is the same in every form.
    Fixed(Datum<'a>),
}

impl<'a> Datum<'a> {
    /// Reads the outermost layer of a JSON value, which may be a wrapper of Extended JSON.
    pub fn from_json(raw: &'a RawValue) -> serde_json::Result<Self> {
        let text = raw.get();
        Ok(match text.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b't') => Self::Bool(true),
            Some(b'f') => Self::Bool(false),
            Some(b'[' | b'{') => unwrap(text).unwrap_or(Self::Json(raw)),
            Some(b'"') if memchr::memchr(b'\\', text.as_bytes()).is_some() => {
                Self::Text(Cow::Owned(serde_json::from_str(text)?))
            }
            Some(b'"') => Self::Text(Cow::Borrowed(&text[1..text.len() - 1])),
            _ => Self::Number(text),
        })
    }
}

/// The value inside a wrapper, if the JSON object is one.
fn unwrap(object: &str) -> Option<Datum<'_>> {
    if !object.strip_prefix('{')?.trim_ascii_start().starts_with("\"$") {
        return None;
    }
    let text = |text: String| Datum::Text(text.into());
    Some(match Wrapped::of(&serde_json::from_str(object).ok()?)? {
        Wrapped::Integer(digits) => Datum::Number(digits),
        Wrapped::Double(number) => text(double(number)),
        Wrapped::Date(date) => text(iso(date)),
        Wrapped::Binary(bytes, subtype) => match Uuid::from_slice(&bytes) {
            Ok(uuid) if subtype == UUID => text(uuid.to_string()),
            // It keeps its wrapper, as what it may become depends on its column.
            Ok(_) if subtype == LEGACY_UUID => return None,
            _ => text(format!("\\x{}", hex::encode(bytes))),
        },
        Wrapped::Fixed(datum) => datum,
    })
}

/// The bytes of a UUID of the legacy subtype as they are written for a blob, if the JSON is one.
pub fn legacy_uuid(json: &str) -> Option<String> {
    if !json.strip_prefix('{')?.trim_ascii_start().starts_with("\"$binary\"") {
        return None;
    }
    match Wrapped::of(&serde_json::from_str(json).ok()?)? {
        Wrapped::Binary(bytes, LEGACY_UUID) => Some(format!("\\x{}", hex::encode(bytes))),
        _ => None,
    }
}

/// Whether JSON has a wrapper that the relaxed form may lack.
pub fn may_be_canonical(json: &str) -> bool {
    json.contains("\"$number")
}

/// Extended JSON of any form as `mongoexport` writes it by default; `None` if it is not JSON.
pub fn relaxed(json: &str) -> Option<String> {
    let mut out = String::with_capacity(json.len());
    relax(serde_json::from_str(&wrap_bare_words(json)).ok()?, 0, &mut out)?;
    Some(out)
}

impl<'a> Wrapped<'a> {
    fn of(members: &Members<'a>) -> Option<Self> {
        let (name, &value) = members.first()?;
        let text = |raw: &'a RawValue| serde_json::from_str::<&'a str>(raw.get()).ok();
        let binary = |base64: &RawValue, subtype| {
            let base64: String = serde_json::from_str(base64.get()).ok()?;
            Some(Self::Binary(STANDARD.decode(base64).ok()?, u8::from_str_radix(text(subtype)?, 16).ok()?))
        };
        Some(match (name.as_str(), members.len()) {
            ("$numberInt" | "$numberLong", 1) => Self::Integer(text(value).filter(|n| n.parse::<i64>().is_ok())?),
            ("$numberDouble", 1) => Self::Double(text(value)?.parse().ok()?),
            ("$numberDecimal", 1) => Self::Fixed(Datum::Number(text(value)?)),
            ("$oid" | "$uuid" | "$symbol" | "$code", 1) if value.get().starts_with('"') => {
                Self::Fixed(Datum::from_json(value).ok()?)
            }
            ("$undefined", 1) => Self::Fixed(Datum::Null),
            ("$date", 1) => Self::Date(match text(value) {
                Some(text) => DateTime::parse_from_str(text, "%+").ok()?.to_utc(),
                None => {
                    let long = || text(serde_json::from_str::<Members<'a>>(value.get()).ok()?.get("$numberLong")?);
                    DateTime::from_timestamp_millis(long().unwrap_or(value.get()).parse().ok()?)?
                }
            }),
            ("$binary", 1) => {
                let parts: Members<'a> = serde_json::from_str(value.get()).ok()?;
                binary(parts.get("base64")?, parts.get("subType")?)?
            }
            ("$binary", 2) => binary(value, members.get("$type")?)?,
            _ => return None,
        })
    }
}

fn relax(raw: &RawValue, depth: usize, out: &mut String) -> Option<()> {
    let json = raw.get();
    match json.as_bytes().first()? {
        b'{' | b'[' if depth > DEEPEST => return None,
        b'{' => relax_object(&serde_json::from_str(json).ok()?, depth, out)?,
        b'[' => {
            out.push('[');
            for (index, item) in serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                relax(item, depth + 1, out)?;
            }
            out.push(']');
        }
        b'"' => push_text(serde_json::from_str(json).ok()?, out),
        b'-' | b'0'..=b'9' if json.contains(['.', 'e', 'E']) => {
            out.push_str(&double(json.parse().ok().filter(|number: &f64| number.is_finite())?));
        }
        _ => out.push_str(json),
    }
    Some(())
}

fn relax_object(members: &Members<'_>, depth: usize, out: &mut String) -> Option<()> {
    let rewritten = match Wrapped::of(members) {
        Some(Wrapped::Integer(digits)) => digits.parse::<i64>().ok()?.to_string(),
        Some(Wrapped::Double(number)) if number.is_finite() => double(number),
        Some(Wrapped::Date(date)) if (1970..=9999).contains(&date.year()) => json!({"$date": iso(date)}).to_string(),
        Some(Wrapped::Date(date)) => json!({"$date": {"$numberLong": date.timestamp_millis().to_string()}}).to_string(),
        Some(Wrapped::Binary(bytes, subtype)) => {
            json!({"$binary": {"base64": STANDARD.encode(bytes), "subType": format!("{subtype:02x}")}}).to_string()
        }
        _ if let (Some(pattern), Some(options), 2) =
            (members.get("$regex"), members.get("$options"), members.len()) =>
        {
            out.push_str("{\"$regularExpression\":");
            relax_object(&[("pattern".into(), *pattern), ("options".into(), *options)].into(), depth, out)?;
            "}".into()
        }
        _ => {
            out.push('{');
            for (index, (name, value)) in members.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                push_text(name.clone(), out);
                out.push(':');
                relax(value, depth + 1, out)?;
            }
            "}".into()
        }
    };
    out.push_str(&rewritten);
    Some(())
}

fn push_text(text: String, out: &mut String) {
    out.push_str(&Value::String(text).to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029"));
}

/// With no zeros at the end of its fraction.
fn iso(date: DateTime<Utc>) -> String {
    let text = date.to_rfc3339_opts(SecondsFormat::Nanos, true);
    format!("{}Z", text.trim_end_matches('Z').trim_end_matches('0').trim_end_matches('.'))
}

/// Such as `1.0`, `0.25`, `1.5E+06` and `-Infinity`.
fn double(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        None => scientific.replace("inf", "Infinity"),
        Some((_, -4..6)) => format!("{number:?}"),
        Some((digits, power)) => format!("{digits}E{power:+03}"),
    }
}

/// The legacy form has `NaN` and `Infinity` with no quotes, which is not JSON.
fn wrap_bare_words(json: &str) -> Cow<'_, str> {
    if !json.contains("NaN") && !json.contains("Infinity") {
        return json.into();
    }
    let (mut out, mut rest, mut in_string) = (String::new(), json, false);
    while let Some(next) = rest.chars().next() {
        if let Some(word) = ["NaN", "Infinity", "-Infinity"].iter().find(|word| !in_string && rest.starts_with(**word))
        {
            out.extend(["{\"$numberDouble\":\"", word, "\"}"]);
            rest = &rest[word.len()..];
            continue;
        }
        in_string ^= next == '"';
        let escaped = if next == '\\' { rest[1..].chars().next().map_or(0, char::len_utf8) } else { 0 };
        let (taken, left) = rest.split_at(next.len_utf8() + escaped);
        out.push_str(taken);
        rest = left;
    }
    out.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_value_and_the_same_document() {
        let old = r#"{"$date":{"$numberLong":"-1500"}}"#;
        for (value, spellings) in [
            ("5", &["5", r#"{"$numberInt":"5"}"#, r#"{ "$numberLong": "5"}"#][..]),
            ("1.5E+10", &["1.5E+10", r#"{"$numberDouble":"1.5E+10"}"#, "1.5E10"]),
            ("1.0", &["1.0", r#"{"$numberDouble":"1.0"}"#]),
            ("-Infinity", &[r#"{"$numberDouble":"-Infinity"}"#, "-Infinity"]),
            ("12.50", &[r#"{"$numberDecimal":"12.50"}"#]),
            ("1970-01-01T00:00:10Z", &[r#"{"$date":"1970-01-01T00:00:10Z"}"#, r#"{"$date": 10000}"#]),
            ("1969-12-31T23:59:58.5Z", &[old, r#"{"$date": -1500}"#]),
            ("\\x00ff", &[r#"{"$binary":{"base64":"AP8=","subType":"00"}}"#, r#"{"$binary": "AP8=","$type": "0"}"#]),
            ("é \"NaN", &[r#""é \"NaN""#, r#""\u00e9 \"NaN""#]),
            (r#"{"$date":"soon"}"#, &[r#"{"$date":"soon"}"#]),
            (r#"{"$oid":"a","b":1}"#, &[r#"{"$oid":"a","b":1}"#]),
        ] {
            for time_format in spellings {
                assert_eq!(
                    relaxed(&format!("{{\"a\": [{time_format}]}}")),
                    Some(format!("{{\"a\":[{}]}}", spellings[0]))
                );
            }
            for time_format in spellings.iter().filter(|one| one.starts_with('{')) {
                let datum = Datum::from_json(serde_json::from_str(time_format).unwrap()).unwrap();
                assert_eq!(datum.as_text(), Some(value));
            }
        }
        assert_eq!(relaxed(&["[".repeat(5000), "]".repeat(5000)].concat()), None);
    }
}
