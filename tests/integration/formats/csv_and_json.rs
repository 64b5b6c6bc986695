//! What standard CSV and JSON Lines mean, and what becomes of their bad rows.

use base64::Engine;

use testkit::*;

#[test]
fn a_reject_keeps_its_bytes_its_true_line_and_the_reason() {
    let t = Table::new(ID_AND_V);
    let bad_row = format!("x,\"b \"\"c\"\"\",{T1}");
    let file = format!("id,v,at\n1,\"two\nlines\",{T1}\n{bad_row}\n");
    t.try_load("a.csv", file, &["--max-rejects", "1", "--rejects", "bad"]).ok().says(&["bad"]);
    assert_eq!(t.rows(), [json!({"id": 1, "v": "two\nlines"})]);

    let [reject] = &t.sandbox.take_rejects("bad")[..] else { panic!("expected one reject") };
    assert_eq!(reject["format"], 1);
    assert_eq!(reject["file"], "a.csv");
    assert_eq!(reject["line"], 4);
    assert_eq!(reject["field"], "id");
    assert_eq!(reject["raw"].as_str().unwrap().trim_end_matches('\n'), bad_row);
    assert!(reject["reason"].as_str().unwrap().contains("whole number"), "{reject}");
    assert!(reject["header"].to_string().contains("at"), "{reject}");
}

#[test]
fn bytes_that_are_not_utf8_are_kept_as_base64() {
    let t = Table::new(ID_AND_V);
    let bad_row = [b"1,Zo\xeb,", T1.as_bytes()].concat();
    t.try_load("a.csv", [b"id,v,at\n", &bad_row[..]].concat(), &["--max-rejects", "1"]).ok();
    let reject = t.sandbox.take_rejects("rejects").remove(0);
    let kept = base64::prelude::BASE64_STANDARD.decode(reject["raw_base64"].as_str().unwrap());
    assert_eq!(kept.unwrap(), bad_row);
    assert!(reject["reason"].as_str().unwrap().contains("UTF-8"), "{reject}");
    assert!(t.rows().is_empty());
}

#[test]
fn each_run_with_rejects_leaves_a_file_of_its_own() {
    let t = Table::new(ID_AND_V);
    t.load("good.csv", format!("id,v,at\n1,a,{T1}\n"));
    assert!(t.sandbox.take_rejects("rejects").is_empty());
    for _run in 0..2 {
        t.try_load("bad.csv", format!("id,v,at\nx,a,{T1}\n"), &[]).exits(3);
    }
    assert_eq!(std::fs::read_dir(t.sandbox.folder().join("rejects")).unwrap().count(), 2);
    assert_eq!(t.sandbox.take_rejects("rejects").len(), 2);
}

#[test]
fn a_row_with_the_wrong_number_of_fields_is_rejected_and_not_shifted() {
    let t = Table::new(ID_AND_V);
    t.configure("batch.delimiter = ';'");
    let file = format!("at;id;v\n{T1};1;\"a;b\"\n{T1};2;a;b\n{T1};3\n");
    t.try_load("a.csv", file, &["--max-rejects", "2"]).ok().counts(json!({"rejected": 2}));
    assert_eq!(t.rows(), [json!({"id": 1, "v": "a;b"})]);
    for reject in t.sandbox.take_rejects("rejects") {
        assert!(reject["reason"].as_str().unwrap().contains("fields"), "{reject}");
    }
}

#[test]
fn an_empty_field_is_null_and_two_quotes_are_empty_text() {
    let t = Table::new(ID_AND_V);
    t.load("a.csv", format!("id,v,at\n1,,{T1}\n2,\"\",{T1}\n3, x ,{T1}\n4,\"NULL\",{T1}\n"));
    let stored: Vec<_> = t.rows().iter().map(|row| row["v"].clone()).collect();
    assert_eq!(stored, [json!(null), json!(""), json!(" x "), json!("NULL")]);
}

#[test]
fn byte_order_marks_windows_line_ends_and_blank_lines_change_nothing() {
    let t = Table::new(ID_AND_V);
    let record = |id| json!({"id": id, "at": T1, "v": "x"});
    t.load("a.csv", format!("\u{feff}id,at,v\r\n1,{T1},x\r\n\r\n2,{T1},x"));
    t.load("a.jsonl", format!("\u{feff}{}\r\n\r\n{}", record(3), record(4)));
    t.load("a.tsv", format!("id\tat\tv\n5\t{T1}\tx\n"));
    assert_eq!(t.rows(), [1, 2, 3, 4, 5].map(|id| json!({"id": id, "v": "x"})));
}

#[test]
fn a_broken_json_line_is_rejected_alone() {
    let t = Table::new(ID_AND_V);
    let record = |id| json!({"id": id, "v": "x", "at": T1});
    let file = format!("{}\n{{broken\n[1]\n{}\n", record(1), record(2));
    t.try_load("a.jsonl", file, &["--max-rejects", "2"]).ok().counts(json!({"written": 2}));
    let rejects = t.sandbox.take_rejects("rejects");
    assert_eq!(rejects.iter().map(|reject| &reject["line"]).collect::<Vec<_>>(), [2, 3]);
    assert_eq!(t.rows().len(), 2);
}

#[test]
fn a_broken_file_stops_the_whole_load_before_any_write() {
    let t = Table::new(ID_AND_V);
    t.sandbox.file("good.csv", format!("id,v,at\n1,a,{T1}\n"));
    let args = ["good.csv", "--max-rejects", "100%"];
    let open_quote = format!("id,v,at\n2,\"open,{T1}\n3,b,{T1}\n");
    t.try_load("quote.csv", open_quote, &args).exits(3).says(&["quote.csv", "2"]);
    t.try_load("no-key.csv", format!("v,at\na,{T1}\n"), &args).exits(3).says(&["no-key.csv", "id"]);
    assert!(t.rows().is_empty());
}

#[test]
fn a_file_from_a_german_spreadsheet_loads_once_its_settings_are_named() {
    let t = Table::new("id int PRIMARY KEY, full_name text, balance decimal, active boolean, born date");
    let file = b"Kunden;;;;;\r\n;;;;;\r\nID;Full Name;Balance;Active;Born;At\r\n\
                 1;Zo\xeb;1.234;YES;03.02.1984;1 Mar 2024 11:00 AM\r\n;;;;;\r\n";
    for (named, setting) in [
        ("`encoding`", "batch.encoding = 'windows-1252'"),
        ("`timezone`", "timezone = 'Europe/Berlin'"),
        ("`decimal-mark`", "batch.decimal-mark = ','"),
        ("`format`", "columns.born.format = '%d.%m.%Y'"),
    ] {
        t.try_load("a.csv", file, &[]).exits(3).says(&["a.csv, line 4", named]);
        t.configure(setting);
    }
    t.load("a.csv", file);
    assert_eq!(t.rows(), [json!({"id": 1, "full_name": "Zoë", "balance": 1234, "active": true, "born": "1984-02-03"})]);
    assert_eq!(t.value("WRITETIME(born)", 1), micros(T1));
}

#[test]
fn a_compressed_json_array_loads_digit_for_digit_or_not_at_all() {
    let t = Table::new("id int PRIMARY KEY, v decimal");
    t.configure("columns.v = 'account.balance'");
    let digits = "12345678901234567890.123456789010";
    let array = format!("[\n {{\"id\": 1, \"at\": \"{T1}\",\n  \"account\": {{\"balance\": {digits}}}}}\n]");
    let packed = zstd::encode_all(array.as_bytes(), 1).unwrap();
    t.try_load("a.json.zst", &packed[..packed.len() - 1], &[]).exits(3).says(&["a.json.zst", "truncated"]);
    t.try_load("a.json", array.trim_end_matches(']'), &[]).exits(3).says(&["a.json, line 4", "ends before"]);
    assert!(t.rows().is_empty());
    t.load("a.json.zst", packed);
    assert_eq!(t.value("toJson(v)", 1), digits);
}
