//! The main source decides whether a row exists, and another writes only its own columns.

use super::*;

#[test]
fn each_source_goes_by_its_own_dates() {
    let s = Scored::new("");
    s.t.load("a.csv", format!("id,v,score,at\n1,a,99,{T3}\n"));
    s.load(&format!("1,5,{T2}"), &[]).ok().counts(json!({"written": 1}));
    s.stream(&[score(1, 4, T1)]);
    assert_eq!(s.t.get(&["id=1"]), row(1, "a", 5));
    s.stream(&[score(1, 6, T4)]);
    s.t.untouched_by(|| s.t.snapshot(format!("id,v,at\n1,a,{T3}\n"), &[])).ok().counts(json!({"unchanged": 1}));
    let explained = s.t.get(&["id=1", "--explain"]);
    assert_eq!(
        (&explained["cells"]["score"]["source"], &explained["cells"]["v"]["source"]),
        (&json!("scores"), &Value::Null)
    );
    s.stream(&[delete(1, &from_now(0))]);
    assert_eq!(s.t.rows(), [row(1, "a", Value::Null)]);
}

#[test]
fn newer_values_of_another_source_shield_no_row_and_its_return_is_not_swallowed() {
    let s = Scored::new("");
    for (id, via) in Via::ALL {
        s.t.deliver(via, &[upsert(id, "a", T1), upsert(id + 10, Value::Null, T1)]);
        s.load(&format!("{id},5,{T4}\n{},5,{T4}", id + 10), &[]).ok().counts(json!({"written": 2}));
        s.t.deliver(via, &[delete(id, T2), delete(id + 10, T2)]);
        assert_eq!((s.t.row(id), s.t.row(id + 10)), (Value::Null, Value::Null), "{via:?}");
        s.t.deliver(via, &[upsert(id, "b", T3)]);
        assert_eq!(s.t.row(id), row(id, "b", Value::Null), "{via:?}");
    }
}

#[test]
fn a_delete_that_loses_takes_no_value_even_from_a_row_of_nulls() {
    let s = Scored::new("");
    s.t.stream(&[upsert(1, "a", T3), upsert(2, Value::Null, T3)]);
    s.stream(&[score(1, 5, T4), score(2, 5, T4)]);
    s.t.stream(&[delete(1, T2), delete(2, T2)]);
    assert_eq!(s.t.rows(), [row(1, "a", 5), row(2, Value::Null, 5)]);
}

#[test]
fn each_source_sweeps_and_verifies_its_own_columns() {
    let s = Scored::new("");
    s.t.load("a.csv", format!("id,v,at\n1,a,{T1}\n2,a,{T1}\n3,a,{T1}\n4,a,{T1}\n"));
    s.load(&format!("1,5,{T1}\n2,5,{T1}\n3,5,{T4}"), &[]).ok();
    let main = format!("id,v,at\n1,a,{T1}\n2,a,{T1}\n4,a,{T1}\n");
    s.t.load_whole(&main, T2, &[]).ok().counts(json!({"swept": 1, "unchanged": 3}));
    let scores = format!("1,5,{T1}\n4,,{T1}\n9,5,{T1}");
    let verify = || s.t.verify(format!("id,score,scored\n{scores}\n"), &["--source", "scores", "--whole"]);
    verify().exits(1).reports(json!({"equal": 2, "extra": 1, "orphan": 1}));
    s.load(&scores, &["--as-of", T3, "--sweep", "--max-deletes", "1"]).ok().counts(json!({"swept": 1, "orphan": 1}));
    assert_eq!(s.t.rows(), [row(1, "a", 5), row(2, "a", Value::Null), row(4, "a", Value::Null)]);
    verify().ok();
    s.t.verify(&main, &["--whole"]).ok();
    s.t.stream(&[upsert(9, "a", T4)]);
    verify().exits(1).reports(json!({"missing": 1, "orphan": 0}));
}

#[test]
fn an_orphan_counts_towards_no_limit_and_waits_for_its_row() {
    let s = Scored::new("stream.max-rejects = '0%'");
    s.load(&format!("1,5,{T2}\n3,5,{T1}"), &[]).ok().counts(json!({"orphan": 2, "rejected": 0}));
    s.stream(&[score(2, 6, T2), score(1, 4, T1), delete(3, T2)]).counts(json!({"orphan": 2, "deleted": 1}));
    assert_eq!(s.t.rows(), [] as [Value; 0]);
    s.replay().ok().counts(json!({"orphan": 4}));
    let listed = s.t.sandbox.lastword(&["rejects", "list", &s.t.name, "--source", "scores", "--json"]).ok();
    listed.reports(json!({"rows": 2, "dead_letters": 2}));

    s.t.stream(&[upsert(1, "a", T1), upsert(2, "a", T1), upsert(3, "a", T1)]);
    s.replay().ok().counts(json!({"orphan": 0, "read": 4}));
    assert_eq!(s.t.rows(), [row(1, "a", 5), row(2, "a", 6), row(3, "a", Value::Null)]);
    s.replay().ok().counts(json!({"read": 0}));
}

#[test]
fn a_delete_that_races_with_another_source_leaves_no_row() {
    let s = Scored::new("");
    let all = |record: &dyn Fn(i32) -> Value| Vec::from_iter((0..1_500).map(|id| Message::json(&record(id))));
    s.t.topic.send(all(&|id| upsert(id, if id % 2 == 0 { json!("a") } else { Value::Null }, T1)));
    s.t.consume();
    s.topic.send(all(&|id| score(id, 5, T3)));
    s.t.topic.send(all(&|id| delete(id, T2)));
    s.t.consume().counts(json!({"read": 3_000, "deleted": 1_500}));
    assert_eq!(s.t.rows(), [] as [Value; 0]);
}

#[test]
fn what_a_crash_has_left_goes_with_the_next_delivery_or_sweep() {
    let s = Scored::new("");
    s.t.stream(&[upsert(1, "a", T1), upsert(2, "a", T1), delete(1, T2), delete(2, T2)]);
    s.load("", &[]).ok();
    [1, 2]
        .into_iter()
        .for_each(|id| s.t.cql(&format!("UPDATE t USING TIMESTAMP {} SET score = 5 WHERE id = {id}", micros(T4))));
    s.stream(&[score(1, 5, T4)]).counts(json!({"orphan": 1}));
    assert_eq!(s.t.ids(), [2]);
    s.t.load_whole("id,v,at\n", T3, &[]).ok();
    assert_eq!(s.t.rows(), [] as [Value; 0]);
}

#[test]
fn the_library_status_and_export_know_the_source() {
    let s = Scored::new("");
    s.t.stream(&[upsert(1, "a", T1)]);
    let client = block_on(lastword::client::Client::open(s.t.sandbox.folder().join("lastword.toml"))).unwrap();
    let scores = block_on(client.table(&format!("{}.scores", s.t.name))).unwrap();
    block_on(scores.write(&score(1, 5, T3))).unwrap();
    assert!(block_on(scores.write(&score(2, 5, T3))).unwrap_err().to_string().contains("no such row"));
    assert_eq!(block_on(scores.get(&json!({"id": 1}))), Ok(Some(row(1, "a", 5))));

    s.topic.send([Message::json(&score(1, 6, T4))]);
    let status = s.t.sandbox.lastword(&["status", &s.t.name, "--json"]).exits(1).json();
    let lags = status["tables"]
        .as_array()
        .unwrap()
        .iter()
        .map(|table| (table["table"].clone(), table["stream"]["lag"].clone()));
    assert_eq!(Vec::from_iter(lags), [(json!(s.t.name), json!(0)), (json!(format!("{}.scores", s.t.name)), json!(1))]);
    s.t.sandbox.lastword(&["export", &s.t.name, "--out", "all.jsonl"]).ok();
    assert_eq!(s.t.sandbox.read_lines("all.jsonl"), [json!({"id": 1, "v": "a", "score": 5, "at": T1})]);
}
