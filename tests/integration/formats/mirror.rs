//! A real PostgreSQL export and its real Debezium stream give the rows that PostgreSQL ended with.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use serde_json::value::RawValue;

use testkit::*;

fn example(name: &str) -> String {
    std::fs::read_to_string(root().join("examples/postgres").join(name)).unwrap()
}

fn table() -> Table {
    let cql = std::fs::read_to_string(root().join("cql/mirror.cql")).unwrap();
    let t = Table::define(&Sandbox::new(), "customer", &cql[cql.find('(').unwrap()..], 3);
    let mut settings: toml::Table = example("table.toml").parse().unwrap();
    let settings = &mut settings["tables"]["shop.customer"];
    settings["stream"]["topic"] = t.topic.name.as_str().into();
    t.configure("modified = {}\ndelete-when = {}");
    t.configure(&settings.as_table().unwrap().to_string());
    t
}

fn load(t: &Table) {
    let time = example("night-time.txt");
    let snapshot = ["--as-of", time.trim(), "--sweep", "--expect-rows", "27"];
    t.try_load("night.csv", example("night.csv"), &snapshot).ok().counts(json!({"read": 27, "conflict": 0}));
}

/// Sends the part of each key and value that a JSON pointer names.
fn stream(t: &Table, part: &str) {
    let events = example("events.jsonl");
    t.topic.send(events.lines().map(|line| {
        let event: Value = serde_json::from_str(line).unwrap();
        let message = if event["value"].is_null() {
            Message::null()
        } else {
            Message::json(event["value"].pointer(part).unwrap())
        };
        let partition = event["key"]["payload"]["id"].as_i64().unwrap() % 3;
        message.key(event["key"].pointer(part).unwrap().to_string()).partition(partition as i32)
    }));
    t.consume().counts(json!({"read": 66, "written": 52, "deleted": 7, "skipped": 7}));
}

/// Cassandra keeps milliseconds, and no null in a list. Decimals are compared by value.
#[track_caller]
fn assert_truth(t: &Table) {
    let decimal = |digits: &str| Value::from(digits.parse::<BigDecimal>().unwrap().normalized().to_string());
    let truth: Vec<BTreeMap<String, Value>> = serde_json::from_str(&example("truth.json")).unwrap();
    assert_eq!(t.rows().len(), truth.len());
    for row in truth {
        let cql = format!("SELECT JSON * FROM {} WHERE id = {}", t.name, row["id"]);
        let [(stored,)] = &t.sandbox.cassandra.query::<(String,)>(&cql)[..] else { panic!("no row: {cql}") };
        let stored: BTreeMap<String, &RawValue> = serde_json::from_str(stored).unwrap();
        assert!(stored.keys().eq(row.keys()));
        for (column, truth) in &row {
            let found = stored[column].get();
            let parsed = || serde_json::from_str::<Value>(found).unwrap();
            let (found, expected) = match (column.as_str(), truth) {
                ("balance" | "ratio", Value::String(digits)) => (decimal(found), decimal(digits)),
                ("avatar", Value::String(hex)) => (parsed(), format!("0x{hex}").into()),
                ("seen" | "updated_at", Value::String(time)) => {
                    (parsed(), format!("{}Z", time[..23].replace('T', " ")).into())
                }
                ("tags", Value::Array(tags)) => (parsed(), tags.iter().filter(|tag| !tag.is_null()).cloned().collect()),
                _ => (parsed(), truth.clone()),
            };
            assert_eq!(found, expected, "{column} of row {}", row["id"]);
        }
    }
}

#[test]
fn the_export_and_then_the_stream() {
    let t = table();
    load(&t);
    stream(&t, "");
    assert_truth(&t);
    // Only the topic can explain that customer 17 is gone.
    let verifier = t.verifier("night.csv", example("night-time.txt").trim());
    verifier.args(&["--whole", "--json"]).run().ok().reports(json!({"different": 0, "missing": 0, "extra": 0}));
}

#[test]
fn the_stream_and_then_the_export() {
    let t = table();
    stream(&t, "");
    assert_truth(&t);
    load(&t);
    assert_truth(&t);
}

#[test]
fn the_stream_without_its_schemas() {
    let t = table();
    t.configure(
        "[stream.columns]
        balance = { scale = 2, encoding = 'base64' }
        born = { unit = 'day' }
        avatar = { encoding = 'base64' }
        seen = { unit = 'us', zoneless = true }",
    );
    stream(&t, "/payload");
    assert_truth(&t);
}
