//! Settings, flags, JSON, routes and metrics.

use std::collections::BTreeSet;

use itertools::{Itertools, chain};

use super::{plan_of, releases, samples};
use testkit::*;

#[test]
fn every_releases_configuration_is_read() {
    for release in releases() {
        let (sandbox, Addresses { cassandra, kafka }) = (plan_of(&release), Addresses::shared());
        let config = std::fs::read_to_string(release.join("lastword.toml")).unwrap();
        sandbox.file("lastword.toml", config.replace("CASSANDRA", &cassandra).replace("KAFKA", &kafka));
        sandbox.lastword(&["plan", "graph", "night", "--view", "tables"]).ok().prints(&["shop.person"]);
        sandbox.lastword(&["plan", "graph", "--view", "tables"]).ok().prints(&["topic sessions", "shop.Offer"]);
    }
}

/// What each command and route gives, and the lines of `/metrics`.
fn outputs() -> Value {
    let t = Table::under("split-row", "v text");
    let (name, time) = (t.name.as_str(), from_now(0));
    let json = |args: &[&str]| t.sandbox.program("lastword").args(args).args(&["--json"]).run().json();
    let mut all = serde_json::Map::new();
    let mut keep = |name: &str, value: Value| all.insert(name.into(), value);
    keep("init", json(&["init"]));
    let file = format!("id,v,at\n1,a,{T1}\n2,b,{T1}\n4,c,never\n");
    keep("batch-loader", t.try_load("a.csv", file, &["--as-of", &time, "--sweep", "--max-rejects", "1"]).ok().json());
    t.topic.send([Message::json(&json!({"id": 1, "v": "new", "at": from_now(1)}))]);
    keep("stream-consumer", t.consume().json());
    keep("check", json(&["check"]));
    keep("status", json(&["status"]));
    keep("get --explain", json(&["get", name, "id=1", "--explain"]));
    keep("verify", json(&["verify", name, "a.csv", "--as-of", &time, "--whole", "--max-rejects", "1"]));
    keep("export", json(&["export", name, "--out", "out.csv"]));
    keep("init --sample", json(&["init", name, "--sample", "out.csv"]));
    keep("rejects list", json(&["rejects", "list", name]));
    keep("rejects replay", json(&["rejects", "replay", name, "--dry-run"]));

    let (consumer, server) = (t.watched_consumer(), t.serve(&[]));
    for route in ["row?id=1", "rows?id=1&limit=1&explain=true", "row?id=9"] {
        keep(&format!("GET {route}"), server.get(&format!("/v1/{name}/{route}")).1.parse().unwrap());
    }
    keep("POST rows", server.ask("POST", &format!("/v1/{name}/rows"), &[], r#"{"keys": [{"id": 1}]}"#).json());
    keep("GET status", server.get("/v1/status").1.parse().unwrap());
    t.topic.send([Message::json(&json!({"id": 3, "v": "x", "at": T1}))]);
    eventually("the consumer is at work", || t.committed() == [2] && consumer.state(&t) == "working");
    keep("metrics", json!(chain!(series(&consumer), series(&server)).collect::<BTreeSet<_>>()));

    let plan = plan_of(&releases()[0]);
    for command in [
        "check",
        "run night --dry-run",
        "run night --date 2024-03-01",
        "status",
        "graph",
        "step 1 find",
        "report",
        "export airflow --out dags",
    ] {
        let words = command.split(' ').collect_vec();
        keep(&format!("plan {command}"), plan.program("lastword").args(&["plan", "--json"]).args(&words).run().json());
    }
    keep("flags", json!(manual::flags()));
    // No name of this machine is kept.
    let text = Value::from(all).to_string().replace(&t.sandbox.keyspace, "shop");
    [&t.sandbox, &plan].iter().fold(text, |text, it| text.replace(it.folder().to_str().unwrap(), ".")).parse().unwrap()
}

/// Such as `lastword_reads_total route status table`.
fn series(program: &Process) -> Vec<String> {
    let one = |line: &str| {
        let (name, labels) = line.split_once(['{', ' ']).unwrap();
        chain!([name], labels.split(',').filter_map(|label| Some(label.split_once('=')?.0)).sorted()).join(" ")
    };
    program.get("/metrics").1.lines().filter(|line| !line.starts_with('#')).map(one).collect()
}

/// Each member of `old` that `new` lacks, or has with another type. Of names and format numbers, the values count too.
fn lost(path: &str, old: &Value, new: &Value) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let member = |(name, old)| {
                new.get(name).map_or(vec![format!("{path}/{name}")], |new| lost(&format!("{path}/{name}"), old, new))
            };
            old.iter().flat_map(member).collect()
        }
        (Value::Array(old), Value::Array(new)) if ["/metrics", "/flags"].contains(&path) => {
            old.iter().filter(|name| !new.contains(name)).map(Value::to_string).collect()
        }
        (Value::Array(old), Value::Array(new)) => {
            let nearest =
                |old| new.iter().map(|new| lost(path, old, new)).min_by_key(Vec::len).unwrap_or(vec![path.into()]);
            old.iter().flat_map(nearest).collect()
        }
        _ if std::mem::discriminant(old) == std::mem::discriminant(new)
            && (old == new || !path.ends_with("/format")) =>
        {
            Vec::new()
        }
        _ => vec![format!("{path}: {old} has become {new}")],
    }
}

/// Holds `now` to each release's sample of this name.
#[track_caller]
pub fn assert_members_kept(name: &str, now: &Value) {
    for (release, old) in samples(name, || format!("{now:#}\n")) {
        assert_eq!(lost("", &old.parse().unwrap(), now), [""; 0], "{release:?}");
    }
}

#[test]
fn every_releases_flags_members_and_metrics_are_still_there() {
    assert_members_kept("outputs.json", &outputs());
    let old = json!({"a": [{"b": 1, "format": 1}], "flags": ["x"], "c": "text"});
    assert_eq!(lost("", &old, &json!({"a": [{"format": 2}], "flags": ["y"], "c": 1, "new": 1})).len(), 4);
}
