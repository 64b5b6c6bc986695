//! Both writers on three nodes, under a seeded schedule of faults: `make chaos`. `docs/internals/chaos.md` has the method.
//!
//! A seed gives a [`shape`] of [`cluster`], a [`workload`] and a [`schedule`]. One [`night`] plays them: the [`feed`] fills the topic, the
//! [`writers`] reach Cassandra through the [`network`], the [`faults`] strike, and the [`reader`] gathers what the
//! [`judge`] needs. None of it shares code with the library.

mod backbone;
mod brokers;
mod cluster;
mod faults;
mod feed;
mod followers;
mod judge;
mod network;
mod night;
mod reader;
mod report;
mod run;
mod schedule;
mod shape;
mod shelves;
mod workload;
mod writers;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use cluster::Cluster;
use judge::Wrong;
use report::Report;
use run::Run;
use schedule::Seed;

fn seeds(list: &str) -> Option<Vec<Seed>> {
    Some(testkit::seed_list(list)?.into_iter().map(Seed).collect())
}

#[test]
fn a_list_of_seeds_is_read_or_refused() {
    assert_eq!(seeds("2-4, 9"), Some([2, 3, 4, 9].map(Seed).into()));
    for list in ["", "4-2", "1,", "one", "1 2"] {
        assert_eq!(seeds(list), None, "{list:?}");
    }
}

/// Plays a seed and prints its verdict. Gives `None` after a panic, which may have left a server down.
fn play(seed: Seed, mutant: Option<&Path>, cluster: &Cluster, log: &str) -> Option<Report> {
    let run = Run::logging_to(log);
    catch_unwind(AssertUnwindSafe(|| night::play(seed, mutant, cluster, &run)))
        .ok()
        .inspect(|report| println!("{report}"))
}

fn log_path(name: impl Display) -> String {
    format!("{}/chaos-{name}.log", env!("CARGO_TARGET_TMPDIR"))
}

#[test]
fn every_strategy_keeps_its_promise() {
    let list = std::env::var("LASTWORD_SEEDS").expect("LASTWORD_SEEDS, which `make chaos` sets");
    let mut seeds = seeds(&list).unwrap_or_else(|| panic!("the seeds are {list:?}; give a list such as 1-5,9"));
    seeds.sort_by_key(|seed| seed.shape());
    let began = Instant::now();
    let (mut reports, mut failed) = (Vec::new(), Vec::new());
    'run: for alike in seeds.chunk_by(|one, next| one.shape() == next.shape()) {
        let cluster = Cluster::start(alike[0].shape());
        for &seed in alike {
            let log = log_path(seed.0);
            let report = play(seed, None, &cluster, &log);
            if !report.as_ref().is_some_and(Report::has_passed) {
                println!("  Seed {0} FAILED. Its log is {log}\n  To run it again: make chaos SEEDS={0}", seed.0);
                failed.push(seed.0);
            }
            let Some(report) = report else { break 'run };
            reports.push(report);
        }
    }
    println!("\n{}\nIn all {} s", report::table(&reports), began.elapsed().as_secs());
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn the_judge_catches_each_mutant() {
    let folder = std::env::var("LASTWORD_MUTANTS").expect("LASTWORD_MUTANTS, which `make chaos-mutants` sets");
    let cluster = Cluster::start(Seed(1).shape());
    for (name, wrong) in [("commits-early", Wrong::Lost), ("drops-ranks", Wrong::Blended)] {
        println!("\nWith the consumer `{name}`, the judge must say: {}", wrong.name());
        let report = play(Seed(1), Some(&Path::new(&folder).join(name)), &cluster, &log_path(name));
        assert!(report.expect("a verdict").findings.iter().any(|finding| finding.wrong == wrong), "it has not");
    }
    println!("\nThe judge has caught both mutants.");
}
