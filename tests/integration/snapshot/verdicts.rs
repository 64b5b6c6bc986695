//! `batch-loader --verify`, and the verdict that every `verify` leaves.

use itertools::Itertools;
use scylla::errors::DbError;

use super::*;

const PROVE: [&str; 4] = ["--verify", "--sweep", "--max-deletes", "100%"];

/// The stored verdicts on a table of the sandbox, in the order of their shards.
fn verdicts(t: &Table, name: &str) -> Vec<Value> {
    let cql = format!("SELECT body FROM lastword_state WHERE table_name = '{name}' AND kind = 'verdict'");
    t.sandbox.cassandra.query::<(String,)>(&cql).into_iter().map(|(body,)| body.parse().unwrap()).collect()
}

fn outcomes(t: &Table, name: &str) -> String {
    verdicts(t, name).iter().map(|verdict| verdict["outcome"].as_str().unwrap()).join(" ")
}

/// The value of the one line of `m.prom` that starts so.
fn metric(t: &Table, start: &str) -> Option<i64> {
    let text = std::fs::read_to_string(t.sandbox.folder().join("m.prom")).unwrap();
    let line = text.lines().filter(|line| line.starts_with(start)).at_most_one().expect("one series");
    line.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap())
}

/// A table of 50 rows with a stream, in which somebody has changed row 7 by hand. A load takes that for a message.
fn edited_by_hand() -> (Table, String) {
    let (t, file) = (table(ID_AND_V), file_of(0..50, "x", T1));
    t.snapshot(&file, &[]).ok();
    t.cql(&format!("UPDATE t USING TIMESTAMP {} SET v = 'hunter2' WHERE id = 7", micros(&from_now(0))));
    (t, file)
}

#[test]
fn a_load_from_standard_input_is_proved_and_leaves_its_verdict_and_its_metrics() {
    let t = table(ID_AND_V);
    t.load("first.csv", file_of(0..10, "old", T1));
    t.stream(&[json!({"id": 1, "v": "newer", "at": T3}), json!({"id": 2, "op": "D", "at": T3})]);
    let args = ["-", "--as-of", NIGHT, "--metrics-file", "m.prom", "--summary-file", "summary.json"];
    let load = t.loader().args(&args).args(&PROVE).stdin(file_of(0..8, "new", T2)).run().ok();
    let summary = load.counts(json!({"read": 8, "swept": 2, "mended": 8})).json();
    let proof = ["verdict", "read", "equal", "newer", "extra"].map(|name| &summary["verify"][name]);
    assert_eq!(json!(proof), json!(["right", 8, 6, 2, 0]));
    let filed = &t.sandbox.read_lines("summary.json")[0]["tables"][0];
    assert_eq!((&filed["table"], &filed["verify"]), (&json!(t.name), &summary["verify"]));

    assert_eq!((outcomes(&t, "t"), &verdicts(&t, "t")[0]["counts"]["newer"]), ("right".into(), &json!(2)));
    let names = ["load_success", "load_mended_rows", "verify_success", "verify_rows{outcome=\"equal\""];
    assert_eq!(names.map(|name| metric(&t, &format!("lastword_{name}"))), [1, 8, 1, 6].map(Some));
    assert_eq!(metric(&t, "lastword_load_rows{outcome=\"mended\""), None);
    assert_eq!(t.serve(&[]).metric("lastword_load_mended_rows", &[]), Some(8.0));
}

#[test]
fn a_wrong_row_that_the_load_cannot_see_fails_the_proof() {
    let (t, file) = edited_by_hand();
    t.snapshot(&file, &[]).ok();
    let load = t.snapshot(&file, &["--verify", "--metrics-file", "m.prom"]).exits(1).says(&["1 different"]);
    assert_eq!(load.json()["verify"]["samples"]["different"][0]["key"], json!({"id": 7}));
    assert_eq!(outcomes(&t, "t"), "wrong");
    assert_eq!(["lastword_load_success", "lastword_verify_success"].map(|name| metric(&t, name)), [Some(1), Some(0)]);
    assert!(!format!("{load}{:?}", verdicts(&t, "t")).contains("hunter2"));
}

#[test]
fn an_empty_export_does_not_clear_a_wrong_verdict() {
    let (t, file) = edited_by_hand();
    t.snapshot(&file, &["--verify"]).exits(1);
    t.snapshot("id,v,at\n", &["--verify"]).ok().says(&["the last verdict"]);
    assert_eq!(outcomes(&t, "t"), "wrong");
}

#[test]
fn a_sweep_is_proved_to_have_left_no_other_row_and_a_rejected_row_is_not_proved() {
    let (t, _) = edited_by_hand();
    t.snapshot(file_of(0..5, "x", T1), &["--verify"]).ok();
    assert_eq!(t.snapshot(file_of(0..5, "x", T1), &PROVE).exits(1).json()["verify"]["extra"], 1);
    let broken = file_of(0..5, "x", T1) + "5,x,never\n";
    t.snapshot(broken, &["--verify", "--max-rejects", "1"]).exits(1).says(&["1 rejected"]);
}

#[test]
fn each_shard_proves_its_own_part_of_the_ring() {
    let (t, file) = edited_by_hand();
    let shards = ["0/3", "1/3", "2/3"].map(|shard| t.snapshot(&file, &[&PROVE[..], &["--shard", shard]].concat()));
    assert_eq!(shards.iter().filter_map(|shard| shard.code).sorted().collect_vec(), [0, 0, 1]);
    let sum = |name: &str| shards.iter().map(|shard| shard.json()["verify"][name].as_u64().unwrap()).sum::<u64>();
    assert_eq!(["read", "equal", "different", "extra"].map(sum), [50, 49, 1, 0]);
    assert_eq!(outcomes(&t, "t").split(' ').sorted().collect_vec(), ["right", "right", "wrong"]);
}

#[test]
fn each_table_of_a_load_has_its_own_verdict_which_covers_its_static_columns() {
    let t = table(ID_AND_V);
    let shared = table_in(&t.sandbox, "shared", "id int, n int, v text STATIC, PRIMARY KEY (id, n)");
    let load = || t.snapshot(format!("id,n,v,at\n1,1,x,{T1}\n1,2,x,{T1}\n"), &["--verify", "--table", &shared.name]);
    assert_eq!(load().ok().json()["tables"][1]["verify"]["statics"]["equal"], 1);
    t.cql(&format!("UPDATE shared USING TIMESTAMP {} SET v = 'by hand' WHERE id = 1", micros(&from_now(0))));
    load().exits(1).says(&["in the static columns 1 different"]);
    assert_eq!([outcomes(&t, "t"), outcomes(&t, "shared")], ["right", "wrong"]);
    assert_eq!(verdicts(&t, "shared")[0]["counts"]["different"], 1);
}

#[test]
fn another_source_is_proved_by_its_own_columns() {
    let t = table("id int PRIMARY KEY, v text, score int");
    t.configure("sources.scores = { owns = ['score'], modified.field = 'at' }");
    t.snapshot(file_of(1..3, "x", T1), &PROVE).ok();
    let scores = format!("id,score,at\n1,5,{T1}\n9,5,{T1}\n");
    let load = t.snapshot(scores, &[&PROVE[..], &["--source", "scores"]].concat()).ok().json();
    assert_eq!(json!(["verdict", "equal", "orphan"].map(|name| &load["verify"][name])), json!(["right", 1, 1]));
    assert_eq!([outcomes(&t, "t"), outcomes(&t, "t.scores")], ["right", "right"]);
}

#[test]
fn followers_are_proved_with_their_leader_but_not_by_a_shard() {
    let (t, file) = (table(ID_AND_V), file_of(0..20, "x", T1));
    t.cql("CREATE TABLE by_v (v text, id int, PRIMARY KEY (v, id))");
    t.sandbox.configure(&format!("[tables.'{}.by_v']\nfollows = '{}'", t.sandbox.keyspace, t.name));
    t.untouched_by(|| t.snapshot(&file, &["--verify", "--shard", "0/2"]).exits(2).says(&["every shard"]));
    assert_eq!(t.snapshot(&file, &PROVE).ok().json()["verify"]["followers"][0]["rows"], 20);
    assert_eq!([outcomes(&t, "t"), outcomes(&t, "by_v")], ["right", "right"]);

    t.cql(&format!("INSERT INTO by_v (v, id) VALUES ('ghost', 3) USING TIMESTAMP {}", micros(T1)));
    t.snapshot(&file, &PROVE).exits(1).says(&["lastword rebuild"]);
    assert_eq!([outcomes(&t, "t"), outcomes(&t, "by_v")], ["right", "wrong"]);
    t.sandbox.lastword(&["rebuild", &t.name]).ok();
    t.sandbox.lastword(&["verify", &t.name]).ok();
    assert_eq!(outcomes(&t, "by_v"), "right");
}

#[test]
fn a_stream_that_changes_and_deletes_rows_during_the_load_and_its_proof_is_no_fault() {
    for strategy in ["timestamp", "lwt", "split-row"] {
        let t = Table::under(strategy, "v text");
        t.sandbox.file("night.csv", file_of(0..200, "file", T1));
        let (time, consumer) = (from_now(-1), t.consumer().spawn());
        t.topic.send([Message::json(&json!({"id": 0, "v": "stream", "at": from_now(0)}))]);
        eventually("the consumer is at work", || t.count_of("stream") == 1);
        let mut load = t.loader().args(&["night.csv", "--as-of", &time, "--rate", "100"]).args(&PROVE).spawn();
        for n in (1..).take_while(|_| load.is_running()) {
            let op = if n % 3 == 0 { "D" } else { "U" };
            t.topic.send([Message::json(&json!({"id": n * 7 % 250, "v": n.to_string(), "op": op, "at": from_now(0)}))]);
        }
        let load = load.wait().ok();
        assert!(load.json()["verify"]["newer"].as_u64() > Some(0), "{strategy}: {load}");
        consumer.terminate().ok();
    }
}

#[test]
fn what_cannot_be_proved_at_once_is_refused_before_any_write() {
    let file = file_of(0..5, "x", T1);
    for strategy in ["pause", "eventual"] {
        let t = Table::under(strategy, "v text");
        t.untouched_by(|| t.snapshot(&file, &["--verify"]).exits(2).says(&["once the stream has caught up"]));
        t.configure("stream = {}");
        t.untouched_by(|| t.try_load("a.csv", &file, &["--verify"]).exits(2).says(&["--as-of"]));
        t.untouched_by(|| t.snapshot(&file, &["--verify", "--dry-run"]).exits(2));
        t.untouched_by(|| t.snapshot(&file, &["--summary-file", "absent/s.json"]).exits(2).says(&["--summary-file"]));
        t.snapshot(&file, &["--verify", "--allow-old"]).ok();
    }
}

#[test]
fn a_signal_stops_the_proof_and_leaves_the_load_done_and_the_verdict_failed() {
    let (t, _) = edited_by_hand();
    // Only the proof reads this mark, to judge the row that differs.
    let mut proxy = Proxy::before(&t.sandbox);
    proxy.strike("timely", 0, Mishap::Hang);
    let load = t.loader().args(&["night.csv", "--as-of", NIGHT, "--verify", "--metrics-file", "m.prom"]).spawn();
    eventually("the proof has begun", || proxy.struck() > 0);
    load.terminate().exits(4).says(&["written, but not verified"]);
    assert_eq!(outcomes(&t, "t"), "failed");
    assert_eq!(["lastword_load_success", "lastword_verify_success"].map(|name| metric(&t, name)), [Some(1), Some(0)]);
}

#[test]
fn verify_leaves_its_verdict_however_it_ends() {
    let (t, file) = edited_by_hand();
    let filed = ["--metrics-file", "m.prom"];
    let left = || (outcomes(&t, "t"), metric(&t, "lastword_verify_success").unwrap());
    t.verify(&file, &filed).exits(1);
    assert_eq!((left(), metric(&t, "lastword_verify_rows{outcome=\"different\"")), (("wrong".into(), 0), Some(1)));
    t.verify(file_of(0..5, "x", T1), &filed).ok();
    assert_eq!(left(), ("right".into(), 1));
    t.verify(&file, &["--metrics-file", "absent/m.prom"]).exits(2).says(&["--metrics-file"]);
    t.verifier("absent.csv", NIGHT).args(&filed).run().exits(2);
    assert_eq!(left(), ("failed".into(), 0));
    assert!(verdicts(&t, "t")[0]["error"].as_str().unwrap().contains("absent.csv"));

    t.verify(file_of(0..5, "x", T1), &filed).ok();
    t.sandbox.file("lastword.toml", "broken");
    t.verifier("night.csv", NIGHT).args(&filed).run().exits(2);
    assert_eq!(metric(&t, "lastword_verify_success"), Some(0));
}

#[test]
fn a_verdict_that_may_not_be_written_changes_no_exit_code() {
    let (t, file) = edited_by_hand();
    let mut proxy = Proxy::before(&t.sandbox);
    proxy.strike("verdict", 0, Mishap::Refusal(DbError::Unauthorized, "User reader has no MODIFY permission"));
    t.verify(file_of(0..5, "x", T1), &[]).ok().says(&["will not show this verdict"]);
    t.verify(&file, &[]).exits(1);
    assert_eq!(outcomes(&t, "t"), "");
}
