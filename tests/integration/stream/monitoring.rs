//! What the running programs tell their operator over HTTP.

use std::collections::BTreeSet;

use itertools::Itertools;

use testkit::*;

const MANUAL: &str = "docs/operate/monitoring.md";
const ALERTS: &str = "prometheus/alerts.yml";
const DASHBOARD: &str = "prometheus/grafana.json";

fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

#[test]
fn probes_and_metrics_follow_the_work() {
    let t = Table::new(ID_AND_V);
    let consumer = t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn();
    assert_eq!(consumer.get("/healthz").0, 200);
    eventually("it is ready", || consumer.get("/readyz").0 == 200);
    assert_eq!(consumer.get("/nothing").0, 404);

    let records = [
        json!({"id": 1, "v": "x", "at": from_now(-600)}),
        json!({"id": 2, "v": "x", "at": T1}),
        json!({"id": 3, "op": "D", "at": T1}),
        json!({"id": "secret", "at": T1}),
    ];
    t.topic.send(records.iter().map(Message::json));
    for (outcome, count) in [("written", 2.0), ("deleted", 1.0), ("rejected", 1.0)] {
        let labels = [("table", t.name.as_str()), ("outcome", outcome)];
        eventually(outcome, || consumer.metric("lastword_records_total", &labels) == Some(count));
    }
    eventually("there is no lag", || consumer.metric("lastword_lag_records", &[]) == Some(0.0));
    assert!(consumer.metric("lastword_write_seconds_count", &[]).unwrap() >= 1.0);
    let mut age = None;
    eventually("the age is that of the newest record", || {
        age = consumer.metric("lastword_newest_record_age_seconds", &[]);
        age.is_some_and(|age| age >= 599.0)
    });
    assert!(age.unwrap() < 900.0, "{age:?}");
    assert_eq!(consumer.metric("lastword_rank_overflows_total", &[]), Some(0.0));
    assert!(!consumer.get("/metrics").1.contains("secret"));

    eventually("a running consumer commits", || t.committed() == [4]);
    consumer.terminate().ok().counts(json!({"read": 4}));
}

#[test]
fn ranks_that_outgrow_their_tick_are_counted() {
    let t = Table::new(ID_AND_V);
    // A millisecond has room for ranks up to 999.
    t.topic.send((1..=1005).map(|n| Message::json(&json!({"id": 1, "v": n.to_string(), "at": T1}))));
    let consumer = t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn();
    eventually("the last record is stored", || t.value("v", 1) == "1005");
    eventually("six overflows are counted", || consumer.metric("lastword_rank_overflows_total", &[]) == Some(6.0));
}

#[test]
fn the_alerts_the_dashboard_and_the_manual_name_only_what_the_endpoints_have() {
    let t = Table::new(ID_AND_V);
    t.cql("CREATE TABLE by_v (v text, id int, PRIMARY KEY (v, id))");
    t.sandbox.configure(&format!("tables.'{}.by_v'.follows = '{}'", t.sandbox.keyspace, t.name));
    t.load_whole(&format!("id,v,at\n1,x,{T1}\n"), &from_now(-1), &["--verify", "--metrics-file", "night.prom"]).ok();
    let (consumer, server) = (t.watched_consumer(), t.serve(&[]));
    t.topic.send([Message::json(&json!({"id": 1, "v": "x", "at": T1}))]);
    eventually("a record is stored", || t.committed() == [1]);
    eventually("it is at work", || consumer.state(&t) == "working");
    assert_eq!(server.get(&format!("/v1/{}/row?id=1", t.name)).0, 200);
    let night = std::fs::read_to_string(t.sandbox.folder().join("night.prom")).unwrap();
    let pages = [consumer.get("/metrics").1, server.get("/metrics").1, night];
    let [streaming, serving, filed] = pages.each_ref().map(|page| {
        BTreeSet::from_iter(page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()))
    });
    let all = &(&streaming | &serving) | &filed;

    let none = BTreeSet::new();
    for (path, due) in [(ALERTS, &none), (DASHBOARD, &all), (MANUAL, &all)] {
        let text = read(path);
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        // The one other name of this form is that of a table.
        let named = words.filter(|word| word.starts_with("lastword_") && *word != "lastword_state");
        let is_live =
            |name: &&str| all.contains(name) || consumer.metric(name, &[]).or(server.metric(name, &[])).is_some();
        assert_eq!(named.clone().filter(|name| !is_live(name)).collect_vec(), [""; 0], "{path}");
        let families: BTreeSet<&str> = named.map(|name| name.trim_end_matches("_bucket")).collect();
        assert!(!families.is_empty() && families.is_superset(due), "{path} lacks {:?}", due - &families);
    }
    let dashboard: Value = serde_json::from_str(&read(DASHBOARD)).unwrap();
    for target in dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap())
    {
        let query = target["expr"].as_str().unwrap();
        let name = query.split(['(', '{']).find(|word| word.starts_with("lastword_")).unwrap();
        let sample = pages.iter().flat_map(|page| page.lines()).find(|line| line.starts_with(name)).unwrap();
        let labels = query.split("by (").skip(1).flat_map(|rest| rest.split(')').next().unwrap().split(", "));
        assert!({ labels }.all(|label| sample.contains(&format!("{label}=\""))), "{query} does not fit {sample}");
    }
    let alerts = read(ALERTS);
    let selectors = alerts.split([' ', '(', '}']).filter(|word| word.starts_with("lastword_"));
    let selectors: Vec<(&str, &str, &str)> =
        selectors.filter_map(|word| word.split(['{', '=']).collect_tuple()).collect();
    assert!(!selectors.is_empty());
    for (name, label, values) in selectors {
        for value in values.trim_matches(['~', '"']).split('|') {
            assert!(consumer.metric(name, &[(label, value)]).is_some(), "{name} has no {label} {value}");
        }
    }
}

#[test]
fn every_alert_is_shown_to_fire_and_is_in_the_manual() {
    let (alerts, cases, manual) = (read(ALERTS), read("prometheus/alerts.test.yml"), read(MANUAL));
    let names = alerts.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")).collect_vec();
    assert!(!names.is_empty());
    for name in names {
        let fires = format!("alertname: {name}\n        exp_alerts:\n");
        assert!(cases.contains(&fires) && manual.contains(&format!("`{name}`")), "{name}");
    }
}
