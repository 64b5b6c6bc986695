//! Programs that were written for 0.1.0 still build and run. Cargo builds them, unchanged, as examples.

use testkit::*;

fn run_example(name: &str, t: &Table) -> Outcome {
    Program::at(&example(name), t.sandbox.folder()).args(&[&t.name]).run().ok()
}

#[test]
fn the_service_of_0_1_0_runs() {
    let t = Table::new("id int PRIMARY KEY, name text, phone text");
    t.configure("modified.field = 'modified_at'");
    run_example("v0_1_0-service", &t).prints(&["Ada Lovelace\n", "2024-03-02T09:00:00Z"]);
    assert_eq!(t.value("name", 7), "Ada Lovelace");
}

#[test]
fn the_strategy_of_0_1_0_runs_in_all_three_programs() {
    let t = Table::under("soft-delete", "v text");
    t.sandbox.use_example("v0_1_0-soft-delete");
    t.cql(&t.sandbox.lastword(&["init"]).exits(2).stdout);
    t.stream(&[json!({"id": 1, "v": "stream", "at": T2})]);
    t.load("a.csv", format!("id,v,at\n1,file,{T1}\n2,file,{T1}\n"));
    assert_eq!([t.get(&["id=1"]), t.get(&["id=2"])], [json!({"id": 1, "v": "stream"}), json!({"id": 2, "v": "file"})]);
}

#[test]
fn every_public_item_of_0_1_0_still_works() {
    let t = Table::new("id int, n int, v text, PRIMARY KEY (id, n)");
    t.configure("strategy = 'plain'");
    let expected = r#"write: written
write: unchanged
write: stale
write: written
conflict: refused
no such table: usage
get: {"id":7,"n":1,"v":"new"}
get_many: [{"id":7,"n":1,"v":"new"},null]
pages: [{"id":7,"n":1,"v":"new"}] [{"id":7,"n":2,"v":"other"}]
explain: "plain"
"#;
    assert_eq!(run_example("v0_1_0-api", &t).stdout, expected);
}
