//! The counts of loads as the variable `loaded`, and `verify` in a load, on real Cassandra.

use testkit::*;

/// Saves the plan, in which `KS.` stands for the keyspace, and `N.csv` with N rows of its own for each size.
fn site(plan: &str, sizes: &[i32]) -> Table {
    let t = Table::new(ID_AND_V);
    t.sandbox
        .file("plan.yaml", plan.replace("KS.", &format!("{}.", t.sandbox.keyspace)).replace("NOW", &from_now(-60)));
    for size in sizes {
        let rows = (0..*size).map(|row| format!("{},file,{T1}\n", 1000 * size + row));
        t.sandbox.file(&format!("{size}.csv"), format!("id,v,at\n{}", rows.collect::<String>()));
    }
    t
}

fn seen(t: &Table) -> String {
    std::fs::read_to_string(t.sandbox.folder().join("seen")).unwrap()
}

const SHARDED: &str = r#"
- module: load
  load: {table: KS.t, files: 30.csv, as-of: NOW, shards: 2, verify: true}
  finally: echo own {{ loaded['KS.t'].written }} >> seen
- module: after
  depends-on-data: KS.t
  vars: {counts: "{{ loaded['KS.t'] }}"}
  if: counts.mended > 0
  run: '! test -e broken && echo {{ counts.read }} {{ counts.written }} {{ counts.mended }} >> seen'
"#;

#[test]
fn shards_add_up_to_their_load_and_a_resume_keeps_the_counts() {
    let t = site(SHARDED, &[30]);
    t.sandbox.lastword(&["plan", "check", "--strict"]).ok();
    let broken = t.sandbox.file("broken", "");
    t.sandbox.lastword(&["plan", "run"]).exits(1).prints(&["2 done, 1 failed"]);
    std::fs::remove_file(broken).unwrap();
    t.sandbox.lastword(&["plan", "resume"]).ok();
    t.sandbox.lastword(&["plan", "run"]).ok().prints(&["2 done, 1 skipped"]);
    assert_eq!(seen(&t), "own 30\n30 30 30\nown 0\n");
}

#[test]
fn workers_hand_the_counts_on() {
    let t = site(SHARDED, &[30]);
    for step in [&["load/shard-1-of-2"][..], &["load/shard-0-of-2"], &["load", "--part", "join"], &["after"]] {
        t.sandbox.program("lastword").args(&["plan", "step", "night"]).args(step).run().ok();
    }
    assert_eq!(seen(&t), "own 30\n30 30 30\n");
}

#[test]
fn loads_never_disagree_and_each_counts_once_under_its_table() {
    let plan = r#"
- {module: each, for-each: {n: [1, 2]}, load: {table: KS.t, files: '{{ n }}.csv'}}
- {module: both, load: {table: [KS.t, KS.copy], files: 4.csv}}
- {module: unrelated, load: {table: KS.copy, files: 8.csv}}
- {module: between, depends-on-data: both}
- module: after
  depends-on-data: [each, both, between]
  depends-on-keys: unrelated
  run: echo {{ loaded['KS.t'].written }} {{ loaded['KS.copy'].written }} {{ loaded['KS.t'].mended is none }} > seen
"#;
    let t = site(plan, &[1, 2, 4, 8]);
    Table::create(&t.sandbox, "copy", ID_AND_V, 1);
    t.sandbox.lastword(&["plan", "run"]).ok();
    assert_eq!(seen(&t).to_lowercase(), "7 4 true\n");
}

#[test]
fn a_plans_own_variable_of_that_name_stays_its_own() {
    let plan = r#"
- {module: load, load: {table: KS.t, files: 1.csv}}
- {module: child, depends-on-data: load, plan: child.yaml}
"#;
    let t = site(plan, &[1]);
    let child = format!(
        "vars: {{loaded: 5}}\nmodules:
  - {{module: load, load: {{table: {}, files: 1.csv}}}}
  - {{module: after, depends-on-data: load, run: 'echo {{{{ loaded }}}} > seen'}}",
        t.name
    );
    t.sandbox.file("child.yaml", child);
    t.sandbox.lastword(&["plan", "run"]).ok();
    assert_eq!(seen(&t), "5\n");
}

#[test]
fn mistakes_are_found_before_the_run() {
    for (plan, cause) in [
        ("[{module: a, load: {table: a.b, files: f}}, {module: b, run: 'echo {{ loaded }}'}]", "no variable `loaded`"),
        (
            "[{module: a, load: {table: a.b, files: f}}, {module: b, depends-on-data: a, run: 'echo {{ lodad }}'}]",
            "`lodad`",
        ),
        ("[{module: a, load: {table: a.b, files: f, verify: true}}]", "--as-of"),
        ("[{module: a, load: {table: a.b, files: f, summary-file: f}}]", "no key `summary-file`"),
    ] {
        crate::site::Site::new(plan).plan(&["check"]).exits(2).says(&[cause]);
    }
}

#[test]
fn a_table_that_is_wrong_after_its_load_fails_the_step_and_blocks_its_readers() {
    let t = site(&SHARDED.replace("  finally", "  # finally"), &[30]);
    t.sandbox.lastword(&["plan", "run"]).ok();
    t.cql("UPDATE t SET v = 'by hand' WHERE id = 30007");
    t.sandbox.lastword(&["plan", "run"]).exits(1).prints(&["1 done, 1 failed, 1 blocked", "its verdict is wrong"]);
}
