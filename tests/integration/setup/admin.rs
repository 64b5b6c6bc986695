//! `lastword check`, `get` and `demo`.

use testkit::*;

#[test]
fn check_passes_a_sound_set_up_before_and_after_use() {
    let t = Table::new(ID_AND_V);
    t.sandbox.lastword(&["check"]).ok().prints(&[&t.name]);
    t.load("a.csv", format!("id,v,at\n1,x,{T1}\n"));
    t.stream(&[json!({"id": 2, "v": "x", "at": T1})]);
    let outcome = t.sandbox.lastword(&["check"]).ok();
    assert!(!outcome.stdout.contains("outrank"), "{outcome}");
    assert_eq!(t.sandbox.lastword(&["check", "--json"]).ok().json()["format"], 1);
}

#[test]
fn check_reports_every_fault_in_one_run() {
    let t = Table::new(ID_AND_V);
    t.configure("columns.fone = 'phone'");
    let no_topic = Table::create(&t.sandbox, "u", ID_AND_V, 1);
    let absent_topic = t.sandbox.topic("absent").name;
    no_topic.configure(&format!("stream.topic = '{absent_topic}'"));
    let dropped = Table::create(&t.sandbox, "dropped", ID_AND_V, 1);
    t.cql("DROP TABLE dropped");
    t.sandbox.lastword(&["check"]).exits(1).prints(&["fone", &absent_topic, &dropped.name]);
}

#[test]
fn check_warns_of_rows_written_by_wall_clock() {
    let t = Table::new(ID_AND_V);
    // Like most drivers, the other client stamps a write with its clock's microsecond.
    let now = micros(&from_now(0)) + 537;
    t.cql(&format!("INSERT INTO t (id, v) VALUES (1, 'theirs') USING TIMESTAMP {now}"));
    t.sandbox.lastword(&["check"]).prints(&["outrank", "adopt"]);
    t.try_load("a.csv", format!("id,v,at\n1,ours,{T3}\n"), &[]).exits(3);
    assert_eq!(t.value("v", 1), "theirs");
}

#[test]
fn get_prints_the_mapped_columns_or_null() {
    let t = Table::new("id int PRIMARY KEY, v text, n int, legacy text");
    t.configure("columns.legacy = false");
    t.cql("INSERT INTO t (id, v, legacy) VALUES (1, 'x', 'hidden')");
    let get = |key| t.sandbox.lastword(&["get", &t.name, key]);
    assert_eq!(get("id=1").ok().json(), json!({"id": 1, "v": "x", "n": null}));
    assert_eq!(get("id=2").ok().json(), Value::Null);
    get("id=x").exits(2).says(&["`id`", "whole number"]);
    get("v=x").exits(2).says(&["id"]);
}

#[test]
fn explain_shows_the_date_rank_and_channel_of_each_cell() {
    let t = Table::new("id int PRIMARY KEY, a int, b int");
    t.load("a.csv", format!("id,a,b,at\n1,1,2,{T1}\n"));
    t.stream(&[4, 5].map(|a| json!({"id": 1, "a": a, "at": T2})));
    let explained = t.sandbox.lastword(&["get", &t.name, "id=1", "--explain"]).ok().json();
    assert_eq!(explained["format"], 1);
    assert_eq!(explained["row"], json!({"id": 1, "a": 5, "b": 2}));
    for (column, date, rank, channel) in [("a", T2, 2, "stream"), ("b", T1, 0, "batch")] {
        let cell = &explained["cells"][column];
        assert_eq!(cell["version"], micros(date) + rank, "{cell}");
        assert_eq!(micros(cell["date"].as_str().unwrap()), micros(date), "{cell}");
        assert_eq!(cell["rank"], rank, "{cell}");
        assert_eq!(cell["channel"], channel, "{cell}");
        assert_eq!(cell["ttl"], Value::Null, "{cell}");
    }
}

#[test]
fn explain_names_no_channel_where_a_rank_cannot_be_told_from_the_date() {
    let t = Table::new(ID_AND_V);
    t.configure("precision = 'us'\nttl = '1d'");
    t.stream(&[json!({"id": 1, "v": "x", "at": from_now(-3600)})]);
    let explained = t.sandbox.lastword(&["get", &t.name, "id=1", "--explain"]).ok().json();
    let cell = &explained["cells"]["v"];
    assert_eq!(cell["channel"], Value::Null, "{cell}");
    assert!((82_000..83_000).contains(&cell["ttl"].as_i64().unwrap()), "{cell}");
}

#[test]
fn the_demo_shows_what_cassandra_holds_and_can_run_again() {
    let Addresses { cassandra, kafka } = Addresses::shared();
    let reader = Cassandra::connect(&cassandra);
    let folder = tempfile::tempdir().unwrap();
    let cql = root().join("cql");
    let args = ["demo", "--cassandra", &cassandra, "--kafka", &kafka, "--cql", cql.to_str().unwrap()];
    let demo = || Program::new("lastword", folder.path()).args(&args);
    crate::promises::assert_members_kept("demo.json", &demo().args(&["--json"]).run().ok().json());
    let outcome = demo().run().ok();
    let [newest, eventual] = ["person", "person_eventual"].map(|table| {
        let rows = reader.query::<(String, i64)>(&format!("SELECT phone, WRITETIME(phone) FROM shop.{table}"));
        rows.into_iter().max_by_key(|(_, written)| *written).expect("the demo's row").0
    });
    assert_ne!(newest, eventual);
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    manual::assert_shown(manual::blocks(&readme).find(|(language, _)| *language == "text").unwrap().1, &outcome.stdout);
    // The story starts with the old number, which the eventual table ends with.
    let first_seen = |phone: &str| outcome.stdout.find(phone).expect("both numbers are shown");
    assert!(first_seen(&eventual) < first_seen(&newest), "{outcome}");
}
