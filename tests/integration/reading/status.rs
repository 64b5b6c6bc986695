//! `lastword status`, the loads' summaries and their metrics.

use itertools::Itertools;

use testkit::*;

fn status(t: &Table) -> Value {
    t.sandbox.lastword(&["status", "--json"]).ok().json()["tables"][0].clone()
}

#[test]
fn it_shows_the_lag_the_loads_and_the_dead_letters_as_the_server_does() {
    let t = Table::new(ID_AND_V);
    t.sandbox.lastword(&["status"]).ok().prints(&["timestamp", "0 in topic", "loads         none"]);
    t.load("first.csv", format!("id,v,at\n1,x,{T1}\n2,x,{T1}\n"));
    t.try_load("dry.csv", format!("id,v,at\n1,x,{T1}\n"), &["--dry-run"]).ok();
    t.try_load("bad.csv", format!("id,v,at\nx,x,{T1}\n"), &[]).exits(3);
    t.topic.send([Message::json(&json!({"number": 3, "at": T1})), Message::new("{broken")]);
    t.consume();
    t.topic.send((0..3).map(|id| Message::json(&json!({"id": id, "at": T1}))));

    let shown = t.untouched_by(|| status(&t));
    assert_eq!(shown["stream"], json!({"topic": t.topic.name, "group": t.group(), "lag": 3}));
    assert_eq!(shown["dead_letters"], json!({"topic": t.dead_letters.name, "held": 2, "waiting": 2}));
    let loads = shown["loads"].as_array().unwrap().iter();
    let loads =
        loads.map(|it| json!([it["paths"][0], it["outcome"], it["counts"]["written"], it["counts"]["rejected"]]));
    assert_eq!(loads.collect_vec(), [json!(["bad.csv", "refused", 0, 1]), json!(["first.csv", "done", 2, 0])]);
    assert_eq!(t.serve(&[]).ask("GET", "/v1/status", &[], "").json()["tables"][0], shown);
    t.sandbox.lastword(&["status"]).ok().prints(&[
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
    t.configure("lease = '4s'");
    t.sandbox.lastword(&["init"]).ok();
    t.sandbox.file("slow.csv", format!("id,v\n{}", (0..2000).map(|id| format!("{id},file\n")).join("")));
    let as_of = from_now(-60)[..19].to_owned() + "Z";
    let loader = t.loader().args(&["slow.csv", "--as-of", &as_of, "--rate", "10"]).spawn();
    eventually("the load holds the stream", || status(&t)["pause"]["as_of"] == as_of);
    t.sandbox.lastword(&["status"]).ok().prints(&[&format!("load 1, as of {as_of}, holds the stream")]);
    assert!(t.serve(&[]).get("/").1.contains("holds the stream"));
    loader.kill();
    eventually("the lease expires", || status(&t)["pause"].is_null());
    assert_eq!(status(&t)["loads"][0]["outcome"], "unfinished");
}

#[test]
fn a_fault_leaves_the_rest_to_be_shown() {
    let t = Table::new(ID_AND_V);
    t.load("a.csv", format!("id,v,at\n1,x,{T1}\n"));
    t.configure(&format!("stream.topic = '{}'", t.sandbox.topic("absent").name));
    t.sandbox.lastword(&["status"]).exits(2).prints(&["1 written", "FAULT", "has no topic"]);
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
    t.sandbox.lastword(&["status"]).exits(4).prints(&["1 in topic", "FAULT"]);
}
