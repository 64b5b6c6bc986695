//! Dates and times as sources write them.
//!
//! Text is first read for what it says, and only then placed in time, by the rule of its use:
//!
//! | Text | Says | As a record's date | In a `timestamp` column |
//! |---|---|---|---|
//! | `2024-03-01T11:00+01` | an instant | 10:00 UTC | 10:00 UTC |
//! | `2024-03-01 11:00` | a local time | needs `timezone` | in `timezone`, else UTC |
//! | `2024-03-01` | a day | needs `precision = "day"` | the day's start |
//! | `1709287200` | a count | needs `unit` | needs `unit` |

mod iso;
mod moment;
mod pattern;
mod repeated;
mod serial;
#[cfg(test)]
mod tests;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeZone, Timelike};
use chrono_tz::Tz;

pub use self::moment::NANOS_PER_DAY;
pub(super) use self::moment::NANOS_PER_SECOND;
use self::moment::{Moment, OUT_OF_RANGE, narrow};
pub use self::pattern::lacks_century;
use super::numeral::{Numeral, Unreadable};
use super::version::{on_the_wall, start_of_day};
use super::{Datum, MICROS_PER_SECOND, Precision, Reason, Ticks, TimeFormat, Unit};

/// A record's date in microseconds, not yet rounded to its tick. Nothing about it is assumed.
pub fn record_date(datum: &Datum, time_format: &TimeFormat, ticks: Ticks) -> Result<i64, Reason> {
    message_date(datum, time_format, ticks, None)
}

/// Like [`record_date`], where the time at which the record was `published` settles a local time that occurs twice.
pub fn message_date(
    datum: &Datum,
    time_format: &TimeFormat,
    ticks: Ticks,
    published: Option<i64>,
) -> Result<i64, Reason> {
    let time_format = &*time_format.for_datum(datum);
    let text = present(datum).ok_or("the record has no date; give it one, or name another field in `modified`")?;
    explained(text, || {
        let moment = match read(text, time_format)? {
            // Among a spreadsheet's times, midnight is a whole number.
            Moment::Day(day) if ticks.precision != Precision::Day && serial::is_serial(time_format.unit) => {
                Moment::Wall(NaiveDate::from_epoch_days(day).ok_or(OUT_OF_RANGE)?.into(), None)
            }
            moment => moment,
        };
        if let (Moment::Wall(wall, None), Some(zone), Some(published)) = (moment, time_format.timezone, published)
            && let Some(date) = repeated::choose(wall, zone, published)
        {
            return Ok(date);
        }
        let nanos = match moment {
            Moment::Day(_) if ticks.precision != Precision::Day => {
                return Err("is a day with no time; if the source has only days, set `precision = \"day\"`".into());
            }
            Moment::Wall(_, None) if time_format.timezone.is_none() => {
                return Err("has no time zone; set `timezone` to the source's, such as \"UTC\"".into());
            }
            day @ Moment::Day(_) => place(day, Some(ticks.timezone))?,
            moment => place(moment, time_format.timezone)?,
        };
        narrow(nanos, 1_000)
    })
}

/// The microseconds in the unit of a date that is written this way, where that is known to be coarse; else 0.
///
/// ISO text says nothing: many programs leave out a fraction that happens to be zero.
pub fn resolution(datum: &Datum, time_format: &TimeFormat) -> i64 {
    let time_format = &*time_format.for_datum(datum);
    let is_whole_number = || present(datum).is_some_and(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
    match (&time_format.format, time_format.unit) {
        (Some(format), _) => pattern::resolution(format),
        (None, Some(Unit::S)) if is_whole_number() => MICROS_PER_SECOND,
        (None, Some(Unit::Ms)) if is_whole_number() => 1_000,
        (None, _) => 0,
    }
}

/// An instant in microseconds. A time with no zone and no `timezone` is UTC, and a day is its start.
pub fn data_instant(datum: &Datum, time_format: &TimeFormat) -> Result<i64, Reason> {
    let time_format = &*time_format.for_datum(datum);
    let text = present(datum).ok_or("there is no value; give a time such as 2024-03-01T10:00:00Z")?;
    explained(text, || narrow(place(read(text, time_format)?, time_format.timezone)?, 1_000))
}

/// The milliseconds since 1970 of a `timestamp` column.
pub(super) fn timestamp(text: &str, time_format: &TimeFormat) -> Result<i64, String> {
    narrow(place(read(text, time_format)?, time_format.timezone)?, 1_000_000)
}

/// The days since 1970-01-01 of a `date` column. A time is taken only if it is midnight.
pub(super) fn day(text: &str, time_format: &TimeFormat) -> Result<i32, String> {
    let wall = match read(text, time_format)? {
        Moment::Day(day) => return Ok(day),
        Moment::Wall(wall, _) if wall.time() == NaiveTime::MIN => return Ok(wall.date().to_epoch_days()),
        Moment::Count(nanos) if nanos % i128::from(NANOS_PER_DAY) == 0 => return narrow(nanos, NANOS_PER_DAY),
        moment => {
            let micros = narrow(place(moment, time_format.timezone)?, 1_000)?;
            on_the_wall(micros, time_format.timezone.unwrap_or(Tz::UTC)).ok_or(OUT_OF_RANGE)?
        }
    };
    if wall.time() != NaiveTime::MIN {
        return Err("has a time of day, which a date column would lose; send the day alone, or set `timezone` \
                    to the zone in which it is midnight"
            .into());
    }
    Ok(wall.date().to_epoch_days())
}

/// The nanoseconds since midnight of a `time` column.
pub(super) fn time_of_day(text: &str, time_format: &TimeFormat) -> Result<i64, String> {
    let clock = match &time_format.format {
        Some(format) => pattern::clock(text, format),
        None => iso::clock(text),
    };
    if let Some(clock) = clock {
        return Ok(i64::from(clock.num_seconds_from_midnight()) * NANOS_PER_SECOND + i64::from(clock.nanosecond()));
    }
    let nanos = count(text, time_format)?.ok_or_else(|| unreadable(time_format, "a time of day such as 10:00:00.5"))?;
    let within_a_day = i64::try_from(nanos).ok().filter(|nanos| (0..NANOS_PER_DAY).contains(nanos));
    within_a_day.ok_or_else(|| "is not within a day, counted from midnight; check `unit`".into())
}

fn present<'a>(datum: &'a Datum) -> Option<&'a str> {
    datum.as_text().map(str::trim).filter(|text| !text.is_empty())
}

/// Puts the text in front of what is said to be wrong with it.
fn explained(text: &str, convert: impl FnOnce() -> Result<i64, String>) -> Result<i64, Reason> {
    convert().map_err(|fault| Reason::of_value(text, fault))
}

fn read(text: &str, time_format: &TimeFormat) -> Result<Moment, String> {
    let written = match &time_format.format {
        Some(format) => pattern::moment(text, format, time_format.pivot),
        None => iso::moment(text),
    };
    if let Some(moment) = written {
        return Ok(moment);
    }
    match count(text, time_format)? {
        Some(nanos) if serial::is_serial(time_format.unit) => serial::moment(nanos, time_format.unit),
        Some(nanos) if time_format.unit == Some(Unit::Day) && nanos % i128::from(NANOS_PER_DAY) == 0 => {
            narrow(nanos, NANOS_PER_DAY).map(Moment::Day)
        }
        Some(nanos) if time_format.zoneless => {
            let fraction = nanos.rem_euclid(NANOS_PER_SECOND.into()) as u32;
            let wall = DateTime::from_timestamp(narrow(nanos, NANOS_PER_SECOND)?, fraction).ok_or(OUT_OF_RANGE)?;
            Ok(Moment::Wall(wall.naive_utc(), None))
        }
        Some(nanos) => Ok(Moment::Count(nanos)),
        None if text.starts_with('{') && text.contains("\"$timestamp\"") => {
            Err("is MongoDB's timestamp, of seconds and a counter; name the field as `FIELD.$timestamp.t`, with \
                 unit = \"s\""
                .into())
        }
        None if text.contains(" BC") => {
            Err("lies before the year 1; correct it in the source, or leave its row out".into())
        }
        None if time_format.format.is_none() && iso::has_year_last(text) => {
            Err("could have its day or its month first; set `format`, such as \"%d/%m/%Y %H:%M:%S\" or \"%m/%d/%Y\". \
                 `modified` and each column have their own"
                .into())
        }
        None => Err(unreadable(time_format, "a date of the calendar, written as 2024-03-01 or 2024-03-01T10:00:00Z")),
    }
}

/// The nanoseconds that a number stands for; `None` if the text is not to be read as a number.
fn count(text: &str, time_format: &TimeFormat) -> Result<Option<i128>, String> {
    // A serial has a decimal comma where its spreadsheet does.
    let with_point = (serial::is_serial(time_format.unit) && text.contains(',')).then(|| text.replace(',', "."));
    let numeral = match Numeral::parse(with_point.as_deref().unwrap_or(text)) {
        Ok(numeral) => numeral,
        Err(Unreadable::NotANumber) => return Ok(None),
        Err(Unreadable::TooLong) => return Err("has too many digits for a time".into()),
    };
    let nanos_per_unit = match time_format.unit {
        Some(Unit::Day) => NANOS_PER_DAY,
        Some(Unit::S) => NANOS_PER_SECOND,
        Some(Unit::Ms) => 1_000_000,
        Some(Unit::Us) => 1_000,
        Some(Unit::Ns) => 1,
        Some(Unit::Serial | Unit::Serial1904) => return Ok(Some(serial::nanos(&numeral).ok_or(OUT_OF_RANGE)?)),
        None if time_format.format.is_some() => return Ok(None),
        None => return Err(serial::unit_advice(&numeral).into()),
    };
    Ok(Some(numeral.small_floor(nanos_per_unit).ok_or(OUT_OF_RANGE)?))
}

fn unreadable(time_format: &TimeFormat, expected: &str) -> String {
    match &time_format.format {
        Some(format) => format!("cannot be read with `format` {format:?}; correct the one or the other"),
        None => format!(
            "is not {expected}; if it is written another way, set `format`. `modified` and each column have their own"
        ),
    }
}

/// Nanoseconds since 1970, where `timezone` or else UTC is the zone of whatever names none.
fn place(moment: Moment, timezone: Option<Tz>) -> Result<i128, String> {
    let (wall, offset) = match (moment, timezone) {
        (Moment::Count(nanos), _) => return Ok(nanos),
        (Moment::Day(day), None) => return Ok(i128::from(day) * i128::from(NANOS_PER_DAY)),
        (Moment::Day(day), Some(zone)) => {
            let start = NaiveDate::from_epoch_days(day).and_then(|day| start_of_day(day, zone));
            return Ok(i128::from(start.ok_or(OUT_OF_RANGE)?) * 1_000);
        }
        (Moment::Wall(wall, None), Some(zone)) => {
            let instant = zone.from_local_datetime(&wall).earliest();
            let skipped = || format!("does not exist in {zone}, where the clocks skipped it; check `timezone`");
            (instant.ok_or_else(skipped)?.naive_utc(), 0)
        }
        (Moment::Wall(wall, offset), _) => (wall, offset.unwrap_or(0)),
    };
    let seconds = wall.and_utc().timestamp() - i64::from(offset);
    Ok(i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(wall.nanosecond()))
}
