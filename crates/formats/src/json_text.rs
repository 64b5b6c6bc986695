//! Typed values as JSON text, in forms that need no setting to be read back.
//!
//! A time that no calendar holds becomes text that no column of times takes, so that only its row is rejected.

use std::fmt::{Display, Write};

use bigdecimal::num_bigint::BigInt;
use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat};

use lastword_core::model::value::SINGLE_PRECISION;

/// How many of a unit make a second.
pub const MILLIS: i64 = 1_000;
pub const MICROS: i64 = 1_000_000;
pub const NANOS: i64 = 1_000_000_000;

/// A number, a boolean, or anything else that is JSON as it prints.
pub fn bare(value: impl Display, out: &mut String) {
    // Writing to a string cannot fail.
    let _ = write!(out, "{value}");
}

/// Something that prints without a quote, a backslash or a control character.
pub fn quoted(value: impl Display, out: &mut String) {
    bare(format_args!("\"{value}\""), out);
}

pub fn text(text: &str, out: &mut String) {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        bare(serde_json::Value::from(text), out);
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// Unlike `0x`, the mark `\x` cannot be taken for Base64 by a column that has an `encoding`.
pub fn bytes(bytes: &[u8], out: &mut String) {
    out.extend([r#""\\x"#, &hex::encode(bytes), "\""]);
}

fn float<T: Into<f64> + std::fmt::Debug + Copy>(value: T, out: &mut String) {
    match value.into() {
        f64::INFINITY => quoted("Infinity", out),
        f64::NEG_INFINITY => quoted("-Infinity", out),
        wide if wide.is_nan() => quoted("NaN", out),
        _ => bare(format_args!("{value:?}"), out),
    }
}

/// A 32-bit float. One that cannot count by ones is marked, so that no column of whole numbers takes it.
pub fn single(value: f32, out: &mut String) {
    let start = out.len();
    float(value, out);
    if value.is_finite() && value.abs() >= (1 << f32::MANTISSA_DIGITS) as f32 && !out[start..].contains('e') {
        out.push_str(SINGLE_PRECISION);
    }
}

/// The same as [`float`], by a quicker method.
pub fn double(value: f64, out: &mut String) {
    match serde_json::Number::from_f64(value) {
        Some(number) => bare(number, out),
        None => float(value, out),
    }
}

/// `unscaled` with `scale` of its digits after the point.
pub fn decimal(unscaled: impl Display, scale: i64, out: &mut String) {
    const MOST_PADDING: usize = 100;
    let start = out.len();
    bare(unscaled, out);
    let digits = start + usize::from(out[start..].starts_with('-'));
    match usize::try_from(scale) {
        Ok(0) => {}
        Ok(scale) if scale <= MOST_PADDING => {
            while out.len() - digits <= scale {
                out.insert(digits, '0');
            }
            out.insert(out.len() - scale, '.');
        }
        _ => bare(format_args!("e{}", -i128::from(scale)), out),
    }
}

/// A decimal whose digits are a big-endian number in two's complement.
pub fn packed_decimal(unscaled: &[u8], scale: i64, out: &mut String) {
    // Printing takes time by the square of the length.
    const LONGEST: usize = 8 << 10;
    if unscaled.len() > LONGEST {
        return quoted(format_args!("a decimal of {} bytes", unscaled.len()), out);
    }
    decimal(BigInt::from_signed_bytes_be(unscaled), scale, out);
}

/// A count from 1970: an instant if it is `zoned`, and otherwise a time on the wall.
pub fn timestamp(count: i64, per_second: i64, zoned: bool, out: &mut String) {
    let nanos = count.rem_euclid(per_second) * (NANOS / per_second);
    match DateTime::from_timestamp(count.div_euclid(per_second), nanos as u32) {
        Some(time) => {
            let text = time.to_rfc3339_opts(SecondsFormat::AutoSi, true);
            out.extend(["\"", if zoned { &text } else { text.trim_end_matches('Z') }, "\""]);
        }
        None => quoted(format_args!("{} seconds from 1970", count / per_second), out),
    }
}

pub fn date(days: i32, out: &mut String) {
    match NaiveDate::from_epoch_days(days) {
        Some(date) => quoted(date, out),
        None => quoted(format_args!("{days} days from 1970"), out),
    }
}

/// A count from midnight.
pub fn time(count: i64, per_second: i64, out: &mut String) {
    let (seconds, nanos) = (count.div_euclid(per_second), count.rem_euclid(per_second) * (NANOS / per_second));
    let clock = |seconds| NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos as u32);
    match u32::try_from(seconds).ok().and_then(clock) {
        Some(time) => quoted(time, out),
        None => quoted(format_args!("{seconds} seconds from midnight"), out),
    }
}

/// A length of time, as CQL writes a `duration`.
pub fn duration(count: i64, per_second: i64, out: &mut String) {
    let nanos = i128::from(count) * i128::from(NANOS / per_second);
    quoted(format_args!("{nanos}ns"), out);
}

/// Writes `items` between two brackets, with commas.
pub fn sequence<T>(
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    mut write: impl FnMut(T, &mut String),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}

/// The start of an object's member.
pub fn name(name: &str, out: &mut String) {
    text(name, out);
    out.push(':');
}
