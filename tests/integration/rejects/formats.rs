//! Rejects of every kind of file, and dead letters of every kind of message, are replayed.

use apache_avro::types::Value as Avro;

use super::{ANY, FORGIVE, ID_V_N, rejects};
use testkit::*;

#[test]
fn rows_of_every_format_are_replayed() {
    let t = Table::new("zone text, id int, v text, n int, PRIMARY KEY (zone, id)");
    let zstd = |text: String| zstd::encode_all(text.as_bytes(), 0).unwrap();
    let array = serde_json::to_string_pretty(&json!([{"zone": "array", "id": 1, "v": "é", "n": "x", "at": T1}]));
    for (file, content) in [
        ("a.tsv.zst", zstd(format!("zone\tid\tv\tn\tat\ntsv\t1\té\tx\t{T1}\n"))),
        ("a.json", array.unwrap().into()),
        ("zone=parquet/a.parquet", parquet_rows()),
        ("zone=avro/a.avro", avro_rows()),
    ] {
        t.try_load(file, content, &ANY).ok().counts(json!({"written": 0}));
    }
    rejects(&t, "list", &[]).ok().reports(json!({"rows": 6}));
    t.configure(FORGIVE);
    rejects(&t, "replay", &[]).ok().counts(json!({"read": 6, "written": 6}));
    assert_eq!(t.select("v, WRITETIME(v) AS at", ""), vec![json!({"v": "é", "at": micros(T1)}); 6]);
    assert_eq!(t.select("id", "WHERE zone = 'parquet'").len(), 2);
}

#[test]
fn a_setting_of_the_file_s_spelling_mends_its_rows() {
    let t = Table::new("id int PRIMARY KEY, \"größe\" decimal, v text");
    let latin = |text: String| text.chars().map(|c| c as u8).collect::<Vec<_>>();
    t.try_load("a.csv", latin(format!("id;größe;v;at\n1;1.500;é;{T1}\n")), &ANY).ok().counts(json!({"rejected": 1}));
    t.configure("batch.encoding = 'windows-1252'");
    rejects(&t, "replay", &[]).exits(1).prints(&["decimal-mark"]);
    t.configure("batch.decimal-mark = ','");
    rejects(&t, "replay", &[]).ok().counts(json!({"written": 1}));
    assert_eq!((t.value("\"größe\"", 1), t.value("v", 1)), (json!(1500), json!("é")));

    t.configure("[batch]\ndialect = 'cqlsh'\nheader = ['v', 'id', 'at']");
    t.try_load("b.csv", format!("2,a\\\"b,{T1}\r\n"), &ANY).ok().counts(json!({"rejected": 1}));
    t.configure("batch.header = ['id', 'v', 'at']");
    rejects(&t, "replay", &[]).ok().counts(json!({"written": 1}));
    assert_eq!(t.value("v", 2), "a\"b");
}

#[test]
fn an_avro_message_is_replayed_with_its_key_headers_and_timestamp() {
    let (t, registry) = (Table::new("id int PRIMARY KEY, v text, origin text"), Registry::start());
    t.sandbox.configure(&format!("kafka.registry = 'http://{}'", registry.address));
    t.configure(
        "[stream]\nformat = 'avro'\nmodified.field = '$timestamp'\ncolumns = { id = '$key', origin = '$header.app' }",
    );
    let schema = json!({"type": "record", "name": "Row", "fields": [{"name": "v", "type": "string"}]});
    let message = |schema_id: u32, key: &str, v: &str| {
        let value = Registry::frame(schema_id, &schema, Avro::Record(vec![("v".into(), v.into())]));
        Message::new(value).key(key).header("app", v).stamped(T1)
    };
    let known = registry.register("t-value", &schema, &[]);
    t.topic.send([message(known + 1, "1", "z"), message(known, "1", "a"), message(known + 1, "2", "b")]);
    t.consume().counts(json!({"written": 1, "rejected": 2}));

    registry.register("t-value", &schema, &[]);
    registry.set_down(true);
    t.untouched_by(|| rejects(&t, "replay", &[]).exits(4));
    registry.set_down(false);
    rejects(&t, "replay", &[]).ok().counts(json!({"read": 2, "written": 2}));
    assert_eq!(t.rows(), [json!({"id": 1, "v": "a", "origin": "a"}), json!({"id": 2, "v": "b", "origin": "b"})]);
    assert_eq!([1, 2].map(|id| t.value("WRITETIME(v)", id)), [micros(T1) + 2, micros(T1) + 1]);
}

#[test]
fn a_debezium_event_keeps_its_commit_time() {
    let t = Table::new(ID_V_N);
    t.configure("modified = {}\ndelete-when = {}\nstream.format = 'debezium'");
    let event = |op: &str, row: Value, committed: &str| {
        let side = if op == "d" { "before" } else { "after" };
        Message::json(&json!({"op": op, side: row, "source": {"ts_us": micros(committed)}}))
    };
    let bad = |id: i32| event("u", json!({"id": id, "v": "a", "n": "x"}), T1);
    let first = event("c", json!({"id": 1, "v": "z"}), T1);
    t.topic.send([first, bad(1), bad(2), event("d", json!({"id": 2}), T2), Message::null().key("2")]);
    t.consume().counts(json!({"rejected": 2}));
    t.configure(FORGIVE);
    rejects(&t, "replay", &[]).ok().counts(json!({"read": 2, "written": 2}));
    assert_eq!(t.rows(), [json!({"id": 1, "v": "a", "n": null})]);
    assert_eq!(t.value("WRITETIME(v)", 1), micros(T1) + 2);
}
