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
    let rows = table.split(None, file.as_bytes(), 1).unwrap();
    let seen = rows.iter().map(|row| (row.number, row.line, row.record.is_ok())).collect_vec();
    assert_eq!(seen, [(0, 2, true), (1, 4, false), (2, 5, true)]);
    assert_eq!((&rows[1].raw[..], table.show(&rows[2].record)), (&b"{\"id\":\"2"[..], r#"3 - "x""#.into()));
}

#[test]
fn an_array_or_objects_that_span_lines_are_rows_too() {
    let table = Fixture::new("");
    let (first, second) = ("{\r\n \"id\": 1,\r\n \"phone\": \"\\\"]},\"\r\n}", r#"{"id": 2, "x": [{}]}"#);
    for file in [format!("\u{feff}\n[{first},\n{second}]\n"), format!("\n{first}\r\n{second}")] {
        let rows = table.split(None, file.as_bytes(), 1).unwrap();
        let seen = rows.iter().map(|row| (row.line, &row.raw[..], table.show(&row.record))).collect_vec();
        assert_eq!(seen, [(2, first.as_bytes(), r#"1 - "\"]},""#.into()), (6, second.as_bytes(), "2 - -".into())]);
    }
    assert_eq!(table.rows(" [ ] "), [""; 0]);
    assert_eq!(table.rows("[x],id\n5,1"), ["1 - -"]);
}

#[test]
fn a_bad_element_costs_only_itself() {
    let deep = format!(r#"{{"id":4,"x":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let rows = Fixture::new("").rows(format!(r#"[{{"id":1}},7,{{"id" 2}},{deep},{{"id":3}}]"#));
    assert_eq!([&rows[0], &rows[4]], ["1 - -", "3 - -"]);
    assert_has(&rows[1], &["expected a JSON object"]);
    assert_has(&rows[2], &["not valid JSON"]);
    assert_has(&rows[3], &["Size", "64"]);
}

#[test]
fn an_array_that_is_not_whole_is_refused() {
    let table = Fixture::new("");
    for (file, expected) in [
        ("[{\"id\":1},\n{\"id\":2}", &["people, line 2", "ends before"][..]),
        ("[{\"id\":1},\n{\"id\":", &["line 2", "ends before"]),
        ("[{\"id\":1}\n{\"id\":2}]", &["line 2", "expected , or ]"]),
        ("[{\"id\":1},,]", &["expected an element"]),
        ("[{\"id\":1}]\n[{\"id\":2}]", &["line 2", "one array"]),
        ("[{\"id\":\"1},\n{\"id\":2}]", &["line 1", "not closed"]),
        ("{\n\"id\":1}}", &["line 2", "expected a JSON object"]),
    ] {
        assert_has(&table.refusal(FileFormat::Jsonl, file.as_bytes()), expected);
    }
    for start in ["", "[{\"id\":\""] {
        let endless = start.as_bytes().chain(std::io::repeat(b'x'));
        assert_has(&table.refusal(FileFormat::Jsonl, endless), &["line 1", "32 MiB"]);
    }
}

#[test]
fn an_array_is_handed_on_before_its_end_is_read() {
    let table = Fixture::new("");
    let mut endless = b"[{\"id\":1},".chain(std::io::repeat(b' '));
    let mut each = |chunk: Chunk| {
        chunk.convert(NOW, &mut |row| Err(Error::new(Code::Internal, table.show(&row.record.map(Option::unwrap)))))
    };
    let mut chunker = Chunker::new(&table.options, 100, &mut each);
    assert_eq!(chunker.read_text("people", None, &mut endless), Err(Error::new(Code::Internal, "1 - -")));
}

#[test]
fn a_read_may_end_anywhere_in_an_array() {
    let table = Fixture::new("");
    let tail = "\r\n{\"id\":1,\r\n\"phone\":\"\\\"\"},\r\n{\"id\":2}]";
    for cut in 0..=tail.len() {
        let file = format!("[{}{tail}", " ".repeat((1 << 20) - 1 - cut));
        let rows = table.split(Some(FileFormat::Jsonl), file.as_bytes(), 1 << 16).unwrap();
        let seen = rows.iter().map(|row| (row.line, table.show(&row.record))).collect_vec();
        assert_eq!(seen, [(2, r#"1 - "\"""#.into()), (4, "2 - -".into())], "{cut}");
    }
}
