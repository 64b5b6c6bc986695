//! What a load says when something outside ends it.

use testkit::*;

fn rows(count: i32) -> String {
    (0..count).fold("id,v,at\n".into(), |text, id| format!("{text}{id},x,{T1}\n"))
}

fn slow_load(t: &Table) -> Process {
    t.sandbox.file("a.csv", rows(3000));
    let loader = t.loader().args(&["a.csv", "--rate", "50"]).spawn();
    eventually("the load is writing", || !t.rows().is_empty());
    loader
}

#[test]
fn a_signal_is_told_and_resume_is_advised_only_where_the_checkpoint_is_the_loads_own() {
    let t = Table::new(ID_AND_V);
    slow_load(&t).terminate().exits(4).says(&["interrupted by a signal", "--resume"]);
    t.sandbox.lastword(&["status", "--json"]).prints(&["interrupted by a signal"]);

    Program::at("mkfifo".as_ref(), t.sandbox.folder()).args(&["pipe"]).run().ok();
    let reading = t.loader().args(&["pipe"]).spawn();
    let _open = std::fs::File::create(t.sandbox.folder().join("pipe")).unwrap();
    let stopped = reading.terminate().exits(4).says(&["interrupted by a signal"]);
    assert!(!stopped.stderr.contains("--resume"), "{stopped}");

    t.loader().args(&["a.csv", "--resume"]).run().ok();
    assert_eq!(t.rows().len(), 3000);
}

#[test]
fn resume_is_not_advised_after_a_change_that_voids_the_checkpoint() {
    let t = Table::new(ID_AND_V);
    let loader = slow_load(&t);
    t.cql("ALTER TABLE t DROP v");
    let stopped = loader.wait().exits(2).says(&["partly written", "from the start"]);
    assert!(!stopped.stderr.contains("--resume"), "{stopped}");
}
