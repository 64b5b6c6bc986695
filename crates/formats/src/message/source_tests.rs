//! What each of Debezium's connectors means by its values.

use serde_json::{Value, json};

use super::RawMessage;
use super::tests::*;
use lastword_core::model::CqlType;

/// The table, with some lines in its `stream` section.
pub(super) fn table(ty: CqlType, stream: &str) -> Fixture {
    Fixture::new(ty, &format!("[stream]\ntopic = 't'\nformat = 'debezium'\n{stream}"))
}

pub(super) fn from(connector: &str, v: Value) -> Value {
    let mut event = update(v);
    event["source"]["connector"] = connector.into();
    event
}

pub(super) fn with_schema(v: Value, event: Value) -> Value {
    json!({"schema": structure("after", structure("v", v)), "payload": event})
}

/// The record, or else why the table would stop.
pub(super) fn outcome(table: &mut Fixture, event: &Value) -> String {
    let shown = table.value(event);
    table.1.take_remarks().hazard.map_or(shown, |hazard| format!("stop: {hazard}"))
}

#[test]
fn a_negative_number_from_mysql_is_stored_only_if_its_source_has_a_sign() {
    let long = |source: Value| {
        let schema = json!({"type": "int64", "parameters": {"__debezium.source.column.type": source}});
        with_schema(schema, from("mysql", json!(-1)))
    };
    let show = |stream, event: &Value| table(CqlType::VarInt, stream).value(event);
    for unknown in [long(Value::Null), from("mariadb", json!(-1))] {
        assert_has(&show("", &unknown), "`unsigned`");
        assert_eq!(show("unsigned = []", &unknown), "1 -1");
        assert_eq!(show("unsigned = ['V']", &unknown), format!("1 {}", u64::MAX));
    }
    assert_eq!(show("", &long(json!("BIGINT UNSIGNED"))), format!("1 {}", u64::MAX));
    let narrow = with_schema(json!({"type": "int32"}), from("mysql", json!(-1)));
    for signed in [long(json!("BIGINT")), narrow, from("postgresql", json!(-1))] {
        assert_eq!(show("", &signed), "1 -1");
    }
    let delete = json!({"op": "d", "before": {"id": 1, "v": -1}, "source": from("mysql", Value::Null)["source"]});
    assert_eq!(show("", &delete), "delete 1");
}

#[test]
fn bits_are_what_their_column_takes() {
    let show = |ty, length: &str, base64| {
        let schema = json!({"type": "bytes", "name": "io.debezium.data.Bits", "parameters": {"length": length}});
        table(ty, "").value(&with_schema(schema, update(json!(base64))))
    };
    assert_eq!(show(CqlType::Blob, "20", "AQo="), r#"1 "0x000a01""#);
    assert_eq!(show(CqlType::Text, "13", "AQo="), r#"1 "0101000000001""#);
    assert_eq!(show(CqlType::Int, "12", "AQo="), "1 2561");
    assert_eq!(show(CqlType::Int, "12", ""), "1 0");
    assert_has(&show(CqlType::Text, "2147483647", "AQo="), "varying length");
}

#[test]
fn digits_that_may_be_base64_need_a_schema_or_a_setting() {
    for text in ["1234", "+123", "12e4"] {
        assert_has(&table(CqlType::Decimal, "").value(&update(json!(text))), "Base64");
        let flattened = json!({"id": 1, "v": text, "__deleted": "false"});
        assert_has(&Fixture::new(CqlType::BigInt, JSON).value(&flattened), "Base64");
    }
    let digits = update(json!("1234"));
    assert_eq!(table(CqlType::Decimal, "decimals = 'string'").value(&digits), "1 1234");
    assert_eq!(table(CqlType::Decimal, "").value(&with_schema(json!({"type": "string"}), digits)), "1 1234");
    assert_eq!(Fixture::new(CqlType::Decimal, JSON).value(&json!({"id": 1, "v": "1234"})), "1 1234");
}

#[test]
fn a_null_array_in_an_update_with_no_old_row_is_not_taken_for_a_null() {
    let null = from("postgresql", Value::Null);
    let array =
        |items: &str, event: &Value| with_schema(json!({"type": "array", "items": {"type": items}}), event.clone());
    let show = |stream, event: &Value| outcome(&mut table(list(CqlType::Int), stream), event);
    for doubtful in [null.clone(), array("int16", &null)] {
        assert_has(&show("", &doubtful), "stop: `v` is null");
        assert_eq!(show("null-arrays = 'unchanged'", &doubtful), "1 -");
        assert_eq!(show("null-arrays = 'null'", &doubtful), "1 null");
    }
    let (mut whole, mut insert) = (null.clone(), null.clone());
    (whole["before"], insert["op"]) = (json!({"id": 1, "v": [1]}), json!("c"));
    for real in [array("int32", &null), whole, insert.clone()] {
        assert_eq!(show("null-arrays = 'unchanged'", &real), "1 null");
    }
    let value = insert.to_string();
    let moved = RawMessage {
        value: Some(value.as_bytes()),
        headers: vec![("__debezium.oldkey", None)],
        ..RawMessage::default()
    };
    assert_has(&table(list(CqlType::Int), "null-arrays = 'unchanged'").show(&moved), "a new key");
}

#[test]
fn a_placeholder_is_known_under_its_own_name_and_an_insert_may_have_none() {
    let uuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
    for setting in ["placeholder = 'n/a'", "placeholder = 'hex:6e2f61'"] {
        for v in [json!("n/a"), json!("bi9h"), json!([110, 47, 97]), json!({"n/a": "n/a"}), json!([uuid])] {
            assert_eq!(table(CqlType::Text, setting).value(&update(v)), "1 -");
        }
        assert_eq!(table(CqlType::Text, setting).value(&update(json!(["a", "b", "c"]))), r#"1 "[\"a\",\"b\",\"c\"]""#);
    }
    let toasted = from("postgresql", json!("__TOASTED__"));
    assert_has(&outcome(&mut table(CqlType::Text, ""), &toasted), "set `placeholder`");
    assert_eq!(outcome(&mut table(CqlType::Text, "placeholder = 'n/a'"), &toasted), r#"1 "__TOASTED__""#);
    let mut insert = update(json!(PLACEHOLDER));
    insert["op"] = "c".into();
    assert_has(&table(CqlType::Text, "").value(&insert), "a new key");
}

#[test]
fn a_default_is_doubted_where_the_converter_sends_it_for_null() {
    let show = |stream, snapshot: Value, optional: bool, v: &str| {
        let mut event = update(json!(v));
        event["source"]["snapshot"] = snapshot;
        let schema = json!({"type": "string", "optional": optional, "default": "basic"});
        outcome(&mut table(CqlType::Text, stream), &with_schema(schema, event))
    };
    assert_has(&show("", json!("false"), true, "basic"), "replace.null.with.default=false");
    assert_eq!(show("", json!("false"), true, "gold"), r#"1 "gold""#);
    for (stream, snapshot, optional) in
        [("defaults-are-real = true", json!("false"), true), ("", Value::Null, true), ("", json!("false"), false)]
    {
        assert_eq!(show(stream, snapshot, optional, "basic"), r#"1 "basic""#);
    }
}

#[test]
fn times_outside_the_calendar_are_named_with_or_without_a_schema() {
    for (ty, name, unit, count, nearest) in [
        (CqlType::Timestamp, "MicroTimestamp", "us", i64::MAX, "9999-12-31T23:59:59.999Z"),
        (CqlType::Timestamp, "Timestamp", "ms", -9_223_372_036_832_400_000, "0001-01-01T00:00:00"),
        (CqlType::Date, "Date", "day", 2_146_033_979, "9999-12-31"),
        (CqlType::Time, "MicroTime", "us", 86_400_000_000, "23:59:59.999999999"),
    ] {
        for event in [update(json!(count)), with_schema(time(name), update(json!(count)))] {
            let settings = format!("columns.v.unit = '{unit}'");
            assert_has(&table(ty.clone(), &settings).value(&event), "\"nearest\"");
            assert_has(
                &table(ty.clone(), &format!("{settings}\ncolumns.v.on-invalid = 'nearest'")).value(&event),
                nearest,
            );
        }
    }
}

#[test]
fn an_interval_keeps_its_months_or_has_them_counted_as_hours() {
    let month = with_schema(time("MicroDuration"), update(json!(2_629_800_000_000_i64)));
    assert_has(&table(CqlType::Duration, "").value(&month), "interval.handling.mode=string");
    let mut fixed = table(CqlType::Duration, "columns.v.fixed-length = true");
    for event in [month, update(json!("1 mon")), update(json!("P0Y1M1DT-24H0M0S"))] {
        assert_eq!(fixed.value(&event), r#"1 "730h30m""#);
    }
    assert_has(&table(CqlType::Duration, "").value(&update(json!("1 day -02:00:00"))), "both signs");
}

#[test]
fn a_document_is_whole_and_its_key_is_its_id() {
    let show = |op: &str, after: Value| {
        let value = json!({"op": op, "after": after, "source": from("mongodb", Value::Null)["source"]}).to_string();
        let key = br#"{"id": "{\"$numberLong\": \"1\"}"}"#;
        let mut table = table(CqlType::Text, "");
        let shown = table.show(&RawMessage { key: Some(key), value: Some(value.as_bytes()), ..RawMessage::default() });
        table.1.take_remarks().hazard.unwrap_or(shown)
    };
    assert_eq!(show("c", json!(r#"{"_id": 1,"v": {"id": {"$numberLong": "2"}}}"#)), r#"1 "{\"id\":2}""#);
    assert_eq!(show("u", json!(r#"{"_id": 1}"#)), "1 null");
    assert_eq!(show("d", Value::Null), "delete 1");
    assert_has(&show("u", Value::Null), "capture.mode");
    assert_has(&show("c", json!("{")), "not Extended JSON");
    assert_has(&show("c", json!(r#"{"_id": 1,"id": 2}"#)), "both `_id` and `id`");
}
