//! From CSV to queryable by `--sstables --import`, and what that costs the server and its readers.
//!
//! The time, the CPU time and the peak of memory all include those of `nodetool`.

use testkit::rows::Row;
use testkit::{Table, eventually, import_command, server_cpu_seconds};

use crate::bench::{Bench, table};
use crate::check::{self, Version};
use crate::ledger::CPU;
use crate::loads::{flush, lastword};
use crate::measure::Cost;
use crate::readers::{reading, served_table};
use crate::targets::{IMPORT, IMPORT_LARGE};

fn import(t: &Table, file: &str, count: i32) -> Cost {
    lastword(t, "batch-loader", &[file, "--sstables", "sstables", "--import", &import_command()], count)
}

/// Fills a new table, and reads every row back.
fn filled<T>(count: i32, load: impl FnOnce(&Table) -> T) -> T {
    let t = table();
    let figures = load(&t);
    check::rows(&t, count, Row::new, Version::Rank(0));
    figures
}

/// Records the server's CPU time for a load, and for the flush and the compactions that it causes.
fn with_server_cpu(bench: &Bench, subject: &str, t: &Table, load: impl FnOnce() -> Cost) -> Cost {
    let tasks = || t.sandbox.cassandra.query::<(String,)>("SELECT keyspace_name FROM system_views.sstable_tasks");
    let once_idle = || {
        eventually("the server compacts nothing", || tasks().is_empty());
        server_cpu_seconds()
    };
    let before = once_idle();
    let cost = load();
    flush(t);
    if let Some((before, after)) = before.zip(once_idle()) {
        bench.ledger.add(subject, CPU, after - before);
    }
    cost
}

/// The readers get a load of their own, as they would add to the server's CPU time.
pub fn beside_cql(bench: &Bench) {
    let (count, file) = (bench.rows, bench.file("rows.csv", bench.rows, Row::new));
    let cost = filled(count, |t| with_server_cpu(bench, "Cassandra, import", t, || import(t, &file, count)));
    bench.ledger.add_cost(IMPORT, count, &cost);

    let by_cql = |t: &Table| lastword(t, "batch-loader", &[&file], count);
    filled(count, |t| with_server_cpu(bench, "Cassandra, load by CQL", t, || by_cql(t)));

    let served = served_table(bench);
    let (cost, latencies) = filled(count, |t| reading(&served, || import(t, &file, count)));
    let subject = "readers, lastword by import";
    bench.ledger.add_latencies(subject, latencies);
    bench.ledger.add_rate(subject, count, &cost);
}

pub fn large(bench: &Bench) {
    let count = 10 * bench.rows;
    let file = bench.file("rows.csv", count, Row::new);
    bench.ledger.add_cost(IMPORT_LARGE, count, &filled(count, |t| import(t, &file, count)));
}
