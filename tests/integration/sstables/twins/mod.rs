//! Random schemas and rows, loaded by CQL into one table and by SSTable into its twin.
//!
//! Cassandra imports files that are mis-sorted or corrupt, and says nothing. So only reads count here. A seed gives a
//! [`schema`] of random [`types`] and the files of two [`nights`], and [`compare`] reads both tables.
//! The first four seeds cover every type and feature. `make test-sstables` plays many more.

mod compare;
mod nights;
mod schema;
mod types;

use std::rc::Rc;

use itertools::Itertools;
use rand::prelude::*;
use testkit::*;

use self::compare::Twins;
use self::nights::{Night, two_nights};
use self::schema::Schema;
use super::{WHOLE, import_by_hand};

/// So many seeds have their tables in one keyspace, and share its flush and its compaction.
const SEEDS_PER_KEYSPACE: usize = 4;

/// Cassandra indexes the rows of a partition that has more than 64 KiB.
const WIDE_BYTES: usize = 200 << 10;

#[test]
fn a_table_that_is_loaded_by_sstables_reads_like_its_twin_that_is_loaded_by_cql() {
    let list = std::env::var("LASTWORD_SEEDS").unwrap_or_else(|_| "1-4".into());
    let seeds = seed_list(&list).unwrap_or_else(|| panic!("the seeds are {list:?}; give a list such as 1-5,9"));
    for seeds in seeds.chunks(SEEDS_PER_KEYSPACE) {
        let sandbox = Sandbox::new();
        types::create_user_types(&sandbox.cassandra);
        let all = seeds.iter().map(|seed| play(&sandbox, *seed)).collect_vec();
        nodetool(&["flush", &sandbox.keyspace]);
        nodetool(&["compact", &sandbox.keyspace]);
        all.iter().for_each(|twins| twins.assert_same("after compaction"));
    }
}

fn play(sandbox: &Rc<Sandbox>, seed: u64) -> Twins {
    let random = &mut StdRng::seed_from_u64(seed);
    let schema = Schema::of(seed, random);
    println!("to repeat this seed: make test-sstables SEEDS={seed}\n{schema}");
    let [by_cql, by_sstables] = ["cql", "sstables"].map(|way| schema.create(sandbox, &format!("{way}_{seed}")));
    let twins = Twins::new(by_cql, by_sstables, seed);
    let [first, second] = two_nights(&schema, random);

    load(&twins, &first, &[], &[]);
    assert_eq!(twins.by_sstables.select("p0", "LIMIT 1").len(), 0, "rows have come before the import");
    import_by_hand(&twins.by_sstables);
    twins.assert_same("after the first night");
    let widest = twins.assert_filled(first.live_rows);
    assert!(!schema.is_wide || widest > WIDE_BYTES, "the widest partition has only {widest} bytes");

    let swept = load(&twins, &second, WHOLE, &["--import", &import_command()])["swept"].as_u64();
    assert!(swept > Some(0), "the second night has swept nothing");
    twins.assert_same("after the second night");
    twins.assert_filled(second.live_rows);
    twins
}

/// Loads a file into both tables, and gives the summary of the load by CQL. Only the other load gets `more`.
fn load(twins: &Twins, night: &Night, args: &[&str], more: &[&str]) -> Value {
    let all_taken = json!({"read": night.records, "rejected": 0, "conflict": 0});
    let summary = twins.by_cql.try_load("night.jsonl", &night.lines, args).ok().counts(all_taken).json();
    let names = ["read", "written", "deleted", "repaired", "superseded", "rejected", "conflict", "swept"];
    let same_counts = names.into_iter().map(|name| (name, summary[name].clone())).collect();
    let loader = twins.by_sstables.loader().args(&["night.jsonl", "--sstables", "out"]);
    loader.args(args).args(more).run().ok().counts(same_counts);
    summary
}
