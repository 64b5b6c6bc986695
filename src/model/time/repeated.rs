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
