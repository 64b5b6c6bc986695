//! Dates and times written by a `strftime` pattern.

use std::iter;

use chrono::NaiveTime;
use chrono::format::{Fixed, Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};

use super::{MICROS_PER_SECOND, Moment, NANOS_PER_SECOND, iso};

/// A day, perhaps with a time, perhaps with a zone; or the seconds of `%s`.
pub fn moment(text: &str, format: &str, pivot: Option<i32>) -> Option<Moment> {
    let mut fields = fields(text, format)?;
    let full_year = |last_digits: i32| pivot.map(|pivot| i64::from(pivot + (last_digits - pivot).rem_euclid(100)));
    if let (Some(last_digits), None, None) = (fields.year_mod_100(), fields.year(), fields.year_div_100()) {
        fields.set_year(full_year(last_digits)?).ok()?;
    }
    if let (Some(last_digits), None) = (fields.isoyear_mod_100(), fields.isoyear()) {
        fields.set_isoyear(full_year(last_digits)?).ok()?;
    }
    if let Some(seconds) = fields.timestamp() {
        let nanos = i128::from(fields.nanosecond().unwrap_or(0));
        return Some(Moment::Count(i128::from(seconds) * i128::from(NANOS_PER_SECOND) + nanos));
    }
    let date = fields.to_naive_date().ok()?;
    if fields.hour_mod_12().is_none() && fields.minute().is_none() {
        return Some(Moment::Day(date.to_epoch_days()));
    }
    Some(Moment::Wall(date.and_time(time(&fields)?), fields.offset()))
}

/// Whether a pattern gives a year without its century.
pub fn lacks_century(format: &str) -> bool {
    let has = |wanted: &[Numeric]| {
        StrftimeItems::new(format).any(|item| matches!(item, Item::Numeric(number, _) if wanted.contains(&number)))
    };
    has(&[Numeric::YearMod100, Numeric::IsoYearMod100]) && !has(&[Numeric::Year, Numeric::YearDiv100, Numeric::IsoYear])
}

/// The time of day in `text`.
pub fn clock(text: &str, format: &str) -> Option<NaiveTime> {
    time(&fields(text, format)?)
}

/// The microseconds in the smallest unit of time that a pattern has; 0 if it has a fraction, or only a day.
pub fn resolution(format: &str) -> i64 {
    let lengths = StrftimeItems::new(format).filter_map(|item| match item {
        Item::Numeric(Numeric::Hour | Numeric::Hour12 | Numeric::Minute, _) => Some(60 * MICROS_PER_SECOND),
        Item::Numeric(Numeric::Second | Numeric::Timestamp, _) => Some(MICROS_PER_SECOND),
        Item::Numeric(Numeric::Nanosecond, _)
        | Item::Fixed(
            Fixed::Nanosecond | Fixed::Nanosecond3 | Fixed::Nanosecond6 | Fixed::Nanosecond9 | Fixed::RFC3339,
        ) => Some(0),
        _ => None,
    });
    // chrono has no public name for the items of these fractions, which have no point.
    let has_bare_fraction = ["%3f", "%6f", "%9f"].iter().any(|fraction| format.contains(fraction));
    if has_bare_fraction { 0 } else { lengths.min().unwrap_or(0) }
}

fn time(fields: &Parsed) -> Option<NaiveTime> {
    let hour = fields.hour_div_12()? * 12 + fields.hour_mod_12()?;
    iso::time(hour, fields.minute().unwrap_or(0), fields.second().unwrap_or(0), fields.nanosecond().unwrap_or(0))
}

/// Reads item by item, to step in where chrono alone would give a wrong time and no error.
fn fields(mut text: &str, format: &str) -> Option<Parsed> {
    let mut fields = Parsed::new();
    for item in StrftimeItems::new(format) {
        let rest = match item {
            // To chrono, the `5` of `10:00:00.5` under `%f` is five nanoseconds.
            Item::Numeric(Numeric::Nanosecond, _) => {
                let (nanos, rest) = iso::fraction(text)?;
                fields.set_nanosecond(nanos.into()).ok()?;
                rest
            }
            // chrono skips the name under `%Z`, whichever zone it is.
            Item::Fixed(Fixed::TimezoneName) => {
                let (name, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
                if fields.offset().is_none() {
                    fields.set_offset(iso::zone(name)?.into()).ok()?;
                }
                rest
            }
            _ => parse_and_remainder(&mut fields, text, iter::once(&item)).ok()?,
        };
        match item {
            // chrono takes the `24` of `01/03/24` under `%Y` for the year 24.
            Item::Numeric(Numeric::Year | Numeric::IsoYear, _)
                if text[..text.len() - rest.len()].bytes().filter(u8::is_ascii_digit).count() < 4 =>
            {
                return None;
            }
            // A pattern that writes out UTC, and reads no offset with `%z`, names its zone.
            Item::Literal(words)
                if iso::UTC_NAMES.iter().any(|name| words.ends_with(name)) && !format.contains('z') =>
            {
                fields.set_offset(0).ok()?
            }
            _ => {}
        }
        text = rest;
    }
    // chrono reads an offset of up to 99 hours.
    (text.is_empty() && fields.offset().is_none_or(|seconds| seconds.abs() < 86_400)).then_some(fields)
}
