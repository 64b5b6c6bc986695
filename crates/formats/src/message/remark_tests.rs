//! What messages say beside their records.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use lastword_core::config::TableSettings;
use lastword_core::config::{MessageFormat, OnNull};
use lastword_core::mapping::Mapping;
use lastword_core::mapping::Requirements;
use lastword_core::model::{Cell, Channel, Column, ColumnKind, CqlType, Layout, OwnColumns, Record};

/// 2024-03-01T10:00:00Z.
const T1: i64 = 1_709_287_200_000_000;
const SECOND: i64 = 1_000_000;
const DEBEZIUM: &str = "stream = { topic = 't', format = 'debezium' }";
const NEVER_CHANGES: &str = "stream = { topic = 't', format = 'debezium', key-never-changes = true }";

/// Of the table `(customer int, id int, v text, PRIMARY KEY (customer, id))`.
fn mapping(settings: &TableSettings, whole_rows: bool) -> Mapping {
    let column = |name: &str, cql_type, kind| Column { name: name.into(), cql_type, kind };
    let columns = vec![
        column("customer", CqlType::Int, ColumnKind::Partition),
        column("id", CqlType::Int, ColumnKind::Partition),
        column("v", CqlType::Text, ColumnKind::Regular),
    ];
    let layout = Arc::new(Layout::new("a.b".parse().unwrap(), columns, OwnColumns::default()));
    Mapping::new(layout, settings, Channel::Stream, Requirements { dates: true, whole_rows }).unwrap()
}

fn reader_with(settings: &str, schemas: Option<Arc<dyn Schemas>>) -> TopicReader {
    let settings: TableSettings = toml::from_str(settings).unwrap();
    let stream = settings.stream.as_ref().unwrap();
    TopicReader::new(Arc::new(mapping(&settings, false)), stream.format, stream.on_null, schemas)
}

fn reader(settings: &str) -> TopicReader {
    reader_with(settings, None)
}

fn read(reader: &mut TopicReader, key: Option<&[u8]>, value: Option<&[u8]>) -> (Option<Record>, Remarks) {
    let record = reader.read(&RawMessage { key, value, timestamp: Some(T1), ..RawMessage::default() }, T1 + SECOND);
    (record.ok().flatten(), reader.take_remarks())
}

fn row(customer: Value, v: Value) -> Value {
    json!({"id": 5, "customer": customer, "v": v})
}

fn event(op: &str, before: Value, customer: i32) -> Value {
    let after = if op == "d" { Value::Null } else { row(json!(customer), json!("x")) };
    json!({"op": op, "before": before, "after": after, "source": {"connector": "postgresql", "ts_us": T1}})
}

fn show(remarks: Remarks) -> String {
    let number = |cell: Cell<'_>| i32::from_be_bytes(cell.value().unwrap().try_into().unwrap());
    match (remarks.old_key, remarks.hazard) {
        (None, None) => "nothing".into(),
        (Some(key), None) => format!("left {:?}", key.iter().map(number).collect::<Vec<_>>()),
        (None, Some(hazard)) if hazard.contains("`customer`") && hazard.contains("REPLICA IDENTITY") => "hazard".into(),
        other => format!("{other:?}"),
    }
}

fn outcome_by(reader: &mut TopicReader, key: &Value, event: &Value) -> String {
    let key = (!key.is_null()).then(|| key.to_string());
    show(read(reader, key.as_ref().map(String::as_bytes), Some(event.to_string().as_bytes())).1)
}

fn outcome(reader: &mut TopicReader, event: &Value) -> String {
    outcome_by(reader, &json!({"id": 5}), event)
}

#[test]
fn a_dates_resolution_follows_its_spelling() {
    for (modified, at, expected) in [
        ("field = 'at'", json!("2024-03-01T10:00:00Z"), 0),
        ("field = 'at', unit = 's'", json!(T1 / SECOND), SECOND),
        ("field = 'at', unit = 's'", json!("1709287200.25"), 0),
        ("field = 'at', unit = 's'", json!("2024-03-01T10:00:00Z"), 0),
        ("field = 'at', unit = 'ms'", json!(T1 / 1000), 1_000),
        ("field = 'at', unit = 'us'", json!(T1), 0),
        ("field = 'at', format = '%FT%TZ'", json!("2024-03-01T10:00:00Z"), SECOND),
        ("field = 'at', format = '%s'", json!(T1 / SECOND), SECOND),
        ("field = 'at', format = '%F %RZ'", json!("2024-03-01 10:00Z"), 60 * SECOND),
        ("field = 'at', format = '%F %T%.fZ'", json!("2024-03-01 10:00:00.5Z"), 0),
        ("field = 'at', format = '%F %T%3fZ'", json!("2024-03-01 10:00:00500Z"), 0),
        ("field = '$timestamp'", Value::Null, 1_000),
    ] {
        let mut reader = reader(&format!("modified = {{ {modified} }}\nstream.topic = 't'"));
        let value = json!({"id": 5, "customer": 7, "at": at}).to_string();
        let (record, remarks) = read(&mut reader, None, Some(value.as_bytes()));
        assert_eq!((record.is_some(), remarks.resolution), (true, expected), "{modified}: {at}");
    }
    let mut reader = reader("modified.field = 'at'\nstream = { topic = 't', on-null = 'delete' }");
    assert_eq!(read(&mut reader, Some(br#"{"id":5,"customer":7}"#), None).1.resolution, 1_000);
    assert_eq!(read(&mut reader, None, Some(b"broken")).1.resolution, 0);
}

#[test]
fn a_commit_times_resolution_follows_its_connector() {
    for (source, expected) in [
        (json!({"connector": "postgresql", "ts_us": T1}), 0),
        (json!({"connector": "postgresql", "ts_ms": T1 / 1000}), 1_000),
        (json!({"connector": "mariadb", "ts_us": T1}), SECOND),
        (json!({"connector": "mysql", "ts_ms": T1 / 1000}), SECOND),
        (json!({"connector": "mysql", "ts_us": T1 + 7}), 0),
        (json!({"connector": 3, "ts_us": T1}), 0),
    ] {
        // The event is remarked on though its value is rejected.
        let event = json!({"op": "c", "after": row(json!("many"), json!("x")), "source": source}).to_string();
        assert_eq!(read(&mut reader(DEBEZIUM), None, Some(event.as_bytes())).1.resolution, expected, "{source}");
    }
}

#[test]
fn an_update_names_the_row_that_it_leaves_or_is_a_hazard() {
    for (before, by_default, if_key_never_changes) in [
        (row(json!(7), json!("x")), "left [7, 5]", "left [7, 5]"),
        (row(json!(0), json!("x")), "left [0, 5]", "left [0, 5]"),
        (row(json!(8), json!("y")), "nothing", "nothing"),
        // A row with no customer was never stored.
        (row(Value::Null, json!("x")), "nothing", "nothing"),
        (Value::Null, "hazard", "nothing"),
        (json!({"id": 5}), "hazard", "nothing"),
        (row(json!(0), Value::Null), "hazard", "nothing"),
    ] {
        let update = event("u", before, 8);
        assert_eq!(outcome(&mut reader(DEBEZIUM), &update), by_default, "{update}");
        assert_eq!(outcome(&mut reader(NEVER_CHANGES), &update), if_key_never_changes, "{update}");
    }
}

#[test]
fn a_delete_with_made_up_values_is_a_hazard_whatever_the_setting() {
    let delete = |customer: Value, v: Value| event("d", row(customer, v), 0);
    let mut reader = reader(NEVER_CHANGES);
    assert_eq!(outcome(&mut reader, &delete(json!(7), Value::Null)), "nothing");
    for made_up in [delete(json!(0), Value::Null), delete(Value::Null, json!("")), event("d", Value::Null, 0)] {
        assert_eq!(outcome(&mut reader, &made_up), "hazard", "{made_up}");
    }
    // With no schema, `new` may be a default. An update shows whether the source sends old rows.
    assert_eq!(outcome(&mut reader, &delete(json!(0), json!("new"))), "hazard");
    outcome(&mut reader, &event("u", row(json!(8), json!("y")), 8));
    assert_eq!(outcome(&mut reader, &delete(json!(0), json!("new"))), "nothing");
    outcome(&mut reader, &event("u", Value::Null, 8));
    assert_eq!(outcome(&mut reader, &delete(json!(7), Value::Null)), "hazard");

    let mut from_mysql = delete(json!(0), Value::Null);
    from_mysql["source"]["connector"] = "mysql".into();
    assert_eq!(outcome(&mut reader, &from_mysql), "nothing");
}

#[test]
fn a_schema_tells_a_default_from_a_value() {
    let fields = json!([{"field": "id"}, {"field": "customer", "default": 1}, {"field": "v", "default": "new"}]);
    let schema = json!({"type": "struct", "fields": [{"field": "before", "type": "struct", "fields": fields}]});
    for (customer, v, expected) in [
        (1, "new", "hazard"),
        (0, "new", "hazard"),
        (7, "new", "nothing"),
        (1, "old", "nothing"),
        (0, "old", "nothing"),
    ] {
        let delete = json!({"schema": schema, "payload": event("d", row(json!(customer), json!(v)), 0)});
        assert_eq!(outcome(&mut reader(DEBEZIUM), &delete), expected, "{customer} {v}");
    }
}

#[test]
fn so_does_an_avro_schema() {
    let fields = json!([{"name": "id", "type": "int"}, {"name": "customer", "type": "int", "default": 1}]);
    let before = json!({"name": "before", "type": ["null", {"type": "record", "name": "Value", "fields": fields}]});
    let schema = json!({"type": "record", "name": "Envelope", "fields": [before, {"name": "op", "type": "string"}]});
    let schemas: Arc<dyn Schemas> = Arc::new(Arc::new(Registered::parse(&schema.to_string(), &[]).unwrap()));
    for (customer, expected) in [(1, "hazard"), (7, "nothing")] {
        // Avro doubles a small number: the union's second branch, the id 5, the customer, and the text `d`.
        let delete = [0, 0, 0, 0, 1, 2, 10, 2 * customer, 2, b'd'];
        let mut reader = reader_with(DEBEZIUM, Some(Arc::clone(&schemas)));
        assert_eq!(show(read(&mut reader, Some(br#"{"id":5}"#), Some(&delete)).1), expected);
    }
}

#[test]
fn the_zero_of_each_type_is_blank() {
    let zeros = json!([
        null, false, 0, 0.0, "", "0.00", "0x", "AA==", "{}", [], "1970-01-01", "1970-01-01T00:00:00.000000Z",
        "00:00:00Z", "P0Y0M0DT0H0M0S", "00000000-0000-0000-0000-000000000000", {"scale": 0, "value": "AA=="}
    ]);
    let values = json!([true, 1, "x", "T", "0.01", "1970-01-02", "1970-01-01T00:00:01Z", [1], {"a": "b"}]);
    zeros.as_array().unwrap().iter().for_each(|zero| assert!(blanks::is_blank(zero), "{zero}"));
    values.as_array().unwrap().iter().for_each(|value| assert!(!blanks::is_blank(value), "{value}"));
}

#[test]
fn the_sources_key_is_read_from_each_message() {
    let wrapped = |key: Value| {
        let fields: Vec<_> = key.as_object().unwrap().keys().map(|name| json!({"field": name})).collect();
        format!(r#"{{"schema":{},"payload":{key}}}"#, json!({"type": "struct", "fields": fields}))
    };
    let (narrow, whole) = (json!({"id": 5}), json!({"id": 5, "Customer": 8}));
    let (mut reader, update) = (reader(DEBEZIUM), event("u", Value::Null, 8));
    for (key, expected) in [(&whole, "nothing"), (&whole, "nothing"), (&narrow, "hazard"), (&whole, "nothing")] {
        assert_eq!(outcome_by(&mut reader, key, &update), expected, "{key}");
    }
    for (key, expected) in [(&narrow, "hazard"), (&narrow, "hazard"), (&whole, "nothing"), (&narrow, "hazard")] {
        let remarks = read(&mut reader, Some(wrapped(key.clone()).as_bytes()), Some(update.to_string().as_bytes())).1;
        assert_eq!(show(remarks), expected, "{key}");
    }
    assert_eq!(outcome_by(&mut reader, &json!(5), &update), "hazard");
    // A source with no key sends whole old rows, or no updates.
    assert_eq!(outcome_by(&mut reader, &Value::Null, &event("u", row(json!(7), Value::Null), 8)), "left [7, 5]");
    // The name of the source's database is the same before and after.
    let mut reader = self::reader(&format!("{DEBEZIUM}\ncolumns.customer = '$source.db'"));
    assert_eq!(outcome(&mut reader, &update), "nothing");
}

#[test]
fn an_optional_column_is_left_alone_until_its_field_comes() {
    for (absent, whole_rows) in [("keep", true), ("null", false)] {
        let settings = toml::from_str(&format!("absent = '{absent}'\nmodified.field = '$timestamp'")).unwrap();
        let mapping = Arc::new(mapping(&settings, whole_rows).with_optional(&["v".into()]));
        let mut reader = TopicReader::new(mapping, MessageFormat::Json, OnNull::Reject, None);
        for (v, expected) in [("", Cell::Unset), (r#","v":null"#, Cell::Null), (r#","v":"x""#, Cell::Value(b"x"))] {
            let record = read(&mut reader, None, Some(format!(r#"{{"id":5,"customer":7{v}}}"#).as_bytes())).0.unwrap();
            assert_eq!(record.cells.iter().last(), Some(expected));
        }
    }
}

#[test]
fn a_field_that_feeds_no_column_is_noticed_even_if_it_has_another_use() {
    for field in ["new", "gone"] {
        let settings =
            format!("{DEBEZIUM}\ncolumns.v = '$source.lsn'\ndelete-when = {{ field = 'gone', equals = 'y' }}");
        let mut reader = reader(&settings);
        let mut event = json!({"op": "c", "after": {"id": 5, "customer": 7}, "source": {"ts_us": T1, "lsn": 1}});
        outcome(&mut reader, &event);
        assert!(!reader.mapping.has_unused_fields());
        event["after"][field] = "n".into();
        outcome(&mut reader, &event);
        assert!(reader.mapping.has_unused_fields());
    }
}
