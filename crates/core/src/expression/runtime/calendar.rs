//! Timestamps on the calendar and the clocks of a time zone.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Timelike};
use chrono_tz::{GapInfo, Tz};

use super::decimal::Decimal;
use super::value::{Value, mistyped};
use crate::expression::syntax::Interval;
use crate::model::Reason;

pub const OUT_OF_RANGE: &str = "a date in the expression lies outside the calendar";

/// What the clocks of a zone show at an instant.
#[derive(Clone, Copy)]
pub struct Local {
    pub time: NaiveDateTime,
    /// Seconds east of UTC.
    pub offset: i32,
}

fn in_range<T>(result: Option<T>) -> Result<T, Reason> {
    result.ok_or_else(|| OUT_OF_RANGE.into())
}

pub fn local(millis: i64, zone: Tz) -> Result<Local, Reason> {
    let utc = in_range(DateTime::from_timestamp_millis(millis))?.naive_utc();
    let offset = zone.offset_from_utc_datetime(&utc).fix();
    Ok(Local { time: in_range(utc.checked_add_offset(offset))?, offset: offset.local_minus_utc() })
}

pub fn date(days: i32) -> Result<NaiveDate, Reason> {
    in_range(NaiveDate::from_epoch_days(days))
}

pub fn time_of_day(nanos: i64) -> Result<NaiveTime, Reason> {
    let (seconds, nanos) = (u32::try_from(nanos.div_euclid(1_000_000_000)).ok(), nanos.rem_euclid(1_000_000_000));
    in_range(seconds.and_then(|seconds| NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos as u32)))
}

/// The first instant of a day, also where the clocks skip its midnight or show it twice.
pub fn day_start(day: NaiveDate, zone: Tz) -> Result<i64, Reason> {
    Ok(in_range(crate::model::start_of_day(day, zone))? / 1000)
}

/// As in PostgreSQL, a time that occurs twice is the later one, and a skipped time is read by the clocks before the gap.
fn instant(time: NaiveDateTime, zone: Tz) -> Option<i64> {
    let offset =
        zone.offset_from_local_datetime(&time).latest().or_else(|| Some(GapInfo::new(&time, &zone)?.begin?.1))?;
    Some(time.checked_sub_offset(offset.fix())?.and_utc().timestamp_millis())
}

fn add_months(time: NaiveDateTime, months: i64) -> Option<NaiveDateTime> {
    let count = Months::new(months.unsigned_abs().try_into().ok()?);
    if months < 0 { time.checked_sub_months(count) } else { time.checked_add_months(count) }
}

fn add_days(time: NaiveDateTime, days: i64) -> Option<NaiveDateTime> {
    time.checked_add_signed(TimeDelta::try_days(days)?)
}

/// Adds the months and then the days on the calendar, and then the rest as time that passes.
pub fn add_interval(start: &Value, interval: Interval, zone: Tz) -> Result<i64, Reason> {
    let Interval { months, days, millis } = interval;
    match *start {
        Value::Timestamp(mut moved) => {
            if months != 0 {
                moved = in_range(add_months(local(moved, zone)?.time, months).and_then(|time| instant(time, zone)))?;
            }
            if days != 0 {
                moved = in_range(add_days(local(moved, zone)?.time, days).and_then(|time| instant(time, zone)))?;
            }
            in_range(moved.checked_add(millis))
        }
        // A date plus ten hours is ten o'clock, even on a day on which the clocks change.
        Value::Date(day) => {
            let midnight = add_months(date(day)?.into(), months).and_then(|time| add_days(time, days));
            let time = midnight.and_then(|time| time.checked_add_signed(TimeDelta::try_milliseconds(millis)?));
            in_range(time.and_then(|time| instant(time, zone)))
        }
        _ => Err(mistyped()),
    }
}

/// What `date_trunc` rounds down to.
#[derive(Debug, Clone, Copy)]
pub enum Period {
    Millis(i64),
    Day,
    Week,
    Months(u32),
}

impl Period {
    pub const NAMES: [(&str, Self); 9] = [
        ("millisecond", Self::Millis(1)),
        ("second", Self::Millis(1_000)),
        ("minute", Self::Millis(60_000)),
        ("hour", Self::Millis(3_600_000)),
        ("day", Self::Day),
        ("week", Self::Week),
        ("month", Self::Months(1)),
        ("quarter", Self::Months(3)),
        ("year", Self::Months(12)),
    ];

    pub fn start(self, millis: i64, zone: Tz) -> Result<i64, Reason> {
        let Local { time, offset } = local(millis, zone)?;
        let day = match self {
            Self::Millis(length) => return Ok(millis - (millis + i64::from(offset) * 1000).rem_euclid(length)),
            Self::Day => Some(time.date()),
            Self::Week => add_days(time, -i64::from(time.weekday().num_days_from_monday())).map(|time| time.date()),
            Self::Months(count) => NaiveDate::from_ymd_opt(time.year(), time.month0() / count * count + 1, 1),
        };
        day_start(in_range(day)?, zone)
    }
}

/// What `extract` takes from a timestamp, a date or a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DatePart {
    Year,
    IsoYear,
    Quarter,
    Month,
    Week,
    Day,
    DayOfYear,
    DayOfWeek,
    IsoDayOfWeek,
    Hour,
    Minute,
    Second,
    Millisecond,
    Epoch,
}

impl DatePart {
    pub const NAMES: [(&str, Self); 14] = [
        ("year", Self::Year),
        ("isoyear", Self::IsoYear),
        ("quarter", Self::Quarter),
        ("month", Self::Month),
        ("week", Self::Week),
        ("day", Self::Day),
        ("doy", Self::DayOfYear),
        ("dow", Self::DayOfWeek),
        ("isodow", Self::IsoDayOfWeek),
        ("hour", Self::Hour),
        ("minute", Self::Minute),
        ("second", Self::Second),
        ("millisecond", Self::Millisecond),
        ("epoch", Self::Epoch),
    ];

    pub fn is_on_the_clock(self) -> bool {
        matches!(self, Self::Hour | Self::Minute | Self::Second | Self::Millisecond)
    }

    pub fn of(self, value: &Value, zone: Tz) -> Result<Decimal, Reason> {
        let time = match (self, value) {
            (Self::Epoch, Value::Timestamp(millis)) => {
                return Ok(Decimal::Small(in_range(millis.checked_mul(1000))?, 6));
            }
            (Self::Epoch, Value::Date(days)) => return Ok((i64::from(*days) * 86_400).into()),
            (Self::Epoch, Value::Time(nanos)) => return Ok(Decimal::Small(nanos / 1000, 6)),
            (_, Value::Timestamp(millis)) => local(*millis, zone)?.time,
            (_, Value::Date(days)) => date(*days)?.into(),
            (_, Value::Time(nanos)) => NaiveDate::default().and_time(time_of_day(*nanos)?),
            _ => return Err(mistyped()),
        };
        // There is no year 0: the year before 1 is -1.
        let year = |year: i32| i64::from(year) - i64::from(year <= 0);
        let micros = i64::from(time.second() * 1_000_000 + time.nanosecond() / 1000);
        let whole: i64 = match self {
            Self::Year => year(time.year()),
            Self::IsoYear => year(time.iso_week().year()),
            Self::Quarter => time.quarter().into(),
            Self::Month => time.month().into(),
            Self::Week => time.iso_week().week().into(),
            Self::Day => time.day().into(),
            Self::DayOfYear => time.ordinal().into(),
            Self::DayOfWeek => time.weekday().num_days_from_sunday().into(),
            Self::IsoDayOfWeek => time.weekday().number_from_monday().into(),
            Self::Hour => time.hour().into(),
            Self::Minute => time.minute().into(),
            Self::Second => return Ok(Decimal::Small(micros, 6)),
            Self::Millisecond => return Ok(Decimal::Small(micros, 3)),
            Self::Epoch => return Err(mistyped()),
        };
        Ok(whole.into())
    }
}
