//! Random values of every type are written in each format, and read back as the bytes that Cassandra would store.

use std::process::Command;

use ::parquet::basic::Compression;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use arrow_array::builder::OffsetBufferBuilder;
use arrow_array::*;
use arrow_schema::{DataType, Field};
use bigdecimal::num_bigint::BigInt;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::avro::{container, record};
use super::parquet::written;
use super::*;
use crate::{RawMessage, Registered, TopicReader};
use lastword_core::config::{MessageFormat, OnNull};

/// One value, as Cassandra, Arrow and Avro each hold it.
#[derive(Debug, Clone)]
struct Sample {
    ty: CqlType,
    wire: Vec<u8>,
    arrow: ArrayRef,
    avro: Avro,
    avro_type: Json,
}

fn sample(ty: CqlType, wire: impl AsRef<[u8]>, arrow: impl Array + 'static, avro: Avro, avro_type: Json) -> Sample {
    Sample { ty, wire: wire.as_ref().to_vec(), arrow: Arc::new(arrow), avro, avro_type }
}

fn textual(ty: CqlType, wire: impl AsRef<[u8]>, text: impl ToString) -> Sample {
    sample(ty, wire, StringArray::from(vec![text.to_string()]), text.to_string().into(), json!("string"))
}

fn logical(ty: &str, name: &str) -> Json {
    json!({"type": ty, "logicalType": name})
}

fn decimal(ty: CqlType, digits: i128, scale: i8) -> Sample {
    let packed = BigInt::from(digits).to_signed_bytes_be();
    let head = if ty == CqlType::Decimal { i32::from(scale).to_be_bytes().to_vec() } else { Vec::new() };
    let arrow = Decimal128Array::from(vec![digits]).with_precision_and_scale(38, scale).unwrap();
    let avro_type = json!({"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": scale});
    sample(
        ty,
        [&head[..], &packed].concat(),
        arrow,
        Avro::Decimal(apache_avro::Decimal::new(packed).unwrap()),
        avro_type,
    )
}

/// One value of each type that has no parts.
fn scalars() -> Vec<BoxedStrategy<Sample>> {
    use CqlType::*;
    let digits = || (any::<i128>(), 2..127).prop_map(|(digits, shift)| digits >> shift);
    let uuid = |ty: CqlType, version: u8| {
        any::<[u8; 16]>().prop_map(move |mut bytes| {
            bytes[6] = bytes[6] & 0x0f | version << 4;
            let uuid = uuid::Uuid::from_bytes(bytes);
            Sample { avro: Avro::Uuid(uuid), avro_type: logical("string", "uuid"), ..textual(ty.clone(), bytes, uuid) }
        })
    };
    macro_rules! number {
        ($values:expr, $ty:expr, $array:ident, $avro:ident, $avro_type:expr) => {
            $values
                .prop_map(|n| sample($ty, n.to_be_bytes(), $array::from(vec![n]), Avro::$avro(n.into()), $avro_type))
                .boxed()
        };
    }
    // From before the year 1 to after 9999, or near the present.
    let millis = || prop_oneof![-(1_i64 << 48)..1 << 48, 0..1_i64 << 41];
    vec![
        number!(any::<i8>(), TinyInt, Int8Array, Int, json!("int")),
        number!(any::<i16>(), SmallInt, Int16Array, Int, json!("int")),
        number!(any::<i32>(), Int, Int32Array, Int, json!("int")),
        number!(any::<i64>(), BigInt, Int64Array, Long, json!("long")),
        number!(prop_oneof![8 => any::<f32>(), 1 => Just(f32::NAN)], Float, Float32Array, Float, json!("float")),
        number!(
            prop_oneof![8 => any::<f64>(), 1 => Just(-f64::INFINITY)],
            Double,
            Float64Array,
            Double,
            json!("double")
        ),
        number!(
            millis(),
            Timestamp,
            TimestampMillisecondArray,
            LocalTimestampMillis,
            logical("long", "local-timestamp-millis")
        ),
        (millis(), 0..1000_i64)
            .prop_map(|(millis, rest)| {
                let micros = millis * 1000 + rest;
                let arrow = TimestampMicrosecondArray::from(vec![micros]).with_timezone("+05:30");
                let avro_type = logical("long", "timestamp-micros");
                sample(Timestamp, millis.to_be_bytes(), arrow, Avro::TimestampMicros(micros), avro_type)
            })
            .boxed(),
        (-4_000_000..4_000_000_i32)
            .prop_map(|days| {
                let wire = (days ^ i32::MIN).to_be_bytes();
                sample(Date, wire, Date32Array::from(vec![days]), Avro::Date(days), logical("int", "date"))
            })
            .boxed(),
        (0..24 * HOUR)
            .prop_map(|micros| {
                let (wire, arrow) = ((micros * 1000).to_be_bytes(), Time64MicrosecondArray::from(vec![micros]));
                sample(Time, wire, arrow, Avro::TimeMicros(micros), logical("long", "time-micros"))
            })
            .boxed(),
        // Nanoseconds that take two bytes on the wire.
        (64..8192_i64)
            .prop_map(|nanos| Sample {
                arrow: Arc::new(DurationNanosecondArray::from(vec![nanos])),
                ..textual(Duration, (0x8000 | (nanos as u32) << 1).to_be_bytes(), format!("{nanos}ns"))
            })
            .boxed(),
        any::<bool>()
            .prop_map(|flag| {
                sample(Boolean, [flag.into()], BooleanArray::from(vec![flag]), flag.into(), json!("boolean"))
            })
            .boxed(),
        vec(any::<u8>(), 0..20)
            .prop_map(|b| sample(Blob, &b, BinaryArray::from_vec(vec![&b]), Avro::Bytes(b.clone()), json!("bytes")))
            .boxed(),
        (digits(), 0..=38_i8).prop_map(|(digits, scale)| decimal(Decimal, digits, scale)).boxed(),
        digits().prop_map(|digits| decimal(VarInt, digits, 0)).boxed(),
        "[\\x00-\\x7f]{0,20}".prop_map(|text| textual(Ascii, &text, &text)).boxed(),
        "(\\PC|[\"\\\\,\r\n]){0,20}".prop_map(|text| textual(Text, &text, &text)).boxed(),
        any::<[u8; 4]>().prop_map(|bytes| textual(Inet, bytes, std::net::Ipv4Addr::from(bytes))).boxed(),
        uuid(Uuid, 4).boxed(),
        uuid(TimeUuid, 1).boxed(),
    ]
}

fn with_length(wire: &[u8]) -> Vec<u8> {
    [&(wire.len() as i32).to_be_bytes()[..], wire].concat()
}

fn field(name: &str, array: &ArrayRef) -> (Arc<Field>, ArrayRef) {
    (Arc::new(Field::new(name, array.data_type().clone(), name != "key")), array.clone())
}

/// A list or a set of one element.
fn collection(ty: CqlType, part: &Sample) -> Sample {
    let mut offsets = OffsetBufferBuilder::new(1);
    offsets.push_length(1);
    let arrow = ListArray::new(field("item", &part.arrow).0, offsets.finish(), part.arrow.clone(), None);
    let avro_type = json!({"type": "array", "items": part.avro_type});
    sample(
        ty,
        [vec![0, 0, 0, 1], with_length(&part.wire)].concat(),
        arrow,
        Avro::Array(vec![part.avro.clone()]),
        avro_type,
    )
}

fn map(key: i32, part: &Sample) -> Sample {
    let keys: ArrayRef = Arc::new(Int32Array::from(vec![key]));
    let entries = StructArray::from(vec![field("key", &keys), field("value", &part.arrow)]);
    let mut offsets = OffsetBufferBuilder::new(1);
    offsets.push_length(1);
    let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
    sample(
        CqlType::Map { key: CqlType::Int.into(), value: part.ty.clone().into(), frozen: true },
        [vec![0, 0, 0, 1], with_length(&key.to_be_bytes()), with_length(&part.wire)].concat(),
        MapArray::new(entry, offsets.finish(), entries, None, false),
        Avro::Map([(key.to_string(), part.avro.clone())].into()),
        json!({"type": "map", "values": part.avro_type}),
    )
}

/// A tuple or a user type: the part, and then a null.
fn pair(name: u64, is_tuple: bool, part: &Sample) -> Sample {
    let fields = vec![("_1".to_owned(), part.ty.clone()), ("_2".to_owned(), CqlType::Int)];
    let ty = match is_tuple {
        true => CqlType::Tuple(fields.into_iter().map(|(_, ty)| ty).collect()),
        false => CqlType::Udt { name: "pair".into(), fields, frozen: true },
    };
    let avro_fields = json!([{"name": "_1", "type": part.avro_type}, {"name": "_2", "type": ["null", "int"]}]);
    sample(
        ty,
        [with_length(&part.wire), vec![0xff; 4]].concat(),
        StructArray::from(vec![field("_1", &part.arrow), field("_2", &new_null_array(&DataType::Int32, 1))]),
        record([("_1", part.avro.clone()), ("_2", Avro::Union(0, Avro::Null.into()))]),
        json!({"type": "record", "name": format!("r{name}"), "fields": avro_fields}),
    )
}

fn numbers(ty: CqlType, items: &[i32]) -> Sample {
    let wire: Vec<u8> = match ty {
        CqlType::Vector { .. } => items.iter().flat_map(|item| item.to_be_bytes()).collect(),
        _ => {
            let items = items.iter().map(|item| with_length(&item.to_be_bytes()));
            [(items.len() as i32).to_be_bytes().to_vec()].into_iter().chain(items).concat()
        }
    };
    let arrow = LargeListArray::from_iter_primitive::<types::Int32Type, _, _>([Some(items.iter().copied().map(Some))]);
    let avro = Avro::Array(items.iter().copied().map(Avro::Int).collect());
    sample(ty, wire, arrow, avro, json!({"type": "array", "items": "int"}))
}

fn composite() -> impl Strategy<Value = Sample> {
    let element = || Box::new(CqlType::Int);
    let flat = prop_oneof![
        8 => prop::strategy::Union::new(scalars()),
        1 => vec(any::<i32>(), 1..5).prop_map(move |items| numbers(CqlType::Vector { element: element(), dimensions: items.len() }, &items)),
        1 => btree_set(any::<i32>(), 0..5).prop_map(move |items| numbers(CqlType::Set { element: element(), frozen: true }, &Vec::from_iter(items))),
    ];
    (flat, vec((0..5, any::<u64>()), 0..4)).prop_map(|(flat, layers)| {
        layers.into_iter().fold(flat, |part, (kind, seed)| match kind {
            0 => collection(CqlType::List { element: part.ty.clone().into(), frozen: true }, &part),
            1 => collection(CqlType::Set { element: part.ty.clone().into(), frozen: true }, &part),
            2 => map(seed as i32, &part),
            _ => pair(seed, kind == 3, &part),
        })
    })
}

/// A file of each format, whose one row has the samples as its columns.
fn files(names: &[String], samples: &[Sample]) -> [(&'static str, Vec<u8>); 4] {
    let columns = || names.iter().zip(samples);
    let json = |sample: &Sample| value::to_json(&sample.wire, &sample.ty).unwrap().get().to_owned();
    let cell = |json: String| format!("\"{}\"", serde_json::from_str(&json).unwrap_or(json).replace('"', "\"\""));
    let members = columns().map(|(name, sample)| format!("\"{name}\":{}", json(sample))).join(",");
    let (schema, row) = avro_row(names, samples);
    let arrays = columns().map(|(name, sample)| (name.as_str(), sample.arrow.clone())).collect();
    [
        ("a.csv", format!("{}\n{}\n", names.join(","), samples.iter().map(json).map(cell).join(",")).into()),
        ("a.jsonl", format!("{{{members}}}").into()),
        ("a.parquet", written(arrays, Compression::SNAPPY)),
        ("a.avro", container(&schema, "snappy", [row])),
    ]
}

fn avro_row(names: &[String], samples: &[Sample]) -> (Json, Avro) {
    let columns = || names.iter().zip(samples);
    let fields = columns().map(|(name, sample)| json!({"name": name, "type": sample.avro_type})).collect_vec();
    let row = Avro::Record(columns().map(|(name, sample)| (name.clone(), sample.avro.clone())).collect());
    (json!({"type": "record", "name": "row", "fields": fields}), row)
}

/// Reads the row from an Avro message.
fn from_topic(table: &Fixture, (schema, row): (Json, Avro)) -> Record {
    let registered = Arc::new(Registered::parse(&schema.to_string(), &[]).unwrap());
    let schema = apache_avro::Schema::parse(schema).unwrap();
    let body = GenericDatumWriter::builder(&schema).build().unwrap().write_value_to_vec(row).unwrap();
    let framed = [vec![0, 0, 0, 0, 1], body].concat();
    let mut reader = TopicReader::new(
        table.options.mappings.mappings()[0].clone(),
        MessageFormat::Avro,
        OnNull::Reject,
        Some(Arc::new(registered)),
    );
    reader.read(&RawMessage { value: Some(&framed), ..RawMessage::default() }, NOW).unwrap().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(6), failure_persistence: None, max_shrink_iters: 50, ..ProptestConfig::default()
    })]

    #[test]
    fn random_values_come_back_from_every_format(scalars in scalars(), composites in vec(composite(), 8)) {
        let samples = [scalars, composites].concat();
        let names = (0..samples.len()).map(|number| format!("c{number}")).collect_vec();
        let kind = |name: &str| if name == "c0" { ColumnKind::Partition } else { ColumnKind::Regular };
        let columns = names.iter().zip(&samples).map(|(name, sample)| column(name, sample.ty.clone(), kind(name)));
        let table = Fixture::of(columns.collect(), "", DATES).unwrap();
        let read = |(file, bytes): (_, Vec<u8>)| (file, table.read(file, &bytes).unwrap().remove(0).1.record.unwrap());
        let message = ("a message", from_topic(&table, avro_row(&names, &samples)));
        for (file, record) in files(&names, &samples).map(read).into_iter().chain([message]) {
            prop_assert_eq!(record.cells.iter().count(), samples.len());
            for (cell, column) in record.cells.iter().zip(&table.layout.columns) {
                let sample = &samples[column.name[1..].parse::<usize>().unwrap()];
                prop_assert_eq!(cell, Cell::Value(&sample.wire), "{} in {}", sample.ty, file);
            }
        }
    }
}

/// The zones are written as rules, so that they need no database: far to the east, and to the west with summer time.
#[test]
fn the_time_zone_of_the_host_changes_no_value() {
    for zone in ["EAST-13:45", "WEST8SUMMER,M3.2.0,M11.1.0"] {
        let mut tests = Command::new(std::env::current_exe().unwrap());
        let output = tests.arg("random_values_come_back_from_every_format").env("TZ", zone).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && printed.contains(" 1 passed"), "{zone}: {printed}");
    }
}
