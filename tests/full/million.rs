//! A million records through each writer, with every row read back; and a file of a gigabyte.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use testkit::*;

const COLUMNS: &str = "id int PRIMARY KEY, name text, balance bigint";
const PATIENCE: Duration = Duration::from_secs(900);

fn row_count() -> i32 {
    sized(1_000_000, 100_000)
}

fn name(id: i32) -> String {
    format!("customer {id:x}")
}

fn balance(id: i32) -> i64 {
    i64::from(id) * 7919 - 1_000_000
}

/// Each row has a date of its own, in milliseconds.
fn date(id: i32) -> i64 {
    1_709_287_200_000 + i64::from(id)
}

fn table() -> Table {
    let t = Table::create(&Sandbox::new(), "t", COLUMNS, 4);
    t.configure("modified.unit = 'ms'");
    t
}

fn assert_every_row_is_right(t: &Table, rank: i64) {
    let mut rows: Vec<(i32, String, i64, i64)> =
        t.sandbox.cassandra.query("SELECT id, name, balance, WRITETIME(name) FROM t");
    assert_eq!(rows.len(), row_count() as usize);
    rows.sort_unstable_by_key(|row| row.0);
    for (id, row) in (0..).zip(rows) {
        assert_eq!(row, (id, name(id), balance(id), date(id) * 1000 + rank));
    }
}

#[test]
fn a_million_rows_load() {
    let t = table();
    let mut file = String::from("id,name,balance,at\n");
    file.extend((0..row_count()).map(|id| format!("{id},{},{},{}\n", name(id), balance(id), date(id))));
    t.sandbox.file("million.csv", file);
    let loader = t.loader().args(&["million.csv", "--memory", sized("32MiB", "4MiB")]).patience(PATIENCE);
    loader.run().ok().counts(json!({"read": row_count(), "written": row_count()}));
    assert_every_row_is_right(&t, 0);
}

#[test]
fn a_million_messages_are_consumed() {
    let t = table();
    t.topic.send((0..row_count()).map(|id| {
        let (name, balance, at) = (name(id), balance(id), date(id));
        let record = format!(r#"{{"id":{id},"name":"{name}","balance":{balance},"at":{at}}}"#);
        Message::new(record).partition(id % 4)
    }));
    let consumer = t.consumer().args(&["--until-caught-up"]).patience(PATIENCE);
    consumer.run().ok().counts(json!({"read": row_count(), "written": row_count()}));
    assert_eq!(t.committed(), [i64::from(row_count() / 4); 4]);
    assert_every_row_is_right(&t, 1);
}

#[test]
fn a_gigabyte_loads_in_its_memory_and_an_open_quote_is_a_fault_of_size() {
    /// In MiB: `--memory`, and room for the program itself.
    const BOUND: u64 = 256 + 128;
    // The sample is still larger than the bound.
    let wide_rows: usize = sized(50_000, 25_000);
    let t = Table::new("id int PRIMARY KEY, v text");
    let v = |id: usize| format!("{id:09} ").repeat(2000);
    let mut file = BufWriter::new(File::create(t.sandbox.folder().join("big.csv")).unwrap());
    writeln!(file, "v,id,at").unwrap();
    (0..wide_rows).for_each(|id| writeln!(file, "{},{id},{T1}", v(id)).unwrap());
    let file = file.into_inner().unwrap();
    assert!(file.metadata().unwrap().len() > sized(1_000_000_000, 500_000_000));

    let load = || {
        let mut loader = t.loader().args(&["big.csv", "--memory", "256MiB"]).spawn();
        let (deadline, mut peak) = (Instant::now() + PATIENCE, 0);
        while loader.is_running() && Instant::now() < deadline {
            peak = peak.max(loader.mebibytes().unwrap_or(0));
            std::thread::sleep(Duration::from_millis(100));
        }
        eprintln!("the loader took {peak} MiB");
        assert!(peak < BOUND, "the loader took {peak} MiB");
        loader.wait()
    };
    load().ok().counts(json!({"read": wide_rows, "written": wide_rows}));
    // The rows of its sample are written twice.
    assert!((0..=256).contains(&(t.writes() - wide_rows as i64)));
    assert!((0..wide_rows).step_by(499).all(|id| t.value("v", id as i32) == v(id)));

    file.write_all_at(b"\"", "v,id,at\n".len() as u64).unwrap();
    t.untouched_by(load).exits(3).says(&["line 2", "quote", "limit on a record's size"]);
}
