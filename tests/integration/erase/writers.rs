//! Nothing brings an erased row back.

use lastword::client::{Client, Outcome};
use rustix::process::Signal;
use testkit::*;

use super::{erase, row, stored_ids};

fn stays_erased_under(strategy: &str) {
    let t = Table::under(strategy, "v text");
    let load = |name: &str, file: &str| {
        let now = from_now(0);
        let as_of: &[&str] = if strategy == "pause" { &["--as-of", &now] } else { &[] };
        t.try_load(name, file, as_of).ok()
    };
    load("a.csv", &format!("id,v,at\n1,a,{T1}\n2,a,{T1}\n"));
    t.stream(&[row(1, "b", T2)]);
    erase(&t, &["id=1", "id=3"]).ok().reports(json!({"keys": 2, "recorded": 2, "removed": 1}));
    assert_eq!(stored_ids(&t), [2]);

    let soon = from_now(30);
    let file = format!("id,v,at\n1,c,{soon}\n2,a,{T1}\n3,c,{soon}\n");
    load("b.csv", &file).counts(json!({"erased": 2}));
    let now = from_now(0);
    let restate = ["--as-of", &now, "--restate", "--sweep", "--expect-rows", "3"];
    t.try_load("b.csv", &file, &restate).ok().counts(json!({"erased": 2, "swept": 0}));
    t.topic.send([row(1, "d", &soon), json!({"id": 3, "op": "D", "at": soon})].iter().map(Message::json));
    t.consume();
    assert!(t.replay().json()["erased"].as_u64() >= Some(3));
    assert_eq!(stored_ids(&t), [2]);
    t.verifier("b.csv", &now)
        .args(&["--whole", "--json"])
        .run()
        .ok()
        .reports(json!({"equal": 1, "erased": 2, "missing": 0}));
}

#[test]
fn no_file_or_message_brings_a_row_back_under_a_strategy_with_dates() {
    ["timestamp", "lwt", "split-row"].into_iter().for_each(stays_erased_under);
}

#[test]
fn no_file_or_message_brings_a_row_back_where_the_last_write_wins() {
    ["eventual", "pause"].into_iter().for_each(stays_erased_under);
}

#[test]
fn a_write_that_was_on_its_way_does_not_show_although_the_key_had_no_row() {
    let t = Table::new(ID_AND_V);
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    let sent = micros(&from_now(0));
    erase(&t, &["id=1", "id=2"]).ok();
    t.put(json!({"id": 2, "v": "late"}), sent);
    assert_eq!(t.rows().len(), 0);
}

#[test]
fn an_erasure_needs_no_set_up_and_outlasts_a_truncation_and_a_drop() {
    let t = Table::new(ID_AND_V);
    t.cql("INSERT INTO t (id, v) VALUES (1, 'of another client')");
    erase(&t, &["id=1"]).ok().reports(json!({"removed": 1}));
    // So many rows are written with no look at the table.
    let file: String = (0..1_500).map(|id| format!("{id},a,{T1}\n")).collect();
    for ends_the_table in [&["TRUNCATE t"][..], &["DROP TABLE t", "CREATE TABLE t (id int PRIMARY KEY, v text)"]] {
        ends_the_table.iter().for_each(|cql| t.cql(cql));
        t.load("a.csv", format!("id,v,at\n{file}")).counts(json!({"written": 1_499, "erased": 1}));
        assert_eq!(t.row(1), Value::Null);
    }
    t.cql("DROP TABLE t");
    t.cql("CREATE TABLE t (id bigint PRIMARY KEY, v text)");
    t.try_load("a.csv", format!("id,v,at\n{file}"), &[]).exits(2).says(&["has erasures for the key (id int)"]);
}

#[test]
fn a_running_consumer_and_a_service_learn_of_an_erasure_and_of_its_end() {
    let t = Table::new(ID_AND_V);
    let consumer = t.consumer().spawn();
    let send = |records: &[Value]| t.topic.send(records.iter().map(Message::json));
    let table =
        block_on(async { Client::open(t.sandbox.folder().join("lastword.toml")).await?.table(&t.name).await }).unwrap();
    send(&[row(1, "a", T1)]);
    eventually("the row is there", || t.row(1) != Value::Null);
    assert_eq!(block_on(table.write(&row(1, "b", T2))), Ok(Outcome::Written));

    erase(&t, &["id=1"]).ok();
    assert_eq!(block_on(table.write(&row(1, "c", &from_now(1)))), Ok(Outcome::Erased));
    send(&[row(1, "d", &from_now(2)), row(2, "a", T1)]);
    eventually("the next row is there", || t.row(2) != Value::Null);
    assert_eq!(stored_ids(&t), [2]);

    erase(&t, &["id=1", "id=2", "--lift"]).ok().reports(json!({"keys": 2, "lifted": 1}));
    send(&[row(1, "e", &from_now(0))]);
    eventually("the row is back", || t.value("v", 1) == "e");
    assert_eq!(block_on(table.write(&row(1, "f", &from_now(1)))), Ok(Outcome::Written));
    consumer.terminate().ok().counts(json!({"erased": 1}));
}

#[test]
fn a_load_that_was_frozen_during_the_erasure_leaves_no_row() {
    let t = Table::new("id int, part int, v text, owner text STATIC, PRIMARY KEY (id, part)");
    let rows: String = (0..2_000).map(|id| format!("{id},0,a,ada,{}\n", from_now(120))).collect();
    t.sandbox.file("a.csv", format!("id,part,v,owner,at\n{rows}"));
    t.sandbox.file("keys.csv", format!("id,part\n{}", (0..1_000).map(|id| format!("{id},0\n")).collect::<String>()));
    let load = t.loader().args(&["a.csv", "--rate", "1000"]).spawn();
    // An erasure that finds none of its keys exits with 1.
    let is_to_be_erased = |row: &Value| row["id"].as_i64() < Some(1_000) && row["part"] == 0;
    eventually("the load has written one of the keys", || t.select("id, part", "").iter().any(is_to_be_erased));
    load.signal(Signal::STOP);
    erase(&t, &["--keys", "keys.csv"]).ok().reports(json!({"keys": 1_000}));
    load.signal(Signal::CONT);
    load.wait().ok();
    assert_eq!(stored_ids(&t), (1_000..2_000).collect::<Vec<_>>());
}

#[test]
fn verify_names_a_row_that_another_client_has_brought_back_and_a_load_removes_it() {
    let t = Table::new(ID_AND_V);
    let file = format!("id,v,at\n1,a,{T1}\n2,a,{T1}\n");
    t.load("a.csv", &file);
    erase(&t, &["id=1"]).ok();
    t.cql("INSERT INTO t (id, v) VALUES (1, 'a')");
    t.verifier("a.csv", T2).args(&["--json"]).run().exits(1).reports(json!({"equal": 1, "extra": 1}));
    t.load("a.csv", &file);
    assert_eq!(stored_ids(&t), [2]);
}

#[test]
fn a_replay_drops_the_rejects_and_dead_letters_of_an_erased_key() {
    let t = Table::new("id int PRIMARY KEY, v text, n int");
    let soon = from_now(60);
    t.try_load("a.csv", format!("id,v,n,at\n1,a,x,{soon}\n"), &["--max-rejects", "1", "--rejects", "elsewhere"]).ok();
    t.topic.send([Message::json(&json!({"id": 1, "v": "b", "n": "x", "at": soon}))]);
    t.consume().counts(json!({"rejected": 1}));
    erase(&t, &["id=1"]).exits(1).reports(json!({"unknown": 1}));
    t.configure("columns.n = false");
    let replay = t.sandbox.lastword(&["rejects", "replay", &t.name, "--rejects", "elsewhere", "--json"]);
    replay.ok().counts(json!({"erased": 2, "read": 2}));
    assert_eq!((t.rows().len(), t.sandbox.folder().join("elsewhere").read_dir().unwrap().count()), (0, 0));
}
