//! JSON messages and JSON Lines.

use super::*;

#[test]
fn an_exact_name_beats_a_folded_one() {
    let table = Fixture::new("");
    assert_eq!(table.message(r#"{"ID":1,"fullName":"Ann","\u0070hone":"a\nb"}"#), r#"1 "Ann" "a\nb""#);
    assert_eq!(table.message(r#"{"id":1,"Phone":"a","PHONE":"b","phone":"c","pHone":"d"}"#), r#"1 - "c""#);
}

#[test]
fn two_equal_claims_are_never_guessed_between() {
    let table = Fixture::new("");
    assert_has(&table.message(r#"{"id":1,"Phone":"a","PHONE":"b"}"#), &["Syntax", "`phone`", "`PHONE`"]);
    assert_has(&table.message(r#"{"id":1,"id":2}"#), &["Syntax", "`id`", "twice"]);
    assert_eq!(table.message(r#"{"id":1,"other":1,"other":2}"#), "1 - -");
}

#[test]
fn one_field_does_not_feed_two_columns_by_likeness() {
    let mut columns = person();
    columns[2].name = "fullname".into();
    let table = Fixture::of(columns, "", DATES).unwrap();
    assert_eq!(table.message(r#"{"id":1,"fullname":"a"}"#), r#"1 - "a""#);
    assert_has(&table.message(r#"{"id":1,"Full Name":"a"}"#), &["`Full Name`", "another column"]);
    assert_eq!(Fixture::new("columns = { phone = 'full_name' }").message(r#"{"id":1,"FullName":"a"}"#), r#"1 "a" "a""#);
}

#[test]
fn a_dotted_name_is_a_flat_field_or_a_path() {
    let table = Fixture::new("columns = { phone = 'contact.home.phone' }");
    for (fields, expected) in [
        (r#""contact":{"home":{"phone":"5"}}"#, r#"1 - "5""#),
        (r#""Contact":{"home.Phone":"5"}"#, r#"1 - "5""#),
        (r#""contact.home.phone":"5""#, r#"1 - "5""#),
        (r#""contact":null"#, "1 - null"),
        (r#""contact":{"home":null}"#, "1 - null"),
        (r#""contact":{"phone":"5"},"phone":"6""#, "1 - -"),
    ] {
        assert_eq!(table.message(&format!(r#"{{{fields},"id":1}}"#)), expected, "{fields}");
    }
    assert_has(&table.message(r#"{"id":1,"contact":"none"}"#), &["`contact`", "not an object"]);
    assert_has(&table.message(r#"{"id":1,"contact":{},"contact":{}}"#), &["`contact`", "twice"]);
    assert_has(&table.message(r#"{"id":1,"contact":{"home.phone":1},"contact.home.phone":2}"#), &["twice"]);
    assert_eq!(table.rows("id,contact.home.phone\n1,5"), [r#"1 - "5""#]);
}

#[test]
fn numbers_keep_every_digit() {
    let digits = "123456789012345678901234567890.10";
    assert_eq!(Fixture::new("").message(&format!(r#"{{"id":1,"phone":{digits}}}"#)), format!(r#"1 - "{digits}""#));
}

#[test]
fn what_is_not_one_object_is_rejected() {
    let table = Fixture::new("");
    for text in ["", "{broken", "[1]", "null", r#"{"id":1} {"id":2}"#, r#"{"id":1,"phone":"\ud800"}"#] {
        assert_has(&table.message(text), &["Syntax"]);
    }
}

#[test]
fn nesting_is_limited_to_64_levels() {
    let table = Fixture::new("");
    let nested =
        |levels: usize| format!(r#"{{"id":1,"x":{}"]\"[["{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1));
    assert_eq!(table.message(&nested(64)), "1 - -");
    assert_has(&table.message(&nested(65)), &["Size", "64"]);
    assert_has(&table.message(&nested(100_000)), &["Size", "64"]);
}

#[test]
fn a_broken_line_costs_only_itself() {
    let table = Fixture::new("");
    let file = "\u{feff}\r\n{\"id\":1}\r\n \r\n{\"id\":\"2\r\n{\"phone\":\"x\",\"id\":3}";
    let rows = table.cut(None, file.as_bytes(), 1).unwrap();
    let seen = rows.iter().map(|row| (row.number, row.line, row.record.is_ok())).collect_vec();
    assert_eq!(seen, [(0, 2, true), (1, 4, false), (2, 5, true)]);
    assert_eq!((&rows[1].raw[..], table.show(&rows[2].record)), (&b"{\"id\":\"2"[..], r#"3 - "x""#.into()));
}

#[test]
fn json_that_is_not_in_lines_is_refused() {
    let table = Fixture::new("");
    assert_has(&table.refusal(FileFormat::Jsonl, &b"\n [{\"id\":1}]"[..]), &["people, line 2", "array"]);
    assert_has(&table.refusal(FileFormat::Jsonl, &b"{\r\n \"id\": 1\r\n}"[..]), &["line 1", "several lines"]);
    assert_has(&table.refusal(FileFormat::Jsonl, std::io::repeat(b'x')), &["line 1", "32 MiB"]);
}

#[test]
fn a_null_value_deletes_its_key_at_its_timestamp() {
    let table = Fixture::new(DATED);
    let mut reader = MessageReader::new(Arc::clone(&table.mapping));
    for key in ["7", "\"7\"", r#"{"ID": 7}"#] {
        let record = reader.read_null(Some(key.as_bytes()), Some(T1 + 1_500), NOW);
        assert_eq!((table.show(&record), record.unwrap().version), ("delete 7".into(), T1 + 1_000));
    }
    for (key, stamp, expected) in [
        (None, Some(T1), "Key"),
        (Some(&b"\0\0\0\x07"[..]), Some(T1), "Key"),
        (Some(b"{\"other\":7}"), Some(T1), "Key"),
        (Some(b"7"), None, "no timestamp"),
        (Some(b"7"), Some(NOW + 2 * HOUR), "`max-future`"),
    ] {
        assert_has(&table.show(&reader.read_null(key, stamp, NOW)), &[expected]);
    }
}
