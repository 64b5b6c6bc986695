//! Small Parquet and Avro files of the same two rows.

use std::sync::Arc;

use apache_avro::types::Value as Avro;
use arrow_array::{ArrayRef, BinaryArray, Int32Array, RecordBatch, StringArray, TimestampMicrosecondArray};

use super::{T1, json, micros};

/// Rows 1 and 2, dated `T1` by `at`, with `v` = `é`, `n` = `x` and `photo` = one byte of 255.
pub fn parquet_rows() -> Vec<u8> {
    let columns: [(&str, ArrayRef); 5] = [
        ("id", Arc::new(Int32Array::from(vec![1, 2]))),
        ("v", Arc::new(StringArray::from(vec!["é"; 2]))),
        ("n", Arc::new(StringArray::from(vec!["x"; 2]))),
        ("photo", Arc::new(BinaryArray::from(vec![&b"\xff"[..]; 2]))),
        ("at", Arc::new(TimestampMicrosecondArray::from(vec![micros(T1); 2]).with_timezone("+00:00"))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// The rows of [`parquet_rows`].
pub fn avro_rows() -> Vec<u8> {
    let schema = json!({"type": "record", "name": "Row", "fields": [
        {"name": "id", "type": "int"},
        {"name": "v", "type": "string"},
        {"name": "n", "type": "string"},
        {"name": "photo", "type": "bytes"},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    ]});
    let schema = apache_avro::Schema::parse_str(&schema.to_string()).unwrap();
    let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
    for id in [1, 2] {
        let values = [id.into(), "é".into(), "x".into(), Avro::Bytes(vec![255]), Avro::TimestampMicros(micros(T1))];
        let names = ["id", "v", "n", "photo", "at"].map(String::from);
        writer.append_value(Avro::Record(names.into_iter().zip(values).collect())).unwrap();
    }
    writer.into_inner().unwrap()
}
