//! `lastword init --sample`: its proposal, applied as printed, loads the sample.

use testkit::*;

#[track_caller]
fn propose(sandbox: &Sandbox, table: &str, file: &str, content: impl AsRef<[u8]>) -> Outcome {
    sandbox.file(file, content);
    sandbox.lastword(&["init", &format!("{}.{table}", sandbox.keyspace), "--sample", file]).ok()
}

/// Runs the printed CQL, adds the printed TOML to the configuration, and loads the file. Answers with the rows.
#[track_caller]
fn apply(sandbox: &Sandbox, table: &str, file: &str, printed: &str) -> Vec<Value> {
    let (cql, toml) = printed.split_once(";\n\n").unwrap_or(("", printed));
    if !cql.is_empty() {
        sandbox.cassandra.execute(cql);
    }
    sandbox.configure(toml);
    let name = format!("{}.{table}", sandbox.keyspace);
    let load = sandbox.program("batch-loader").args(&["--table", &name, "--json", file]);
    load.run().ok().counts(json!({"rejected": 0, "superseded": 0}));
    let mut rows = sandbox.cassandra.query_json(&format!("SELECT JSON * FROM {name}"));
    rows.sort_by_key(Value::to_string);
    rows
}

#[test]
fn a_spreadsheet_gets_a_table_and_its_names_stay_text() {
    let sandbox = Sandbox::new();
    let csv = "\u{feff}Customers, March\r\n\r\n\
        Customer ID;Order;Post code;Born;Balance;Active;Last Modified;Op;\"x\"\" int); --\n[y]\";Größe\r\n\
        1;7;01234;24.12.1990;1.50;yes;1709287200123;U;a;1\r\n\
        2;7;99999;01.02.1985;2;no;1709287200000;D;b;2\r\n";
    let printed =
        propose(&sandbox, "people", "a.csv", csv).prints(&["PRIMARY KEY (customer_id)", "loads 2 of", "# Guess"]);
    assert!(!printed.stdout.contains("DECIDE"), "{printed}");
    let tables = format!("SELECT table_name FROM system_schema.tables WHERE keyspace_name = '{}'", sandbox.keyspace);
    assert_eq!(sandbox.cassandra.query::<(String,)>(&tables), []);

    let row = json!({
        "customer_id": 1, "\"order\"": 7, "post_code": "01234", "born": "1990-12-24", "balance": 1.5, "active": true,
        "last_modified": "2024-03-01 10:00:00.123Z", "x_int_y": "a", "\"größe\"": 1,
    });
    let unquoted = |row: &Value| -> Value {
        let members = row.as_object().unwrap().iter();
        members.map(|(name, value)| (name.trim_matches('"').to_owned(), value.clone())).collect()
    };
    let rows = apply(&sandbox, "people", "a.csv", &printed.stdout);
    assert_eq!(rows.iter().map(unquoted).collect::<Vec<_>>(), [unquoted(&row)]);
}

#[test]
fn nested_json_gets_a_key_of_two_fields() {
    let sandbox = Sandbox::new();
    let line = |order: i32, line: i32| json!({"orderId": order, "lineNo": line, "zip": "123", "buyer": {"name": "n"}, "sizes": [1, 2], "updatedAt": T1});
    let lines = [line(1, 1), line(1, 2), line(2, 1)].map(|line| format!("{line}\n")).concat();
    let printed = propose(&sandbox, "lines", "a.jsonl", lines).prints(&["PRIMARY KEY (order_id, line_no)"]);
    let rows = apply(&sandbox, "lines", "a.jsonl", &printed.stdout);
    let first = json!({
        "order_id": 1, "line_no": 1, "zip": "123", "buyer_name": "n", "sizes": [1, 2],
        "updated_at": "2024-03-01 10:00:00.000Z",
    });
    assert_eq!((rows.len(), &rows[0]), (3, &first));
}

#[test]
fn an_existing_table_gets_its_mappings() {
    let sandbox = Sandbox::new();
    sandbox.cassandra.execute("CREATE TABLE t (id int PRIMARY KEY, phone text, photo blob, seen timestamp, other int)");
    let record =
        json!({"ID": 1, "contact": {"phone": "5"}, "photo": "/w==", "seen": 1_709_287_200, "ts": "2024-03-01"});
    let printed = propose(&sandbox, "t", "a.jsonl", record.to_string()).prints(&["precision = \"day\"", "`other`"]);
    let row = json!({"id": 1, "phone": "5", "photo": "0xff", "seen": "2024-03-01 10:00:00.000Z", "other": null});
    assert!(!printed.stdout.contains("CREATE"), "{printed}");
    assert_eq!(apply(&sandbox, "t", "a.jsonl", &printed.stdout), [row]);
}

#[test]
fn a_dialect_is_known_by_its_spellings() {
    let sandbox = Sandbox::new();
    let postgres = "id,tags,note,updated_at\n1,\"{a,\"\"b c\"\"}\",\"say \"\"hi\"\"\",2024-03-01 11:00:00+01\n";
    let printed = propose(&sandbox, "t", "a.csv", postgres).prints(&["dialect = \"postgres\""]);
    let row = json!({"id": 1, "tags": ["a", "b c"], "note": "say \"hi\"", "updated_at": "2024-03-01 10:00:00.000Z"});
    assert_eq!(apply(&sandbox, "t", "a.csv", &printed.stdout), std::slice::from_ref(&row));

    let dsbulk = r#"1,"[\"a\",\"b c\"]","say \"hi\"",2024-03-01T10:00:00Z"#;
    let printed = propose(&sandbox, "u", "b.csv", format!("id,tags,note,updated_at\n{dsbulk}\n"));
    assert_eq!(apply(&sandbox, "u", "b.csv", &printed.prints(&["dialect = \"dsbulk\""]).stdout), [row]);
}

#[test]
fn the_nulls_and_escapes_of_a_database_are_proposed_and_its_columns_typed() {
    let sandbox = Sandbox::new();
    let samples = [
        ("postgres-text", "a.tsv", "id\tn\tv\tat\n1\t\\N\ta\\tb\t{T}\n2\t5\tc\t2024-03-01 11:00:00+01\n", "a\tb"),
        ("mysql", "b.tsv", "id\tn\tv\tat\n1\t\\N\ta\\\tb\t{T}\n2\t5\tc\t{T}\n3\t6\tc\t{T}\n", "a\tb"),
        ("sqlserver", "c.tsv", "id\tn\tv\tat\r\n1\t\t\0\t{T}\r\n2\t5\tc\t{T}\r\n", ""),
        ("redshift", "0000_part_00", "id|n|v|at\n1||\"a|{T}\n2|5|c|{T}\n", "\"a"),
        ("hive", "000000_0", "id\u{1}n\u{1}v\u{1}at\n1\u{1}\\N\u{1}\u{1}{T}\n2\u{1}5\u{1}c\u{1}{T}\n", ""),
        ("spark", "part-00000-x-c000.csv", "id,n,v,at\n1,,\"a\\\"\",{T}\n2,5,c,{T}\n", "a\""),
        ("null = [\"NULL\"]", "d.csv", "id,n,v,at\n1,NULL,\"NULL\",{T}\n2,5,c,{T}\n", "NULL"),
        ("quotes = false", "e.tsv", "id\tn\tv\tat\n1\t\t\"a\t{T}\n2\t5\tc\"\t{T}\n", "\"a"),
    ];
    for (number, (proposed, file, content, v)) in samples.into_iter().enumerate() {
        let table = format!("t{number}");
        let printed = propose(&sandbox, &table, file, content.replace("{T}", T1)).prints(&[proposed, "n bigint"]);
        let first = json!({"id": 1, "n": null, "v": v, "at": "2024-03-01 10:00:00.000Z"});
        assert!(apply(&sandbox, &table, file, &printed.stdout).contains(&first), "{printed}");
    }
}

#[test]
fn folders_become_columns_and_centuries_and_serials_are_not_guessed_wrong() {
    let sandbox = Sandbox::new();
    sandbox.file("out/country=FR/a.csv", format!("id,due_date,at\n1,45352,{T1}\n"));
    let printed = sandbox.lastword(&["init", &format!("{}.t", sandbox.keyspace), "--sample", "out"]).ok();
    let row = json!({"id": 1, "country": "FR", "due_date": "2024-03-01", "at": "2024-03-01 10:00:00.000Z"});
    assert_eq!(apply(&sandbox, "t", "out", &printed.stdout), [row]);
    let paths = format!("id\tpath\tat\n1\tC:\\temp\\new\t{T1}\n");
    assert!(!propose(&sandbox, "u", "b.tsv", paths).prints(&["DECIDE", "`escapes"]).stdout.contains("mysql"));
    propose(&sandbox, "u", "b.csv", format!("id,born,at\n1,16-JUL-55,{T1}\n")).prints(&["DECIDE", "pivot = 1930"]);
    propose(&sandbox, "u", "b.csv", format!("id,birth_date,at\n1,20286,{T1}\n")).prints(&["DECIDE", "\"serial\""]);
}

#[test]
fn a_file_from_cqlsh_takes_its_names_from_the_table() {
    let sandbox = Sandbox::new();
    sandbox.cassandra.execute("CREATE TABLE t (id int PRIMARY KEY, note text, tags set<text>, updated timestamp)");
    let csv = "1,say \\\"hi\\\",\"{'a', 'b'}\",2024-03-01 10:00:00.000+0000\r\n";
    let printed = propose(&sandbox, "t", "a.csv", csv).prints(&["dialect = \"cqlsh\"", "loads 1 of"]);
    let row = json!({"id": 1, "note": "say \"hi\"", "tags": ["a", "b"], "updated": "2024-03-01 10:00:00.000Z"});
    assert_eq!(apply(&sandbox, "t", "a.csv", &printed.stdout), [row]);
}

#[test]
fn every_format_gives_the_same_table() {
    let sandbox = Sandbox::new();
    let row = |id: i32| json!({"id": id, "v": "é", "n": "x", "photo": "0xff", "at": T1, "zone": "z"});
    let csv = format!("id|v|n|photo|at|zone\n1|é|x|0xff|{T1}|z\n2|é|x|0xff|{T1}|z\n");
    let mut stored = [1, 2].map(row);
    stored.iter_mut().for_each(|row| row["at"] = "2024-03-01 10:00:00.000Z".into());
    for (table, file, content) in [
        ("packed", "a.csv.zst", zstd::encode_all(csv.as_bytes(), 0).unwrap()),
        ("array", "a.json", serde_json::to_vec_pretty(&[1, 2].map(row)).unwrap()),
        ("parquet", "zone=z/a.parquet", parquet_rows()),
        ("avro", "zone=z/a.avro", avro_rows()),
    ] {
        let printed = propose(&sandbox, table, file, content).prints(&["photo blob", "KEY (id)", "loads 2 of"]);
        assert_eq!(apply(&sandbox, table, file, &printed.stdout), stored, "{file}");
    }
}

#[test]
fn a_declared_encoding_is_kept_and_a_decimal_comma_is_seen() {
    let sandbox = Sandbox::new();
    let csv = format!("id;price;v;at\n1;1.234,5;é;{T1}\n2;2;e;{T1}\n").chars().map(|c| c as u8).collect::<Vec<_>>();
    propose(&sandbox, "t", "a.csv", &csv).prints(&["DECIDE", "`encoding`", "loads 1 of"]);
    sandbox.configure(&format!("[tables.'{}.t'.batch]\nencoding = 'windows-1252'", sandbox.keyspace));
    let printed = propose(&sandbox, "t", "a.csv", &csv).prints(&["windows-1252", "decimal-mark = \",\""]);
    let row = &apply(&sandbox, "t", "a.csv", &printed.stdout)[0];
    assert_eq!((&row["price"], &row["v"]), (&json!(1234.5), &json!("é")));
}

#[test]
fn an_id_that_comes_again_with_another_date_is_still_the_key() {
    let csv = format!("id,v,at\n1,a,{T1}\n1,b,{T2}\n");
    propose(&Sandbox::new(), "t", "a.csv", csv).prints(&["PRIMARY KEY (id)", "loads 2 of"]);
}

#[test]
fn an_id_with_a_point_is_a_whole_number_and_an_odd_value_is_named() {
    let csv = format!("id,n,at\n1.0,1,{T1}\n2.0,2,{T1}\n3.0,n/a,{T1}\n");
    propose(&Sandbox::new(), "t", "a.csv", csv).prints(&["id bigint", "KEY (id)", "`n` is text because of `n/a`"]);
}

#[test]
fn what_the_sample_cannot_tell_is_left_to_the_user() {
    let sandbox = Sandbox::new();
    let name = format!("{}.t", sandbox.keyspace);
    let init = |file: &str| sandbox.lastword(&["init", &name, "--sample", file, "--json"]);
    for (csv, unset, questions) in [
        ("id,updated\n1,01/03/2024 10:00\n", "\nmodified", &["more than one way", "no zone"][..]),
        ("id,updated\n1,2024-03-01 10:00\n", "\ntimezone", &["no zone"]),
        (&format!("id,created\n1,{T1}\n"), "\nmodified", &["which field"]),
        (&format!("id,updated,changed\n1,{T1},{T2}\n"), "\nmodified", &["which field"]),
        (&format!("id,op,at\n1,X,{T1}\n"), "\ndelete-when", &["mark deletes"]),
        (&format!("id,at\n1,{T1}\n1,{T1}\n"), "KEY (id", &["PRIMARY KEY"]),
        (&format!("id,v,at\n1,a,{T1}\n,b,{T1}\n"), "KEY (id", &["`id` is empty or repeated"]),
        (&format!("id;n;at\n1;1.234;{T1}\n"), "\ndecimal-mark", &["fraction"]),
        (&format!("1,a,{T1}\n"), "\nmodified", &["which field", "no header"]),
    ] {
        sandbox.file("a.csv", csv);
        let proposal = init("a.csv").ok().says(&["DECIDE"]).json();
        let open = proposal["open"].as_array().unwrap();
        let asked = open.iter().zip(questions).all(|(open, question)| open.as_str().unwrap().contains(question));
        assert!(asked && open.len() == questions.len(), "{csv}{proposal}");
        assert!(["cql", "toml"].iter().all(|part| !proposal[part].as_str().unwrap().contains(unset)), "{proposal}");
    }
    sandbox.file("empty.csv", "id,at\n");
    init("empty.csv").exits(3).says(&["no row"]);
    init("missing.csv").exits(2).says(&["missing.csv"]);
    init("-").exits(2).says(&["pipe"]);
}
