//! A local time that occurs twice, on the night that the clocks go back.
//!
//! In Paris the hour from 02:00 passes at 00:00 UTC and again at 01:00 UTC. For a message dated 02:10:
//!
//! | Published, in UTC | Its date | Because |
//! |---|---|---|
//! | 00:30 | 00:10 | the second pass had not begun |
//! | 01:10:02 | 01:10 | that is what the clocks showed just then |
//! | 01:30 | 01:30 | it may be either, so the order of publishing decides |
//! | 09:00 | 01:59:59.999999 | the same, but a change at 03:00 in Paris must still win |

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;

use super::MICROS_PER_SECOND;

/// A message that is published this close to one reading of its time is taken to mean that one.
const PROMPT: u64 = 60 * MICROS_PER_SECOND as u64;

/// The date of a message whose local time occurs twice; `None` for any other time. All are in microseconds.
pub fn choose(wall: NaiveDateTime, zone: Tz, published: i64) -> Option<i64> {
    let LocalResult::Ambiguous(first, second) = zone.from_local_datetime(&wall) else { return None };
    let second_pass_start = change_of_clocks(first, second)? * MICROS_PER_SECOND;
    let (first, second) = (first.timestamp_micros(), second.timestamp_micros());
    let second_pass_end = second_pass_start + (second - first);
    Some(if published < second_pass_start || published.abs_diff(first) <= PROMPT {
        first
    } else if published.abs_diff(second) <= PROMPT {
        second
    } else {
        published.min(second_pass_end - 1)
    })
}

/// The second since 1970 at which the clocks went back, between the two readings of one time.
fn change_of_clocks(first: DateTime<Tz>, second: DateTime<Tz>) -> Option<i64> {
    let (mut before, mut after) = (first.timestamp(), second.timestamp());
    while after - before > 1 {
        let middle = before.midpoint(after);
        let offset = first.timezone().timestamp_opt(middle, 0).single()?.offset().fix();
        if offset == first.offset().fix() {
            before = middle;
        } else {
            after = middle;
        }
    }
    Some(after)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utc(time: &str) -> i64 {
        DateTime::parse_from_rfc3339(&format!("2024-10-27T{time}Z")).unwrap().timestamp_micros()
    }

    fn in_paris(wall: &str, published: &str) -> Option<i64> {
        choose(format!("2024-10-27T{wall}").parse().unwrap(), Tz::Europe__Paris, utc(published))
    }

    #[test]
    fn the_time_of_publishing_chooses() {
        for (wall, published, date) in [
            ("02:10:00", "00:59:59.999", "00:10:00"),
            ("02:59:59", "01:00:02", "00:59:59"),
            ("02:10:00", "01:10:02", "01:10:00"),
            ("02:10:00", "01:09:58", "01:10:00"),
            ("02:10:00", "01:00:00", "01:00:00"),
            ("02:10:00", "01:30:00", "01:30:00"),
            ("02:10:00", "09:00:00", "01:59:59.999999"),
        ] {
            assert_eq!(in_paris(wall, published), Some(utc(date)), "{wall} at {published}");
        }
        assert_eq!((in_paris("01:59:59", "09:00:00"), in_paris("03:00:00", "09:00:00")), (None, None));
    }

    #[test]
    fn changes_keep_their_order_however_late_they_are_published() {
        // The clocks of Lord Howe Island go back by half an hour.
        for (zone, change) in [(Tz::Europe__Paris, 1_729_990_800), (Tz::Australia__Lord_Howe, 1_712_415_600)] {
            for lag in [0, 3, 59, 61, 900, 1_800, 3_000, 86_400] {
                let date = |second: i64| {
                    let wall = zone.timestamp_opt(second, 0).unwrap().naive_local();
                    choose(wall, zone, (second + lag) * MICROS_PER_SECOND).unwrap_or(second * MICROS_PER_SECOND)
                };
                let dates: Vec<i64> = (change - 4_000..change + 4_000).step_by(7).map(date).collect();
                assert!(dates.is_sorted(), "{zone}, {lag} s late");
            }
        }
    }
}
