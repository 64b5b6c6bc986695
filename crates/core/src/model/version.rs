//! Dates, ticks and versions.
//!
//! A date is a count of microseconds since 1970. It is rounded down to a tick, and a record's
//! version is that tick plus its rank. At `precision = "ms"`, for one key:
//!
//! | Record | Date | Rank | Version |
//! |---|---|---|---|
//! | file row | 10:00:00.1234 | 0 | `…00_123_000` |
//! | offset 7 | 10:00:00.1231 | 1 | `…00_123_001` |
//! | offset 9 | 10:00:00.1230 | 2 | `…00_123_002` |
//!
//! No two differ by date, yet each has a version of its own, so Cassandra never settles a tie.
//!
//! Each of the four is a type of its own, so that comparing one with another takes a named conversion. All are stored
//! as plain numbers.

use chrono::{DateTime, Days, NaiveDate, NaiveDateTime, NaiveTime, Offset, SecondsFormat, TimeZone, Utc};
use chrono_tz::{GapInfo, Tz};
use serde::{Deserialize, Serialize};

pub const MICROS_PER_SECOND: i64 = 1_000_000;

/// A moment that has not been rounded: when a source changed a record, or a snapshot's export time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Date(i64);

impl Date {
    /// From microseconds since 1970.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// In microseconds since 1970.
    pub const fn micros(self) -> i64 {
        self.0
    }
}

/// A date that is rounded down to its table's precision, given by its first microsecond.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tick(i64);

impl Tick {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);

    /// From microseconds since 1970.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// In microseconds since 1970.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// The version of rank 0, which a file's row has.
    pub const fn first_version(self) -> Version {
        Version(self.0)
    }
}

/// How far a version lies above its tick. It orders the messages of one key and tick.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Rank(i64);

impl Rank {
    /// That of a file's row.
    pub const ZERO: Self = Self(0);

    pub const fn new(rank: i64) -> Self {
        Self(rank)
    }

    pub const fn get(self) -> i64 {
        self.0
    }
}

/// A record's place in its key's history: its tick plus its rank. The higher version wins.
///
/// A stored cell's write time is a version too, as that is what Cassandra compares.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Version(i64);

impl Version {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);
    /// That of a record that has no date.
    pub const UNDATED: Self = Self(0);

    /// From microseconds since 1970.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// In microseconds since 1970.
    pub const fn micros(self) -> i64 {
        self.0
    }

    pub const fn of(tick: Tick, rank: Rank) -> Self {
        Self(tick.0.saturating_add(rank.0))
    }

    pub const fn rank_above(self, tick: Tick) -> Rank {
        Rank(self.0.saturating_sub(tick.0))
    }

    /// The same microsecond as a tick, with no rounding: the tick of a record that has no rank yet, or a bound on the
    /// ticks of the versions up to this one. [`Ticks::tick_of`] rounds.
    pub const fn as_tick(self) -> Tick {
        Tick(self.0)
    }

    /// The lowest version that beats this one.
    pub const fn next(self) -> Self {
        self.raised_by(1)
    }

    /// The highest version that loses to this one.
    pub const fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    pub const fn raised_by(self, micros: i64) -> Self {
        Self(self.0.saturating_add(micros))
    }
}

/// The length of a tick.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Day,
    S,
    #[default]
    Ms,
    Us,
}

/// A table's way of cutting time into ticks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ticks {
    pub precision: Precision,
    /// The zone whose calendar days are the ticks at `day` precision.
    pub timezone: Tz,
}

impl Ticks {
    /// The tick that holds `date`.
    pub fn floor(self, Date(date): Date) -> Tick {
        Tick(match self.length() {
            Some(length) => date.saturating_sub(date.rem_euclid(length)),
            None => self.day_start(date, 0).unwrap_or(date),
        })
    }

    /// The tick in which a version lies. That is its record's, unless the rank has outgrown it.
    pub fn tick_of(self, version: Version) -> Tick {
        self.floor(Date(version.0))
    }

    /// The highest version of the tick in which `version` lies.
    pub fn last(self, version: Version) -> Version {
        match self.length() {
            Some(length) => Version::of(self.tick_of(version), Rank(length - 1)),
            None => self.day_start(version.0, 1).map_or(version, |next| Version(next - 1).max(version)),
        }
    }

    /// Whether a version is the last of several in its tick, at which only a snapshot writes.
    pub fn ends_tick(self, version: Version) -> bool {
        self.precision != Precision::Us && version == self.last(version)
    }

    /// The highest version of the last tick that has ended by `time`.
    pub fn cut(self, time: Date) -> Version {
        self.floor(time).first_version().previous()
    }

    /// The length of every tick; days have none, as clocks change.
    fn length(self) -> Option<i64> {
        match self.precision {
            Precision::Day => None,
            Precision::S => Some(MICROS_PER_SECOND),
            Precision::Ms => Some(1_000),
            Precision::Us => Some(1),
        }
    }

    fn day_start(self, date: i64, days_later: u64) -> Option<i64> {
        let day = on_the_wall(date, self.timezone)?.date();
        start_of_day(day.checked_add_days(Days::new(days_later))?, self.timezone)
    }
}

/// What the clocks of a zone show at `date`, if the calendar reaches that far.
pub(super) fn on_the_wall(date: i64, timezone: Tz) -> Option<NaiveDateTime> {
    let instant = DateTime::from_timestamp_micros(date)?.naive_utc();
    instant.checked_add_offset(timezone.offset_from_utc_datetime(&instant).fix())
}

/// The first instant of a calendar day, also where a change of clocks skips its midnight.
pub fn start_of_day(day: NaiveDate, timezone: Tz) -> Option<i64> {
    let midnight = day.and_time(NaiveTime::MIN);
    let start = timezone.from_local_datetime(&midnight).earliest();
    Some(start.or_else(|| GapInfo::new(&midnight, &timezone)?.end)?.timestamp_micros())
}

/// This machine's clock, in microseconds since 1970.
pub fn now() -> i64 {
    Utc::now().timestamp_micros()
}

/// A date in RFC 3339, in UTC; the bare number if the calendar does not reach that far.
pub fn show_date(date: i64) -> String {
    DateTime::from_timestamp_micros(date)
        .map_or_else(|| date.to_string(), |date| date.to_rfc3339_opts(SecondsFormat::AutoSi, true))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn at(text: &str) -> i64 {
        DateTime::parse_from_rfc3339(text).unwrap().timestamp_micros()
    }

    #[test]
    fn a_day_follows_the_clocks_of_its_zone() {
        let paris = Ticks { precision: Precision::Day, timezone: Tz::Europe__Paris };
        let noon = at("2024-03-31T12:00:00Z");
        assert_eq!(paris.floor(Date(noon)).0, at("2024-03-30T23:00:00Z"));
        assert_eq!(paris.last(Version(noon)).0 + 1, at("2024-03-31T22:00:00Z"));
    }

    #[test]
    fn a_day_with_no_midnight_starts_when_the_clocks_have_changed() {
        let havana = Ticks { precision: Precision::Day, timezone: Tz::America__Havana };
        assert_eq!(havana.floor(Date(at("2024-03-10T18:00:00Z"))).0, at("2024-03-10T01:00:00-04:00"));
    }

    #[test]
    fn a_date_whose_day_is_beyond_the_calendar_is_its_own_tick() {
        for (timezone, end) in
            [(Tz::Asia__Tokyo, DateTime::<Utc>::MAX_UTC), (Tz::America__Havana, DateTime::<Utc>::MIN_UTC)]
        {
            let (ticks, date) = (Ticks { precision: Precision::Day, timezone }, end.timestamp_micros());
            assert_eq!((ticks.floor(Date(date)).0, ticks.last(Version(date)).0), (date, date));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn ticks_tile_time(
            date in 0..4_000_000_000_000_000_i64,
            precision in prop::sample::select(vec![Precision::Day, Precision::S, Precision::Ms, Precision::Us]),
            timezone in prop::sample::select(chrono_tz::TZ_VARIANTS.to_vec()),
        ) {
            let ticks = Ticks { precision, timezone };
            let (first, last) = (ticks.floor(Date(date)).0, ticks.last(Version(date)).0);
            prop_assert!((first..=last).contains(&date));
            prop_assert_eq!(ticks.floor(Date(last)).0, first);
            prop_assert_eq!(ticks.floor(Date(last + 1)).0, last + 1);
        }
    }
}
