//! JSON Schemas of what the server takes and gives.

use lastword_core::model::{Column, CqlType, Layout};
use serde_json::{Map, Value, json};

pub fn named(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

pub fn nullable(schema: Value) -> Value {
    json!({ "anyOf": [schema, plain("null")] })
}

pub fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

/// An object that has all of these members.
pub fn record<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let members: Map<_, _> = members.into_iter().map(|(name, schema)| (name.into(), schema)).collect();
    json!({ "type": "object", "required": Vec::from_iter(members.keys()), "properties": members })
}

fn plain(kind: &str) -> Value {
    json!({ "type": kind })
}

fn map(values: Value) -> Value {
    json!({ "type": "object", "additionalProperties": values })
}

/// A value as it is printed.
fn of_type(cql_type: &CqlType) -> Value {
    let integer = |bits: u32| {
        let most = i64::MAX >> (64 - bits);
        json!({ "type": "integer", "format": if bits > 32 { "int64" } else { "int32" }, "minimum": -most - 1, "maximum": most })
    };
    match cql_type {
        CqlType::TinyInt => integer(8),
        CqlType::SmallInt => integer(16),
        CqlType::Int => integer(32),
        CqlType::BigInt | CqlType::Counter => integer(64),
        CqlType::VarInt => plain("integer"),
        CqlType::Decimal => plain("number"),
        CqlType::Float | CqlType::Double => {
            json!({ "anyOf": [plain("number"), { "enum": ["NaN", "Infinity", "-Infinity"] }] })
        }
        CqlType::Boolean => plain("boolean"),
        CqlType::Uuid | CqlType::TimeUuid => json!({ "type": "string", "format": "uuid" }),
        CqlType::Blob => json!({ "type": "string", "pattern": "^0x([0-9a-f]{2})*$" }),
        // A value beyond the calendar's years is printed as a number.
        CqlType::Timestamp | CqlType::Date => json!({ "type": ["string", "integer"] }),
        CqlType::Ascii | CqlType::Text | CqlType::Inet | CqlType::Time | CqlType::Duration => plain("string"),
        CqlType::List { element, .. } | CqlType::Set { element, .. } | CqlType::Vector { element, .. } => {
            list(of_type(element))
        }
        CqlType::Map { value, .. } => map(of_type(value)),
        CqlType::Tuple(parts) => {
            json!({ "type": "array", "prefixItems": Vec::from_iter(parts.iter().map(of_type).map(nullable)) })
        }
        CqlType::Udt { fields, .. } => {
            let fields: Value = fields.iter().map(|(name, field)| (name, nullable(of_type(field)))).collect();
            json!({ "type": "object", "properties": fields })
        }
    }
}

/// A key's value as a parameter, where all but whole numbers and booleans are text.
pub fn in_url(cql_type: &CqlType) -> Value {
    let schema = of_type(cql_type);
    if matches!(schema["type"].as_str(), Some("integer" | "boolean" | "string")) { schema } else { plain("string") }
}

pub fn of_table(layout: &Layout, id: &str) -> [(String, Value); 3] {
    fn member(column: &Column) -> (&str, Value) {
        let mut schema = if column.is_key() { of_type(&column.cql_type) } else { nullable(of_type(&column.cql_type)) };
        schema["description"] = column.cql_type.to_string().into();
        (&column.name, schema)
    }
    let row = || nullable(named(&format!("{id}.Row")));
    let stored = json!({ "allOf": [record([("wins", plain("boolean")), ("row", row())]), named("Story")] });
    let explanation = record([
        ("format", plain("integer")),
        ("strategy", plain("string")),
        ("reason", plain("string")),
        ("erased", plain("boolean")),
        ("row", row()),
        ("cells", map(named("Story"))),
        ("stored", list(stored)),
    ]);
    let (key, row) = (record(layout.key().iter().map(member)), record(layout.columns.iter().map(member)));
    [("Key", key), ("Row", row), ("Explanation", explanation)].map(|(name, schema)| (format!("{id}.{name}"), schema))
}

/// Those that are the same for all tables.
pub fn shared() -> Map<String, Value> {
    let (text, count) = (|| plain("string"), || plain("integer"));
    let story = record([
        ("version", nullable(count())),
        ("date", nullable(text())),
        ("rank", nullable(count())),
        ("channel", json!({ "enum": ["batch", "stream", null] })),
        ("ttl", nullable(count())),
        ("writer", json!({ "enum": ["load", "stream", "other", "unknown", null] })),
        ("load", nullable(record([("id", text()), ("started", time()), ("paths", list(text())), ("others", count())]))),
    ]);
    let problem = record([("error", text()), ("message", text())]);
    [("Story", story), ("Status", status()), ("Problem", problem)]
        .into_iter()
        .map(|(name, schema)| (name.into(), schema))
        .collect()
}

fn time() -> Value {
    json!({ "type": "string", "format": "date-time" })
}

fn status() -> Value {
    let (text, count) = (|| plain("string"), || plain("integer"));
    let health = || json!({ "enum": ["ok", "warning", "trouble"] });
    let states = ["running", "done", "empty", "partial", "rejected", "conflicts", "refused", "failed", "killed"];
    let load = record([
        ("id", text()),
        ("started", time()),
        ("ended", nullable(time())),
        ("outcome", json!({ "enum": ["unfinished", "done", "conflicts", "refused", "failed"] })),
        ("error", nullable(text())),
        ("paths", list(text())),
        ("as_of", nullable(time())),
        ("shard", text()),
        ("counts", map(nullable(count()))),
        ("sweeps", plain("boolean")),
        ("versions", nullable(record([("start", count()), ("end", count())]))),
        ("state", json!({ "enum": states })),
        ("seen", time()),
        ("stands", plain("boolean")),
    ]);
    let stream = record([
        ("topic", text()),
        ("group", text()),
        ("lag", nullable(count())),
        ("overdue", nullable(count())),
        ("unread", nullable(list(text()))),
    ]);
    let verify = record([
        ("ended", time()),
        ("outcome", json!({ "enum": ["right", "failed", "wrong"] })),
        ("error", nullable(text())),
        ("as_of", nullable(time())),
        ("shard", text()),
        ("counts", map(count())),
    ]);
    let table = record([
        ("table", text()),
        ("health", health()),
        ("findings", list(record([("health", health()), ("code", text()), ("message", text())]))),
        ("strategy", text()),
        ("follows", nullable(text())),
        ("stream", nullable(stream)),
        ("dead_letters", nullable(record([("topic", text()), ("held", count()), ("waiting", nullable(count()))]))),
        ("pause", nullable(record([("load", count()), ("as_of", nullable(time())), ("expires", nullable(time()))]))),
        ("loads", list(load)),
        ("verify", nullable(verify)),
        ("faults", list(text())),
    ]);
    record([("format", count()), ("at", time()), ("health", health()), ("tables", list(table))])
}
