//! What a text says about time, before it is placed in a zone.

use chrono::NaiveDateTime;

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;

/// What a text says about time.
#[derive(Debug, Clone, Copy)]
pub enum Moment {
    /// Nanoseconds since 1970.
    Count(i128),
    /// Days since 1970-01-01.
    Day(i32),
    /// A time on the wall, with its seconds east of UTC if it names them.
    Wall(NaiveDateTime, Option<i32>),
}

pub const OUT_OF_RANGE: &str = "is too far from 1970 to be stored; check `unit`";

/// Whole units, rounded down.
pub fn narrow<T: TryFrom<i128>>(nanos: i128, nanos_per_unit: i64) -> Result<T, String> {
    T::try_from(nanos.div_euclid(nanos_per_unit.into())).map_err(|_| OUT_OF_RANGE.into())
}
