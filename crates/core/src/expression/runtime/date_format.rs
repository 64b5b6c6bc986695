//! Dates and times as text: by a pattern of `to_char`, and as PostgreSQL prints them with none.

use std::fmt::Write;

use chrono::{Datelike, Month, NaiveDate, NaiveTime, Timelike};

use super::calendar::Local;
use crate::model::value::excerpt;

#[derive(Debug, Clone)]
pub struct DateFormat(Vec<Piece>);

#[derive(Debug, Clone)]
enum Piece {
    Literal(char),
    Number { of: Count, width: usize },
    Name { of: Name, width: usize, upper_case: usize },
    Offset,
}

type Count = fn(&Local) -> u32;
type Name = fn(&Local) -> &'static str;

/// Each pattern with its width. A pattern comes before those that it starts with.
const NUMBERS: [(&str, usize, Count); 18] = [
    ("YYYY", 4, |local| local.time.year_ce().1),
    ("YY", 2, |local| local.time.year_ce().1 % 100),
    ("IYYY", 4, |local| local.time.iso_week().year().unsigned_abs() + u32::from(local.time.iso_week().year() <= 0)),
    ("IW", 2, |local| local.time.iso_week().week()),
    ("ID", 1, |local| local.time.weekday().number_from_monday()),
    ("Q", 1, |local| local.time.quarter()),
    ("MM", 2, |local| local.time.month()),
    ("WW", 2, |local| local.time.ordinal0() / 7 + 1),
    ("DDD", 3, |local| local.time.ordinal()),
    ("DD", 2, |local| local.time.day()),
    ("D", 1, |local| local.time.weekday().number_from_sunday()),
    ("HH24", 2, |local| local.time.hour()),
    ("HH12", 2, |local| local.time.hour12().1),
    ("HH", 2, |local| local.time.hour12().1),
    ("MI", 2, |local| local.time.minute()),
    ("SS", 2, |local| local.time.second()),
    ("MS", 3, |local| local.time.nanosecond() / 1_000_000),
    ("US", 6, |local| local.time.nanosecond() / 1_000),
];

const NAMES: [(&str, usize, Name); 6] = [
    ("MONTH", 9, month),
    ("MON", 0, |local| &month(local)[..3]),
    ("DAY", 9, weekday),
    ("DY", 0, |local| &weekday(local)[..3]),
    ("AM", 0, half_of_day),
    ("PM", 0, half_of_day),
];

/// PostgreSQL's other patterns that could be misread as a row of those above.
const UNSUPPORTED: [&str; 2] = ["SSSS", "IDDD"];

fn month(local: &Local) -> &'static str {
    Month::try_from(local.time.month() as u8).map_or("???", |month| month.name())
}

fn weekday(local: &Local) -> &'static str {
    const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
    DAYS[local.time.weekday().num_days_from_monday() as usize]
}

fn half_of_day(local: &Local) -> &'static str {
    if local.time.hour12().0 { "PM" } else { "AM" }
}

/// Takes a pattern that is written all in upper case or all in lower case.
fn take(rest: &mut &str, pattern: &str) -> bool {
    let after = rest.strip_prefix(pattern).or_else(|| rest.strip_prefix(&pattern.to_ascii_lowercase()));
    after.map(|after| *rest = after).is_some()
}

impl DateFormat {
    pub fn parse(mut rest: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some(first) = rest.chars().next() {
            if first == '"' {
                let quoted = rest[1..].split_once('"').filter(|(quoted, _)| !quoted.contains('\\'));
                let (quoted, after) = quoted.ok_or("text in a format needs its closing quote, and no backslash")?;
                pieces.extend(quoted.chars().map(Piece::Literal));
                rest = after;
            } else if first.is_ascii_alphabetic() || first == '\\' {
                let start = rest;
                pieces.push(Self::pattern(&mut rest).ok_or_else(|| {
                    format!(
                        "the format has no pattern of to_char at {}; put plain text in double quotes, as in \
                         'YYYY-MM-DD\"T\"HH24:MI:SS'",
                        excerpt(start)
                    )
                })?);
            } else {
                pieces.push(Piece::Literal(first));
                rest = &rest[first.len_utf8()..];
            }
        }
        Ok(Self(pieces))
    }

    fn pattern(rest: &mut &str) -> Option<Piece> {
        let is_padded = !take(rest, "FM");
        if UNSUPPORTED.iter().any(|pattern| take(rest, pattern)) {
            return None;
        }
        for (pattern, width, of) in NAMES {
            // `Month` gives `March`, and `MONTH` gives `MARCH`. There is no `Am`.
            let upper_cases = if pattern.ends_with('M') { &[usize::MAX, 0][..] } else { &[usize::MAX, 1, 0] };
            for &upper_case in upper_cases {
                if let Some(after) = rest.strip_prefix(&cased(pattern, upper_case).collect::<String>()) {
                    *rest = after;
                    return Some(Piece::Name { of, width: if is_padded { width } else { 0 }, upper_case });
                }
            }
        }
        if take(rest, "OF") {
            return is_padded.then_some(Piece::Offset);
        }
        let (pattern, width, of) = NUMBERS.into_iter().find(|(pattern, ..)| take(rest, pattern))?;
        let is_fraction = matches!(pattern, "MS" | "US");
        Some(Piece::Number { of, width: if is_padded || is_fraction { width } else { 0 } })
    }

    pub fn apply(&self, local: &Local) -> String {
        let mut text = String::with_capacity(4 * self.0.len());
        for piece in &self.0 {
            match *piece {
                Piece::Literal(character) => text.push(character),
                Piece::Number { of, width } => _ = write!(text, "{:0width$}", of(local)),
                Piece::Name { of, width, upper_case } => {
                    let name = of(local);
                    text.extend(cased(name, upper_case));
                    text.extend(std::iter::repeat_n(' ', width.saturating_sub(name.len())));
                }
                Piece::Offset => text += &offset(local.offset / 60 * 60),
            }
        }
        text
    }
}

/// The first `upper_case` characters in upper case, and the others in lower case.
fn cased(name: &str, upper_case: usize) -> impl Iterator<Item = char> {
    name.char_indices()
        .map(move |(at, c)| if at < upper_case { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() })
}

/// `+01`, or `+05:30`.
fn offset(seconds: i32) -> String {
    let (sign, seconds) = (if seconds < 0 { '-' } else { '+' }, seconds.unsigned_abs());
    let full = format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    full.trim_end_matches(":00").to_owned()
}

/// `2024-03-01`, with `rest` after it.
pub fn show_date(date: NaiveDate, rest: &str) -> String {
    let (is_common_era, year) = date.year_ce();
    format!("{year:04}-{:02}-{:02}{rest}{}", date.month(), date.day(), if is_common_era { "" } else { " BC" })
}

/// `10:00:00`, or `10:00:00.5`.
pub fn show_time(time: NaiveTime) -> String {
    let full = format!("{:02}:{:02}:{:02}.{:09}", time.hour(), time.minute(), time.second(), time.nanosecond());
    full.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// `2024-03-01 10:00:00+01`
pub fn show_timestamp(local: &Local) -> String {
    show_date(local.time.date(), &format!(" {}{}", show_time(local.time.time()), offset(local.offset)))
}
