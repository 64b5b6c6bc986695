//! `lastword status`, the loads' summaries and their metrics.

use itertools::Itertools;

use testkit::*;

/// The first table's status. The exit code must agree with the verdict.
#[track_caller]
fn status(t: &Table) -> Value {
    let run = t.sandbox.lastword(&["status", "--json"]);
    let mut report = run.json();
    run.exits(i32::from(report["health"] == "trouble"));
    report["tables"][0].take()
}

/// Such as `trouble no-consumer`.
fn findings(table: &Value) -> Vec<String> {
    let name = |finding: &Value| format!("{} {}", finding["health"], finding["code"]).replace('"', "");
    table["findings"].as_array().unwrap().iter().map(name).collect()
}

fn without_stream() -> Table {
    let t = Table::new(ID_AND_V);
    t.configure("stream = {}");
    t
}

#[test]
fn it_shows_the_lag_the_loads_and_the_dead_letters_as_the_server_does() {
    let t = Table::new(ID_AND_V);
    t.sandbox.lastword(&["status"]).exits(1).prints(&["timestamp", "0 in topic", "loads         none"]);
    t.load("first.csv", format!("id,v,at\n1,x,{T1}\n2,x,{T1}\n"));
    t.try_load("dry.csv", format!("id,v,at\n1,x,{T1}\n"), &["--dry-run"]).ok();
    t.try_load("bad.csv", format!("id,v,at\nx,x,{T1}\n"), &[]).exits(3);
    t.topic.send([Message::json(&json!({"number": 3, "at": T1})), Message::new("{broken")]);
    t.consume();
    t.topic.send((0..3).map(|id| Message::json(&json!({"id": id, "at": T1}))));

    let shown = t.untouched_by(|| status(&t));
    let topic = &t.topic.name;
    assert_eq!(shown["stream"], json!({"topic": topic, "group": t.group(), "lag": 3, "overdue": 0, "unread": [topic]}));
    assert_eq!(findings(&shown), ["trouble no-consumer", "trouble load-refused", "warning dead-letters"]);
    assert_eq!(shown["dead_letters"], json!({"topic": t.dead_letters.name, "held": 2, "waiting": 2}));
    let loads = shown["loads"].as_array().unwrap().iter();
    let loads =
        loads.map(|it| json!([it["paths"][0], it["outcome"], it["counts"]["written"], it["counts"]["rejected"]]));
    assert_eq!(loads.collect_vec(), [json!(["bad.csv", "refused", 0, 1]), json!(["first.csv", "done", 2, 0])]);
    assert_eq!(t.serve(&[]).ask("GET", "/v1/status", &[], "").json()["tables"][0], shown);
    t.sandbox.lastword(&["status"]).exits(1).prints(&[
        "Trouble in 1 of 1 table",
        "3 in topic",
        "2 waiting",
        "refused",
        "--max-rejects",
        "2 read, 2 written",
    ]);

    t.configure("stream.columns.id = 'number'");
    t.sandbox.take_rejects("rejects");
    t.sandbox.lastword(&["rejects", "replay", &t.name]).exits(1);
    assert_eq!((&status(&t)["dead_letters"]["waiting"], t.committed()), (&json!(1), vec![2]));
}

#[test]
fn a_load_whose_file_never_came_is_shown() {
    let t = Table::new(ID_AND_V);
    t.load("first.csv", format!("id,v,at\n1,x,{T1}\n"));
    let missing = || t.loader().args(&["absent.csv"]).run().exits(2).says(&["absent.csv"]);
    missing();
    let load = &status(&t)["loads"][0];
    assert!(load["outcome"] == "failed" && load["error"].as_str().unwrap().contains("absent.csv"), "{load}");
    let metrics = t.serve(&[]).get("/metrics").1;
    assert!(metrics.contains(&format!(r#"lastword_load_success{{shard="0/1",table="{}"}} 0"#, t.name)), "{metrics}");

    drop(Relay::before(&t.sandbox));
    missing();
}

#[test]
fn a_pause_and_an_unfinished_load_are_shown() {
    let t = Table::under("pause", "v text");
    t.configure("lease = '12s'");
    t.sandbox.lastword(&["init"]).ok();
    t.sandbox.file("slow.csv", format!("id,v\n{}", (0..2000).map(|id| format!("{id},file\n")).join("")));
    let as_of = from_now(-60)[..19].to_owned() + "Z";
    let loader = t.loader().args(&["slow.csv", "--as-of", &as_of, "--rate", "10"]).spawn();
    eventually("the load holds the stream", || status(&t)["pause"]["as_of"] == as_of);
    t.sandbox.lastword(&["status"]).exits(1).prints(&[&format!("load 1, as of {as_of}, holds the stream")]);
    assert!(t.serve(&[]).get(&format!("/?table={}", t.name)).1.contains("holds the stream"));
    loader.kill();
    eventually("the lease expires", || status(&t)["pause"].is_null());
    assert_eq!(status(&t)["loads"][0]["outcome"], "unfinished");
}

#[test]
fn each_topic_needs_a_consumer_that_is_running() {
    let t = Table::new(ID_AND_V);
    let consumer = t.watched_consumer();
    eventually("the consumer is at work", || consumer.state(&t) == "working");
    t.sandbox.lastword(&["status"]).ok().prints(&["All is well with 1 table", "consumer      running"]);

    let other = t.sandbox.topic("other");
    other.create(1);
    t.configure(&format!("stream.topic = ['{}', '{}']", t.topic.name, other.name));
    assert_eq!(status(&t)["stream"]["unread"], json!([other.name]));

    t.configure(&format!("stream.topic = '{}'", t.topic.name));
    consumer.kill();
    eventually("the group is empty", || findings(&status(&t)) == ["trouble no-consumer"]);
}

#[test]
fn a_consumer_that_stores_nothing_is_behind() {
    let t = Table::new(ID_AND_V);
    let mut proxy = Proxy::before(&t.sandbox);
    let consumer = t.watched_consumer();
    eventually("the consumer is at work", || consumer.state(&t) == "working");
    proxy.strike("needle", 0, Mishap::OVERLOADED);
    let message = |id: i32| Message::json(&json!({"id": id, "v": "needle", "at": T1}));
    t.topic.send([message(1).stamped(&from_now(-3600)), message(2)]);
    let shown = status(&t);
    assert_eq!((&shown["stream"]["lag"], &shown["stream"]["overdue"]), (&json!(2), &json!(1)));
    assert_eq!(findings(&shown), ["trouble behind"]);
    proxy.relent();
    eventually("it has caught up", || status(&t)["health"] == "ok");
}

#[test]
fn a_failed_shard_is_trouble_until_it_is_loaded_however_many_loads_follow() {
    let t = without_stream();
    assert_eq!(findings(&status(&t)), ["warning unwritten"]);
    let load = |shard| t.try_load("a.csv", format!("id,v,at\n1,x,{T1}\n"), &["--shard", shard]).ok();
    load("1/2");
    assert_eq!(findings(&status(&t)), ["warning shards-missing"]);
    t.loader().args(&["absent.csv", "--shard", "0/2"]).run().exits(2);
    // Copies of the good load stand in for more loads than are read at first.
    let good = &status(&t)["loads"][1];
    for copy in 0..100 {
        let (mut load, id) = (good.clone(), format!("0{copy:03}"));
        (load["format"], load["id"]) = (json!(2), json!(id));
        t.cql(&format!(
            "INSERT INTO lastword_state (table_name, kind, name, body) VALUES ('t', 'load', '{id}', $${load}$$)"
        ));
    }
    let shown = status(&t);
    assert_eq!((findings(&shown), &shown["loads"][10]["shard"]), (vec!["trouble load-failed".into()], &json!("0/2")));
    t.cql("DELETE FROM lastword_state WHERE table_name = 't' AND kind = 'load' AND name < '1'");
    load("0/2");
    assert_eq!(status(&t)["health"], "ok");
}

#[test]
fn a_failed_snapshot_is_not_cleared_by_an_empty_load_a_delta_or_an_older_snapshot() {
    let t = without_stream();
    let row = format!("id,v,at\n1,x,{T1}\n");
    t.load("a.csv", &row);
    t.loader().args(&["absent.csv"]).run().exits(2);
    t.load("empty.csv", "id,v,at\n");
    assert_eq!(findings(&status(&t)), ["trouble load-failed", "warning load-empty"]);

    t.loader().args(&["absent.csv", "--as-of", T3, "--sweep", "--expect-rows", "1"]).run().exits(2);
    t.load("delta.csv", &row);
    t.try_load("older.csv", &row, &["--as-of", T2, "--sweep", "--expect-rows", "1"]).ok();
    t.try_load("part.csv", &row, &["--as-of", T3]).ok();
    assert_eq!(findings(&status(&t)), ["trouble load-failed"]);
    t.try_load("night.csv", &row, &["--as-of", T3, "--sweep", "--expect-rows", "1"]).ok();
    assert_eq!(status(&t)["health"], "ok");
}

#[test]
fn after_a_killed_load_the_followers_may_be_ahead_until_a_rebuild() {
    let t = without_stream();
    let follower = format!("{}.by_v", t.sandbox.keyspace);
    t.cql("CREATE TABLE by_v (v text, id int, PRIMARY KEY (v, id))");
    t.sandbox.configure(&format!("tables.'{follower}'.follows = '{}'", t.name));
    t.sandbox.file("slow.csv", format!("id,v,at\n{}", (0..5000).map(|id| format!("{id},x,{T1}\n")).join("")));
    // It is the keyspace's first load, and so can record itself only once it has made `lastword_state`.
    let loader = t.loader().args(&["slow.csv", "--rate", "10"]).spawn();
    eventually("the load writes", || !t.rows().is_empty());
    let of_tables = || t.sandbox.lastword(&["status", "--json"]).json()["tables"].take();
    eventually("the load is on record", || of_tables()[0]["loads"][0]["state"] == "running");
    assert_eq!(findings(&of_tables()[0]), [""; 0]);

    loader.kill();
    eventually("the load is missed", || of_tables()[0]["loads"][0]["state"] == "killed");
    assert_eq!(findings(&of_tables()[0]), ["trouble load-killed", "trouble followers-ahead"]);
    assert_eq!(findings(&of_tables()[1]), ["trouble followers-ahead"]);
    let remedy = format!("until the next load or `lastword rebuild {}`", t.name);
    t.sandbox.lastword(&["status", &t.name]).exits(1).prints(&["Its followers may be ahead of it", &remedy]);

    t.sandbox.lastword(&["rebuild", &t.name]).ok();
    assert_eq!(findings(&status(&t)), ["trouble load-killed"]);
    t.load("a.csv", format!("id,v,at\n1,x,{T2}\n"));
    t.sandbox.lastword(&["status"]).ok().prints(&["All is well with 2 tables", &format!("follows {}", t.name)]);
}

#[test]
fn a_verify_that_did_not_find_the_table_right_is_trouble() {
    let t = without_stream();
    t.load("a.csv", format!("id,v,at\n1,x,{T1}\n"));
    let save = |outcome: &str, error: Option<&str>, counts: Value| {
        let body = json!({"format": 1, "ended": from_now(0), "outcome": outcome, "error": error, "as_of": NIGHT,
            "shard": "0/1", "counts": counts});
        let row = "table_name = 't' AND kind = 'verdict' AND name = '0/1'";
        t.cql(&format!("UPDATE lastword_state SET body = $${body}$$ WHERE {row}"));
    };
    t.sandbox.lastword(&["status"]).ok().prints(&["verify        none on record"]);
    save("wrong", None, json!({"missing": 3}));
    assert_eq!(findings(&status(&t)), ["trouble verify-wrong"]);
    t.sandbox.lastword(&["status"]).prints(&["3 missing, as of 2024-03-03T02:00:00Z"]);
    let page = t.serve(&[]).get("/").1;
    assert!(page.contains("Trouble in 1 of 1 table") && page.contains("3 missing"), "{page}");
    save("failed", Some("no file"), json!({}));
    assert_eq!(findings(&status(&t)), ["trouble verify-failed"]);
    save("right", None, json!({"equal": 1}));
    t.sandbox.lastword(&["status"]).ok().prints(&["verify        right at"]);
}

#[test]
fn a_load_that_rejected_some_rows_is_a_warning() {
    let t = without_stream();
    t.try_load("a.csv", format!("id,v,at\n1,x,{T1}\n2,x,never\n"), &["--max-rejects", "1"]).ok();
    assert_eq!(findings(&status(&t)), ["warning load-partial"]);
}

#[test]
fn a_fault_leaves_the_rest_to_be_shown() {
    let t = Table::new(ID_AND_V);
    t.load("a.csv", format!("id,v,at\n1,x,{T1}\n"));
    t.configure(&format!("stream.topic = '{}'", t.sandbox.topic("absent").name));
    t.sandbox.lastword(&["status"]).exits(2).prints(&["1 written", "ERROR", "has no topic"]);
}

#[test]
fn a_load_leaves_its_metrics_however_it_ends() {
    let t = Table::new(ID_AND_V);
    let load = |id: &str, file| t.try_load("a.csv", format!("id,v,at\n{id},x,{T1}\n"), &["--metrics-file", file]);
    let filed = || std::fs::read_to_string(t.sandbox.folder().join("load.prom")).unwrap();
    let labels = format!(r#"shard="0/1",table="{}""#, t.name);
    t.untouched_by(|| load("1", "absent/load.prom").exits(2).says(&["--metrics-file"]));
    load("1", "load.prom").ok();
    assert!(filed().contains(&format!("lastword_load_success{{{labels}}} 1\n")), "{}", filed());
    assert!(filed().contains(&format!("lastword_load_rows{{outcome=\"written\",{labels}}} 1\n")), "{}", filed());
    assert!(t.serve(&[]).get("/metrics").1.contains(&filed()));

    load("x", "load.prom").exits(3);
    assert!(filed().contains(&format!("lastword_load_success{{{labels}}} 0\n")) && filed().contains("rejected"));
    t.loader().args(&["absent.csv", "--metrics-file", "load.prom"]).run().exits(2);
    assert!(filed().contains(&format!("lastword_load_success{{{labels}}} 0\n")) && !filed().contains("rejected"));
}

#[test]
fn the_stream_is_shown_although_cassandra_is_away() {
    let t = Table::new(ID_AND_V);
    t.topic.send([Message::new("{}")]);
    drop(Relay::before(&t.sandbox));
    t.sandbox.lastword(&["status"]).exits(4).prints(&["1 in topic", "ERROR"]);
}
