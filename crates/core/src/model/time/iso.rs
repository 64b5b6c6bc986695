//! RFC 3339, its everyday variants and dates with a month's name: all that can be read with no `format` and no guess.

use chrono::{Datelike, Month, NaiveDate, NaiveTime, TimeDelta, Weekday};

use super::Moment;
use crate::model::numeral::{split_digits, split_sign};

pub const UTC_NAMES: [&str; 3] = ["Z", "UTC", "GMT"];

/// A day, perhaps with a time, perhaps with a zone.
pub fn moment(text: &str) -> Option<Moment> {
    let mut rest = Rest(text);
    let date = rest.date().or_else(|| {
        rest = Rest(text);
        rest.named_date()
    })?;
    if rest.0.is_empty() {
        return Some(Moment::Day(date.to_epoch_days()));
    }
    rest.one_of(b"Tt ,")?;
    rest.0 = rest.0.trim_ascii_start();
    let wall = date.and_time(rest.clock()?);
    let offset = if rest.0.is_empty() { None } else { Some(zone(rest.0.trim_ascii_start())?) };
    Some(Moment::Wall(wall, offset))
}

/// A time of day. One that names its zone becomes the time in UTC, as Debezium sends it.
pub fn clock(text: &str) -> Option<NaiveTime> {
    let mut rest = Rest(text);
    let clock = rest.clock()?;
    let offset = if rest.0.is_empty() { 0 } else { zone(rest.0.trim_ascii_start())? };
    Some(clock - TimeDelta::seconds(offset.into()))
}

/// Whether `text` starts like `01/03/2024` or `1.3.24`.
pub fn has_year_last(text: &str) -> bool {
    let mut rest = Rest(text);
    (0..2).all(|_| rest.number(1, 2).is_some() && rest.one_of(b"/.-").is_some()) && rest.number(2, 4).is_some()
}

/// The seconds east of UTC that `Z`, `UTC`, `+01`, `+0100` or `+01:00` stands for.
pub fn zone(text: &str) -> Option<i32> {
    if UTC_NAMES.iter().any(|name| text.eq_ignore_ascii_case(name)) {
        return Some(0);
    }
    let mut rest = Rest(text);
    let sign = if rest.one_of(b"+-")? == b'-' { -1 } else { 1 };
    let mut seconds = rest.number(2, 2).filter(|hours| *hours < 24)? * 3600;
    for length in [60, 1] {
        if !rest.0.is_empty() {
            rest.one_of(b":");
            seconds += rest.number(2, 2).filter(|count| *count < 60)? * length;
        }
    }
    rest.0.is_empty().then_some(sign * seconds as i32)
}

/// The nanoseconds of the digits after a point, rounded down, and the text after them.
pub fn fraction(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = split_digits(text);
    let kept = digits.len().min(9);
    Some((Rest(digits).number(1, kept)? * 10_u32.pow(9 - kept as u32), rest))
}

/// A leap second becomes the last instant of its minute, which keeps its place among other times.
pub fn time(hour: u32, minute: u32, second: u32, nanos: u32) -> Option<NaiveTime> {
    let (second, nanos) = if second == 60 { (59, 999_999_999) } else { (second, nanos) };
    NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)
}

/// The text that is still to be read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn one_of(&mut self, marks: &[u8]) -> Option<u8> {
        let mark = self.0.bytes().next().filter(|byte| marks.iter().any(|mark| mark == byte))?;
        self.0 = &self.0[1..];
        Some(mark)
    }

    fn number(&mut self, fewest_digits: usize, most_digits: usize) -> Option<u32> {
        let digits = self.0.bytes().take(most_digits).take_while(u8::is_ascii_digit);
        let (length, value) =
            digits.fold((0, 0), |(length, sum), digit| (length + 1, sum * 10 + u32::from(digit - b'0')));
        self.0 = &self.0[length..];
        (length >= fewest_digits).then_some(value)
    }

    fn date(&mut self) -> Option<NaiveDate> {
        // As in ISO 8601, only a year with a sign may have more than four digits.
        let (negative, unsigned) = split_sign(self.0);
        let most_digits = if unsigned.len() < self.0.len() { 6 } else { 4 };
        self.0 = unsigned;
        let year = self.number(4, most_digits)? as i32;
        let separator = self.one_of(b"-/.")?;
        let month = self.number(1, 2)?;
        self.one_of(&[separator])?;
        NaiveDate::from_ymd_opt(if negative { -year } else { year }, month, self.number(1, 2)?)
    }

    /// `1 March 2024`, `01-Mar-2024`, `Mar 1st, 2024` or `2024-Mar-01`, perhaps after the day of the week.
    fn named_date(&mut self) -> Option<NaiveDate> {
        let weekday = Rest(self.0).word().parse::<Weekday>().ok();
        if weekday.is_some() {
            self.word();
        }
        let (mut year, mut month, mut day) = (None, None, None);
        for _ in 0..3 {
            self.gap();
            match split_digits(self.0).0.len() {
                0 => month = Some(self.month()?),
                4 => year = self.number(4, 4),
                1 | 2 => {
                    day = self.number(1, 2);
                    self.0 = ["st", "nd", "rd", "th"].iter().find_map(|end| self.0.strip_prefix(end)).unwrap_or(self.0);
                }
                _ => return None,
            }
        }
        let date = NaiveDate::from_ymd_opt(year? as i32, month?.number_from_month(), day?)?;
        weekday.is_none_or(|weekday| weekday == date.weekday()).then_some(date)
    }

    fn month(&mut self) -> Option<Month> {
        let word = self.word();
        if word.eq_ignore_ascii_case("Sept") { Some(Month::September) } else { word.parse().ok() }
    }

    fn word(&mut self) -> &'a str {
        let word;
        (word, self.0) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_alphabetic).count());
        word
    }

    fn gap(&mut self) {
        self.0 = self.0.trim_start_matches([' ', ',', '.', '-', '/']);
    }

    fn clock(&mut self) -> Option<NaiveTime> {
        let mut hour = self.number(1, 2)?;
        self.one_of(b":")?;
        let minute = self.number(2, 2)?;
        let (mut second, mut nanos) = (0, 0);
        if self.one_of(b":").is_some() {
            second = self.number(2, 2)?;
            if self.one_of(b".,").is_some() {
                (nanos, self.0) = fraction(self.0)?;
            }
        }
        let mut after = Rest(self.0.trim_start());
        let word = after.word();
        if let Some(half) = ["AM", "PM"].iter().position(|half| word.eq_ignore_ascii_case(half)) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * half as u32)?;
            self.0 = after.0;
        }
        time(hour, minute, second, nanos)
    }
}
