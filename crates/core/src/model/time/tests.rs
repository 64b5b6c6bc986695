use chrono::{FixedOffset, SecondsFormat};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// 2024-03-01T10:00:00Z.
const T1: i64 = 1_709_287_200_000_000;
const HOUR: i64 = 3_600_000_000;
const PARIS: Tz = Tz::Europe__Paris;

fn date(text: &str, time_format: &TimeFormat) -> Result<i64, Reason> {
    record_date(&Datum::Text(text.into()), time_format, Ticks { precision: Precision::Ms, timezone: Tz::UTC })
}

fn plain(text: &str) -> Result<i64, Reason> {
    date(text, &TimeFormat::default())
}

fn in_paris(format: Option<&str>) -> TimeFormat {
    TimeFormat { unit: None, format: format.map(Into::into), timezone: Some(PARIS), zoneless: false, pivot: Some(1970) }
}

#[track_caller]
fn assert_names(result: Result<i64, impl Into<Reason>>, part: &str) {
    let fault = result.map_err(Into::into).unwrap_err().with_values().to_owned();
    assert!(fault.contains(part), "{fault}");
}

#[test]
fn everyday_spellings_need_no_setting() {
    for text in [
        "2024-03-01T10:00:00Z",
        " 2024-03-01t10:00z ",
        "2024-03-01 11:00:00+01",
        "2024-03-01 11:00:00.000 +0100",
        "2024-03-01T04:30:00,0-05:30",
        "2024-03-01 10:09:21+00:09:21",
        "2024/3/1 10:00:00 UTC",
        "2024.03.01 10:00 am Z",
        "2024-03-01 12:00:00 AM -10:00",
        "2024-03-01 12:00PM +02",
        "Fri, 01 Mar 2024 10:00:00 GMT",
        "01-MAR-2024 10:00Z",
        "March 1st, 2024, 1:00\u{202f}PM +03:00",
        "2024-03-01T10:00:00.000000999999Z",
    ] {
        assert_eq!(plain(text), Ok(T1), "{text}");
    }
    assert_eq!(plain("2024-03-01T09:59:60.5Z"), Ok(T1 - 1));
}

#[test]
fn a_number_counts_its_unit() {
    for (text, unit, expected) in [
        ("1709287200", Unit::S, T1),
        ("1709287200.1234569", Unit::S, T1 + 123_456),
        ("1.7092872e12", Unit::Ms, T1),
        ("1709287200000000", Unit::Us, T1),
        ("1709287200000000999", Unit::Ns, T1),
        ("-1", Unit::Ns, -1),
        ("2024-03-01T10:00:00Z", Unit::Ms, T1),
    ] {
        assert_eq!(date(text, &TimeFormat { unit: Some(unit), ..in_paris(None) }), Ok(expected), "{text}");
    }
    assert_names(date("1709287200000000", &TimeFormat { unit: Some(Unit::S), ..in_paris(None) }), "`unit`");
}

#[test]
fn nothing_is_guessed() {
    for (text, part) in [
        ("", "no date"),
        ("1709287200", "`unit`"),
        ("20240301100000", "`format`"),
        ("2024-03-01 10:00:00", "`timezone`"),
        ("2024-03-01", "precision = \"day\""),
        ("01/03/2024 10:00", "day or its month first; set `format`"),
        ("13.3.24", "day or its month first"),
        ("2024-02-30T10:00:00Z", "not a date"),
        ("2024-03-01 10:00:00 CET", "not a date"),
        ("2024-03-01 13:00:00 PM", "`format`"),
        ("01-Mar-24 10:00Z", "`format`"),
        ("Mon, 1 Mar 2024 10:00:00 GMT", "not a date"),
        ("1 März 2024 10:00Z", "`format`"),
    ] {
        assert_names(plain(text), part);
    }
}

#[test]
fn a_local_time_follows_the_clocks() {
    assert_eq!(date("2024-03-01 11:00", &in_paris(None)), Ok(T1));
    assert_eq!(date("2024-03-01 10:00Z", &in_paris(None)), Ok(T1));
    assert_eq!(date("2024-10-27 02:30", &in_paris(None)), plain("2024-10-27T00:30Z"));
    assert_names(date("2024-03-31 02:30", &in_paris(None)), "does not exist in Europe/Paris");
}

#[test]
fn a_day_is_that_day_in_the_zone_of_the_ticks() {
    let ticks = Ticks { precision: Precision::Day, timezone: PARIS };
    let time_format = TimeFormat {
        unit: Some(Unit::Day),
        format: None,
        timezone: Some(Tz::Asia__Tokyo),
        zoneless: false,
        pivot: Some(1970),
    };
    for datum in [Datum::Text("2024-03-01".into()), Datum::Number("19783")] {
        assert_eq!(record_date(&datum, &time_format, ticks), Ok(T1 - 11 * HOUR));
    }
}

#[test]
fn data_with_no_zone_is_in_utc() {
    let instant = |text: &str| data_instant(&Datum::Text(text.into()), &TimeFormat::default());
    assert_eq!((instant("2024-03-01 10:00"), instant("2024-03-01")), (Ok(T1), Ok(T1 - 10 * HOUR)));
}

#[test]
fn a_format_spells_the_rest() {
    for (text, format, expected) in [
        ("20240301110000", "%Y%m%d%H%M%S", T1),
        ("03/01/2024 11 AM", "%m/%d/%Y %I %p", T1),
        ("01.03.24 12:00 +0200", "%d.%m.%y %H:%M %z", T1),
        ("2024-03-01 11:00:00.5", "%F %T.%f", T1 + 500_000),
        ("20240301T100000Z", "%Y%m%dT%H%M%SZ", T1),
        ("2024-03-01T10:00:00.000Z", "%FT%T.000Z", T1),
        ("2024-03-01 12:00 GMT+0200", "%F %R GMT%z", T1),
        ("Fri Mar 01 10:00:00 UTC 2024", "%a %b %d %T %Z %Y", T1),
        ("1709287200.25", "%s%.f", T1 + 250_000),
    ] {
        assert_eq!(date(text, &in_paris(Some(format))), Ok(expected), "{text}");
    }
    for (text, format) in [
        ("01/03/24 10:00", "%d/%m/%Y %H:%M"),
        ("01/03/  24 10:00", "%d/%m/%Y %H:%M"),
        ("24-W09-5 10:00", "%G-W%V-%u %R"),
        ("2024-03-01 10:00 +2400", "%F %R %z"),
        ("2024-03-01 10:00 EST", "%F %R %Z"),
        ("2024-03-01 10:00", "%F %I:%M"),
        ("2024-03-01 10:00 and more", "%F %R"),
        ("2024-03-01T10:00:00Z", "%d/%m/%Y"),
    ] {
        assert_names(date(text, &in_paris(Some(format))), "`format`");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn what_chrono_prints_reads_back(micros in -(1_i64 << 60)..1 << 60, minutes_east in -1439..1440) {
        let zone = FixedOffset::east_opt(minutes_east * 60).unwrap();
        let instant = DateTime::from_timestamp_micros(micros).unwrap().with_timezone(&zone);
        prop_assert_eq!(plain(&instant.to_rfc3339_opts(SecondsFormat::AutoSi, true)), Ok(micros));
    }
}
