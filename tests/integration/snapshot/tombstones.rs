//! Scans get past more tombstones than Cassandra reads for one page.

use itertools::Itertools;

use super::*;

#[test]
fn a_snapshot_verify_and_export_see_every_row_around_a_long_run_of_deletes() {
    let columns = "shop int, state text, id int, v text";
    let t = Table::keyed(&Sandbox::new(), "t", "timestamp", columns, ("shop", &["state DESC", "id DESC"]), 1);
    t.configure("stream = {}");
    let deletes = (0..101_000).map(|id| format!("1,open,{id},,D,{T1}\n")).join("");
    // Before the run, after it, and in other partitions. In a descending column the empty text comes last.
    let ids = (-20..0).chain(200_000..200_020);
    let keys = ids.map(|id| format!("1,open,{id}")).chain(["1,done,5".into(), "1,paid,5".into(), r#"1,"",5"#.into()]);
    let keys = keys.chain((2..20).map(|shop| format!("{shop},open,5"))).collect_vec();
    let rows = |keys: &[String]| keys.iter().map(|key| format!("{key},x,,{T1}\n")).join("");
    let header = "shop,state,id,v,op,at\n";
    t.load("first.csv", format!("{header}{deletes}{}", rows(&keys)));
    assert!(t.sandbox.cassandra.try_execute("SELECT * FROM t WHERE shop = 1").is_err());

    let (time, file) = (from_now(0), format!("{header}{}", rows(&keys[1..])));
    let night = t.try_load("night.csv", file, &[&["--as-of", &time], SWEEP_ANY].concat());
    night.ok().counts(json!({"unchanged": keys.len() - 1, "swept": 1}));
    let verified = t.verifier("night.csv", &time).args(&["--whole", "--json"]).run();
    verified.ok().reports(json!({"equal": keys.len() - 1}));
    let export = t.sandbox.lastword(&["export", &t.name, "--format", "csv"]).ok();
    let exported = export.stdout.lines().skip(1).map(|line| line.split(',').take(3).join(","));
    assert_eq!(exported.sorted().collect_vec(), keys[1..].iter().cloned().sorted().collect_vec());
}
