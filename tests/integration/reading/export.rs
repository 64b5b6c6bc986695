//! `lastword export` gives the rows that a reader should see, and they load back to an equal table.

use std::os::unix::fs::PermissionsExt;

use itertools::Itertools;
use rand::prelude::*;
use rustix::process::Signal;

use testkit::*;

fn export(t: &Table, args: &[&str]) -> Program {
    t.sandbox.program("lastword").args(&["export", &t.name]).args(args)
}

/// From standard output, in the order of `id`.
fn exported(t: &Table) -> Vec<Value> {
    let lines = export(t, &[]).run().ok().stdout;
    lines.lines().map(|line| line.parse::<Value>().unwrap()).sorted_by_key(|row| row["id"].as_i64()).collect()
}

/// Exports the table, empties it, and loads the file.
#[track_caller]
fn reload(t: &Table, file: &str) {
    let rows = export(t, &["--out", file, "--json"]).run().ok().json()["rows"].clone();
    t.cql("TRUNCATE t");
    t.loader().args(&[file, "--as-of", &from_now(0)]).run().ok().counts(json!({"read": rows, "written": rows}));
}

fn names(t: &Table) -> Vec<String> {
    let entries = t.sandbox.folder().read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
}

#[test]
fn every_strategy_exports_its_winners_with_their_dates() {
    for strategy in STRATEGIES {
        let t = Table::under(strategy, "v text");
        let file = format!("id,v,at\n1,file,{T1}\n2,file,{T1}\n3,file,{T1}\n");
        t.try_load("night.csv", file, &["--as-of", &from_now(0)]).ok();
        t.stream(&[json!({"id": 2, "v": "stream", "at": T2}), json!({"id": 3, "op": "D", "at": T2})]);
        let mut expected = [json!({"id": 1, "v": "file", "at": T1}), json!({"id": 2, "v": "stream", "at": T2})];
        if ["pause", "eventual"].contains(&strategy) {
            expected.iter_mut().for_each(|row| drop(row.as_object_mut().unwrap().remove("at")));
        }
        assert_eq!(exported(&t), expected, "{strategy}");
        let seen = t.seen();
        reload(&t, "t.parquet");
        assert_eq!((t.seen(), exported(&t)), (seen, expected.into()), "{strategy}");
    }
}

#[test]
fn a_page_that_ends_between_a_keys_two_rows_gives_it_once() {
    let t = Table::new(
        "p int, id int, v text, version bigint, deleted boolean, channel text, PRIMARY KEY (p, id, channel)",
    );
    t.configure("strategy = 'split-row'");
    let records = |v, at| (0..300).map(move |id| json!({"p": 0, "id": id, "v": v, "at": at}));
    // The first key has one row and the others two, so a page of any even length splits a key.
    t.deliver(Via::Csv, &records("file", T2).collect_vec());
    t.stream(&records("stream", T3).skip(1).collect_vec());
    assert!(exported(&t).into_iter().eq(records("file", T2).take(1).chain(records("stream", T3).skip(1))));
}

#[test]
fn any_text_loads_back_from_any_file() {
    let t = Table::new(r#"id int, k text, "a, b" text, v text, PRIMARY KEY (id, k)"#);
    let bits =
        ["", " ", "\"", ",", ";", "\t", "\r", "\n", "\\", "=", "-", "null", "\\.", "\u{feff}", "\u{a0}", "é", "1"];
    let mut random = StdRng::seed_from_u64(9);
    let mut text = || (0..random.random_range(0..4)).map(|_| bits.choose(&mut random).unwrap()).join("");
    let record = |id| json!({"id": id, "k": text(), "a, b": text(), "v": (id % 5 > 0).then(&mut text), "at": T1});
    t.deliver(Via::JsonLines, &(0..400).map(record).collect_vec());
    let before = t.rows();
    for file in ["t.csv", "t.tsv", "t.csv.gz", "t.jsonl.zst", "t.parquet"] {
        reload(&t, file);
        assert_eq!(t.rows(), before, "{file}");
    }
}

#[test]
fn an_empty_table_gives_a_file_that_loads() {
    let t = Table::new(ID_AND_V);
    assert_eq!(export(&t, &["--format", "CSV"]).run().ok().stdout, "id,v,at\n");
    ["t.csv", "t.jsonl.gz", "t.parquet"].iter().for_each(|file| reload(&t, file));
}

#[test]
fn a_row_expires_when_it_would_have() {
    let by_day = "'2h'\nprecision = 'day'";
    for (strategy, ttl) in [("timestamp", "{ field = 'until' }"), ("lwt", by_day), ("eventual", "'2h'")] {
        let t = Table::under(strategy, "v text");
        t.configure(&format!("ttl = {ttl}"));
        t.stream(&[json!({"id": 1, "v": "x", "at": from_now(-3600), "until": from_now(3600)})]);
        reload(&t, "t.csv");
        let left = t.value("TTL(v)", 1).as_i64();
        assert!((Some(3300)..=Some(3602)).contains(&left), "{strategy}: {left:?}");
    }
}

#[test]
fn a_row_with_no_date_and_no_ttl_loads_back() {
    let t = Table::new(ID_AND_V);
    t.configure("ttl = '30d'");
    t.init();
    t.cql("INSERT INTO t (id) VALUES (1)");
    reload(&t, "t.csv");
    assert_eq!(t.rows(), [json!({"id": 1, "v": null})]);
}

#[test]
fn a_date_that_is_a_column_is_not_repeated_and_settings_that_would_misread_the_file_are_named() {
    let t = Table::new("id int PRIMARY KEY, at timestamp, price decimal, secret text");
    t.configure("columns = { price = { field = 'cents', scale = 2 }, secret = false }");
    t.stream(&[json!({"id": 1, "cents": 1230, "at": T1})]);
    let run = export(&t, &["--format", "csv", "--out", "/dev/stdout"]).run().ok().says(&["leave out `columns.price`"]);
    assert_eq!(run.stdout, format!("id,at,price\n1,{T1},12.30\n"));
}

#[test]
fn rows_that_a_load_would_misdate_or_delete_are_warned_of() {
    let t = Table::new("id int PRIMARY KEY, at timestamp, op text");
    t.configure("stream.modified = { field = 'sent' }");
    t.stream(&[json!({"id": 1, "at": T1, "sent": T1})]);
    let said = export(&t, &[]).run().ok().says(&["leave out `delete-when`"]).stderr;
    assert!(!said.contains("misdate"), "{said}");
    t.stream(&[json!({"id": 1, "op": "newer", "sent": T2}), json!({"id": 2, "op": "undated", "sent": T2})]);
    export(&t, &[]).run().ok().says(&["in 2 of the rows", "misdate"]);
}

#[test]
fn a_row_like_the_header_and_one_older_than_any_date_load_back() {
    let t = Table::keyed(&Sandbox::new(), "t", "eventual", "k text, v text", ("k", &[]), 1);
    t.cql("INSERT INTO t (k, v) VALUES ('k', 'v')");
    export(&t, &["--out", "t.csv"]).run().ok();
    t.loader().args(&["t.csv"]).run().ok().counts(json!({"written": 1}));
    let t = Table::new(ID_AND_V);
    t.init();
    t.cql("INSERT INTO t (id, v) VALUES (1, 'old') USING TIMESTAMP 5");
    reload(&t, "t.csv");
}

#[test]
fn a_formula_is_pointed_out_or_defused() {
    let t = Table::new("id int PRIMARY KEY, v text");
    t.stream(&[json!({"id": -1, "v": "=1+1", "at": T1})]);
    export(&t, &["--format", "csv"]).run().ok().prints(&["\n-1,=1+1,"]).says(&["1 of the texts", "--for-spreadsheet"]);
    let defused = export(&t, &["--format", "csv", "--for-spreadsheet"]).run().ok().prints(&["\n-1,'=1+1,"]);
    assert!(!defused.stderr.contains("WARN"), "{defused}");
}

#[test]
fn parquet_has_types_that_another_reader_knows() {
    let t =
        Table::new("id int PRIMARY KEY, d date, m map<int, text>, s set<bigint>, ts timestamp, u tuple<blob, decimal>");
    t.cql("INSERT INTO t (id, d, m, s, ts, u) VALUES (1, '1969-12-31', {1: 'a'}, {3, 2}, 1500, (0xff, 1.50))");
    export(&t, &["--out", "t.parquet"]).run().ok();
    let script = "import pyarrow.parquet as p; print(*list(p.read_table('t.parquet').to_pylist()[0].values())[:6])";
    let read = python(t.sandbox.folder()).args(&["-c", script]).run().ok();
    assert_eq!(
        read.stdout,
        "1 1969-12-31 [(1, 'a')] [2, 3] 1970-01-01 00:00:01.500000+00:00 {'_1': b'\\xff', '_2': '1.50'}\n"
    );
}

#[test]
fn a_file_is_private_and_is_replaced_only_by_a_whole_export() {
    let t = Table::new(ID_AND_V);
    t.stream(&[json!({"id": 1, "v": "v".repeat(10_000), "at": T1})]);
    let path = t.sandbox.file("t.csv", "last night's");
    let before = names(&t);
    let is_untouched = || std::fs::read(&path).unwrap() == b"last night's" && names(&t) == before;

    export(&t, &["--out", "t.csv"]).file_size_limit(8).run().exits(4).says(&["cannot write"]);
    assert!(is_untouched());

    // Only the scan's last request has the highest token.
    let mut proxy = Proxy::before(&t.sandbox);
    proxy.strike_bytes(&i64::MAX.to_be_bytes(), 0, Mishap::Hang);
    let hanging = export(&t, &["--out", "t.csv"]).spawn();
    eventually("the scan hangs", || proxy.struck() > 0);
    hanging.signal(Signal::INT);
    hanging.wait().exits(4).says(&["signal"]);
    assert!(is_untouched());

    proxy.relent();
    export(&t, &["--out", "t.csv"]).run().ok().prints(&["rows", "1"]);
    let made = path.metadata().unwrap();
    assert_eq!((made.len() > 10_000, made.permissions().mode() & 0o777), (true, 0o600));
}

#[test]
fn wrong_usage_is_named() {
    let t = Table::new(ID_AND_V);
    for (args, words) in [
        ("--out t.txt", "give --format"),
        ("--out t.csv --format jsonl", "differ"),
        ("--out t.avro", "no export to Avro"),
        ("--out t.parquet.gz", "compressed inside"),
        ("--format xml", "expected csv"),
        ("--for-spreadsheet", "needs CSV"),
        ("--out missing/t.csv", "cannot write missing/t.csv"),
        ("--out missing/ --format csv", "cannot write missing/"),
        ("--out . --format csv", "cannot write ."),
    ] {
        export(&t, &args.split(' ').collect_vec()).run().exits(2).says(&[words]);
    }
}
