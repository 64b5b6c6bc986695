//! A value of one type as a value of another.

use std::borrow::Cow;

use chrono::Timelike;
use chrono_tz::Tz;

use super::arithmetic::{float, integer, overflow};
use super::calendar::{date, day_start, local, time_of_day};
use super::date_format::{show_date, show_time, show_timestamp};
use super::decimal::{Decimal, Rounding};
use super::field::{read, read_day_or_instant};
use super::value::{Value, mistyped};
use crate::expression::types::{integer_bytes, is_float, is_integer};
use crate::model::value::to_json;
use crate::model::{CqlType, Datum, Reason, TimeFormat, ValueOptions};

#[derive(Clone, Copy)]
pub struct Cast<'a> {
    pub from: &'a CqlType,
    pub to: &'a CqlType,
    pub zone: Tz,
    /// The user wrote the cast, so it may round a number or drop a time of day.
    pub may_lose: bool,
}

impl Cast<'_> {
    pub fn apply(self, value: Value<'_>) -> Result<Value<'_>, Reason> {
        match (value, self.to) {
            (Value::Null, _) => Ok(Value::Null),
            (value, CqlType::Text) => to_text(value, self.from, self.zone).map(Value::Text),
            (Value::Text(text), CqlType::Date) => {
                let datum = Datum::Text(text);
                self.apply(read_day_or_instant(&datum, &in_zone(self.zone))?).map(Value::into_owned)
            }
            (value, CqlType::Ascii | CqlType::TimeUuid) | (value @ Value::Text(_), _) => {
                read_text(&to_text(value, self.from, self.zone)?, self.to, &in_zone(self.zone))
            }
            (Value::Timestamp(millis), CqlType::Date) => {
                let day = local(millis, self.zone)?.time.date();
                if !self.may_lose && day_start(day, self.zone)? != millis {
                    return Err("the result has a time of day, which a date would lose; cast it to date".into());
                }
                Ok(Value::Date(day.to_epoch_days()))
            }
            (Value::Timestamp(millis), CqlType::Time) => {
                let time = local(millis, self.zone)?.time;
                Ok(Value::Time(
                    i64::from(time.num_seconds_from_midnight()) * 1_000_000_000 + i64::from(time.nanosecond()),
                ))
            }
            (Value::Date(days), CqlType::Timestamp) => day_start(date(days)?, self.zone).map(Value::Timestamp),
            (Value::Bool(truth), _) => Ok(Value::Int(truth.into())),
            (Value::Int(number), CqlType::Boolean) => Ok(Value::Bool(number != 0)),
            (Value::Int(number), CqlType::Float) => Ok(Value::Double((number as f32).into())),
            (Value::Int(number), CqlType::Double) => Ok(Value::Double(number as f64)),
            (Value::Int(number), _) if integer_bytes(self.to).is_some() => integer(Some(number), self.to),
            (Value::Int(number), _) => Ok(Value::Decimal(number.into())),
            (Value::Decimal(number), _) => self.decimal(number),
            (Value::Double(number), _) => self.double(number),
            (same @ (Value::Date(_) | Value::Bytes(_)), _) => Ok(same),
            (Value::Timestamp(_) | Value::Time(_), _) => Err(mistyped()),
        }
    }

    fn decimal(self, number: Decimal) -> Result<Value<'static>, Reason> {
        if is_float(self.to) {
            let text = number.to_string();
            let nearest = if *self.to == CqlType::Float { text.parse::<f32>().map(f64::from) } else { text.parse() };
            return float(nearest.map_err(|_| mistyped())?, false, matches!(number, Decimal::Small(0, _)), self.to);
        }
        if !is_integer(self.to) {
            return Ok(Value::Decimal(number));
        }
        if !self.may_lose && !number.is_whole() {
            return Err(Reason::quoting(&number.to_string(), |value| {
                format!(
                    "{value} has a fraction where the expression needs a whole number; use round(), floor() or a cast"
                )
            }));
        }
        match number.round(0, Rounding::Nearest)? {
            whole if *self.to == CqlType::VarInt => Ok(Value::Decimal(whole)),
            Decimal::Small(whole, _) => integer(Some(whole), self.to),
            Decimal::Big(..) => Err(overflow(self.to)),
        }
    }

    fn double(self, number: f64) -> Result<Value<'static>, Reason> {
        if is_float(self.to) {
            return float(number, number.is_infinite(), number == 0.0, self.to);
        }
        if !number.is_finite() {
            return Err(overflow(self.to));
        }
        let is_single = *self.from == CqlType::Float;
        let text = if is_integer(self.to) && (self.may_lose || number.fract() == 0.0) {
            format!("{:.0}", number.round_ties_even())
        } else if self.may_lose {
            // PostgreSQL keeps the digits that every float of the type has right.
            let digits = if is_single { f32::DIGITS } else { f64::DIGITS } as usize;
            Decimal::parse(&format!("{number:.*e}", digits - 1))?.shortest()
        } else {
            shortest_float(number, is_single)
        };
        self.decimal(Decimal::parse(&text)?)
    }
}

fn in_zone(zone: Tz) -> ValueOptions {
    ValueOptions { time: TimeFormat { timezone: Some(zone), ..TimeFormat::default() }, ..ValueOptions::default() }
}

/// Text as a column of this type reads it.
pub fn read_text(text: &str, ty: &CqlType, options: &ValueOptions) -> Result<Value<'static>, Reason> {
    read(&Datum::Text(text.into()), ty, options).map(Value::into_owned)
}

/// A value that is not NULL, as PostgreSQL prints it. What only CQL has is printed as `lastword get` does.
pub fn to_text<'a>(value: Value<'a>, ty: &CqlType, zone: Tz) -> Result<Cow<'a, str>, Reason> {
    Ok(match value {
        Value::Null => return Err(mistyped()),
        Value::Text(text) => text,
        Value::Bool(truth) => if truth { "true" } else { "false" }.into(),
        Value::Int(number) => number.to_string().into(),
        Value::Decimal(number) => number.to_string().into(),
        Value::Double(number) => show_float(number, *ty == CqlType::Float).into(),
        Value::Timestamp(millis) => show_timestamp(&local(millis, zone)?).into(),
        Value::Date(days) => show_date(date(days)?, "").into(),
        Value::Time(nanos) => show_time(time_of_day(nanos)?).into(),
        Value::Bytes(bytes) if *ty == CqlType::Blob => format!("\\x{}", hex::encode(bytes)).into(),
        Value::Bytes(bytes) => {
            let json = to_json(&bytes, ty)?;
            json.get().trim_matches('"').to_owned().into()
        }
    })
}

/// The fewest digits that give this float back, as `1.5e3`.
fn shortest_float(number: f64, is_single: bool) -> String {
    if is_single { format!("{:e}", number as f32) } else { format!("{number:e}") }
}

fn show_float(number: f64, is_single: bool) -> String {
    let shortest = shortest_float(number, is_single);
    let Some((digits, Ok(exponent))) = shortest.split_once('e').map(|(digits, rest)| (digits, rest.parse::<i32>()))
    else {
        return shortest.replace("inf", "Infinity");
    };
    match exponent {
        -4..6 if is_single => (number as f32).to_string(),
        -4..15 if !is_single => number.to_string(),
        _ => format!("{digits}e{exponent:+03}"),
    }
}
