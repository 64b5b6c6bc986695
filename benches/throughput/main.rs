//! How fast a file is loaded and a topic is consumed, each beside a bare client in the same run.
//!
//! `make bench` runs it. `LASTWORD_BENCH_ROWS` sets the size; the default is a million. lastword's time
//! is that of its whole process, from text to stored rows. The peer's is only the sending of rows that
//! it has made and sorted beforehand. CPU time and peak memory are the whole process's for both.

#[path = "../../tests/support/mod.rs"]
mod support;

mod measure;
mod peer;
mod rows;

use std::path::PathBuf;

use measure::{Cost, measure};
use rows::Row;
use support::{Message, Sandbox, Table, Value};

const PARTITIONS: i32 = 4;

fn main() {
    let count = std::env::var("LASTWORD_BENCH_ROWS").map_or(Some(1_000_000), |text| text.parse().ok());
    let count: i32 = count.filter(|count| *count > 0).expect("LASTWORD_BENCH_ROWS is a positive whole number");
    if let [_, mode, address, table] = &std::env::args().collect::<Vec<_>>()[..]
        && mode == "peer"
    {
        return println!("{}", support::block_on(peer::write(address, table, count)).as_secs_f64());
    }
    println!("{count} rows of 7 columns, in the {} profile", if cfg!(debug_assertions) { "dev" } else { "release" });
    eprintln!("warming up Cassandra");
    bare_client(count);
    println!("{:<18}{:>9}{:>11}{:>9}{:>10}{:>9}", "", "seconds", "rows/s", "CPU s", "peak MiB", "ratio");
    for (name, run) in [("batch-loader", load as fn(i32) -> Cost), ("stream-consumer", consume)] {
        let peer = bare_client(count);
        report("bare client", count, &peer, &peer);
        report(name, count, &run(count), &peer);
    }
    println!("The ratio is rows/s over the bare client's. Every row was read back and found right.");
}

fn report(name: &str, count: i32, cost: &Cost, peer: &Cost) {
    let Cost { seconds, cpu_seconds, peak_mib } = cost;
    let (rate, ratio) = (f64::from(count) / seconds, peer.seconds / seconds);
    println!("{name:<18}{seconds:>9.2}{rate:>11.0}{cpu_seconds:>9.2}{peak_mib:>10.0}{ratio:>9.2}");
}

/// An empty table in a keyspace of its own, with its contract recorded.
fn table() -> Table {
    let t = Table::create(&Sandbox::new(), "t", rows::COLUMNS, PARTITIONS);
    t.sandbox.lastword(&["init"]).ok();
    t
}

fn bare_client(count: i32) -> Cost {
    let t = table();
    let args = ["peer", &t.sandbox.addresses.cassandra, &t.name];
    let (cost, printed) = measure(&std::env::current_exe().unwrap(), &args, t.sandbox.folder());
    rows::check(&t, count, 0);
    Cost { seconds: printed.trim().parse().expect("the peer's time"), ..cost }
}

fn load(count: i32) -> Cost {
    let t = table();
    let mut file = String::from(rows::CSV_HEADER);
    file.extend((0..count).map(|id| Row::new(id).csv()));
    t.sandbox.file("rows.csv", file);
    let cost = writer(&t, "batch-loader", "rows.csv", count);
    rows::check(&t, count, 0);
    cost
}

fn consume(count: i32) -> Cost {
    let t = table();
    t.topic
        .send((0..count).map(|id| Message::json(&Row::new(id).json()).key(id.to_string()).partition(id % PARTITIONS)));
    let cost = writer(&t, "stream-consumer", "--until-caught-up", count);
    assert_eq!(t.committed().iter().sum::<i64>(), i64::from(count));
    rows::check(&t, count, 1);
    cost
}

fn writer(t: &Table, binary: &str, argument: &str, count: i32) -> Cost {
    let program = PathBuf::from(env!("CARGO_BIN_EXE_lastword")).with_file_name(binary);
    let (cost, printed) = measure(&program, &["--table", &t.name, "--json", argument], t.sandbox.folder());
    let summary: Value = serde_json::from_str(&printed).expect("a summary");
    assert!(summary["read"] == count && summary["written"] == count, "{summary}");
    cost
}
