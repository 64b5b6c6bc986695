//! The rows as files.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use apache_avro::types::Value;
use arrow_array::{
    ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray,
};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{NAMES, Row};

const AVRO_SCHEMA: &str = r#"{"type": "record", "name": "row", "fields": [
    {"name": "id", "type": "int"}, {"name": "name", "type": "string"}, {"name": "email", "type": "string"},
    {"name": "phone", "type": "string"}, {"name": "balance", "type": "long"}, {"name": "active", "type": "boolean"},
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}}]}"#;

/// Writes the format that the name ends in.
pub fn write(path: &Path, rows: impl Iterator<Item = Row>) {
    let name = path.to_str().unwrap();
    let file = File::create(path).unwrap();
    match name.rsplit_once('.').unwrap().1 {
        "csv" => csv(file, rows),
        "gz" => csv(flate2::write::GzEncoder::new(file, flate2::Compression::default()), rows),
        "zst" => csv(zstd::Encoder::new(file, 0).unwrap().auto_finish(), rows),
        "jsonl" => lines(file, rows.map(|row| row.json())),
        "parquet" => parquet(file, rows),
        "avro" => avro(file, rows),
        other => panic!("no writer for .{other}"),
    }
}

fn lines(file: impl Write, lines: impl Iterator<Item = String>) {
    let mut file = BufWriter::new(file);
    lines.for_each(|line| writeln!(file, "{line}").unwrap());
    file.flush().unwrap();
}

fn csv(file: impl Write, rows: impl Iterator<Item = Row>) {
    lines(file, [NAMES.replace(' ', "")].into_iter().chain(rows.map(|row| row.csv())));
}

fn parquet(file: File, rows: impl Iterator<Item = Row>) {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(file, columns(&[]).schema(), Some(properties)).unwrap();
    for rows in &rows.chunks(8192) {
        writer.write(&columns(&rows.collect_vec())).unwrap();
    }
    writer.close().unwrap();
}

fn columns(rows: &[Row]) -> RecordBatch {
    let text = |field: fn(&Row) -> &String| Arc::new(StringArray::from_iter_values(rows.iter().map(field)));
    let dates = TimestampMillisecondArray::from_iter_values(rows.iter().map(|row| row.at.timestamp_millis()));
    let columns: [ArrayRef; 7] = [
        Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.id))),
        text(|row| &row.name),
        text(|row| &row.email),
        text(|row| &row.phone),
        Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.balance))),
        Arc::new(BooleanArray::from(rows.iter().map(|row| row.active).collect_vec())),
        Arc::new(dates.with_timezone_utc()),
    ];
    RecordBatch::try_from_iter(NAMES.split(", ").zip(columns)).unwrap()
}

fn avro(file: File, rows: impl Iterator<Item = Row>) {
    let schema = apache_avro::Schema::parse_str(AVRO_SCHEMA).unwrap();
    let mut writer = apache_avro::Writer::with_codec(&schema, file, apache_avro::Codec::Snappy).unwrap();
    for Row { id, name, email, phone, balance, active, at } in rows {
        let at = Value::TimestampMillis(at.timestamp_millis());
        let values = [id.into(), name.into(), email.into(), phone.into(), balance.into(), active.into(), at];
        writer.append_value(Value::Record(NAMES.split(", ").map(String::from).zip(values).collect())).unwrap();
    }
    writer.flush().unwrap();
}
