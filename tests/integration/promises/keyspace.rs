//! A whole keyspace with the formats that came after 0.1.0: a follower and its claims, a second source, an erasure, a
//! verdict, the consumer's stored position and its commit, and a file of swept rows.

use super::{backup, samples};
use testkit::*;

const SECOND_NIGHT: &str = "2024-03-02T11:00:00Z";

fn configure(t: &Table) {
    t.configure(&format!(
        "modified.field = 'at'\nstream.topic = '{}'\nsources.scores = {{ owns = ['score'], modified.field = 'at' }}",
        t.topic.name
    ));
    t.sandbox.configure(&format!(
        "[tables.'{}.by_v']\nfollows = '{}'\ncolumns.label.sql = 'upper(v)'",
        t.sandbox.keyspace, t.name
    ));
}

fn load_night(t: &Table, last_id: i32, export_time: &str, args: &[&str]) -> Outcome {
    let file = (1..=last_id).fold("id,v,at\n".to_owned(), |text, id| format!("{text}{id},file,{T1}\n"));
    t.try_load("night.csv", file, &[&["--as-of", export_time], args].concat()).ok()
}

fn load_score(t: &Table, score: i32, date: &str) -> Outcome {
    t.try_load("scores.csv", format!("id,score,at\n1,{score},{date}\n"), &["--source", "scores"]).ok()
}

/// All of row 2's changes have one date, and each value sorts below the one before it.
fn change(v: &str) -> Value {
    json!({"id": 2, "v": v, "at": T3})
}

fn make() -> String {
    let t = Table::new("id int PRIMARY KEY, v text, score int");
    t.configure("delete-when = {}");
    t.cql("CREATE TABLE by_v (v text, id int, label text, PRIMARY KEY (v, id))");
    configure(&t);
    t.init();
    load_night(&t, 4, T2, &[]);
    load_score(&t, 7, T2);
    load_night(&t, 3, SECOND_NIGHT, &["--sweep", "--max-deletes", "1", "--verify"]).reports(json!({"swept": 1}));
    t.stream(&[change("d"), change("c")]);
    t.sandbox.lastword(&["erase", &t.name, "id=3", "--reason", "asked for"]).ok();
    backup::back_up(&t)
}

#[test]
fn every_releases_keyspace_carries_on() {
    for (_, sample) in samples("keyspace.json", make) {
        let t = backup::restore(&sample);
        configure(&t);
        let follower = format!("{}.by_v", t.sandbox.keyspace);
        assert_eq!(t.sandbox.lastword(&["init", &t.name, "--json"]).ok().json()["tables"][0]["contract"], "unchanged");
        t.sandbox.lastword(&["verify", &follower]).ok();

        // Only the new message is read. It outranks those of its date, and moves the follower's row.
        t.stream(&[change("a")]);
        load_score(&t, 1, T1).reports(json!({"stale": 1}));
        load_night(&t, 3, SECOND_NIGHT, &[]).counts(json!({"unchanged": 1, "stale": 1, "erased": 1}));
        let swept = glob::glob(t.sandbox.folder().join("rejects/*.swept.jsonl").to_str().unwrap()).unwrap();
        let swept = swept.map(Result::unwrap).next().unwrap();
        t.sandbox.lastword(&["unsweep", &t.name, swept.to_str().unwrap(), "--allow-old"]).ok();

        let expected = [
            json!({"id": 1, "v": "file", "score": 7}),
            json!({"id": 2, "v": "a", "score": null}),
            json!({"id": 4, "v": "file", "score": null}),
        ];
        assert_eq!(t.rows(), expected);
        let mut listed = t.sandbox.cassandra.query::<(i32, String)>("SELECT id, v FROM by_v");
        listed.sort();
        assert_eq!(listed, [(1, "file".into()), (2, "a".into()), (4, "file".into())]);
    }
}
