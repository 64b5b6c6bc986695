//! The dates and times of PostgreSQL and MySQL that lie outside the calendar or the clock.

use crate::model::numeral::split_digits;
use crate::model::time::NANOS_PER_DAY;
use crate::model::{CqlType, OnInvalid};

/// 0001-01-01 and 9999-12-31, in days from 1970. Every driver can read the days between them.
const FIRST_DAY: i64 = -719_162;
const LAST_DAY: i64 = 2_932_896;

const MILLIS_PER_DAY: i64 = 86_400_000;

/// The count that stands in for a text which could not be read, or else the most helpful error.
pub fn nearest(text: &str, ty: &CqlType, on_invalid: OnInvalid, fault: String) -> Result<i64, String> {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    let hours = text.split_once(':').and_then(|(hours, _)| hours.parse::<u32>().ok());
    let year_digits = year_digits(text);
    let is_before = is("-infinity") || (year_digits >= 4 && text.contains(" BC"));
    let is_after = is("infinity") || (year_digits > 4 && !is_before);
    let count = match ty {
        CqlType::Time if text.strip_prefix("24:00").is_some_and(|rest| rest.chars().all(|c| ":.0".contains(c))) => {
            NANOS_PER_DAY - 1
        }
        CqlType::Time if hours.is_some_and(|hours| hours >= 24) || (text.starts_with('-') && text.contains(':')) => {
            return Err("is not within a day; for a length of time, use a duration column".into());
        }
        CqlType::Date if is_after => LAST_DAY,
        CqlType::Date if is_before => FIRST_DAY,
        CqlType::Timestamp if is_after => (LAST_DAY + 1) * MILLIS_PER_DAY - 1,
        CqlType::Timestamp if is_before => FIRST_DAY * MILLIS_PER_DAY,
        _ if text.starts_with("0000-00-00") => {
            return Err("is MySQL's zero date; set on-invalid = \"null\" to store a null, as Debezium sends".into());
        }
        _ => return Err(fault),
    };
    if on_invalid != OnInvalid::Nearest {
        return Err(format!("lies past the end of what a {ty} holds; set `on-invalid` to \"nearest\" or \"null\""));
    }
    Ok(count)
}

/// The length of the year in a text that starts as `2024-03-01` does, and otherwise 0.
fn year_digits(text: &str) -> usize {
    let (year, rest) = split_digits(text);
    let shape = rest.chars().take(6).map(|c| if c.is_ascii_digit() { '0' } else { c });
    if shape.eq("-00-00".chars()) { year.len() } else { 0 }
}
