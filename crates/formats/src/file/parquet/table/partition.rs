//! The value of a partition, which a table's log has as text, as a column of its type.

use std::sync::Arc;

use arrow_array::builder::StringViewBuilder;
use arrow_array::types::*;
use arrow_array::{ArrayRef, BooleanArray, PrimitiveArray, StringViewArray};
use bigdecimal::BigDecimal;
use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeZone};
use chrono_tz::Tz;

use crate::file::parquet::group::BATCH_ROWS;
use crate::file::table_file::TableType;

const MALFORMED: &str = "is not of the column's type in the table's log; rewrite that partition";

const UNKNOWN_ZONE: &str = "is a time in the zone of its writer, which the log does not name; set `timezone` in the \
    table's batch section to that zone: Spark's, or \"UTC\" for delta-rs";

const NO_SINGLE_INSTANT: &str = "is a time that the clocks of `timezone` skipped or showed twice; check `timezone`, \
    or rewrite that partition with a writer that logs it in UTC";

const UNKNOWN_BYTES: &str = "is bytes in a format that Delta Lake's writers read differently; partition by text \
    instead, or leave the column out in `columns`";

/// The value as often as a batch can have rows. `zone` is that of a time which names none. An error ends a sentence
/// about the value, and does not show it.
pub fn repeated(text: &str, ty: &TableType, zone: Option<Tz>) -> Result<ArrayRef, &'static str> {
    let values: ArrayRef = match ty {
        TableType::Text => Arc::new(texts(text)),
        // delta-rs writes each byte as `\u00FF`, which Spark takes for six. Spark loses bytes that are not UTF-8.
        TableType::Bytes if text.contains("\\u") || text.contains(char::REPLACEMENT_CHARACTER) => {
            return Err(UNKNOWN_BYTES);
        }
        TableType::Bytes => Arc::new(texts(text).to_binary_view()),
        TableType::Boolean => {
            let value: bool = text.to_ascii_lowercase().parse().map_err(|_| MALFORMED)?;
            Arc::new(BooleanArray::from(vec![value; BATCH_ROWS]))
        }
        TableType::Integer => Arc::new(column::<Int64Type>(text.parse().ok())?),
        TableType::Float => Arc::new(column::<Float32Type>(text.parse().ok())?),
        TableType::Double => Arc::new(column::<Float64Type>(text.parse().ok())?),
        TableType::Decimal { scale } => {
            let numbers = column::<Decimal128Type>(digits(text, *scale))?;
            Arc::new(numbers.with_precision_and_scale(Decimal128Type::MAX_PRECISION, *scale).map_err(|_| MALFORMED)?)
        }
        TableType::Date => {
            Arc::new(column::<Date32Type>(text.parse::<NaiveDate>().ok().map(|date| date.to_epoch_days()))?)
        }
        TableType::LocalTime => {
            let micros = wall_time(text).map(|wall| wall.and_utc().timestamp_micros());
            Arc::new(column::<TimestampMicrosecondType>(micros)?)
        }
        TableType::Instant => {
            Arc::new(column::<TimestampMicrosecondType>(Some(instant(text, zone)?))?.with_timezone("UTC"))
        }
        _ => return Err(MALFORMED),
    };
    Ok(values)
}

fn column<T: ArrowPrimitiveType>(value: Option<T::Native>) -> Result<PrimitiveArray<T>, &'static str> {
    value.map(|value| PrimitiveArray::<T>::from_value(value, BATCH_ROWS)).ok_or(MALFORMED)
}

/// The rows share one copy of the text.
fn texts(text: &str) -> StringViewArray {
    let mut builder = StringViewBuilder::new().with_deduplicate_strings();
    (0..BATCH_ROWS).for_each(|_| builder.append_value(text));
    builder.finish()
}

/// The digits of a decimal at a scale, unless that would round it.
fn digits(text: &str, scale: i8) -> Option<i128> {
    /// No column has so many digits, and rescaling takes time by their number.
    const MOST_DIGITS: usize = 100;
    if text.len() > MOST_DIGITS {
        return None;
    }
    let number: BigDecimal = text.parse().ok()?;
    if number.fractional_digit_count().unsigned_abs() > MOST_DIGITS as u64 {
        return None;
    }
    let scaled = number.with_scale(scale.into());
    if scaled == number { i128::try_from(scaled.into_bigint_and_exponent().0).ok() } else { None }
}

/// A column of dates may have been widened to times.
fn wall_time(text: &str) -> Option<NaiveDateTime> {
    let time = text.replacen(' ', "T", 1).parse::<NaiveDateTime>().ok();
    time.or_else(|| text.parse::<NaiveDate>().ok().map(NaiveDateTime::from))
}

/// In microseconds from 1970.
fn instant(text: &str, zone: Option<Tz>) -> Result<i64, &'static str> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Ok(time.timestamp_micros());
    }
    let wall = wall_time(text).ok_or(MALFORMED)?;
    let time = zone.ok_or(UNKNOWN_ZONE)?.from_local_datetime(&wall).single();
    Ok(time.ok_or(NO_SINGLE_INSTANT)?.timestamp_micros())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_rescaled_and_never_rounded() {
        let texts = ["-1.5", "3", "0E-8", "1.2E+3", "1.005", "1e999999999", "x"];
        assert_eq!(
            texts.map(|text| digits(text, 2)),
            [Some(-150), Some(300), Some(0), Some(120_000), None, None, None]
        );
    }

    #[test]
    fn a_time_with_no_zone_is_not_guessed() {
        let paris = Some(Tz::Europe__Paris);
        assert_eq!(instant("1970-01-01T00:00:01.000000Z", paris), Ok(1_000_000));
        assert_eq!(instant("1970-01-01 01:00:01.5", paris), Ok(1_500_000));
        assert_eq!(instant("1970-01-01 01:00:01", None), Err(UNKNOWN_ZONE));
        assert_eq!(instant("2024-10-27 02:30:00", paris), Err(NO_SINGLE_INSTANT));
    }
}
