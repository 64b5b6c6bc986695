//! Messages in JSON, from Kafka Connect and from Debezium. The input is the settings, the value, a line break and the key.

use std::sync::{Arc, LazyLock};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::table::{NOW, Table};
use super::{choose, seed, split};
use lastword_core::mapping::Rejected;
use lastword_core::model::Record;
use lastword_formats::{RawMessage, ReadError, Schemas, TopicReader};

static TABLES: LazyLock<[Table; 3]> = LazyLock::new(|| {
    [
        "stream = { topic = 't', format = 'debezium' }\ncolumns.b = 'h.b'",
        "stream = { topic = 't', on-null = 'delete' }\nmodified.field = '$timestamp'",
        "stream.topic = 't'\ncolumns = { id = '$key.id', a = '$header.a', b = 'payload' }",
    ]
    .map(Table::new)
});

pub fn seeds() -> Vec<Vec<u8>> {
    let time = |name: &str| json!({"name": format!("io.debezium.time.{name}")});
    let fields = [
        ("d", json!({"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}), json!("BNI=")),
        ("d", json!({"name": "io.debezium.data.VariableScaleDecimal"}), json!({"scale": 1, "value": "+w=="})),
        ("t", time("MicroTimestamp"), json!(NOW)),
        ("day", time("IsoDate"), json!("2024-03-01Z")),
        ("bytes", json!({"type": "bytes"}), json!("AP8=")),
        ("l", json!({"type": "array", "items": time("Date")}), json!([19783])),
        ("m", json!({"type": "map", "keys": {}, "values": time("MicroDuration")}), json!([[1, 9e7]])),
        ("a", json!({"type": "map", "keys": {"type": "map"}, "values": time("Time")}), json!([[[["k", 1]], 5]])),
        ("h", json!({}), json!({"__debezium_unavailable_value": "__debezium_unavailable_value"})),
        ("l", json!({}), json!(b"__debezium_unavailable_value")),
    ];
    let structure = |name: &str, mut schema: Value| {
        schema["field"] = name.into();
        json!({"type": "struct", "fields": [schema]})
    };
    let mut seeds = vec![
        seed(&[0], format!("{}\n7", json!({"op": "d", "source": {"ts_us": NOW}}))),
        seed(&[0], json!(["d", {"id": 1}, null, {"ts_us": NOW}]).to_string()),
        seed(&[1], "\n{\"schema\":null,\"payload\":{\"id\":1}}"),
        seed(&[2], "{\"payload\":1}\n{\"id\":1}"),
    ];
    for (name, schema, value) in fields {
        let (schema, row) = (structure(name, schema), json!({"id": 1, name: value}));
        let event = json!({"op": "u", "after": row, "source": {"ts_ms": NOW / 1000}});
        seeds.push(seed(&[1], json!({"schema": schema, "payload": row}).to_string()));
        seeds.push(seed(&[0], json!({"schema": structure("after", schema), "payload": event}).to_string()));
    }
    seeds
}

pub fn check(mut input: &[u8]) {
    let table = choose(&mut input, &*TABLES);
    let (value, key) = split(input, b'\n');
    let answer = read(&mut reader(table, None), key, value);

    // A reader remembers names and schemas, which must change no answer.
    let mut used = reader(table, None);
    for earlier in [key, value] {
        let _ = read(&mut used, value, earlier);
    }
    assert_eq!(read(&mut used, key, value), answer);

    let Ok(Some(record)) = &answer else { return };
    table.check(record);
    let json = value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(value);
    let is_object = serde_json::from_slice::<&RawValue>(json).is_ok_and(|json| json.get().starts_with('{'));
    assert!(value.is_empty() || is_object || !json.is_ascii(), "a record was made of what is no JSON object");
}

pub(super) fn reader(table: &Table, schemas: Option<Arc<dyn Schemas>>) -> TopicReader {
    let stream = table.settings.stream.as_ref().unwrap();
    TopicReader::new(Arc::clone(&table.options.mappings.mappings()[0]), stream.format, stream.on_null, schemas)
}

/// No bytes stand for a null. The key is also a header.
pub(super) fn read(reader: &mut TopicReader, key: &[u8], value: &[u8]) -> Result<Option<Record>, Rejected> {
    let [key, value] = [key, value].map(|bytes| Some(bytes).filter(|bytes| !bytes.is_empty()));
    let message = RawMessage { key, value, headers: vec![("a", key)], timestamp: Some(NOW) };
    reader.read(&message, NOW).map_err(|unread| match unread {
        ReadError::Rejected(rejected) => rejected,
        ReadError::NoAnswer(error) => panic!("bad input must not pass for an outage: {error}"),
    })
}
