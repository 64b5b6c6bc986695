//! Keys, dates, deletes, nulls and TTLs.

use super::*;
use lastword_core::model::Cause;

#[test]
fn a_version_is_the_date_rounded_down() {
    let json = r#"{"id": 1, "at": "2024-03-01T10:00:00.123456Z"}"#;
    for (precision, version) in [("us", T1 + 123_456), ("ms", T1 + 123_000), ("s", T1), ("day", T1 - 10 * HOUR)] {
        let table = Fixture::new(&format!("modified = {{ field = 'at' }}\nprecision = '{precision}'"));
        assert_eq!(table.record(json).unwrap().version.micros(), version);
    }
}

#[test]
fn a_bad_date_names_the_setting_and_keeps_the_key() {
    let table = Fixture::new(DATED);
    for (date, setting) in [
        ("", "`modified`"),
        (r#","at":null"#, "`modified`"),
        (r#","at":4102444800"#, "`max-future`"),
        (r#","at":5"#, "`min-date`"),
    ] {
        let Rejected { reject, key, tick } = table.record(&format!(r#"{{"id":7{date}}}"#)).unwrap_err();
        assert_has(&reject.to_string(), &["field `at`", setting]);
        assert_eq!((reject.cause, tick), (Cause::Date, None));
        assert_eq!(key.unwrap().iter().collect_vec(), [Cell::Value(&[0, 0, 0, 7])]);
    }
    let ahead = |seconds| table.record(&format!(r#"{{"id":1,"at":{}}}"#, NOW / 1_000_000 + seconds));
    assert!(ahead(300).is_ok() && ahead(301).is_err());
}

#[test]
fn dates_are_not_read_unless_they_are_needed() {
    let table = Fixture::of(person(), DATED, Requirements { dates: false, whole_rows: false }).unwrap();
    assert_eq!(table.record(r#"{"id":1,"at":"soon"}"#).unwrap().version.micros(), 0);
    assert_eq!(table.rows("id\n1"), ["1 - -"]);
}

#[test]
fn a_column_that_stores_the_date_shares_its_unit() {
    let columns = vec![person().remove(0), column("at", CqlType::Timestamp, ColumnKind::Regular)];
    let record = Fixture::of(columns, DATED, DATES).unwrap().record(r#"{"id":1,"at":1709287200}"#).unwrap();
    assert_eq!(record.cells.iter().nth(1), Some(Cell::Value(&(T1 / 1000).to_be_bytes())));
}

#[test]
fn null_absent_and_empty_differ() {
    for (settings, expected) in [
        ("", "1 null -"),
        ("nulls = 'keep'", "1 - -"),
        ("absent = 'null'", "1 null null"),
        ("absent = 'null'\ncolumns = { full_name = false }", "1 - null"),
    ] {
        let table = Fixture::new(settings);
        assert_eq!(table.message(r#"{"id":1,"full_name":null}"#), expected);
        assert_eq!(table.rows("id,full_name\n1,"), [expected]);
    }
    assert_eq!(Fixture::new("").rows("id,full_name,phone\n1,\"\","), [r#"1 "" null"#]);
}

#[test]
fn a_delete_needs_only_its_key_and_date() {
    let table =
        Fixture::new(&format!("{DATED}delete-when = {{ field = 'op', equals = 'D' }}\nttl = {{ field = 'end' }}"));
    let record = table.record(r#"{"id":1,"at":1709287200,"op":"D","end":"never"}"#);
    assert_eq!(table.show(&record), "delete 1");
    assert_eq!(record.map(|record| (record.version.micros(), record.expires)), Ok((T1, None)));
    assert_has(&table.message(r#"{"id":1,"op":"D"}"#), &["Date"]);
}

#[test]
fn a_delete_mark_is_seen_however_it_is_spelled() {
    let table = Fixture::new("delete-when = { field = 'gone', equals = true }");
    let rows = table.rows("id,gone\n1,true\n2,TRUE\n3,t\n4,1\n5,false\n6,\n7,f");
    assert_eq!(rows, ["delete 1", "delete 2", "delete 3", "delete 4", "5 - -", "6 - -", "7 - -"]);
    assert_eq!(table.message(r#"{"id":1,"gone":true}"#), "delete 1");
}

#[test]
fn a_ttl_counts_from_the_unrounded_date() {
    let settings = "modified = { field = 'at' }\nprecision = 'day'\nabsent = 'null'\nttl = '2h'";
    let table = Fixture::of(person(), settings, Requirements { dates: false, whole_rows: false }).unwrap();
    let record = table.record(r#"{"id":1,"at":"2024-03-01T10:00:00Z"}"#).unwrap();
    assert_eq!((record.expires, record.delete, record.removes(NOW)), (Some(T1 + 2 * HOUR), false, true));
}

#[test]
fn an_expiry_field_is_checked() {
    let table = Fixture::new("ttl = { field = 'end', unit = 's' }");
    let ending = |end: &str| table.record(&format!(r#"{{"id":1,"full_name":"","phone":""{end}}}"#));
    assert_eq!(ending(r#","end":1709287200"#).unwrap().expires, Some(T1));
    assert_eq!(ending(r#","end":null"#).unwrap().expires, None);
    assert_eq!(ending(r#","end":"" "#).unwrap().expires, None);
    assert_has(&table.show(&ending(r#","end":2147483647"#)), &["`end`", "2038-01-19"]);
    assert_has(&table.show(&ending(r#","end":3600"#)), &["`end`", "`min-date`"]);
    assert_has(&table.show(&ending("")), &["Incomplete", "`end`"]);
}

#[test]
fn whole_rows_leave_nothing_out() {
    let whole = Requirements { dates: true, whole_rows: true };
    for (settings, requirements) in [(DATED.to_owned(), whole), (format!("{DATED}ttl = '1h'"), DATES)] {
        let table = Fixture::of(person(), &settings, requirements).unwrap();
        let partial = table.record(r#"{"id":1,"at":1709287200,"phone":"1"}"#);
        assert_has(&table.show(&partial), &["Incomplete", "`full_name`", "absent = \"null\""]);
        assert_eq!(partial.unwrap_err().tick.map(|tick| tick.micros()), Some(T1));
        let keep = Fixture::of(person(), &format!("{settings}\nnulls = 'keep'"), requirements);
        assert!(matches!(keep, Err(error) if error.kind() == Kind::Usage && error.message().contains("nulls")));
    }
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (settings, cause) in
        [("where = 'id > 1'\nnulls = 'keep'", "whole rows"), ("columns = { id = false }", "part of the key")]
    {
        assert!(
            matches!(Fixture::of(person(), settings, DATES), Err(error) if error.kind() == Kind::Usage && error.message().contains(cause))
        );
    }
}

#[test]
fn a_key_must_be_one_that_cassandra_takes() {
    let key = |kinds: [ColumnKind; 2]| {
        let columns = ["a", "b"].into_iter().zip(kinds).map(|(name, kind)| column(name, CqlType::Text, kind));
        Fixture::of(columns.collect(), "", DATES).unwrap()
    };
    let table = key([ColumnKind::Partition, ColumnKind::Clustering { descending: false }]);
    let sized = |a: usize, b: usize| format!(r#"{{"a":"{}","b":"{}"}}"#, "x".repeat(a), "x".repeat(b));
    assert_has(&table.message(r#"{"a":"x"}"#), &["Key", "`b`", "missing"]);
    assert_has(&table.message(r#"{"a":"x","b":null}"#), &["Key", "`b`", "null"]);
    assert_has(&table.message(&sized(0, 1)), &["Key", "`a`", "empty"]);
    assert_has(&table.message(&sized(65_536, 1)), &["Key", "partition", "65535"]);
    assert_has(&table.message(&sized(1, 65_536)), &["Key", "clustering", "65535"]);
    assert!(table.record(&sized(65_535, 0)).is_ok());

    let composite = key([ColumnKind::Partition; 2]);
    assert!(composite.record(&sized(0, 0)).is_ok() && composite.record(&sized(65_529, 0)).is_ok());
    assert_eq!(composite.record(&sized(65_529, 1)).unwrap_err().key, None);
}

#[test]
fn a_row_above_the_mutation_limit_is_rejected() {
    let table = Fixture::new("");
    let row = |bytes| format!("{bytes},{}\n", "x".repeat(bytes));
    let file = format!("id,phone\n{}{}{}", row(15 << 20), row(16 << 20), row(1));
    let rows = table.split(None, file.as_bytes(), 1 << 16).unwrap();
    let causes = rows.iter().map(|row| row.record.as_ref().err().map(|bad| (bad.reject.cause, bad.key.is_some())));
    assert_eq!(causes.collect_vec(), [None, Some((Cause::Size, true)), None]);
}
