//! Stored values as JSON, with nothing rounded.

use std::fmt::Write;
use std::net::{IpAddr, Ipv6Addr};

use bigdecimal::num_bigint::{BigInt, Sign};
use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, Utc};
use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::duration;
use super::wire::{self, Parts};
use crate::model::CqlType;
use crate::model::time::NANOS_PER_SECOND;

/// A value as JSON, in a form that [`encode`](super::encode) reads as a field, and
/// [`from_stored_json`](super::from_stored_json) reads back whatever was stored.
pub fn to_json(bytes: &[u8], ty: &CqlType) -> Result<Box<RawValue>, String> {
    let json = value(bytes, ty).and_then(|json| RawValue::from_string(json).ok());
    json.ok_or_else(|| format!("the stored bytes are not a value of type {ty}"))
}

/// The bytes behind a text of [`to_json`], for the types of which Cassandra stores values that no field gives: an empty
/// one of any type, a time or a day of any year, and an IPv4 address in the form of IPv6.
pub(super) fn stored_bytes(text: &str, ty: &CqlType) -> Option<Vec<u8>> {
    let bytes = match ty {
        _ if text.is_empty() => Some(Vec::new()),
        CqlType::Timestamp => {
            let beyond_calendar =
                text.parse::<i64>().ok().filter(|millis| DateTime::from_timestamp_millis(*millis).is_none());
            let in_calendar = || text.parse::<DateTime<Utc>>().ok().map(|instant| instant.timestamp_millis());
            Some(beyond_calendar.or_else(in_calendar)?.to_be_bytes().to_vec())
        }
        CqlType::Date => {
            let beyond_calendar = text.parse::<i32>().ok().filter(|days| NaiveDate::from_epoch_days(*days).is_none());
            let in_calendar = || text.parse::<NaiveDate>().ok().map(|day| day.to_epoch_days());
            Some((beyond_calendar.or_else(in_calendar)? ^ wire::DATE_BIAS).to_be_bytes().to_vec())
        }
        CqlType::Inet => Some(text.parse::<Ipv6Addr>().ok()?.octets().to_vec()),
        _ => None,
    };
    // What a person has typed in its place is left to the rules for a field.
    bytes.filter(|bytes| value(bytes, ty).is_some_and(|printed| printed.trim_matches('"') == text))
}

fn value(bytes: &[u8], ty: &CqlType) -> Option<String> {
    match ty {
        CqlType::Text | CqlType::Ascii => json(str::from_utf8(bytes).ok()?),
        CqlType::Blob => Some(format!("\"0x{}\"", hex::encode(bytes))),
        _ if bytes.is_empty() => json(""),
        CqlType::TinyInt => json(i8::from_be_bytes(array(bytes)?)),
        CqlType::SmallInt => json(i16::from_be_bytes(array(bytes)?)),
        CqlType::Int => json(i32::from_be_bytes(array(bytes)?)),
        CqlType::BigInt | CqlType::Counter => json(i64::from_be_bytes(array(bytes)?)),
        CqlType::VarInt => Some(BigInt::from_signed_bytes_be(bytes).to_string()),
        CqlType::Decimal => decimal(bytes),
        CqlType::Float => float(f32::from_be_bytes(array(bytes)?)),
        CqlType::Double => float(f64::from_be_bytes(array(bytes)?)),
        CqlType::Boolean => json(array(bytes)? != [0]),
        CqlType::Uuid | CqlType::TimeUuid => json(Uuid::from_bytes(array(bytes)?).to_string()),
        CqlType::Inet => json(array::<4>(bytes).map(IpAddr::from).or_else(|| array::<16>(bytes).map(IpAddr::from))?),
        CqlType::Timestamp => timestamp(i64::from_be_bytes(array(bytes)?)),
        CqlType::Date => date(i32::from_be_bytes(array(bytes)?) ^ wire::DATE_BIAS),
        CqlType::Time => time(i64::from_be_bytes(array(bytes)?)),
        CqlType::Duration => json(duration::show(bytes)?),
        CqlType::List { .. } | CqlType::Set { .. } | CqlType::Tuple(_) | CqlType::Vector { .. } => {
            Some(format!("[{}]", parts(bytes, ty)?.join(",")))
        }
        CqlType::Map { .. } => {
            let parts = parts(bytes, ty)?;
            let name = |key: &String| if key.starts_with('"') { Some(key.clone()) } else { json(key) };
            object(parts.as_chunks().0.iter().map(|[key, value]| (name(key), value)))
        }
        CqlType::Udt { fields, .. } => object(fields.iter().map(|(name, _)| json(name)).zip(&parts(bytes, ty)?)),
    }
}

fn json(value: impl Serialize) -> Option<String> {
    serde_json::to_string(&value).ok()
}

fn array<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    bytes.try_into().ok()
}

fn parts(bytes: &[u8], ty: &CqlType) -> Option<Vec<String>> {
    let mut parts = Parts::new(bytes, ty);
    let shown = parts.by_ref().map(|(part, ty)| part.map_or_else(|| json(()), |bytes| value(bytes, ty)));
    shown.collect::<Option<_>>().filter(|_| parts.is_finished())
}

fn object<'a>(members: impl Iterator<Item = (Option<String>, &'a String)>) -> Option<String> {
    let mut text = String::from('{');
    for (index, (name, value)) in members.enumerate() {
        write!(text, "{}{}:{value}", if index == 0 { "" } else { "," }, name?).ok()?;
    }
    Some(text + "}")
}

fn float<T: Serialize + Into<f64> + Copy>(value: T) -> Option<String> {
    match value.into() {
        f64::INFINITY => json("Infinity"),
        f64::NEG_INFINITY => json("-Infinity"),
        wide if wide.is_nan() => json("NaN"),
        _ => json(value),
    }
}

/// Plain notation where that keeps the scale and needs few zeros, or else the digits with an exponent.
fn decimal(bytes: &[u8]) -> Option<String> {
    const MAX_LEADING_ZEROS: usize = 40;
    let (scale, digits) = wire::split_decimal(bytes)?;
    let number = BigInt::from_signed_bytes_be(digits);
    let (sign, digits) = (if number.sign() == Sign::Minus { "-" } else { "" }, number.magnitude().to_string());
    Some(match usize::try_from(scale) {
        Ok(0) => format!("{sign}{digits}"),
        Ok(scale) if scale <= digits.len() + MAX_LEADING_ZEROS => {
            let padded = "0".repeat((scale + 1).saturating_sub(digits.len())) + &digits;
            let (whole, fraction) = padded.split_at(padded.len() - scale);
            format!("{sign}{whole}.{fraction}")
        }
        _ => format!("{sign}{digits}e{}", -i64::from(scale)),
    })
}

fn timestamp(millis: i64) -> Option<String> {
    DateTime::from_timestamp_millis(millis)
        .map_or_else(|| json(millis), |instant| json(instant.to_rfc3339_opts(SecondsFormat::AutoSi, true)))
}

fn date(days: i32) -> Option<String> {
    NaiveDate::from_epoch_days(days).map_or_else(|| json(days), json)
}

fn time(nanos: i64) -> Option<String> {
    let (seconds, nanos) = (nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND);
    json(NaiveTime::from_num_seconds_from_midnight_opt(seconds.try_into().ok()?, nanos.try_into().ok()?)?)
}
