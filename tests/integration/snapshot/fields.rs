//! Fields that a file leaves out.

use super::*;

fn stocked() -> Table {
    let t = table(A_AND_B);
    t.load("first.csv", format!("id,a,b,at\n1,1,1,{T1}\n2,2,2,{T1}\n"));
    t
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

#[test]
fn a_file_that_lacks_a_field_of_earlier_loads_is_refused_until_the_settings_explain_it() {
    let t = stocked();
    let renamed = format!("id,a,bee,at\n1,5,5,{T2}\n");
    t.untouched_by(|| {
        t.try_load("a.csv", &renamed, &[]).exits(3).says(&["a.csv lacks the field `b`", "absent = \"keep\""]);
        t.snapshot(&renamed, SWEEP_ANY).exits(3).says(&["lacks the field `b`"]);
        t.verify(&renamed, &[]).exits(3).says(&["lacks the field `b`"]);
        t.try_load("a.jsonl", lines(&[json!({"id": 1, "a": 5, "at": T2})]), &[]).exits(3).says(&["`b`"]);
        t.sandbox.file("eu.jsonl", lines(&[json!({"id": 1, "a": 5, "b": 5, "at": T2})]));
        t.sandbox.file("us.jsonl", lines(&[json!({"id": 2, "a": 5, "bee": 5, "at": T2})]));
        t.loader().args(&["eu.jsonl", "us.jsonl"]).run().exits(3).says(&["us.jsonl lacks the field `b`"]);
        // Another file's header does not make up for it.
        t.loader().args(&["first.csv", "a.csv"]).run().exits(3).says(&["a.csv lacks"]);
    });
    t.load("deletes.csv", format!("id,op,at\n2,D,{T2}\n"));
    t.configure("batch.columns.b = 'bee'");
    t.load("a.csv", &renamed);
    t.configure("batch.columns.b = false");
    t.load("a.csv", format!("id,a,at\n1,6,{T3}\n"));
    assert_eq!(t.rows(), [json!({"id": 1, "a": 6, "b": 5})]);
}

#[test]
fn one_setting_states_that_files_are_partial_and_ends_the_warning() {
    let t = table(A_AND_B);
    t.load("a.csv", format!("id,a,at\n1,1,{T1}\n")).says(&["no field `b`"]);
    t.configure("batch.absent = 'keep'");
    let loaded = t.load("b.csv", format!("id,b,at\n1,2,{T2}\n"));
    assert!(!loaded.stderr.contains("WARN"), "{loaded}");
    let rows = [json!({"id": 1, "at": T2}), json!({"id": 2, "a": 3, "at": T2})];
    t.try_load("c.jsonl", lines(&rows), &["--as-of", NIGHT, "--sweep"]).ok();
    assert_eq!(t.row(1), json!({"id": 1, "a": 1, "b": 2}));
}

#[test]
fn a_null_that_keeps_its_cell_is_not_a_missing_field() {
    let t = stocked();
    t.configure("nulls = 'keep'");
    t.load("a.csv", format!("id,a,b,at\n1,5,,{T2}\n"));
    t.try_load("a.csv", format!("id,a,at\n1,6,{T3}\n"), &[]).exits(3).says(&["lacks the field `b`"]);
    assert_eq!(t.row(1), json!({"id": 1, "a": 5, "b": 1}));
}

#[test]
fn a_delete_mark_that_stops_arriving_is_refused_in_the_kind_of_load_that_had_it() {
    let t = table(ID_AND_V);
    t.load("a.csv", format!("id,v,op,at\n1,x,U,{T1}\n"));
    let renamed = format!("id,v,operation,at\n1,x,D,{T2}\n");
    t.untouched_by(|| t.try_load("a.csv", renamed, &[])).exits(3).says(&["`op`", "delete-when"]);
    t.load("live.csv", file_of([1], "x", T1));
    t.snapshot(format!("id,v,spare,at\n1,x,,{T1}\n"), &["--sweep"]).ok();
}

#[test]
fn in_a_whole_snapshot_a_field_that_some_rows_lack_is_null() {
    for strategy in ["timestamp", "lwt"] {
        let (t, time) = (Table::under(strategy, "a int, b int"), from_now(-60));
        t.load("first.csv", format!("id,a,b,at\n1,1,1,{T1}\n2,2,2,{T1}\n"));
        t.sandbox.file("out/1.json", lines(&[json!({"id": 1, "a": 1, "at": T2})]));
        t.sandbox.file("out/2.json", lines(&[json!({"id": 2, "a": 2, "b": 2, "at": T1})]));
        let verify = || t.verifier("out", &time).args(&["--whole", "--json"]).run();
        verify().exits(1).reports(json!({"different": 1, "equal": 1}));
        let load = |path| t.loader().args(&[path, "--as-of", &time, "--sweep"]).run();
        load("out/1.json").exits(3).says(&["field `b`"]);
        load("out").ok().counts(json!({"written": 1, "unchanged": 1}));
        assert_eq!([t.value("b", 1), t.value("b", 2)], [Value::Null, json!(2)], "{strategy}");
        verify().ok();
    }
}

#[test]
fn a_column_that_no_file_has_fed_is_left_to_the_stream() {
    let t = table(A_AND_B);
    t.stream(&[json!({"id": 1, "b": 7, "at": T1})]);
    t.snapshot(format!("id,a,at\n1,1,{T2}\n"), &["--sweep"]).ok().says(&["no field `b`"]);
    assert_eq!(t.row(1), json!({"id": 1, "a": 1, "b": 7}));
}

#[test]
fn a_whole_snapshot_may_leave_out_an_expiry_but_not_in_every_row() {
    let t = table(ID_AND_V);
    t.configure("ttl.field = 'until'");
    let rows = [json!({"id": 1, "v": "x", "at": T1}), json!({"id": 2, "v": "x", "at": T1, "until": from_now(9000)})];
    let load = |rows| t.try_load("a.json", lines(rows), &["--as-of", NIGHT, "--sweep"]);
    load(&rows[..1]).exits(3).says(&["no row has the field `until`"]);
    load(&rows).ok();
    assert_eq!([1, 2].map(|id| t.value("TTL(v)", id).is_null()), [true, false]);
}
