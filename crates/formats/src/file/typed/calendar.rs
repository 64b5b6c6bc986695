//! Spark's legacy calendar, in which Spark 2 wrote Parquet and Avro, and later versions do on request.
//!
//! It is Julian before 1582-10-15, and gives each zone its present standard offset before 1900. So the count that a
//! file stores for 1000-01-01 is that of 1000-01-06 to everyone else. Spark shows the first, and so does this.

use chrono::{DateTime, Days, NaiveDate, Offset, TimeZone};
use chrono_tz::Tz;

const SECONDS_PER_DAY: i64 = 86_400;

/// 1582-10-15, in days from 1970.
const FIRST_GREGORIAN_DAY: i32 = -141_427;

/// 1900-01-01T00:00:00Z, in seconds from 1970. From then on the two calendars agree on instants.
const FIRST_AGREED_SECOND: i64 = -2_208_988_800;

pub const UNKNOWN_ZONE: &str = "it has a time before 1900 in Spark's legacy calendar, which depends on Spark's time \
    zone, and names no zone such as Europe/Paris; set `timezone` in the table's batch section to Spark's";

/// Which of a file's values are in the legacy calendar.
#[derive(Debug, Clone, Copy, Default)]
pub struct Legacy {
    /// Dates, and timestamps that are instants.
    pub times: bool,
    /// Parquet's INT96 timestamps.
    pub int96: bool,
    pub zone: Option<Tz>,
}

impl Legacy {
    /// Reads the marks in a file's metadata. `timezone` stands in for a zone that the file does not name.
    pub fn of(metadata: impl Fn(&str) -> Option<String>, timezone: Option<Tz>) -> Self {
        let Some(version) = metadata("org.apache.spark.version") else { return Self::default() };
        let mut numbers = version.split('.').map(|number| number.parse::<u32>().unwrap_or(u32::MAX));
        let release = (numbers.next().unwrap_or(u32::MAX), numbers.next().unwrap_or(0));
        Self {
            times: release < (3, 0) || metadata("org.apache.spark.legacyDateTime").is_some(),
            int96: release < (3, 1) || metadata("org.apache.spark.legacyINT96").is_some(),
            zone: metadata("org.apache.spark.timeZone").and_then(|name| name.parse().ok()).or(timezone),
        }
    }
}

/// The days from 1970 of the date that Spark shows for `stored`.
pub fn day(stored: i32) -> i32 {
    if stored >= FIRST_GREGORIAN_DAY {
        return stored;
    }
    // Counted from 1 March of the Julian year 0, each leap day ends a year.
    let count = i64::from(stored) + 719_470;
    let year = (4 * count + 3).div_euclid(1461);
    let day_of_year = count - (1461 * year).div_euclid(4);
    let first_of_march = i32::try_from(year).ok().and_then(|year| NaiveDate::from_ymd_opt(year, 3, 1));
    // A leap day that only the Julian calendar has becomes 1 March, as in Spark.
    let date = first_of_march.and_then(|first| first.checked_add_days(Days::new(day_of_year.unsigned_abs())));
    date.map_or(stored, |date| date.to_epoch_days())
}

/// The count of the instant that Spark shows for `stored`; `None` if that depends on the zone, and there is none.
pub fn instant(stored: i64, per_second: i64, zone: Option<Tz>) -> Option<i64> {
    let seconds = stored.div_euclid(per_second);
    if seconds >= FIRST_AGREED_SECOND {
        return Some(stored);
    }
    let zone = zone?;
    let rebased = || {
        let wall = seconds + standard_offset(zone)?;
        let date = day(i32::try_from(wall.div_euclid(SECONDS_PER_DAY)).ok()?);
        let wall = i64::from(date) * SECONDS_PER_DAY + wall.rem_euclid(SECONDS_PER_DAY);
        let local = DateTime::from_timestamp(wall, 0)?.naive_utc();
        let offset = zone.offset_from_local_datetime(&local).latest()?.fix().local_minus_utc();
        (wall - i64::from(offset)).checked_mul(per_second)?.checked_add(stored.rem_euclid(per_second))
    };
    Some(rebased().unwrap_or(stored))
}

/// A zone's present offset in seconds, without daylight saving. To Java that is the lowest of the year, also in
/// Ireland and Morocco, whose laws make the higher one standard.
fn standard_offset(zone: Tz) -> Option<i64> {
    let weeks = NaiveDate::from_ymd_opt(2036, 1, 1)?.iter_weeks().take(52);
    weeks.map(|day| i64::from(zone.offset_from_utc_datetime(&day.into()).fix().local_minus_utc())).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn days(date: &str) -> i32 {
        date.parse::<NaiveDate>().unwrap().to_epoch_days()
    }

    #[test]
    fn a_julian_day_keeps_its_name() {
        for (stored, shown) in [
            ("2024-03-01", "2024-03-01"),
            ("1582-10-15", "1582-10-15"),
            ("1582-10-14", "1582-10-04"),
            ("1000-01-06", "1000-01-01"),
            ("1000-03-06", "1000-03-01"),
            ("1000-03-07", "1000-03-01"),
            ("0000-12-30", "0001-01-01"),
        ] {
            assert_eq!(day(days(stored)), days(shown), "{stored}");
        }
    }

    #[test]
    fn only_an_early_instant_needs_the_zone() {
        assert_eq!(instant(-5, 1_000, None), Some(-5));
        assert_eq!(instant(FIRST_AGREED_SECOND - 1, 1, None), None);
        // Midnight on 1753-01-01 in Dublin, whose clocks were then 25 minutes and 21 seconds behind.
        let midnight = i64::from(days("1753-01-01")) * SECONDS_PER_DAY;
        assert_eq!(instant(midnight, 1, Some(Tz::Europe__Dublin)), Some(midnight + 25 * 60 + 21));
    }
}
