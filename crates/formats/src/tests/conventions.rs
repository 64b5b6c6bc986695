//! Nulls, escapes and quoting as each database writes them, and the refusal of a file that shows another convention.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn batch(settings: &str) -> Fixture {
    Fixture::new(&format!("[batch]\n{settings}"))
}

#[test]
fn a_null_marker_counts_only_without_quotes() {
    let file = "id,full_name,phone\n1,NULL,\"NULL\"\n2,,null";
    assert_eq!(batch("null = ['NULL']").rows(file), [r#"1 null "NULL""#, r#"2 "" "null""#]);
    assert_eq!(batch("null = ['', 'NULL', 'null']").rows(file), [r#"1 null "NULL""#, "2 null null"]);
    assert_eq!(batch("null = ['']").rows(file), [r#"1 "NULL" "NULL""#, r#"2 null "null""#]);
}

#[test]
fn a_sign_of_another_convention_refuses_the_file_until_a_setting_is_stated() {
    let swallowing = "id\tphone\n1\t\"Ace lamp\n2\tChair\n3\t27\"\n";
    for (dialect, file, named, stated, expected) in [
        ("standard", "id,phone\n1,\\N", "`null = ['\\N']`", r"null = ['\N']", "1 - null"),
        ("standard", "id,phone\n1,NULL", "`null = [\"NULL\"]`", "null = 'NULL'", "1 - null"),
        ("standard", "id\tphone\n1\t\0", "sqlserver", "null = ['']", r#"1 - "\u0000""#),
        ("standard", "id\tphone\n1\ta\\nb", "`escapes", "escapes = 'backslash'", r#"1 - "a\nb""#),
        ("standard", "id\tphone\n1\tC:\\new", "`escapes", "escapes = 'none'", r#"1 - "C:\\new""#),
        ("standard", swallowing, "`quotes = false`", "quotes = false", r#"1 - "\"Ace lamp""#),
        ("standard", swallowing, "`quotes = true`", "quotes = true", r#"1 - "Ace lamp\n2\tChair\n3\t27""#),
        ("standard", "id,phone\n1,\"Ace\n2,b\n3,\"c\"", "`quotes = false`", "quotes = false", r#"1 - "\"Ace""#),
        ("mysql", "id\tphone\n1\tNULL", "`null = ['\\N']`", "null = 'NULL'", "1 - null"),
        ("spark", "id,phone\n1,\\N", "`null = ['\\N']`", r"null = ['\N']", "1 - null"),
        ("redshift", "id|phone\n1|a\\|b", "`escapes", "escapes = 'backslash'", r#"1 - "a|b""#),
        ("redshift", "id|phone\n1|\"a\"", "`quotes = true`", "quotes = true", r#"1 - "a""#),
        ("mysql", "id\tphone\n1\t\"a\\\"\"\n", "`quotes = true`", "quotes = true", r#"1 - "a\"""#),
        ("mysql", "id\tphone\r\n1\ta\r\n2\tb\r\n", "`line-end", "line-end = 'crlf'", r#"1 - "a""#),
        ("mysql", "id\tphone\r\n1\ta\r\n", "`line-end", "line-end = 'lf'", r#"1 - "a\r""#),
    ] {
        let dialect = format!("dialect = '{dialect}'");
        assert_has(&batch(&dialect).refusal(FileFormat::Csv, file.as_bytes()), &["people, line 2", named]);
        assert_eq!(batch(&format!("{dialect}\n{stated}")).rows(file)[0], expected, "{file:?}");
    }
}

#[test]
fn a_doubled_backslash_is_a_sign_in_a_file_that_spark_has_named() {
    let file = br#"id,phone
1,"a\\b,""#;
    assert_has(&batch("").file("part-00000-x-c000.csv", file).unwrap_err().to_string(), &["line 2", "\"spark\""]);
    assert_eq!(batch("").file("people.csv", file).unwrap(), [r#"1 - "a\\\\b,""#]);
}

#[test]
fn backslashed_nulls_put_escapes_in_doubt_under_any_delimiter() {
    assert_has(&batch(r"null = ['\N']").refusal(FileFormat::Csv, &b"id,phone\n1,a\\nb"[..]), &["`escapes"]);
    assert_has(&batch("dialect = 'mysql'").refusal(FileFormat::Csv, &b"id\tphone\r1\ta\r"[..]), &["CR alone"]);
}

#[test]
fn ordinary_files_show_no_sign() {
    for (file, expected) in [
        ("id,phone,unused\n1,\"NULL\",NULL", r#"1 - "NULL""#),
        ("id,phone\n1,C:\\new", r#"1 - "C:\\new""#),
        ("id\tphone\n1\tC:\\dir\\new", r#"1 - "C:\\dir\\new""#),
        ("id,phone,unused\n1,\"Flat\n12, High St\",x", r#"1 - "Flat\n12, High St""#),
    ] {
        assert_eq!(batch("").rows(file), [expected]);
    }
    assert_eq!(batch("dialect = 'mysql'").rows("id\tfull_name\tphone\n1\tNULL\t\\N"), [r#"1 "NULL" null"#]);
}

#[test]
fn a_column_may_not_mix_decimal_marks() {
    let table = table_of(CqlType::Decimal, "");
    for file in ["id,v\n1,1.234\n2,\"1,5\"", "id;v\n1;2,5\n2;1.5", "id;v\n1;1,234.5\n2;1.234,5"] {
        assert_has(&table.refusal(FileFormat::Csv, file.as_bytes()), &["line 3", "`v`", "`decimal-mark`"]);
    }
    assert_eq!(table.rows("id,v\n1,1.5\n2,\"1,234.5\"\n3,7"), ["1 1.5", "2 1234.5", "3 7"]);
}

#[test]
fn each_database_has_its_own_nulls_and_bytes() {
    for (dialect, row, expected) in [
        ("postgres-text", &b"1\t\\\\x00ff"[..], r#"1 "0x00ff""#),
        ("postgres-text", b"1\t\\N\n\\.", "1 null"),
        ("mysql", b"1\t\\0\xff\\\t\\\n\r", r#"1 "0x00ff090a0d""#),
        ("mysql", b"1\t0x41", r#"1 "0x30783431""#),
        ("sqlserver", b"1\t00FF\r\n", r#"1 "0x00ff""#),
        ("sqlserver", b"1\t\0\r\n", r#"1 "0x""#),
        ("sqlserver", b"1\t\r\n", "1 null"),
        ("redshift", b"1|00ff", r#"1 "0x00ff""#),
        ("hive", b"1\x01AP8=", r#"1 "0x00ff""#),
    ] {
        let settings = format!("batch = {{ dialect = '{dialect}', header = ['id', 'v'], line-end = 'lf' }}");
        let settings = if dialect == "mysql" { settings } else { settings.replace(", line-end = 'lf'", "") };
        assert_eq!(table_of(CqlType::Blob, &settings).rows(row), [expected], "{dialect}");
    }
}

#[test]
fn a_year_of_two_digits_needs_a_pivot_unless_it_dates_the_record() {
    let columns =
        || vec![column("id", CqlType::Int, ColumnKind::Partition), column("v", CqlType::Date, ColumnKind::Regular)];
    for settings in ["columns.v.format = '%d-%b-%y'", "ttl = { field = 'end', format = '%D' }"] {
        assert_has(&Fixture::of(columns(), settings, DATES).err().unwrap().to_string(), &["two digits", "pivot"]);
    }
    let born = table_of(CqlType::Date, "columns.v = { format = '%d-%b-%y', pivot = 1930 }");
    assert_eq!(born.rows("id,v\n1,16-JUL-30\n2,16-JUL-29"), [r#"1 "1930-07-16""#, r#"2 "2029-07-16""#]);
    let dated = table_of(CqlType::Date, "modified = { field = 'v', format = '%D' }\nprecision = 'day'");
    let rows = dated.rows("id,v\n1,03/01/24\n2,03/01/99\n3,03/01/55");
    assert_eq!(rows[..2], [r#"1 "2024-03-01""#, r#"2 "1999-03-01""#]);
    assert_has(&rows[2], &["Date", "max-future"]);
}

#[test]
fn a_java_pattern_is_answered_with_its_strftime_form() {
    let error = toml::from_str::<TableSettings>("columns.v.format = 'dd/MM/yyyy HH:mm'").unwrap_err();
    assert_has(error.message(), &["Java", "\"%d/%m/%Y %H:%M\""]);
}

#[test]
fn a_serial_at_midnight_dates_a_record() {
    let table = Fixture::new("modified = { field = 'at', unit = 'serial' }\ntimezone = 'UTC'");
    assert_eq!(table.record(r#"{"id": 1, "at": 45352}"#).unwrap().version.micros(), T1 - 10 * HOUR);
}

#[test]
fn an_array_is_the_text_of_a_key_only_if_that_is_stated() {
    let table =
        |settings| Fixture::of(vec![column("id", CqlType::Text, ColumnKind::Partition)], settings, DATES).unwrap();
    for json in [r#"{"id": ["cat"]}"#, r#"{"id": {"a": 1}}"#] {
        assert_has(&table("").message(json), &["Key", "as-json"]);
    }
    assert_eq!(table("columns.id.as-json = true").message(r#"{"id": [1]}"#), r#""[1]""#);
    assert_eq!(table("").message(r#"{"id": "[1]"}"#), r#""[1]""#);
    let ids = arrow_array::ListArray::from_iter_primitive::<arrow_array::types::Int32Type, _, _>([Some([Some(1)])]);
    let file = super::parquet::written(vec![("id", Arc::new(ids))], ::parquet::basic::Compression::SNAPPY);
    assert_has(&table("").file("a.parquet", &file).unwrap()[0], &["as-json"]);
}

#[test]
fn a_typed_number_has_no_marks_between_thousands() {
    assert_eq!(table_of(CqlType::BigInt, "").message(r#"{"id": 1, "v": 45.000}"#), "1 45");
}

#[test]
fn a_bare_nan_is_named() {
    for (value, named) in [("NaN", "NaN"), ("[1, -Infinity]", "Infinity")] {
        assert_has(&batch("").message(&format!(r#"{{"id": 1, "phone": {value}}}"#)), &[named, "write null"]);
    }
}

#[test]
fn typed_floats_and_bytes_keep_their_meaning() {
    use arrow_array::{ArrayRef, BinaryArray, Float32Array, Int32Array};
    let read = |cql_type, values: ArrayRef| {
        let columns = vec![("id", Arc::new(Int32Array::from(vec![1, 2])) as ArrayRef), ("v", values)];
        let file = super::parquet::written(columns, ::parquet::basic::Compression::SNAPPY);
        table_of(cql_type, "").file("a.parquet", &file).unwrap()
    };
    let rows = read(CqlType::BigInt, Arc::new(Float32Array::from(vec![3.0, 16_777_216.0])));
    assert_eq!(rows[0], "1 3");
    assert_has(&rows[1], &["lost its last digits"]);
    let uuid = "ff112233-4455-6677-8899-aabbccddeeff";
    let bytes = uuid::Uuid::parse_str(uuid).unwrap().into_bytes();
    let rows = read(CqlType::Uuid, Arc::new(BinaryArray::from(vec![&bytes[..], uuid.as_bytes()])));
    assert_eq!(rows, [1, 2].map(|id| format!("{id} \"{uuid}\"")));
}

fn text() -> impl Strategy<Value = Option<String>> {
    let pieces = select(&["\\", "N", "\\N", "\t", "\n", "\r", "\0", "\"", "|", "n", "é", " "][..]);
    option::of(vec(pieces, 0..6).prop_map(|pieces| pieces.concat()))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn escaped_text_reads_back(rows in vec((text(), text()), 1..8), is_mysql: bool, chunk_bytes in 1..100_usize) {
        let escapes: &[(&str, &str)] = match is_mysql {
            true => &[("\\", "\\\\"), ("\t", "\\\t"), ("\n", "\\\n"), ("\0", "\\0")],
            false => &[("\\", "\\\\"), ("\t", "\\t"), ("\n", "\\n"), ("\r", "\\r")],
        };
        let escape = |text: &String| escapes.iter().fold(text.clone(), |text, (plain, escaped)| text.replace(plain, escaped));
        let field = |value: &Option<String>| value.as_ref().map_or("\\N".into(), escape);
        let file = rows.iter().map(|(name, phone)| format!("10\t{}\t{}\n", field(name), field(phone))).join("");
        let dialect = if is_mysql { "dialect = 'mysql'\nline-end = 'lf'\nquotes = false" } else { "dialect = 'postgres-text'" };
        let table = batch(&format!("{dialect}\nheader = ['id', 'full_name', 'phone']"));
        let read = table.split(None, file.as_bytes(), chunk_bytes).unwrap();
        let expected = rows.iter().map(|(name, phone)| format!("10 {} {}", json!(name), json!(phone)));
        prop_assert_eq!(read.iter().map(|row| table.show(&row.record)).collect_vec(), expected.collect_vec());
    }
}
