//! The sources that are refused, and the writers that do not know one.

use super::*;

#[test]
fn what_cannot_work_is_refused_at_the_start() {
    for (settings, words) in [
        ("sources.other = { owns = ['score'], modified.field = 'at' }", ["both own", "`score`"]),
        ("columns.score = 'points'", ["it owns `score`", "`columns`"]),
        ("sources.scores.columns.v = 'name'", ["`v`", "does not own"]),
        ("sources.scores.owns = ['scoer']", ["`scoer`", "`score`"]),
        ("sources.scores.owns = ['id']", ["`id`", "key column"]),
        ("strategy = 'eventual'", ["several sources", "`eventual`"]),
        ("ttl = '30d'", ["expire", "creates-rows"]),
    ] {
        let s = Scored::new("");
        s.t.configure(settings);
        s.load(&format!("1,5,{T1}"), &[]).exits(2).says(&words);
        s.t.try_consume(&[]).exits(2).says(&words);
    }
    Scored::new("").t.try_load("a.csv", "id\n", &["--source", "score"]).exits(2).says(&["`scores`"]);
}

#[test]
fn a_writer_that_does_not_know_a_source_stops_before_it_can_leave_a_row() {
    let t = Table::new("id int PRIMARY KEY, v text, score int");
    let old_settings = std::fs::read(t.sandbox.folder().join("lastword.toml")).unwrap();
    t.sandbox.file("old.toml", old_settings);
    let consumer = t.consumer().args(&["--config", "old.toml"]).spawn();
    t.topic.send([Message::json(&upsert(1, "a", T1))]);
    eventually("the row is there", || t.ids() == [1]);

    let s = Scored::added_to(t, "");
    s.load(&format!("1,5,{T3}"), &[]).ok().counts(json!({"written": 1}));
    s.t.topic.send([Message::json(&delete(1, T2))]);
    consumer.wait().exits(2).says(&["source `scores`"]);
    assert_eq!(s.t.rows(), [row(1, "a", 5)]);
    s.t.consume();
    assert_eq!(s.t.rows(), [] as [Value; 0]);
}

#[test]
fn values_that_another_client_has_left_in_its_columns_must_be_adopted() {
    let t = Table::new("id int PRIMARY KEY, v text, score int");
    t.stream(&[upsert(1, "a", T1)]);
    t.cql("UPDATE t SET score = 1 WHERE id = 1");
    let s = Scored::added_to(t, "");
    s.load(&format!("1,5,{T1}"), &[]).exits(3).says(&["--restate"]);
    s.load(&format!("1,5,{T1}"), &["--as-of", &from_now(0), "--restate", "--sweep", "--expect-rows", "1"]).ok();
    assert_eq!(s.t.rows(), [row(1, "a", 5)]);
}
