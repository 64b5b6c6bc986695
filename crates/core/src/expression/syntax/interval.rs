//! The text of `INTERVAL '1 day 2 hours'`.

use std::fmt;

use itertools::Itertools;

use crate::error::suggest;
use crate::model::value::excerpt;

/// Months and days are counted on the calendar, and have no fixed length.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i64,
    pub days: i64,
    pub millis: i64,
}

/// Each unit's months, days and milliseconds.
const UNITS: [(&str, [i64; 3]); 11] = [
    ("year", [12, 0, 0]),
    ("month", [1, 0, 0]),
    ("mon", [1, 0, 0]),
    ("week", [0, 7, 0]),
    ("day", [0, 1, 0]),
    ("hour", [0, 0, 3_600_000]),
    ("minute", [0, 0, 60_000]),
    ("min", [0, 0, 60_000]),
    ("second", [0, 0, 1_000]),
    ("sec", [0, 0, 1_000]),
    ("millisecond", [0, 0, 1]),
];

/// More than the calendar holds, in any unit. It keeps sums and negations far from an overflow.
const MAX_COUNT: u64 = 1 << 54;

fn unit(word: &str) -> Option<[i64; 3]> {
    let word = word.to_ascii_lowercase();
    let singular = word.strip_suffix('s').unwrap_or(&word);
    UNITS.iter().find(|(name, _)| *name == singular).map(|(_, lengths)| *lengths)
}

impl Interval {
    pub fn is_unit(word: &str) -> bool {
        unit(word).is_some()
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        const EXPECTED: &str = "write an interval as whole numbers with their units, such as INTERVAL '1 day 12 hours'";
        let words: Vec<&str> = text.split_whitespace().collect();
        if words.is_empty() || !words.len().is_multiple_of(2) {
            return Err(EXPECTED.into());
        }
        let mut totals = [0_i64; 3];
        for (count, word) in words.into_iter().tuples() {
            let count: i64 = count.parse().map_err(|_| EXPECTED)?;
            let lengths = unit(word).ok_or_else(|| {
                format!("{} is not a unit of an interval{}", excerpt(word), suggest(word, UNITS.map(|unit| unit.0)))
            })?;
            for (total, length) in totals.iter_mut().zip(lengths) {
                *total = total.saturating_add(count.saturating_mul(length));
                if total.unsigned_abs() > MAX_COUNT {
                    return Err("the interval is longer than the calendar".into());
                }
            }
        }
        let [months, days, millis] = totals;
        Ok(Self { months, days, millis })
    }

    pub fn negated(self) -> Self {
        Self { months: -self.months, days: -self.days, millis: -self.millis }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clock = [(3_600_000, "hours"), (60_000, "minutes"), (1_000, "seconds")]
            .into_iter()
            .find(|(length, _)| self.millis % length == 0)
            .map_or((self.millis, "milliseconds"), |(length, unit)| (self.millis / length, unit));
        let parts = [(self.months, "months"), (self.days, "days"), clock];
        let text =
            parts.iter().filter(|(count, _)| *count != 0).map(|(count, unit)| format!("{count} {unit}")).join(" ");
        f.write_str(if text.is_empty() { "0 days" } else { &text })
    }
}
