//! Change events that could be misread: each gives the right row, or is refused with a setting that works.

use serde_json::{Value, json};

use super::RawMessage;
use super::source_tests::{from, outcome, table, with_schema};
use super::tests::*;
use lastword_core::model::CqlType;

/// The table of a topic of plain rows, with some lines in its `stream` section.
fn flat(ty: CqlType, stream: &str) -> Fixture {
    Fixture::new(ty, &format!("modified = {{ field = 'at', unit = 'us' }}\n[stream]\ntopic = 't'\n{stream}"))
}

#[test]
fn a_flattened_delete_is_dated_by_its_commit_or_its_message_and_never_before_its_field() {
    for stream in ["", "delete-when = { field = '__deleted', equals = 'true' }"] {
        for (at, added, count, expected) in [
            (Value::Null, "other", 0, "delete 1"),
            (json!(0), "__source_ts_ms", T1 / 1000 + 2, "delete 1 +2000"),
            (json!(T1 - 9), "__source_ts_us", T1 + 3000, "delete 1 +3000"),
            (json!(0), "__source_ts_ns", (T1 + 4000) * 1000, "delete 1 +4000"),
            (json!(T1 + 9000), "__source_ts_us", T1 + 3000, "delete 1 +9000"),
        ] {
            let delete = json!({"id": 1, "at": at, "__deleted": "true", added: count});
            assert_eq!(flat(CqlType::Text, stream).value(&delete), expected, "{delete}");
        }
    }
    assert_eq!(flat(CqlType::Text, "").value(&json!({"id": 1, "at": 0, "__op": "d"})), "delete 1");
}

#[test]
fn only_the_tombstone_of_a_flattened_delete_is_skipped() {
    let mut table = flat(CqlType::Text, "");
    table.value(&json!({"id": 1, "__deleted": "true"}));
    assert_has(&table.show(&RawMessage { key: Some(b"8"), ..RawMessage::default() }), "on-null");
    assert_eq!(table.show(&RawMessage { key: Some(b"7"), ..RawMessage::default() }), "skipped");
}

#[test]
fn unsigned_lists_only_fields_of_the_mapping() {
    for (listed, hint) in [("totall", "`total`"), ("types.total", "`total`"), ("v", "mapped from `total`")] {
        let settings = format!("[stream]\ntopic = 't'\ncolumns.v = 'total'\nunsigned = ['{listed}']");
        assert_has(&Fixture::open(CqlType::VarInt, &settings, None).err().unwrap().to_string(), hint);
    }
    assert_has(&table(CqlType::Double, "").value(&from("mysql", json!(-1))), "`unsigned`");
}

#[test]
fn the_elements_of_an_array_are_checked_as_single_values_are() {
    let show = |stream, v: Value| table(list(CqlType::Decimal), stream).value(&update(v));
    assert_has(&show("", json!(["1234", "+123"])), "Base64");
    assert_eq!(show("decimals = 'string'", json!(["1234"])), "1 [1234]");
    assert_eq!(show("columns.v = { scale = 2, encoding = 'base64' }", json!(["BNI="])), "1 [12.34]");
    assert_eq!(show("", json!([{"scale": 2, "value": "BNI="}])), "1 [12.34]");

    let schema = json!({"type": "array", "items": time("MicroDuration")});
    let month = with_schema(schema, update(json!([1, 2_629_800_000_000_i64])));
    assert_has(&table(list(CqlType::Duration), "").value(&month), "interval.handling.mode=string");
    assert_has(&table(list(CqlType::Duration), "columns.v.fixed-length = true").value(&month), "730h30m");
}

#[test]
fn an_array_of_several_dimensions_is_rejected_and_not_stored_as_javas_names_for_its_rows() {
    for name in ["[Ljava.lang.String;@49f01ccc", "[[Ljava.util.UUID;@7db9c16c", "[[B@1b6d3586"] {
        let event = update(json!([name, name]));
        let typed = with_schema(json!({"type": "array", "items": {"type": "string"}}), event.clone());
        for event in [event, typed] {
            assert_has(&table(list(CqlType::Text), "").value(&event), "several dimensions");
        }
    }
    assert_eq!(table(list(CqlType::Text), "").value(&update(json!(["[Lost;@home"]))), r#"1 ["[Lost;@home"]"#);
}

#[test]
fn an_unchanged_vector_in_a_text_column_is_kept() {
    let (unchanged, null) = ("null-arrays = 'unchanged'", from("postgresql", Value::Null));
    for name in ["DoubleVector", "SparseVector", "vector.SparseDoubleVector"] {
        let event = with_schema(json!({"name": format!("io.debezium.data.{name}")}), null.clone());
        assert_eq!(outcome(&mut table(CqlType::Text, unchanged), &event), "1 -");
    }
    let vector = from("postgresql", json!([0.5]));
    assert_has(&outcome(&mut table(CqlType::Text, unchanged), &vector), "as-json = true");
    let mut declared = table(CqlType::Text, &format!("{unchanged}\ncolumns.v.as-json = true"));
    assert_eq!(outcome(&mut declared, &vector), r#"1 "[0.5]""#);
    assert_eq!(outcome(&mut declared, &null), "1 -");
    assert_eq!(outcome(&mut table(CqlType::Text, unchanged), &null), "1 null");
}

#[test]
fn a_placeholder_in_an_unused_field_shows_that_a_flattened_row_is_partial() {
    let show =
        |notes| outcome(&mut flat(list(CqlType::Double), ""), &json!({"id": 1, "at": T1, "v": null, "n": notes}));
    assert_has(&show(PLACEHOLDER), "stop: `v` is null");
    assert_eq!(show("short"), "1 null");
}

#[test]
fn any_added_field_is_a_sign_of_debezium() {
    for (name, value) in [("__op", json!("u")), ("__source_ts_ms", json!(1))] {
        assert_has(&flat(CqlType::Decimal, "").value(&json!({"id": 1, "at": T1, "v": "1234", name: value})), "Base64");
    }
}

#[test]
fn an_envelope_is_not_taken_for_an_empty_row() {
    let show = |columns| Fixture::new(CqlType::Int, &format!("{JSON}{columns}")).value(&update(json!(5)));
    assert_has(&show("columns.id = '$key'"), "format = \"debezium\"");
    assert_eq!(show("columns = { id = '$key', v = 'after.v' }"), "7 5");
}

#[test]
fn the_delete_before_a_new_key_shows_whether_rows_are_whole() {
    let fields = json!([
        {"field": "v", "type": "array", "items": {"type": "double"}},
        {"field": "name", "type": "string", "default": "new"}
    ]);
    let schema = structure("after", json!({"type": "struct", "fields": fields}));
    for (name, is_whole) in [(json!("Ada"), true), (json!("new"), false), (Value::Null, false)] {
        let mut table = table(list(CqlType::Double), "");
        for (op, side) in [("d", "before"), ("c", "after")] {
            let row = json!({"id": 1, "v": null, "name": name});
            let event = json!({"op": op, side: row, "source": {"connector": "postgresql", "ts_us": T1}});
            let value = json!({"schema": schema, "payload": event}).to_string();
            let headers = if op == "c" { vec![("__debezium.oldkey", None)] } else { Vec::new() };
            table.show(&RawMessage {
                key: Some(br#"{"id":1}"#),
                value: Some(value.as_bytes()),
                headers,
                timestamp: None,
            });
        }
        assert_eq!(table.1.take_remarks().hazard.is_none(), is_whole, "{name}");
    }
}

#[test]
fn a_legacy_uuid_needs_its_byte_order_stated() {
    let event = update(json!({"$binary": {"base64": "AAECAwQFBgcICQoLDA0ODw==", "subType": "03"}}));
    assert_has(&table(CqlType::Uuid, "").value(&event), "byte order");
    assert_has(
        &table(CqlType::Uuid, "columns.v.encoding = 'hex'").value(&event),
        "00010203-0405-0607-0809-0a0b0c0d0e0f",
    );
    assert_eq!(table(CqlType::Blob, "").value(&event), r#"1 "0x000102030405060708090a0b0c0d0e0f""#);
}

#[test]
fn advice_names_a_setting_that_works() {
    assert_has(&table(CqlType::Duration, "").value(&update(json!(3_600_000_000_i64))), "converter's schemas");
    let event = update(json!({"$timestamp": {"t": T1 / 1_000_000, "i": 1}}));
    assert_has(&table(CqlType::Timestamp, "").value(&event), "`FIELD.$timestamp.t`");
    let advised = "columns.v = { field = 'v.$timestamp.t', unit = 's' }";
    assert_has(&table(CqlType::Timestamp, advised).value(&event), "2024-03-01T10:00:00");
}
