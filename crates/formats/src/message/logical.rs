//! The logical types of Kafka Connect and Debezium, written out as JSON text that needs no setting to be read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use crate::json_text::{self, MICROS, MILLIS, NANOS};

/// What a number or a text stands for. The numbers say how many of a count make a second.
#[derive(Debug, Clone, Copy)]
pub enum Logical {
    Date,
    Time(i64),
    Instant(i64),
    /// A time on the wall, counted as if the wall were in UTC.
    Wall(i64),
    Duration(i64),
    /// A day or a time on the wall, as text with a `Z` that the source never had.
    FalselyZoned,
}

pub const BITS: &str = "io.debezium.data.Bits";

/// Appends Debezium's bits, whose low byte comes first, as bytes in the usual order.
pub fn bits(low_first: &[u8], out: &mut String) {
    let mut bytes: Vec<u8> = low_first.iter().rev().copied().collect();
    // It leaves out high bytes that are zero, and no bytes would be taken for no value.
    bytes.resize(bytes.len().max(1), 0);
    json_text::bytes(&bytes, out);
}

/// PostgreSQL's name for a count of days that stands for no day.
pub fn infinite_day(count: i64) -> Option<&'static str> {
    infinity(count, 2_146_000_000)
}

/// The same for a time, which is near the end of what 64 bits of microseconds hold.
pub fn infinite_time(count: i64, per_second: i64) -> Option<&'static str> {
    const LEAST_SECONDS: u64 = 9_223_372_036_825;
    infinity(count, LEAST_SECONDS * per_second.min(MICROS).unsigned_abs())
}

fn infinity(count: i64, least: u64) -> Option<&'static str> {
    (count.unsigned_abs() >= least).then_some(if count < 0 { "-infinity" } else { "infinity" })
}

impl Logical {
    /// The type of that name, if its values cannot be read as they are.
    pub fn named(name: &str, from_debezium: bool) -> Option<Self> {
        Some(match name.strip_prefix("io.debezium.time.") {
            Some("Date") => Self::Date,
            Some("Time") => Self::Time(MILLIS),
            Some("MicroTime") => Self::Time(MICROS),
            Some("NanoTime") => Self::Time(NANOS),
            Some("Timestamp") => Self::Wall(MILLIS),
            Some("MicroTimestamp") => Self::Wall(MICROS),
            Some("NanoTimestamp") => Self::Wall(NANOS),
            Some("MicroDuration") => Self::Duration(MICROS),
            Some("NanoDuration") => Self::Duration(NANOS),
            Some("IsoDate" | "IsoTime" | "IsoTimestamp") => Self::FalselyZoned,
            Some(_) => return None,
            None => match name.strip_prefix("org.apache.kafka.connect.data.")? {
                "Date" => Self::Date,
                "Time" => Self::Time(MILLIS),
                // Debezium uses it only for columns that have no zone.
                "Timestamp" if from_debezium => Self::Wall(MILLIS),
                "Timestamp" => Self::Instant(MILLIS),
                _ => return None,
            },
        })
    }

    /// Appends a count of this type, if the type is one of counts.
    pub fn count(self, count: i64, out: &mut String) -> Option<()> {
        match self {
            Self::Date if let Some(name) = infinite_day(count) => json_text::quoted(name, out),
            Self::Wall(per_second) if let Some(name) = infinite_time(count, per_second) => json_text::quoted(name, out),
            // MySQL's `TIME` is also a length of time, and PostgreSQL's goes up to 24:00.
            Self::Time(per_second) if !(0..86_400 * per_second).contains(&count) => {
                let (sign, count, per_second) =
                    (if count < 0 { "-" } else { "" }, count.unsigned_abs(), per_second as u64);
                let (seconds, fraction, digits) =
                    (count / per_second, count % per_second, per_second.ilog10() as usize);
                let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
                json_text::quoted(format_args!("{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction:0digits$}"), out);
            }
            Self::Date => json_text::date(count.try_into().ok()?, out),
            Self::Time(per_second) => json_text::time(count, per_second, out),
            Self::Instant(per_second) => json_text::timestamp(count, per_second, true, out),
            Self::Wall(per_second) => json_text::timestamp(count, per_second, false, out),
            Self::Duration(per_second) => json_text::duration(count, per_second, out),
            Self::FalselyZoned => return None,
        }
        Some(())
    }

    /// Appends a text of this type, if the type is one of texts.
    pub fn text(self, text: &str, out: &mut String) -> Option<()> {
        matches!(self, Self::FalselyZoned).then(|| json_text::text(text.strip_suffix('Z').unwrap_or(text), out))
    }
}

pub const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";
pub const VARIABLE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";

/// Appends the digits of `{"scale": 2, "value": "BNI="}`, if the JSON is of that form.
pub fn variable_decimal(json: &str, out: &mut String) -> Option<()> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Packed {
        scale: i32,
        value: String,
    }
    if !json.starts_with('{') {
        return None;
    }
    let Packed { scale, value } = serde_json::from_str(json).ok()?;
    decimal(&value, scale, out)
}

/// Appends the digits of a decimal in Base64, if it is one.
pub fn decimal(base64: &str, scale: i32, out: &mut String) -> Option<()> {
    let unscaled = STANDARD.decode(base64).ok().filter(|bytes| !bytes.is_empty())?;
    json_text::packed_decimal(&unscaled, scale.into(), out);
    Some(())
}
