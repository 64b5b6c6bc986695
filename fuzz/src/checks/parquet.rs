//! Parquet. The input is a file.

use std::sync::{Arc, LazyLock};

use arrow_array::builder::{DurationMillisecondBuilder, Int32Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::*;
use itertools::iproduct;
use lastword_core::config::FileFormat;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::properties::WriterVersion::{PARQUET_1_0, PARQUET_2_0};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde_json::value::RawValue;

use super::table::{NOW, Row, Table};

static DIRECT: LazyLock<Table> = LazyLock::new(|| Table::new(""));
static SPELLED: LazyLock<Table> = LazyLock::new(|| Table::new("").without_shortcuts());

pub fn seeds() -> Vec<Vec<u8>> {
    let mut list = ListBuilder::new(StringBuilder::new());
    list.extend([Some(vec![Some("a"), Some("\"")]), None]);
    let mut map = MapBuilder::new(None, Int32Builder::new(), DurationMillisecondBuilder::new());
    map.keys().append_value(1);
    map.values().append_value(90);
    [true, false].into_iter().for_each(|is_valid| map.append(is_valid).unwrap());
    let ids: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
    let columns: [(&str, ArrayRef); 10] = [
        ("a", Arc::new(StringArray::from(vec![Some("é"), None]))),
        ("n", Arc::new(Int64Array::from(vec![-1, i64::MAX]))),
        ("x", Arc::new(Float64Array::from(vec![0.1, f64::NAN]))),
        ("d", Arc::new(Decimal128Array::from(vec![-129, 0]).with_precision_and_scale(38, 2).unwrap())),
        ("t", Arc::new(TimestampMicrosecondArray::from(vec![NOW, -1]).with_timezone("+00:00"))),
        ("day", Arc::new(Date32Array::from(vec![19_783, 90_000_000]))),
        ("bytes", Arc::new(BinaryArray::from(vec![&b"\xff"[..], b""]))),
        ("l", Arc::new(list.finish())),
        ("m", Arc::new(map.finish())),
        ("u", Arc::new(StructArray::try_from(vec![("zip", ids.clone())]).unwrap())),
    ];
    // With no dictionary, the first version writes values plainly and the second as differences.
    let styles = [(PARQUET_1_0, true), (PARQUET_1_0, false), (PARQUET_2_0, false)];
    let file = |((name, column), (version, dictionary)): ((&str, ArrayRef), _)| {
        let properties = WriterProperties::builder().set_writer_version(version).set_dictionary_enabled(dictionary);
        let properties = properties.set_statistics_enabled(EnabledStatistics::None).set_offset_index_disabled(true);
        let options =
            ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(name != "m");
        let batch = RecordBatch::try_from_iter([("id", ids.clone()), (name, column)]).unwrap();
        let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
        writer.write(&batch).unwrap();
        writer.into_inner().unwrap()
    };
    iproduct!(columns, styles).map(file).collect()
}

pub fn check(input: &[u8]) {
    let Some(direct) = rows(&DIRECT, input, 1 << 20) else { return };
    // Columns give the records that their JSON gives, in batches of any size.
    let Some(spelled) = rows(&SPELLED, input, 1) else { return };
    assert_eq!(direct.len(), spelled.len());
    for (direct, spelled) in direct.iter().zip(&spelled) {
        let json = serde_json::from_slice::<&RawValue>(&spelled.raw).expect("a row is spelled as JSON");
        assert_eq!(direct.record, spelled.record, "{json}");
    }
}

fn rows(table: &Table, file: &[u8], chunk_bytes: usize) -> Option<Vec<Row>> {
    table.rows(chunk_bytes, |chunker| chunker.read("b=%C3%A9/file", Some(FileFormat::Parquet), &file))
}
