//! The logical types of Kafka Connect and Debezium, spelled out as JSON text that needs no setting to be read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use crate::format::spell::{self, MICROS, MILLIS, NANOS};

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
            Self::Date => spell::date(count.try_into().ok()?, out),
            Self::Time(per_second) => spell::time(count, per_second, out),
            Self::Instant(per_second) => spell::timestamp(count, per_second, true, out),
            Self::Wall(per_second) => spell::timestamp(count, per_second, false, out),
            Self::Duration(per_second) => spell::duration(count, per_second, out),
            Self::FalselyZoned => return None,
        }
        Some(())
    }

    /// Appends a text of this type, if the type is one of texts.
    pub fn text(self, text: &str, out: &mut String) -> Option<()> {
        matches!(self, Self::FalselyZoned).then(|| spell::text(text.strip_suffix('Z').unwrap_or(text), out))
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
    let Packed { scale, value } = json.starts_with('{').then(|| serde_json::from_str(json).ok())??;
    decimal(&value, scale, out)
}

/// Appends the digits of a decimal in Base64, if it is one.
pub fn decimal(base64: &str, scale: i32, out: &mut String) -> Option<()> {
    let unscaled = STANDARD.decode(base64).ok().filter(|bytes| !bytes.is_empty())?;
    spell::packed_decimal(&unscaled, scale.into(), out);
    Some(())
}
