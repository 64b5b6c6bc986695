//! A spreadsheet's serial dates: 45352.5 is noon on 2024-03-01, on the wall.

use chrono::DateTime;

use super::{Moment, NANOS_PER_DAY, OUT_OF_RANGE, narrow};
use crate::model::Unit;
use crate::model::numeral::Numeral;

/// The serial of 1970-01-01 in each date system.
const EPOCH_FROM_1900: i64 = 25_569;
const EPOCH_FROM_1904: i64 = 24_107;

/// Excel has a 29 February 1900 and other programs do not, so they differ before this day.
const FIRST_OF_MARCH_1900: i64 = 61;

const NANOS_PER_MILLI: i128 = 1_000_000;

pub fn is_serial(unit: Option<Unit>) -> bool {
    matches!(unit, Some(Unit::Serial | Unit::Serial1904))
}

/// A spreadsheet keeps milliseconds, and the digits beyond them are the noise of a float.
pub fn nanos(days: &Numeral<'_>) -> Option<i128> {
    let exact = days.small_floor(NANOS_PER_DAY)?;
    Some(exact.checked_add(NANOS_PER_MILLI / 2)?.div_euclid(NANOS_PER_MILLI) * NANOS_PER_MILLI)
}

/// What a serial of so many nanoseconds says.
pub fn moment(nanos: i128, unit: Option<Unit>) -> Result<Moment, String> {
    let (epoch, first) =
        if unit == Some(Unit::Serial1904) { (EPOCH_FROM_1904, 0) } else { (EPOCH_FROM_1900, FIRST_OF_MARCH_1900) };
    let days = |count: i64| i128::from(count) * i128::from(NANOS_PER_DAY);
    if nanos < days(first) {
        return Err("is before the first day on which spreadsheets agree; save the dates as text".into());
    }
    let from_1970 = nanos - days(epoch);
    let wall = DateTime::from_timestamp_millis(narrow(from_1970, 1_000_000)?).ok_or(OUT_OF_RANGE)?.naive_utc();
    Ok(if from_1970 % days(1) == 0 { Moment::Day(wall.date().to_epoch_days()) } else { Moment::Wall(wall, None) })
}

/// What to do about a number that has no `unit`. As days from 1970, a serial would be 70 years late.
pub fn unit_advice(number: &Numeral<'_>) -> &'static str {
    match number.small_floor(1).and_then(|whole| i64::try_from(whole).ok()) {
        Some(EPOCH_FROM_1900..100_000) => {
            "is a number with no unit; if it is a spreadsheet's serial date, set `unit` to \"serial\""
        }
        Some(-100_000..EPOCH_FROM_1900) => {
            "is a number with no unit; set `unit` to \"serial\" if it is a spreadsheet's serial date, which counts from \
             1900. For a count from 1970 or from midnight, the manual lists the other units"
        }
        _ => {
            "is a number with no unit; set `unit` (\"s\", \"ms\", \"us\" or \"ns\") if it is a count from 1970, or \
             `format` (such as \"%Y%m%d%H%M%S\") if its digits are a date or a time written without separators"
        }
    }
}
