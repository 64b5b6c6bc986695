//! lastword beside DSBulk, `cqlsh COPY` and a bare client, on real servers. `docs/internals/benchmarks.md` has the method.
//!
//! `make bench` runs every job; `make bench ARGS="bare csv"` runs some. `LASTWORD_BENCH_ROWS` sets the
//! size (a million), and `LASTWORD_BENCH_ROUNDS` how often each job is run (3).

mod bare;
mod bench;
mod chart;
mod check;
mod debezium;
mod delta;
mod followers;
mod hot_key;
mod import;
mod latency;
mod ledger;
mod loads;
mod measure;
mod postgres;
mod protobuf;
mod readers;
mod reads;
mod targets;
mod undated;

use bench::Bench;

type Job = (&'static str, fn(&Bench));

/// The jobs of a group take turns, ours between the peers. One group is finished before the next begins.
const GROUPS: [&[Job]; 6] = [
    &[
        ("bare", loads::bare),
        ("csv", loads::csv),
        ("postgres", postgres::load),
        ("expressions", loads::expressions),
        ("erasures", loads::erasures),
        ("undated", undated::second_night),
        ("dsbulk", loads::dsbulk),
        ("import", import::beside_cql),
        ("parquet", loads::parquet),
        ("delta", delta::load),
        ("cqlsh", loads::cqlsh),
        ("jsonl", loads::json_lines),
        ("stream", loads::stream),
        ("protobuf", protobuf::catch_up),
        ("debezium", debezium::catch_up),
    ],
    &[("followers", followers::ours), ("dsbulk-three", followers::dsbulk), ("followers-stream", followers::stream)],
    &[
        ("latency", latency::both),
        ("lwt", loads::lwt),
        ("hot-key", hot_key::consumers),
        ("readers", readers::during_loads),
    ],
    &[("points", reads::points), ("export", reads::export), ("unload", reads::unload)],
    &[("large", loads::large), ("large-load", loads::large_load), ("followers-large", followers::large)],
    &[("import-large", import::large)],
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if bare::run_if_asked(&args) {
        return;
    }
    let names = GROUPS.concat().into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    assert!(args.iter().all(|arg| names.contains(&arg.as_str())), "the jobs are {names:?}");

    let (bench, rounds) = (Bench::new(setting("LASTWORD_BENCH_ROWS", 1_000_000)), setting("LASTWORD_BENCH_ROUNDS", 3));
    loads::warm_up(&bench);
    for group in GROUPS {
        let chosen = group.iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name));
        (0..rounds).flat_map(|_| chosen.clone()).for_each(|(_, job)| job(&bench));
    }
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    println!(
        "\n{} rows, {profile} profile, median of {rounds}. Every row was read back and found right.\n",
        bench.rows
    );
    bench.ledger.print();
    targets::print(&bench.ledger);
    chart::draw(&bench.ledger);
}

fn setting(name: &str, default: i32) -> i32 {
    let value = std::env::var(name).map_or(Some(default), |text| text.parse().ok());
    value.filter(|value| *value > 0).unwrap_or_else(|| panic!("{name} must be a positive whole number"))
}
