//! Lists of keys, the list of erasures, and the local files.

use scylla::errors::DbError;
use testkit::*;

use super::{dump, erase, stored_ids};

#[test]
fn keys_come_in_bulk_and_are_listed_without_being_kept() {
    let t = Table::new("id text PRIMARY KEY, v text");
    t.load("a.csv", format!("id,v,at\nuser-7,a,{T1}\nuser-9999,a,{T1}\n"));
    t.sandbox.file(
        "keys.csv",
        format!("Note;ID\r\n{}", (0..3_000).map(|id| format!("x;user-{id}\r\n")).collect::<String>()),
    );
    erase(&t, &["--keys", "keys.csv", "id=user-7"])
        .ok()
        .reports(json!({"keys": 3_000, "recorded": 3_000, "removed": 1}));
    t.sandbox.file("keys.jsonl", "{\"id\": \"user-8\"}\n");
    erase(&t, &["--keys", "keys.jsonl", "--lift"]).ok().reports(json!({"lifted": 1}));
    assert_eq!(t.select("id", ""), [json!({"id": "user-9999"})]);

    let list = |keys: &[&str]| {
        let list =
            t.sandbox.program("lastword").args(&["erase", &t.name, "--list", "--json"]).args(keys).run().ok().json();
        let log = list["log"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| json!([entry["decree"], entry["keys"], entry["reason"]]));
        (list["erased"].clone(), Value::from_iter(log))
    };
    assert_eq!(list(&[]), (json!(2_999), json!([["erased", 3_000, "request 1"], ["lifted", 1, "request 1"]])));
    assert_eq!(list(&["id=user-7"]), (json!(1), json!([["erased", 1, "request 1"]])));
    assert_eq!(list(&["id=user-9999"]), (json!(0), json!([])));
    assert!(!dump(&t, "lastword_state").contains("user-"));
}

#[test]
fn an_erasure_that_fails_midway_counts_the_rows_that_are_gone() {
    let t = Table::new("id text PRIMARY KEY, v text");
    t.load("a.csv", format!("id,v,at\nuser-7,a,{T1}\nthe-last,a,{T1}\n"));
    // More keys than are erased at once.
    let keys: String = (0..2_048).map(|id| format!("user-{id}\n")).collect();
    t.sandbox.file("keys.csv", format!("id\n{keys}the-last\n"));
    let mut proxy = Proxy::before(&t.sandbox);
    // Its row is counted, but cannot be deleted.
    proxy.strike("the-last", 1, Mishap::Refusal(DbError::Unauthorized, "User ada has no MODIFY permission"));
    erase(&t, &["--keys", "keys.csv"]).exits(2).reports(json!({"removed": 1})).says(&["up to 1 of the 2 rows remain"]);
    assert_eq!(t.select("id", ""), [json!({"id": "the-last"})]);
}

#[test]
fn a_key_that_is_spelled_another_way_is_warned_of() {
    let t = Table::new("id text PRIMARY KEY, v text");
    t.load("a.csv", format!("id,v,at\nada,a,{T1}\n"));
    erase(&t, &["id=ada "]).exits(1).reports(json!({"removed": 0, "unknown": 1})).says(&["had no row: 1"]);
    erase(&t, &["id=ada", "--lift"]).ok().says(&["not erased: 1"]);
}

#[test]
fn a_key_that_is_not_whole_or_not_readable_changes_nothing() {
    let t = Table::new("id int, part int, v text, PRIMARY KEY (id, part)");
    t.load("a.csv", format!("id,part,v,at\n1,1,a,{T1}\n"));
    erase(&t, &["id=1"]).exits(2).says(&["`part` is missing"]);
    for (content, words) in [("id,part\n1,1\n2,x\n", "keys.csv, line 3"), ("id\n1\n", "part"), ("id,part\n", "no keys")]
    {
        t.sandbox.file("keys.csv", content);
        erase(&t, &["--keys", "keys.csv"]).exits(3).says(&[words]);
    }
    t.sandbox.lastword(&["erase", &t.name, "id=1", "part=1"]).exits(2).says(&["--reason"]);
    t.sandbox.lastword(&["erase", &t.name, "--list", "--json"]).ok().reports(json!({"erased": 0}));
    assert_eq!(stored_ids(&t), [1]);
}

#[test]
fn local_files_are_scrubbed_and_other_copies_are_named() {
    let t = Table::new("id int PRIMARY KEY, v text, n int");
    let first =
        format!("id,v,n,at\n1,secret,1,{T1}\n2,kept,1,{T1}\n1,secret,x,{T1}\n3,kept,x,{T1}\nx,keyless,1,{T1}\n");
    t.try_load("a.csv", &first, &["--max-rejects", "3"]).ok();
    t.try_load("b.csv", "id,v,n,at\n", &["--as-of", T2, "--sweep", "--max-deletes", "2"]).ok();
    let files = || t.sandbox.folder().join("rejects").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let count =
        |word: &str| files().map(|path| std::fs::read_to_string(path).unwrap().matches(word).count()).sum::<usize>();
    assert_eq!(count("secret"), 2);

    let swept = std::fs::File::open(files().find(|path| path.to_str().unwrap().contains("swept")).unwrap()).unwrap();
    swept.lock().unwrap();
    erase(&t, &["id=1"]).exits(4).says(&["in use"]);
    drop(swept);
    let copies = erase(&t, &["id=1"]).ok().reports(json!({"recorded": 0})).json()["copies"].to_string();
    assert_eq!([count("secret"), count("kept"), count("keyless")], [0, 2, 1]);
    assert!(copies.contains(&t.topic.name) && copies.contains("cannot be read in 1 of the lines"), "{copies}");

    t.try_load("a.csv", &first, &["--max-rejects", "3", "--allow-old"]);
    assert_eq!(count("secret"), 0);
}

#[test]
fn the_files_of_other_sources_are_scrubbed_too() {
    let t = Table::new("id int PRIMARY KEY, v text, note text");
    t.configure("sources.notes = { owns = ['note'], modified.field = 'at' }");
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    t.try_load("n.csv", format!("id,note,at\n1,swept,{T1}\n2,orphan,{T1}\n"), &["--source", "notes"]).ok();
    t.try_load("n.csv", "id,note,at\n", &["--source", "notes", "--as-of", T2, "--sweep", "--max-deletes", "1"]).ok();
    let files = || t.sandbox.folder().join("rejects").read_dir().unwrap().count();
    assert_eq!(files(), 2);
    erase(&t, &["id=1", "id=2"]).ok();
    assert_eq!(files(), 0);
}
