//! CSV as programs and people save it.

use super::*;

const CLEAN: &str = "id,full_name,phone,at\n1,Zoë,,1709287200\n2,\"O\"\"Hara\",\"\",1709287200\n";

#[test]
fn a_file_as_people_save_it_gives_the_clean_result() {
    let table = Fixture::new(DATED);
    let semicolons = CLEAN.replace(',', ";");
    for file in [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{}", CLEAN.replace("id,", "\"id\",")),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replace('\n', "\n\n,,,\n \n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace("id,full_name", " ID ,Full Name"),
        format!("sep=;\r\n{semicolons}"),
        format!("\u{feff}\"sep=~\"\n{}", CLEAN.replace(',', "~")),
        format!("People, by id;;;\n;;;\n{semicolons}"),
        format!("\"People\nExported,2024-03-01\n\n{CLEAN}"),
    ] {
        assert_eq!(table.rows(&file), [r#"1 "Zoë" null"#, r#"2 "O\"Hara" """#], "{file:?}");
    }
}

#[test]
fn a_line_break_in_quotes_is_kept_and_lines_stay_true() {
    let table = Fixture::new("");
    let rows = table.split(None, &b"Title\r\nid,phone\r\n1,\"a\r\nb\nc\"\r\n\r\nx,\"5\"\r\n"[..], 1).unwrap();
    assert_eq!((rows[0].line, table.show(&rows[0].record)), (3, r#"1 - "a\r\nb\nc""#.into()));
    assert_eq!((rows[1].line, &rows[1].raw[..]), (7, &b"x,\"5\""[..]));
    assert_has(&table.show(&rows[1].record), &["Key", "`id`", "`x`"]);
}

#[test]
fn a_bad_row_is_rejected_with_its_bytes_and_shifts_nothing() {
    let table = Fixture::new("batch = { delimiter = ';' }");
    for (row, cause) in [
        (&b"2;a;b"[..], "this row has 3"),
        (b"2", "this row has 1"),
        (b"2;\"a\"b", "field 2 goes on"),
        (b"2;\"a\"b\"", "field 2 goes on"),
        (b"\"2\" ;a", "field 1 goes on"),
        (b"2;Zo\xeb", "byte 5 (0xEB) is not UTF-8"),
        (b"id;phone", "header is repeated"),
    ] {
        let file = [b"id;phone\n1;\"a;b\"\n", row, b"\n3;5'10\""].concat();
        let rows = table.split(None, &file[..], 1 << 16).unwrap();
        assert_has(&table.show(&rows[1].record), &["Syntax", cause]);
        assert_eq!(rows[1].raw, row);
        assert_eq!([table.show(&rows[0].record), table.show(&rows[2].record)], [r#"1 - "a;b""#, r#"3 - "5'10\"""#]);
    }
}

#[test]
fn a_space_after_each_delimiter_is_padding_if_the_header_has_it_too() {
    let table = Fixture::new("");
    let rows = table.rows("id, full_name, phone\n1, Ann, \n2,\" Bo\",  5\n3, ,\"\"\n4, \"Cy\", 5");
    assert_eq!(rows[..3], [r#"1 "Ann" null"#, r#"2 " Bo" " 5""#, r#"3 null """#]);
    assert_has(&rows[3], &["field 2", "space before its opening quote"]);
    assert_eq!(table.rows("id,full_name, phone\n1, Ann, "), [r#"1 " Ann" " ""#]);
}

#[test]
fn an_empty_file_has_no_rows() {
    for file in ["", "\u{feff}", "\n\r\n", ",,\n", "id,phone", "id,phone\n"] {
        assert_eq!(Fixture::new("").rows(file), [""; 0], "{file:?}");
    }
}

#[test]
fn a_file_that_cannot_be_read_as_a_whole_is_refused() {
    let table = Fixture::new(DATED);
    for (file, expected) in [
        (&b"1,Ann,1709287200\n"[..], &["people, line 1", "no header names `id` and `at`", "has 3 field(s);"][..]),
        (b"Title\nid,phone\n1,5\n", &["line 2", "no header names `at`", "`phone`", "`modified`"]),
        (b"id:at\n1:2\n", &["line 1", "1 field(s)", "`delimiter`"]),
        (b"id,at,phone,phone\n", &["line 1", "`phone`", "twice"]),
        (b"id,at,Phone,PHONE\n", &["line 1", "`PHONE`"]),
        (b"1,1709287200\nid,at\n", &["line 1", "above the header"]),
        (b"id,at\n1,2\n\"3,4\n5,6\n", &["line 3", "quote", "end of the file"]),
        (b"\xff\xfe\0\0i\0\0\0", &["UTF-32", "UTF-8"]),
        (b"i\0d\0", &["UTF-16", "`encoding`"]),
        (b"\x1f\x8b\x08\0", &["gzip"]),
        (b"PK\x03\x04", &["workbook"]),
    ] {
        assert_has(&table.refusal(FileFormat::Csv, file), expected);
    }
}

#[test]
fn a_set_delimiter_is_the_only_one_tried() {
    let table = Fixture::new("batch = { delimiter = ':' }");
    assert_eq!(table.rows("id:phone\n1:a,b"), [r#"1 - "a,b""#]);
    assert_has(&table.refusal(FileFormat::Csv, &b"id,phone\n1,5"[..]), &["split at ':'", "`delimiter`"]);
}

#[test]
fn endless_input_is_refused_at_the_size_limit() {
    let table = Fixture::new("");
    let endless = |start: &'static str| start.as_bytes().chain(std::io::repeat(b'x'));
    assert_has(&table.refusal(FileFormat::Csv, endless("id,phone\n1,\"")), &["line 2", "quote", "32 MiB"]);
    assert_has(&table.refusal(FileFormat::Csv, endless("id,phone\n1,")), &["line 2", "32 MiB"]);
    assert_has(&table.refusal(FileFormat::Csv, endless("")), &["line 1", "no header"]);
}

#[test]
fn a_read_may_end_anywhere_in_a_row() {
    let table = Fixture::new("");
    let tail = "\r\n2,\"a\"\"\r\nb\"\r\n3,c\r\n";
    for cut in 0..tail.len() {
        let file = format!("id,phone\n1,{}{tail}", "x".repeat((1 << 20) - "id,phone\n1,".len() - cut));
        let rows = table.split(None, file.as_bytes(), 1 << 16).unwrap();
        let rest = rows[1..].iter().map(|row| (row.line, table.show(&row.record))).collect_vec();
        assert_eq!(rest, [(3, r#"2 - "a\"\r\nb""#.into()), (5, r#"3 - "c""#.into())], "{cut}");
    }
}
