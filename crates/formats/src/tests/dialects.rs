//! CSV as databases and their tools write it, and files with no header.

use super::*;

#[test]
fn each_dialect_has_its_own_escapes() {
    for (dialect, field) in [
        ("standard", r#""say ""a\b"", twice""#),
        ("postgres", r#""say ""a\b"", twice""#),
        ("dsbulk", r#""say \"a\\b\", twice""#),
        ("cqlsh", r#""say \"a\\\\b\", twice""#),
    ] {
        let table = Fixture::new(&format!("batch = {{ dialect = '{dialect}', header = true }}"));
        let rows = table.rows(format!("id,phone\n1,{field}\n2,b"));
        assert_eq!(rows, [r#"1 - "say \"a\\b\", twice""#, r#"2 - "b""#], "{dialect}");
    }
}

#[test]
fn quotes_of_another_dialect_name_the_setting() {
    assert_has(&Fixture::new("").rows("id,phone\n1,\"a \\\"b\\\" c\"")[0], &["Syntax", "`dialect`"]);
    let dsbulk = Fixture::new("batch.dialect = 'dsbulk'");
    assert_has(&dsbulk.rows("id,phone\n1,\"a \"\"b\"\" c\"")[0], &["Syntax", "`dialect`"]);
    assert_has(&Fixture::new("batch.dialect = 'cqlsh'").rows(r"1,C:\dir,")[0], &["Syntax", "`dialect`"]);
}

#[test]
fn postgres_may_end_its_data_with_a_mark() {
    let table = Fixture::new("batch.dialect = 'postgres'");
    assert_eq!(table.rows("id,phone\n1,\"a\n\\.\nb\"\n2,\\N\n\\.\n"), [r#"1 - "a\n\\.\nb""#, r#"2 - "\\N""#]);
}

#[test]
fn a_delimiter_may_be_any_text() {
    for delimiter in ["||", "§", " ", "\u{1}", "~|~"] {
        let table = Fixture::new(&format!("batch.delimiter = {}", serde_json::json!(delimiter)));
        let file = "id,full_name,phone\n1,\"a\n,\",|b\n,,\n2,,\"\"".replace(',', delimiter);
        let first = format!(r#"1 {} "|b""#, serde_json::json!(format!("a\n{delimiter}")));
        assert_eq!(table.rows(file), [&first, r#"2 null """#], "{delimiter}");
    }
}

#[test]
fn the_settings_name_the_fields_of_a_file_with_no_header() {
    let table = Fixture::new("batch.header = ['phone', '', 'id']");
    let rows = table.split(None, &b"{5},x,1\n6,2\n"[..], 1).unwrap();
    assert_eq!((rows[0].line, table.show(&rows[0].record)), (1, r#"1 - "{5}""#.into()));
    assert_has(&table.show(&rows[1].record), &["should have 3 fields", "`header`"]);
    assert_eq!(table.rows("Phone,,ID\n5,x,1"), [r#"1 - "5""#]);
    let keyless = Fixture::new("batch.header = ['phone']");
    assert_has(&keyless.refusal(FileFormat::Csv, &b"5"[..]), &["none is `id`", "`header`"]);
    assert_has(&Fixture::new("").refusal(FileFormat::Csv, &b"1,Ann,5"[..]), &["no header names `id`", "`header`"]);
}

#[test]
fn cqlsh_writes_the_columns_of_the_table_with_or_without_a_header() {
    let table = Fixture::new("batch.dialect = 'cqlsh'");
    for file in ["1,Ann,5\r\n", "id,full_name,phone\r\n1,Ann,5\r\n", "phone,id,full_name\r\n5,1,Ann\r\n"] {
        assert_eq!(table.rows(file), [r#"1 "Ann" "5""#], "{file}");
    }
    assert_has(&table.refusal(FileFormat::Csv, &b"1,id,5"[..]), &["a header or a row", "`header`"]);
    assert_eq!(Fixture::new("batch = { dialect = 'cqlsh', header = false }").rows("1,id,5"), [r#"1 "id" "5""#]);
}

#[test]
fn the_delimiter_says_whether_a_point_is_in_doubt() {
    let mut columns = person();
    columns[2].cql_type = CqlType::Decimal;
    let table = |settings| Fixture::of(columns.clone(), settings, DATES).unwrap();
    let file = "id;phone\n1;1,5\n2;1.234,50\n3;1.234\n4;1,234";
    let rows = table("").rows(file);
    assert_eq!(rows[..2], ["1 - 1.5", "2 - 1234.50"]);
    rows[2..].iter().for_each(|row| assert_has(row, &["Value", "`decimal-mark`"]));
    assert_eq!(table("batch.decimal-mark = ','").rows(file), ["1 - 1.5", "2 - 1234.50", "3 - 1234", "4 - 1.234"]);
    assert_eq!(table("").rows("id,phone\n1,1.234"), ["1 - 1.234"]);
}
