//! `lastword preview`.

use super::*;

fn preview(t: &Table, args: &[&str]) -> Outcome {
    t.untouched_by(|| t.sandbox.program("lastword").args(&["preview", &t.name]).args(args).run())
}

#[test]
fn it_shows_what_each_record_would_do_and_changes_nothing() {
    let t = Table::new("id int, n int, v text, owner text STATIC, PRIMARY KEY (id, n)");
    t.configure("columns.v.sql = 'upper(v)'\nonly = \"v <> 'x'\"");
    t.sandbox
        .file("a.csv", format!("id,n,v,owner,op,at\n1,1,a,Ann,,{T1}\n2,1,b,,D,{T1}\n3,1,x,,,{T1}\n4,one,a,,,{T1}\n"));
    let records = preview(&t, &["a.csv", "--json"]).exits(1).json()["records"].take();
    let actions: Vec<_> = records.as_array().unwrap().iter().map(|record| record["action"].clone()).collect();
    assert_eq!(actions, ["upsert", "delete", "filtered", "rejected"]);
    assert_eq!(records[0]["row"], json!({"id": 1, "n": 1, "v": "A", "owner": "Ann"}));
    preview(&t, &["a.csv", "--limit", "1"]).ok().prints(&["a.csv, line 2: upsert", T1]);

    t.topic.send((1..=20).map(|id| Message::json(&json!({"id": id, "n": 1, "v": "b", "at": T2}))));
    let newest = preview(&t, &["--limit", "1", "--json"]).ok().json()["records"].take();
    assert_eq!(newest[0]["row"], json!({"id": 20, "n": 1, "v": "B"}));
    assert!(t.sandbox.cassandra.try_execute(&format!("SELECT * FROM {}.lastword_state", t.sandbox.keyspace)).is_err());
}
