//! Dates. The input is a unit, a zone, whether counts are zoneless, the text, a line break and perhaps a pattern.

use chrono::{DateTime, Timelike};
use chrono_tz::Tz;

use super::{choose, seed};
use lastword_core::model::time::{data_instant, record_date};
use lastword_core::model::value::{encode, to_json};
use lastword_core::model::{CqlType, Datum, Precision, Ticks, TimeFormat, Unit, ValueOptions, Version, show_date};

const UNITS: [Option<Unit>; 5] = [None, Some(Unit::S), Some(Unit::Day), Some(Unit::Ms), Some(Unit::Ns)];

/// Apia once skipped a day, Havana skips midnight, and St John's turned its clocks back over it.
const ZONES: [Option<Tz>; 4] = [None, Some(Tz::Pacific__Apia), Some(Tz::America__Havana), Some(Tz::America__St_Johns)];

pub fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "2024-03-01T10:00:00.123456789+01:00",
        "2024/3/10 12:30 AM",
        "2011-12-30",
        "2006-10-29T02:45:00Z",
        "+262142-12-31 00:00Z",
        "Fri, 01 Mar 2024 10:00:00 GMT",
        "March 1st, 2024",
        "1709287200.5",
        "10:00:00,5",
        "01/03/2024 11:00 +0100\n%d/%m/%Y %H:%M %z",
        "Fri Mar 01 10:00:00.5 UTC 2024\n%a %b %d %T.%f %Z %Y",
        "2024-W09-5T10Z\n%G-W%V-%uT%HZ",
        "1709287200.25\n%s%.f",
    ];
    texts.iter().flat_map(|text| (0..4).map(move |choice| seed(&[choice, choice, choice], text))).collect()
}

pub fn check(mut input: &[u8]) {
    let (unit, timezone) = (*choose(&mut input, &UNITS), *choose(&mut input, &ZONES));
    let zoneless = *choose(&mut input, &[false, true]);
    let Ok(input) = str::from_utf8(input) else { return };
    let (text, format) = input.split_once('\n').map_or((input, None), |(text, format)| (text, Some(format)));
    let (datum, time) = (
        Datum::Text(text.into()),
        TimeFormat { unit, format: format.map(Into::into), timezone, zoneless, pivot: Some(1970) },
    );

    let instant = data_instant(&datum, &time);
    let by_chrono = match format {
        None => DateTime::parse_from_rfc3339(text).ok().filter(|_| text.is_ascii()),
        // `%f` is meant to differ, and so is a zone's name.
        Some(format) if format.contains(['f', 'Z']) => None,
        Some(format) => DateTime::parse_from_str(text, format).ok().filter(|_| instant.is_ok() && text == text.trim()),
    };
    if let Some(expected) = by_chrono.filter(|time| time.nanosecond() < 1_000_000_000) {
        assert_eq!(instant, Ok(expected.timestamp_micros()), "{input:?}");
    }
    if let Some(micros) = instant.ok().filter(|micros| DateTime::from_timestamp_micros(*micros).is_some()) {
        assert_eq!(data_instant(&Datum::Text(show_date(micros).into()), &TimeFormat::default()), Ok(micros));
    }

    let days = Ticks { precision: Precision::Day, timezone: timezone.unwrap_or(Tz::UTC) };
    if let Ok(date) = record_date(&datum, &time, days) {
        let version = Version::from_micros(date);
        assert!(
            (days.tick_of(version).first_version()..=days.last(version)).contains(&version),
            "{input:?} lies outside its day"
        );
    }

    let options = ValueOptions { time, ..ValueOptions::default() };
    for ty in [CqlType::Timestamp, CqlType::Date, CqlType::Time] {
        let mut bytes = Vec::new();
        if encode(&datum, &ty, &options, &mut bytes) == Ok(true) {
            to_json(&bytes, &ty).unwrap();
        }
    }
}
