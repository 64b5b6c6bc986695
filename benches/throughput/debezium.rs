//! The consumer catching up with Debezium's JSON with schemas, as its PostgreSQL connector writes that, under zstd.

use serde_json::{Value, json};

use crate::bench::{Bench, PARTITIONS, table_with};
use crate::check::{self, Version};
use crate::loads::lastword;
use crate::targets::DEBEZIUM;
use testkit::Message;
use testkit::rows::Row;

/// Events of the real connector. The schemas here are theirs, with other columns.
const REAL_EVENTS: &str = include_str!("../../examples/postgres/events.jsonl");

/// The schemas of a key and of a value.
fn schemas() -> (String, String) {
    let mut event: Value = serde_json::from_str(REAL_EVENTS.lines().next().unwrap()).unwrap();
    let columns = json!([
        {"type": "int32", "optional": false, "field": "id"},
        {"type": "string", "optional": true, "field": "name"},
        {"type": "string", "optional": true, "field": "email"},
        {"type": "string", "optional": true, "field": "phone"},
        {"type": "int64", "optional": true, "field": "balance"},
        {"type": "boolean", "optional": true, "field": "active"},
        {"type": "int64", "optional": true, "name": "io.debezium.time.MicroTimestamp", "version": 1, "field": "at"},
    ]);
    for side in event["value"]["schema"]["fields"].as_array_mut().unwrap() {
        if side["field"] == "before" || side["field"] == "after" {
            side["fields"] = columns.clone();
        }
    }
    (event["key"]["schema"].to_string(), event["value"]["schema"].to_string())
}

/// Every other event is an update. Each is committed at its row's date.
fn payload(row: &Row) -> Value {
    let Row { id, name, email, phone, balance, active, at } = row;
    let (millis, micros, lsn) = (at.timestamp_millis(), at.timestamp_micros(), 26_386_496 + 200 * i64::from(*id));
    let op = if id / PARTITIONS % 2 == 0 { "c" } else { "u" };
    let after = json!({"id": id, "name": name, "email": email, "phone": phone, "balance": balance, "active": active, "at": micros});
    let source = json!({
        "version": "3.7.1.Final", "connector": "postgresql", "name": "shop", "ts_ms": millis, "snapshot": null,
        "db": "shop", "sequence": format!("[null,\"{lsn}\"]"), "ts_us": micros, "ts_ns": micros * 1000,
        "schema": "public", "table": "customer", "txId": id, "lsn": lsn, "xmin": null, "origin": null,
        "origin_lsn": null,
    });
    json!({
        "before": null, "after": after, "source": source, "transaction": null, "op": op,
        "ts_ms": millis, "ts_us": micros, "ts_ns": micros * 1000,
    })
}

/// It has as many rows as the plain load. With fewer, joining and leaving the group would weigh on the ratio.
pub fn catch_up(bench: &Bench) {
    let (count, (key_schema, value_schema)) = (bench.rows, schemas());
    let wrap = |schema: &str, payload: Value| format!(r#"{{"schema":{schema},"payload":{payload}}}"#);
    let message = |id: i32| {
        let (key, value) = (wrap(&key_schema, json!({"id": id})), wrap(&value_schema, payload(&Row::new(id))));
        Message::new(value).key(key).partition(id % PARTITIONS)
    };
    let topic = bench.topic_filled_by("debezium", |topic| topic.compressing("zstd").send((0..count).map(message)));

    let stream = format!("stream.topic = '{}'\nstream.format = 'debezium'", topic.name);
    let t = table_with("", &format!("modified = {{}}\n{stream}"));
    bench.ledger.add_cost(DEBEZIUM, count, &lastword(&t, "stream-consumer", &["--until-caught-up"], count));
    assert_eq!(topic.committed(&t.group()).iter().sum::<i64>(), i64::from(count));
    check::rows(&t, count, Row::new, Version::Rank(1));
}
