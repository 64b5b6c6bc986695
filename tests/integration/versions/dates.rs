//! How a record's date becomes its version, and which dates are refused.

use testkit::*;

#[test]
fn every_spelling_of_a_date_gives_one_write_time() {
    let spellings = [
        ("{ field = 'at' }", json!(T1)),
        ("{ field = 'at' }", json!("2024-03-01T11:00:00+01:00")),
        ("{ unit = 's' }", json!(1_709_287_200_i64)),
        ("{ unit = 'ms' }", json!(1_709_287_200_000_i64)),
        ("{ unit = 'ns' }", json!(1_709_287_200_000_999_999_i64)),
    ];
    for (modified, date) in spellings {
        let t = Table::new(ID_AND_V);
        t.configure(&format!("modified = {modified}"));
        for (id, via) in Via::ALL {
            t.deliver(via, &[json!({"id": id, "v": "x", "at": date})]);
            // A message in whole seconds counts as the last tick of its second.
            let last_tick = if modified == "{ unit = 's' }" { 999_000 } else { 0 };
            let rank: i64 = if via == Via::Stream { last_tick + 1 } else { 0 };
            assert_eq!(t.value("WRITETIME(v)", id), 1_709_287_200_000_000 + rank, "{date} {via:?}");
        }
    }
}

#[test]
fn no_date_is_guessed_and_the_reason_names_the_setting() {
    let t = Table::new(ID_AND_V);
    let cases = [
        (json!(null), "at"),
        (json!(1_709_287_200), "unit"),
        (json!("2024-03-01 10:00:00"), "timezone"),
        (json!("2024-03-01"), "precision"),
        (json!("2099-01-01T00:00:00Z"), "max-future"),
        (json!("1970-01-20T18:48:07Z"), "min-date"),
        (json!("20240301100000"), "format"),
    ];
    let records = cases.clone().map(|(date, _)| json!({"id": 1, "v": "bad", "at": date}));
    for (_, via) in Via::ALL {
        for (reason, (date, setting)) in t.rejections(via, &records).iter().zip(&cases) {
            assert!(reason.contains(setting), "{date} through {via:?}: {reason}");
        }
    }
    assert_eq!(t.row(1), Value::Null);
}

#[test]
fn a_record_from_the_future_does_not_block_later_ones() {
    let t = Table::new(ID_AND_V);
    for (id, via) in Via::ALL {
        t.rejections(via, &[json!({"id": id, "v": "bad", "at": "2099-01-01T00:00:00Z"})]);
        t.deliver(via, &[json!({"id": id, "v": "good", "at": T2})]);
        assert_eq!(t.value("v", id), "good", "{via:?}");
    }
}

#[test]
fn digits_with_a_format_are_a_local_time_and_not_an_epoch() {
    let t = Table::new(ID_AND_V);
    t.configure("modified.format = '%Y%m%d%H%M%S'\ntimezone = 'Europe/Paris'");
    // Paris saw 02:30 twice on 27 October 2024, first at 00:30 UTC.
    t.load("a.csv", "id,v,at\n1,x,20240301110000\n2,x,20241027023000\n");
    assert_eq!(t.value("WRITETIME(v)", 1), micros(T1));
    assert_eq!(t.value("WRITETIME(v)", 2), micros("2024-10-27T00:30:00Z"));
}

#[test]
fn dates_within_one_tick_are_a_tie() {
    let t = Table::new(ID_AND_V);
    t.configure("precision = 's'");
    t.stream(&[json!({"id": 1, "v": "stream", "at": "2024-03-01T10:00:00.100Z"})]);
    t.load("a.csv", "id,v,at\n1,file,2024-03-01T10:00:00.900Z\n");
    assert_eq!(t.value("v", 1), "stream");
    assert_eq!(t.value("WRITETIME(v)", 1), micros(T1) + 1);
}

#[test]
fn a_day_starts_in_the_tables_zone_and_ranks_by_offset() {
    let t = Table::new(ID_AND_V);
    t.configure("precision = 'day'\ntimezone = 'Europe/Paris'");
    let midnight = micros("2024-03-01T00:00:00+01:00");
    t.load("a.csv", "id,v,at\n1,file,2024-03-01\n");
    assert_eq!(t.value("WRITETIME(v)", 1), midnight);
    t.stream(&[2, 1].map(|id| json!({"id": id, "v": "stream", "at": T1})));
    assert_eq!(t.value("WRITETIME(v)", 1), midnight + 2);
}

#[test]
fn each_channel_may_date_its_records_in_its_own_way() {
    let t = Table::new(ID_AND_V);
    t.configure(
        "batch.timezone = 'Europe/Paris'
         stream.modified = { field = 'meta.ts', unit = 'ms' }",
    );
    t.stream(&[json!({"id": 1, "v": "stream", "meta": {"ts": micros(T1) / 1000}})]);
    t.load("earlier.csv", "id,v,at\n1,earlier,2024-03-01 10:30:00\n");
    assert_eq!(t.value("v", 1), "stream");
    t.load("later.csv", "id,v,at\n1,later,2024-03-01 11:30:00\n");
    assert_eq!(t.value("v", 1), "later");
}
