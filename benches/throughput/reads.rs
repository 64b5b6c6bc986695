//! The jobs that read a loaded table: single rows over HTTP, and all of it into a file.

use std::path::Path;

use crate::bench::{Bench, table};
use crate::loads::{bare_client, dsbulk_with, fastest, flush, lastword};
use crate::measure::measure;
use crate::targets::*;
use testkit::rows::Row;
use testkit::{Table, from_now};

/// The million rows, flushed.
fn loaded(bench: &Bench) -> &Table {
    bench.loaded.get_or_init(|| {
        let t = table();
        lastword(&t, "batch-loader", &[&bench.file("rows.csv", bench.rows, Row::new)], bench.rows);
        flush(&t);
        t
    })
}

/// A fifth of the keys, each once.
pub fn points(bench: &Bench) {
    let (t, count) = (loaded(bench), bench.rows / 5 + 1);
    let server = t.serve(&["--max-requests", "512"]);
    let bare = |count, in_flight| bare_client(t, "--read", &t.sandbox.addresses.cassandra, count, in_flight);
    let http = |count, in_flight| bare_client(t, "--http", &server.address(), count, in_flight);
    let (reads, requests) = *bench.reads_in_flight.get_or_init(|| {
        bare(count, 128);
        (fastest("reads", count / 8 + 1, bare), fastest("HTTP", count / 8 + 1, http))
    });
    bench.ledger.add_rate(BARE_READS, count, &bare(count, reads));
    bench.ledger.add_rate(HTTP_READS, count, &http(count, requests));
}

pub fn export(bench: &Bench) {
    let t = loaded(bench);
    let args = ["export", &t.name, "--out", "export.csv"];
    let (cost, _) = measure(Path::new(env!("CARGO_BIN_EXE_lastword")), &args, t.sandbox.folder());
    bench.ledger.add_cost(EXPORT, bench.rows, &cost);
    verify(t, "export.csv", bench.rows);
}

pub fn unload(bench: &Bench) {
    let t = loaded(bench);
    bench.ledger.add_cost(DSBULK_UNLOAD, bench.rows, &dsbulk_with(t, "unload", &["-url", "unloaded"]));
    verify(t, "unloaded", bench.rows);
    std::fs::remove_dir_all(t.sandbox.folder().join("unloaded")).unwrap();
}

fn verify(t: &Table, path: &str, count: i32) {
    let report = t.sandbox.lastword(&["verify", &t.name, path, "--as-of", &from_now(0), "--json"]).ok().json();
    assert!(report["read"] == count && report["equal"] == count, "{report}");
}
