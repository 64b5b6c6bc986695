//! Snapshots that do not fit in memory, or on the disk.

use itertools::Itertools;
use rand::prelude::*;

use super::*;

const SMALL: &[&str] = &["--memory", "1MiB", "--stage-dir", "stage"];

fn staged_files(t: &Table) -> usize {
    std::fs::read_dir(t.sandbox.folder().join("stage")).unwrap().count()
}

#[test]
fn composite_keys_in_descending_order_merge_within_a_partition_larger_than_the_memory() {
    let definition = format!(
        "(region text, id int, n int, tag text, v text, PRIMARY KEY ((region, id), n, tag)) \
         WITH CLUSTERING ORDER BY (n DESC, tag ASC) AND {LONG_GRACE}"
    );
    let t = Table::define(&Sandbox::new(), "t", &definition, 1);
    std::fs::create_dir(t.sandbox.folder().join("stage")).unwrap();

    // One wide partition and forty small ones. Negative numbers and tags of unequal length sort
    // one way as values and another as bytes.
    let wide = (-1500..1500).map(|n| (0, n));
    let keys = wide.chain((1..=40).cartesian_product(-2..3)).cartesian_product(["b", "ab"]);
    let mut keys = keys.map(|((id, n), tag)| (id, n, tag)).collect_vec();
    keys.shuffle(&mut StdRng::seed_from_u64(1));
    let [mut first, mut night] = [(); 2].map(|()| String::from("region,id,n,tag,v,at\n"));
    let mut expected = Vec::new();
    for (place, (id, n, tag)) in keys.iter().enumerate() {
        let text = |age: &str| format!("{age}{place:0>400}");
        let line = |age: &str, date: &str| format!("eu,{id},{n},{tag},{},{date}\n", text(age));
        // Of every ten keys one is dropped, one added, one changed, and one changed within its tick.
        let (before, after) = match place % 10 {
            0 => (true, None),
            1 => (false, Some(("new", T2))),
            2 => (true, Some(("new", T2))),
            3 => (true, Some(("new", T1))),
            _ => (true, Some(("old", T1))),
        };
        first.extend(before.then(|| line("old", T1)));
        night.extend(after.map(|(age, date)| line(age, date)));
        expected.extend(after.map(|(age, _)| (*id, *n, tag.to_string(), text(age))));
    }
    t.load("first.csv", first);

    let tenth = keys.len() / 10;
    let found = t.verify(&night, &[SMALL, &["--whole"]].concat()).exits(1);
    found.reports(json!({"equal": 6 * tenth, "different": 2 * tenth, "missing": tenth, "extra": tenth}));
    let loaded = t.snapshot(&night, &[SMALL, SWEEP_ANY].concat()).ok();
    loaded.counts(json!({"unchanged": 6 * tenth, "written": 2 * tenth, "repaired": tenth, "swept": tenth}));
    let stored = t.sandbox.cassandra.query::<(i32, i32, String, String)>("SELECT id, n, tag, v FROM t");
    assert!(stored.into_iter().sorted().eq(expected.into_iter().sorted()), "the table is not the file");
    t.verify(&night, &[SMALL, &["--whole"]].concat()).ok().reports(json!({"equal": 9 * tenth}));
    assert_eq!(staged_files(&t), 0);
}

#[test]
fn a_table_of_nothing_but_keys_is_merged_and_swept() {
    let t = table("id int, tag text, PRIMARY KEY (id, tag)");
    t.load("first.csv", format!("id,tag,at\n1,kept,{T1}\n1,gone,{T1}\n1,newer,{T3}\n"));
    t.snapshot(format!("id,tag,at\n1,kept,{T1}\n1,added,{T2}\n"), SWEEP_ANY).ok();
    assert_eq!(t.select("tag", ""), ["added", "kept", "newer"].map(|tag| json!({"tag": tag})));
}

#[test]
fn a_full_stage_dir_ends_the_run_before_any_write_and_is_left_empty() {
    let t = table(ID_AND_V);
    std::fs::create_dir(t.sandbox.folder().join("stage")).unwrap();
    // Random text, which compression cannot bring under the limit.
    let rng = &mut StdRng::seed_from_u64(1);
    let mut noise = || (0..16).map(|_| format!("{:x}", rng.random::<u128>())).join("");
    let rows: String = (0..6000).map(|id| format!("{id},{},{T1}\n", noise())).collect();
    t.sandbox.file("night.csv", format!("id,v,at\n{rows}"));

    let load = |args: &[&str]| t.loader().args(&["night.csv"]).args(args);
    for program in [load(&[]), load(&["--as-of", NIGHT]), t.verifier("night.csv", NIGHT)] {
        t.untouched_by(|| program.args(SMALL).file_size_limit(32).run()).exits(4).says(&["--stage-dir", "ulimit -f"]);
        assert_eq!(staged_files(&t), 0);
    }
    load(&["--as-of", NIGHT]).args(SMALL).run().ok().counts(json!({"written": 6000}));
    assert_eq!(staged_files(&t), 0);
}
