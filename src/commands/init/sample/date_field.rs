//! The field that dates a record, its time zone and the table's precision.

use chrono_tz::Tz;
use itertools::Itertools;
use lastword_core::model::{MICROS_PER_SECOND, Precision, Ticks, TimeFormat, time};

use super::fields::{Field, FileSample};
use super::section::{TomlSection, inline, setting, text};
use super::types::{TimeReading, is_named_as_time, time_readings};

const CHANGE_WORDS: [&str; 5] = ["modif", "updat", "chang", "mtime", "edited"];
const NEUTRAL_NAMES: [&str; 8] = ["at", "ts", "tsms", "tsus", "time", "timestamp", "eventtime", "asof"];

/// Proposes the date field and returns it, or returns `None` if the user has to choose.
pub fn propose<'a>(sample: &'a FileSample, section: &mut TomlSection) -> Option<&'a Field> {
    let times = sample.fields.iter().map(|field| (field, time_readings(field)));
    let plain =
        |time_readings: &[TimeReading]| time_readings.iter().any(|time_reading| time_reading.format.unit.is_none());
    let times = times.filter(|(field, found)| plain(found) || (!found.is_empty() && is_named_as_time(field)));
    let likeliest = times.max_set_by_key(|(field, _)| likelihood(field));
    let answers = likeliest
        .iter()
        .flat_map(|(field, time_readings)| time_readings.iter().map(|time_reading| modified(field, time_reading)));
    let answers = answers.map(|value| setting("modified", &value)).collect_vec();
    match &likeliest[..] {
        [] => {
            let question = "no field holds times. Name the one that says when the source changed a row, \
                            or date each whole file with --as-of";
            section.decide(question, &[setting("modified", &inline([("field", "NAME")]))]);
            None
        }
        [(field, time_readings)] if likelihood(field) > 0 => {
            if let [time_reading] = &time_readings[..] {
                let why = format!("{} says when the source changed a row.", field.shown());
                section.guess(&why, "modified", &modified(field, time_reading));
            } else {
                section.decide(&format!("{} can be read in more than one way; take one", field.shown()), &answers);
            }
            zone_and_precision(field, &time_readings[0], section);
            Some(field)
        }
        _ => {
            let question = "which field says when the source last changed a row? Set `precision` and `timezone` \
                            to suit it. If none does, date each whole file with --as-of";
            section.decide(question, &answers);
            None
        }
    }
}

/// Scores how much the field's name suggests a modification date. A birth or creation date does not order changes.
fn likelihood(field: &Field) -> u8 {
    let name = field.name();
    2 * u8::from(CHANGE_WORDS.iter().any(|word| name.contains(word))) + u8::from(NEUTRAL_NAMES.contains(&name.as_str()))
}

fn modified(field: &Field, time_reading: &TimeReading) -> String {
    inline([("field", field.path.as_str())].into_iter().chain(time_reading.members()))
}

fn zone_and_precision(field: &Field, time_reading: &TimeReading, section: &mut TomlSection) {
    let is_date = |precision, timezone| {
        let format = TimeFormat { timezone, ..time_reading.format.clone() };
        field.data().all(|datum| time::record_date(&datum, &format, Ticks { precision, timezone: Tz::UTC }).is_ok())
    };
    let instants = time_reading.instants(field).unwrap_or_default();
    let (precision, found) = if !is_date(Precision::Ms, Some(Tz::UTC)) {
        ("day", "the dates are days, taken in UTC unless you set `timezone`")
    } else if instants.iter().all(|instant| instant % MICROS_PER_SECOND == 0) {
        ("s", "no date has a fraction of a second")
    } else {
        ("ms", "the dates have fractions of a second")
    };
    section.guess(&format!("{found}. If a stream's dates are coarser, use theirs."), "precision", &text(precision));
    if !is_date(Precision::Day, None) {
        let question = format!("the times in {} name no zone; give the source's", field.shown());
        section.decide(&question, &[setting("timezone", &text("UTC"))]);
    }
}
