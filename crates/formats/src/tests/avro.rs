//! Avro values and container files.

use apache_avro::types::Value;
use apache_avro::{Codec, Decimal, Schema, Writer};
use serde_json::json;

use super::*;
use crate::avro::{AvroSchema, to_json};

pub fn container(schema: &serde_json::Value, codec: &str, rows: impl IntoIterator<Item = Value>) -> Vec<u8> {
    let schema = Schema::parse(schema.clone()).unwrap();
    let mut writer = Writer::with_codec(&schema, Vec::new(), codec.parse::<Codec>().unwrap()).unwrap();
    for row in rows {
        writer.unvalidated_append_value_ref(&row).unwrap();
        writer.flush().unwrap();
    }
    writer.into_inner().unwrap()
}

pub fn record<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Record(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// Three people, in a block each.
fn people(codec: &str) -> Vec<u8> {
    let fields = json!([{"name": "id", "type": "long"}, {"name": "fullName", "type": "string"}]);
    let rows = [1, 1 << 40, 3].map(|id: i64| record([("id", id.into()), ("fullName", "Zoë".into())]));
    container(&json!({"type": "record", "name": "p", "fields": fields}), codec, rows)
}

#[test]
fn avro_is_read_in_every_codec_with_its_folders() {
    for codec in ["null", "deflate", "snappy", "zstandard"] {
        let rows = Fixture::new("").file("phone=%2B1/a.avro", &people(codec)).unwrap();
        assert_eq!([&rows[0], &rows[2]], ["1 \"Zoë\" \"+1\"", "3 \"Zoë\" \"+1\""]);
        assert_has(&rows[1], &["a.avro, row 2", "does not fit int", r#"{"id":1099511627776,"fullName":"Zoë","#]);
    }
}

#[test]
fn avro_that_is_cut_short_is_refused_unless_a_block_ends_there() {
    let (table, whole) = (Fixture::new(""), people("deflate"));
    let marker = &whole[whole.len() - 16..];
    for length in 0..whole.len() {
        match table.file("a.avro", &whole[..length]) {
            Ok(_) => assert!(whole[..length].ends_with(marker), "{length}"),
            Err(error) => assert!(error.kind() == Kind::Refused && error.message().contains("a.avro"), "{error}"),
        }
    }
    assert!(table.file("a.avro", &[&whole[..], b"\x80"].concat()).is_err());
}

#[test]
fn an_empty_avro_block_is_not_the_end() {
    let whole = people("null");
    let marker = &whole[whole.len() - 16..];
    let (header, blocks) = whole.split_at(memchr::memmem::find(&whole, marker).unwrap() + 16);
    assert_eq!(Fixture::new("").file("a.avro", &[header, &[0, 0], marker, blocks].concat()).unwrap().len(), 3);
}

#[test]
fn damaged_avro_is_refused_by_name() {
    Fixture::new("").survives_damage("a.avro", &people("null"));
}

#[test]
fn avro_nesting_has_a_limit() {
    let fields = json!([{"name": "id", "type": "int"}, {"name": "next", "type": ["null", "p"]}]);
    let schema = json!({"type": "record", "name": "p", "fields": fields});
    let chain = |links: usize| {
        let mut bytes = container(&schema, "null", []);
        let marker = bytes[bytes.len() - 16..].to_vec();
        // A block of one record, with its length in two bytes.
        let data = [[2, 2].repeat(links), vec![2, 0]].concat();
        bytes.extend([2, (data.len() << 1) as u8 | 0x80, (data.len() >> 6) as u8]);
        Fixture::new("").file("a.avro", &[bytes, data, marker].concat())
    };
    assert_eq!(chain(12).unwrap(), ["1 - -"]);
    assert_has(&chain(4000).unwrap_err().to_string(), &["a.avro", "40 levels"]);
}

#[test]
fn a_named_avro_type_keeps_its_scale_and_connect_name_wherever_it_is_used() {
    let money = |namespace: &str, scale| {
        json!({"type": "fixed", "name": "money", "namespace": namespace, "size": 2,
               "logicalType": "decimal", "precision": 4, "scale": scale})
    };
    let schema = json!({"type": "record", "name": "a.r", "fields": [
        {"name": "w", "type": money("a", 2)},
        {"name": "x", "type": money("b", 3)},
        {"name": "y", "type": {"type": "array", "items": ["null", "money", "b.money"]}},
        {"name": "z", "type": ["null", {"type": "int", "connect.name": "day"}]},
    ]});
    let amount = || Value::Decimal(Decimal::new([0xfb, 0x2e]).unwrap());
    let both = Value::Array([1, 2].map(|branch| Value::Union(branch, amount().into())).into());
    let value = record([("w", amount()), ("x", amount()), ("y", both), ("z", Value::Union(1, Value::Int(7).into()))]);
    let hook = |name: &str, value: &Value, out: &mut String| {
        out.push_str(&format!("\"{name} {value:?}\""));
        true
    };
    let mut text = String::new();
    to_json(&value, &AvroSchema::parse(&schema.to_string()).unwrap(), &hook, &mut text);
    assert_eq!(text, r#"{"w":-12.34,"x":-1.234,"y":[-12.34,-1.234],"z":"day Int(7)"}"#);
}

/// Rows `(id, v)` that are written with the type `plain`, in a file whose header says `declared`.
fn declared_as(declared: serde_json::Value, plain: serde_json::Value, values: Vec<Value>) -> Vec<u8> {
    let schema = |ty| {
        let fields = json!([{"name": "id", "type": "int"}, {"name": "v", "type": ty}]);
        json!({"type": "record", "name": "p", "fields": fields})
    };
    let file = container(&schema(plain), "null", values.into_iter().map(|v| record([("id", 1.into()), ("v", v)])));
    let blocks = memchr::memmem::find(&file, &file[file.len() - 16..]).unwrap();
    let text = schema(declared).to_string();
    let length = [(text.len() << 1) as u8 | 0x80, (text.len() >> 6) as u8];
    [&b"Obj\x01\x02\x16avro.schema"[..], &length, text.as_bytes(), &[0], &file[blocks..]].concat()
}

#[test]
fn an_invalid_avro_uuid_costs_only_its_row() {
    const UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
    let values = vec!["n/a".into(), "x".repeat(99).into(), UUID.into()];
    let file = declared_as(json!({"type": "string", "logicalType": "uuid"}), json!("string"), values);
    let rows = table_of(CqlType::Uuid, "").file("a.avro", &file).unwrap();
    assert_has(&rows[0], &["row 1", "`n/a` is not a UUID"]);
    assert_has(&rows[1], &["row 2", "is not a UUID"]);
    assert_eq!(rows[2], format!("1 \"{UUID}\""));
}

#[test]
fn an_avro_decimal_keeps_a_scale_that_stands_around_its_type() {
    let fixed = json!({"type": "fixed", "name": "money", "size": 2});
    let digits = vec![0xfb, 0x2e];
    for (plain, value) in [(fixed, Value::Fixed(2, digits.clone())), (json!({"type": "bytes"}), Value::Bytes(digits))] {
        let declared = json!({"type": plain, "logicalType": "decimal", "precision": 4, "scale": 2});
        let file = declared_as(declared, plain, vec![value]);
        assert_eq!(table_of(CqlType::Decimal, "").file("a.avro", &file).unwrap(), ["1 -12.34"]);
    }
}

#[test]
fn an_avro_decimal_keeps_its_scale_whatever_the_types_around_it_are_named() {
    let money = json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2});
    let inner = json!({"type": "record", "name": "inner", "fields": [{"name": "price", "type": money}]});
    let fields = json!([{"name": "id", "type": "int"}, {"name": "v", "type": {"type": "array", "items": inner}}]);
    for name in ["record", "a.record", "array", "bytes"] {
        let price = record([("price", Value::Decimal(Decimal::new([0xfb, 0x2e]).unwrap()))]);
        let row = record([("id", 1.into()), ("v", Value::Array(vec![price]))]);
        let file = container(&json!({"type": "record", "name": name, "fields": fields}), "null", [row]);
        let expected = format!("1 {}", json!(r#"[{"price":-12.34}]"#));
        assert_eq!(table_of(CqlType::Text, "").file("a.avro", &file).unwrap(), [expected], "{name}");
    }
}

#[test]
fn an_avro_scale_counts_only_beside_its_logical_type() {
    let money = json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2});
    let file = declared_as(json!({"type": money, "scale": 3}), json!("bytes"), vec![Value::Bytes(vec![0xfb, 0x2e])]);
    assert_eq!(table_of(CqlType::Decimal, "").file("a.avro", &file).unwrap(), ["1 -12.34"]);
}

#[test]
fn an_avro_type_is_not_copied_for_its_aliases() {
    let aliased = json!({"type": "fixed", "name": "p", "size": 1, "aliases": ["formerly"]});
    let schema = AvroSchema::parse(&aliased.to_string()).unwrap();
    assert!(!format!("{schema:?}").contains("formerly"));
    assert_eq!(schema.reader().unwrap().read_value(&mut &[7][..]).unwrap(), Value::Fixed(1, vec![7]));
}

#[test]
fn a_file_in_sparks_legacy_calendar_gives_the_dates_that_spark_shows() {
    use apache_avro::types::Value;
    let schema = r#"{"type": "record", "name": "r", "fields": [
        {"name": "id", "type": "int"}, {"name": "v", "type": ["null", {"type": "int", "logicalType": "date"}]}]}"#;
    let schema = apache_avro::Schema::parse_str(schema).unwrap();
    for (version, shown) in [("2.4.8", "1000-01-01"), ("3.5.3", "1000-01-06")] {
        let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
        writer.add_user_metadata("org.apache.spark.version".into(), version).unwrap();
        let date = Value::Union(1, Value::Date(-354_280).into());
        writer.append_value(Value::Record(vec![("id".into(), 1.into()), ("v".into(), date)])).unwrap();
        let rows = table_of(CqlType::Date, "").file("a.avro", &writer.into_inner().unwrap()).unwrap();
        assert_eq!(rows, [format!("1 \"{shown}\"")]);
    }
}
