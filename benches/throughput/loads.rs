//! The jobs that write a whole input as fast as they can, and read it back.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use crate::bench::{Bench, table, table_with};
use crate::check::{self, Version};
use crate::ledger::{RATE, brief};
use crate::measure::{Cost, measure};
use crate::targets::*;
use serde_json::json;
use testkit::rows::{NAMES, Row};
use testkit::{Table, Value, from_now, nodetool, server_warnings, tool};

const IN_FLIGHT: [usize; 5] = [32, 64, 128, 256, 512];
const LWT_COLUMNS: &str = ", version bigint, deleted boolean";

/// Warms the server, and then finds the bare client's best number of requests in flight.
pub fn warm_up(bench: &Bench) {
    let write = |count, in_flight| bare_writer(&table(), "--write", count, in_flight);
    write(bench.rows, 128);
    bench.in_flight.set(fastest("writes", bench.rows / 4 + 1, write));
}

/// The number of requests in flight with which a client does `count` of them soonest.
pub fn fastest(what: &str, count: i32, client: impl Fn(i32, usize) -> Cost) -> usize {
    // Up and down again, as a server speeds up while it warms.
    let tried = IN_FLIGHT.into_iter().chain(IN_FLIGHT.into_iter().rev()).map(|in_flight| {
        let rate = f64::from(count) / client(count, in_flight).seconds;
        eprintln!("tuning {what}: {} {RATE} with {in_flight} in flight", brief(rate));
        (in_flight, rate as u64)
    });
    *tried.into_grouping_map().sum().iter().max_by_key(|(_, rates)| **rates).unwrap().0
}

/// Only its sending is timed. Its CPU time and memory include the making of its rows.
pub fn bare_client(t: &Table, mode: &str, address: &str, count: i32, in_flight: usize) -> Cost {
    let args = [mode, address, &t.name, &count.to_string(), &in_flight.to_string()];
    let (cost, printed) = measure(&std::env::current_exe().unwrap(), &args, t.sandbox.folder());
    Cost { seconds: printed.trim().parse().expect("the bare client's time"), ..cost }
}

fn bare_writer(t: &Table, mode: &str, count: i32, in_flight: usize) -> Cost {
    bare_client(t, mode, &t.sandbox.addresses.cassandra, count, in_flight)
}

/// Runs one of our writers, which must store `written` records and make the server warn of nothing.
pub fn lastword(t: &Table, binary: &str, args: &[&str], written: i32) -> Cost {
    let program = PathBuf::from(env!("CARGO_BIN_EXE_lastword")).with_file_name(binary);
    let (cost, printed) = measure(&program, &[&["--table", &t.name, "--json"], args].concat(), t.sandbox.folder());
    let summary: Value = serde_json::from_str(&printed).expect("a summary");
    assert!(summary["written"] == written && summary["swept"] == i32::from(args.contains(&"--sweep")), "{summary}");
    assert_eq!(server_warnings(&t.sandbox.keyspace), [""; 0]);
    cost
}

pub fn run_dsbulk(t: &Table, file: &str) -> Cost {
    let mapping: String =
        NAMES.split(", ").map(|name| format!("{name}={name},")).chain(["at=writetime(*)".into()]).collect();
    dsbulk_with(t, "load", &["-url", file, "-m", &mapping, "--batch.mode", "REPLICA_SET"])
}

pub fn dsbulk_with(t: &Table, command: &str, more: &[&str]) -> Cost {
    let (host, port) = t.sandbox.addresses.cassandra.split_once(':').unwrap();
    let jar = tool("dsbulk");
    let args = [
        &["-jar", jar.to_str().unwrap(), command, "-h", host, "-port", port, "-k", &t.sandbox.keyspace, "-t", "t"][..],
        &["-cl", "LOCAL_QUORUM", "--datastax-java-driver.advanced.monitor-reporting.enabled", "false"],
        more,
    ];
    measure(Path::new("java"), &args.concat(), t.sandbox.folder()).0
}

fn bare_load(bench: &Bench, subject: &str, count: i32) {
    let t = table();
    bench.ledger.add_cost(subject, count, &bare_writer(&t, "--write", count, bench.in_flight.get()));
    check::rows(&t, count, Row::new, Version::Rank(0));
}

fn load(bench: &Bench, subject: &str, name: &str, count: i32) -> Table {
    let (file, t) = (bench.file(name, count, Row::new), table());
    bench.ledger.add_cost(subject, count, &lastword(&t, "batch-loader", &[&file], count));
    check::rows(&t, count, Row::new, Version::Rank(0));
    t
}

/// The table is given one row that the file lacks, for the sweep to find.
fn snapshot(bench: &Bench, subject: &str, t: &Table, count: i32) {
    t.sandbox.cassandra.execute("INSERT INTO t (id, name) VALUES (-1, 'gone') USING TIMESTAMP 1709287200000000");
    flush(t);
    let (file, rows) = (bench.file("next.csv", count, Row::next_night), count.to_string());
    let args = [&file, "--as-of", &from_now(0), "--sweep", "--expect-rows", &rows];
    bench.ledger.add_cost(subject, count, &lastword(t, "batch-loader", &args, (count + 99) / 100));
    check::rows(t, count, Row::next_night, Version::Rank(0));
}

/// Last night's rows are no longer in a memtable.
pub fn flush(t: &Table) {
    nodetool(&["flush", &t.sandbox.keyspace]);
}

fn catch_up(bench: &Bench, subject: &str, count: i32) {
    let topic = bench.topic(count);
    let t = table_with("", &format!("stream.topic = '{}'", topic.name));
    bench.ledger.add_cost(subject, count, &lastword(&t, "stream-consumer", &["--until-caught-up"], count));
    assert_eq!(topic.committed(&t.group()).iter().sum::<i64>(), i64::from(count));
    check::rows(&t, count, Row::new, Version::Rank(1));
}

pub fn bare(bench: &Bench) {
    bare_load(bench, BARE, bench.rows);
}

/// The erased keys are not the file's, so that it writes as many rows as the plain load.
pub fn erasures(bench: &Bench) {
    let (file, t) = (bench.file("rows.csv", bench.rows, Row::new), table());
    t.sandbox.file("keys.csv", format!("id\n{}", (1..=bench.rows).map(|id| format!("{}\n", -id)).collect::<String>()));
    let erase = t.sandbox.program("lastword").args(&[
        "erase",
        &t.name,
        "--keys",
        "keys.csv",
        "--reason",
        "benchmark",
        "--json",
    ]);
    // None of the keys has a row.
    let erased = erase.patience(Duration::from_secs(3_600)).run().exits(1);
    let seconds = erased.reports(json!({"recorded": bench.rows})).json()["seconds"].take();
    println!("erasing {} keys took {seconds} s", bench.rows);
    bench.ledger.add_cost(ERASURES, bench.rows, &lastword(&t, "batch-loader", &[&file], bench.rows));
    check::rows(&t, bench.rows, Row::new, Version::Rank(0));
}

pub fn csv(bench: &Bench) {
    snapshot(bench, SWEEP, &load(bench, CSV, "rows.csv", bench.rows), bench.rows);
}

/// Three computed columns and a filter, which every row passes.
pub fn expressions(bench: &Bench) {
    let settings = r#"where = "balance > -2000000 AND email LIKE '%@%'"
        columns.name.sql = "upper(trim(name))"
        columns.phone.sql = "'+1 ' || replace(phone, '-', '')"
        columns.balance.sql = "CASE WHEN active THEN balance * 100 ELSE 0 END""#;
    let computed = |id| {
        let row = Row::new(id);
        let (phone, balance) =
            (format!("+1 {}", row.phone.replace('-', "")), row.balance * 100 * i64::from(row.active));
        Row { name: row.name.to_uppercase(), phone, balance, ..row }
    };
    let (file, t) = (bench.file("rows.csv", bench.rows, Row::new), table_with("", settings));
    bench.ledger.add_cost(EXPRESSIONS, bench.rows, &lastword(&t, "batch-loader", &[&file], bench.rows));
    check::rows(&t, bench.rows, computed, Version::Rank(0));
}

pub fn parquet(bench: &Bench) {
    load(bench, PARQUET, "rows.parquet", bench.rows);
}

pub fn json_lines(bench: &Bench) {
    load(bench, JSON_LINES, "rows.jsonl", bench.rows);
}

pub fn stream(bench: &Bench) {
    catch_up(bench, STREAM, bench.rows);
}

pub fn dsbulk(bench: &Bench) {
    let t = table();
    for (subject, name, make) in
        [(DSBULK, "rows.csv", Row::new as fn(_) -> _), (DSBULK_AGAIN, "next.csv", Row::next_night)]
    {
        bench.ledger.add_cost(subject, bench.rows, &run_dsbulk(&t, &bench.file(name, bench.rows, make)));
        check::rows(&t, bench.rows, make, Version::Rank(0));
        flush(&t);
    }
}

pub fn cqlsh(bench: &Bench) {
    let (file, t) = (bench.file("rows.csv", bench.rows, Row::new), table());
    let (host, port) = t.sandbox.addresses.cassandra.split_once(':').unwrap();
    let cores = std::thread::available_parallelism().unwrap();
    let copy = format!(
        "CONSISTENCY LOCAL_QUORUM; COPY {} ({NAMES}) FROM '{file}' WITH HEADER = true AND INGESTRATE = 1000000000 \
         AND NUMPROCESSES = {cores} AND DATETIMEFORMAT = '%Y-%m-%dT%H:%M:%S.%f%z';",
        t.name
    );
    let (cost, _) = measure(&tool("cqlsh"), &[host, port, "--execute", &copy], t.sandbox.folder());
    bench.ledger.add_cost(CQLSH, bench.rows, &cost);
    check::rows(&t, bench.rows, Row::new, Version::Any);
}

/// A twentieth of the rows, as conditional writes are that much slower.
pub fn lwt(bench: &Bench) {
    let count = bench.rows / 20 + 1;
    let table = || table_with(LWT_COLUMNS, "strategy = 'lwt'");
    let in_flight = *bench.lwt_in_flight.get_or_init(|| {
        let write = |count, in_flight| bare_writer(&table(), "--lwt", count, in_flight);
        write(count, 128);
        fastest("LWT", count / 4 + 1, write)
    });
    let t = table();
    bench.ledger.add_cost(BARE_LWT, count, &bare_writer(&t, "--lwt", count, in_flight));
    check::rows(&t, count, Row::new, Version::Column);

    let (file, t) = (bench.file("rows.csv", count, Row::new), table());
    bench.ledger.add_cost(LWT, count, &lastword(&t, "batch-loader", &[&file], count));
    check::rows(&t, count, Row::new, Version::Column);

    let before = paxos_writes(&t);
    assert!(before > 0);
    lastword(&t, "batch-loader", &[&file, "--as-of", &from_now(0)], 0);
    assert_eq!(paxos_writes(&t), before, "a rerun sent conditional writes for unchanged rows");
}

/// Every conditional write, applied or not, adds to this.
fn paxos_writes(t: &Table) -> i64 {
    let cql =
        "SELECT count FROM system_views.local_write_latency WHERE keyspace_name = 'system' AND table_name = 'paxos'";
    t.sandbox.cassandra.query::<(i64,)>(cql)[0].0
}

/// The first two steps of [`large`].
pub fn large_load(bench: &Bench) {
    bare_load(bench, BARE_LARGE, 10 * bench.rows);
    load(bench, CSV_LARGE, "rows.csv", 10 * bench.rows);
}

pub fn large(bench: &Bench) {
    let count = 10 * bench.rows;
    bare_load(bench, BARE_LARGE, count);
    snapshot(bench, SWEEP_LARGE, &load(bench, CSV_LARGE, "rows.csv", count), count);
    catch_up(bench, STREAM_LARGE, count);
}
