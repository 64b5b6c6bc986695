//! Detects how precise the dates of an input are.
//!
//! A file with whole seconds dates a change of 10:00:00.9 at 10:00:00.0. A stored message of 10:00:00.4 then looks
//! newer than the file's row, and is not. So within such a second a higher version proves nothing.

use lastword_core::model::{MICROS_PER_SECOND, Precision, Ticks, Version};

use super::DateSummary;

const MINUTE: i64 = 60 * MICROS_PER_SECOND;
/// With fewer rows, dates that are all whole minutes may well be chance.
const MIN_ROWS_FOR_MINUTES: u64 = 8;

/// The precision of an input's dates, where that is coarser than the table's tick.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Resolution {
    #[default]
    Tick,
    Second,
    Minute,
    Day,
}

impl Resolution {
    pub fn of(dates: DateSummary, ticks: Ticks) -> Self {
        let days = Ticks { precision: Precision::Day, ..ticks };
        let at_midnight =
            [dates.oldest, dates.newest].iter().all(|version| days.tick_of(*version).first_version() == *version);
        match dates.step {
            ..MICROS_PER_SECOND => Self::Tick,
            step if step < MINUTE || dates.rows < MIN_ROWS_FOR_MINUTES => Self::Second,
            DateSummary::LONGEST_STEP if at_midnight => Self::Day,
            _ if dates.oldest < dates.newest => Self::Minute,
            _ => Self::Second,
        }
    }

    /// The last microsecond at which a record of this version may really have been modified.
    pub fn last(self, ticks: Ticks, version: Version) -> Version {
        let last_of = |length: i64| version.raised_by(length - 1 - version.micros().rem_euclid(length));
        ticks.last(match self {
            Self::Tick => version,
            Self::Second => last_of(MICROS_PER_SECOND),
            Self::Minute => last_of(MINUTE),
            Self::Day => Ticks { precision: Precision::Day, ..ticks }.last(version),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_of_the_dates_is_found() {
        let ticks = Ticks { precision: Precision::Ms, timezone: chrono_tz::Europe::Paris };
        let midnight = chrono::DateTime::parse_from_rfc3339("2024-03-01T00:00:00+01:00").unwrap().timestamp_micros();
        let midnight = Version::from_micros(midnight);
        let of = |rows: i64, step: i64| {
            let dates =
                (0..rows).map(|row| DateSummary::of(midnight.raised_by(row * step))).reduce(DateSummary::and).unwrap();
            Resolution::of(dates, ticks)
        };
        assert_eq!(of(20, 250_000), Resolution::Tick);
        assert_eq!(of(20, MICROS_PER_SECOND), Resolution::Second);
        assert_eq!(of(20, MINUTE), Resolution::Minute);
        assert_eq!(of(20, 1440 * MINUTE), Resolution::Day);
        assert_eq!(of(2, 1440 * MINUTE), Resolution::Second);
        assert_eq!(Resolution::Minute.last(ticks, midnight), midnight.raised_by(MINUTE - 1));
        assert_eq!(Resolution::Day.last(ticks, midnight), midnight.raised_by(1440 * MINUTE - 1));
    }
}
