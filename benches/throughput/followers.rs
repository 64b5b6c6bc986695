//! A leader and two followers, beside DSBulk loading three tables from files that are ready for them.

use testkit::rows::Row;
use testkit::*;

use crate::bench::{Bench, PARTITIONS, table_with};
use crate::check::{self, Version};
use crate::loads::{flush, lastword, run_dsbulk};
use crate::measure::Cost;
use crate::targets::*;

/// Each follower's partition key. The night's changes move rows of the second.
const KEYS: [&str; 2] = ["email", "balance"];

fn columns(key: &str) -> String {
    format!("{}, PRIMARY KEY ({key}, id)", rows::COLUMNS.replace(" PRIMARY KEY", ""))
}

fn leader(settings: &str) -> Table {
    let t = table_with("", settings);
    for key in KEYS {
        t.cql(&format!("CREATE TABLE by_{key} ({})", columns(key)));
        t.sandbox.configure(&format!("tables.'{}.by_{key}'.follows = '{}'", t.sandbox.keyspace, t.name));
    }
    t.init();
    t
}

fn check_all(t: &Table, count: i32, make: fn(i32) -> Row, version: Version) {
    check::rows(t, count, make, version);
    KEYS.iter().for_each(|key| check::rows_in(t, &format!("by_{key}"), key, count, make, version));
}

fn load(bench: &Bench, [first, night]: [&str; 2], count: i32) {
    let (file, t) = (bench.file("rows.csv", count, Row::new), leader(""));
    bench.ledger.add_cost(first, count, &lastword(&t, "batch-loader", &[&file], count));
    check_all(&t, count, Row::new, Version::Rank(0));
    flush(&t);
    let file = bench.file("next.csv", count, Row::next_night);
    bench.ledger.add_cost(
        night,
        count,
        &lastword(&t, "batch-loader", &[&file, "--as-of", &from_now(0)], (count + 99) / 100),
    );
    check_all(&t, count, Row::next_night, Version::Rank(0));
}

pub fn ours(bench: &Bench) {
    load(bench, [FOLLOWED, FOLLOWED_NIGHT], bench.rows);
}

pub fn large(bench: &Bench) {
    load(bench, [FOLLOWED_LARGE, FOLLOWED_NIGHT_LARGE], 10 * bench.rows);
}

pub fn stream(bench: &Bench) {
    let t = leader(&format!("stream.topic = '{}'", bench.topic(bench.rows).name));
    bench.ledger.add_cost(
        FOLLOWED_STREAM,
        bench.rows,
        &lastword(&t, "stream-consumer", &["--until-caught-up"], bench.rows),
    );
    check_all(&t, bench.rows, Row::new, Version::Rank(1));
}

/// Its second night leaves the moved rows behind, so only the first is read back.
pub fn dsbulk(bench: &Bench) {
    let tables = [rows::COLUMNS.into(), columns(KEYS[0]), columns(KEYS[1])];
    let tables = tables.map(|columns| Table::create(&Sandbox::new(), "t", &columns, PARTITIONS));
    let load = |subject: &str, file: String| {
        let add = |a: Cost, b: Cost| Cost {
            seconds: a.seconds + b.seconds,
            cpu_seconds: a.cpu_seconds + b.cpu_seconds,
            peak_mib: a.peak_mib.max(b.peak_mib),
        };
        bench.ledger.add_cost(subject, bench.rows, &tables.iter().map(|t| run_dsbulk(t, &file)).reduce(add).unwrap());
    };
    load(DSBULK_THREE, bench.file("rows.csv", bench.rows, Row::new));
    for (t, key) in tables.iter().zip(["id", KEYS[0], KEYS[1]]) {
        check::rows_in(t, "t", key, bench.rows, Row::new, Version::Rank(0));
        flush(t);
    }
    load(DSBULK_THREE_AGAIN, bench.file("next.csv", bench.rows, Row::next_night));
}
