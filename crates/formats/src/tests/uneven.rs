//! Parquet files whose rows differ widely in size, or that take far more memory than room in the file.

use ::parquet::arrow::ArrowWriter;
use ::parquet::basic::Encoding;
use ::parquet::column::page::{CompressedPage, Page, PageWriter};
use ::parquet::column::writer::ColumnCloseResult;
use ::parquet::file::metadata::ColumnChunkMetaData;
use ::parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use ::parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use ::parquet::schema::parser::parse_message_type;
use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use bytes::Bytes;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

/// The rows of each chunk of a file.
fn chunks(table: &Fixture, file: &[u8], chunk_bytes: usize, memory: usize) -> Result<Vec<Vec<String>>> {
    let mut chunks = Vec::new();
    let mut each = |chunk: Chunk| -> Result<()> {
        let mut rows = Vec::new();
        chunk.convert(NOW, &mut |row| {
            rows.push(table.show(&row.record.map(Option::unwrap)));
            Ok(())
        })?;
        chunks.push(rows);
        Ok(())
    };
    let mut chunker = Chunker::new(&table.options, chunk_bytes, &mut each).with_memory(memory);
    chunker.read("a.parquet", Some(FileFormat::Parquet), &file)?;
    Ok(chunks)
}

/// A file of one group, with these columns and an `id` that counts from 0.
fn numbered(mut columns: Vec<(&str, ArrayRef)>, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let ids: ArrayRef = Arc::new(Int32Array::from_iter_values(0..columns[0].1.len() as i32));
    columns.push(("id", ids));
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn lists_of(rows: &[Option<Vec<Option<String>>>]) -> ArrayRef {
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend(rows.iter().cloned());
    Arc::new(lists.finish())
}

fn pages_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_write_batch_size(rows).set_data_page_row_count_limit(rows)
}

/// A page of 32-bit numbers. Each of `levels` is a kind of level, as runs of a count and a level.
fn page(count: u32, levels: &[&[(u32, u8)]], values: impl IntoIterator<Item = i32>) -> CompressedPage {
    let mut bytes = Vec::new();
    for runs in levels {
        let mut packed = Vec::new();
        for (repeats, level) in *runs {
            let mut header = u64::from(*repeats) << 1;
            while header >= 0x80 {
                packed.push(header as u8 | 0x80);
                header >>= 7;
            }
            packed.extend([header as u8, *level]);
        }
        bytes.extend((packed.len() as u32).to_le_bytes());
        bytes.extend(packed);
    }
    bytes.extend(values.into_iter().flat_map(i32::to_le_bytes));
    let size = bytes.len();
    let page = Page::DataPage {
        buf: bytes.into(),
        num_values: count,
        encoding: Encoding::PLAIN,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    CompressedPage::new(page, size)
}

/// A file with pages that the library would not write. It has an `id`, and then `columns`, with one of `leaves` each.
fn of_pages(rows: u32, columns: &str, leaves: Vec<Vec<CompressedPage>>) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ required int32 id; {columns} }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    let descriptions = writer.schema_descr().columns().to_vec();
    let mut group = writer.next_row_group().unwrap();
    let ids = vec![page(rows, &[], 0..rows as i32)];
    for (description, pages) in descriptions.into_iter().zip([ids].into_iter().chain(leaves)) {
        let (mut sink, mut values) = (TrackedWrite::new(Vec::new()), 0);
        for page in pages {
            values += i64::from(page.num_values());
            SerializedPageWriter::new(&mut sink).write_page(page).unwrap();
        }
        let bytes = Bytes::from(sink.into_inner().unwrap());
        let metadata = ColumnChunkMetaData::builder(description).set_num_values(values);
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows.into(),
            metadata: metadata.set_total_compressed_size(bytes.len() as i64).build().unwrap(),
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        group.append_column(&bytes, closed).unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}

/// A page of a list that counts `count` values and holds none, as none should be decoded.
fn claim(count: u32, begins_row: bool) -> CompressedPage {
    page(count, &[&[(1, u8::from(!begins_row)), (count - 1, 1)], &[(count, 1)]], [])
}

/// The sizes of some rows, in stretches of equal ones.
fn stretches() -> impl proptest::strategy::Strategy<Value = Vec<usize>> {
    let stretch = (prop::sample::select(vec![0_usize, 1, 2, 9, 40]), 1..100_usize);
    let sizes = |all: Vec<(usize, usize)>| all.into_iter().flat_map(|(size, rows)| vec![size; rows]).collect_vec();
    prop::collection::vec(stretch, 1..6).prop_map(sizes)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(23), ..ProptestConfig::default() })]

    #[test]
    fn uneven_parquet_gives_the_same_rows_in_batches_of_any_size(
        sizes in stretches(),
        page_rows in 1..50_usize,
        chunk_bytes in 1..3_000_usize,
        (is_second_version, has_dictionary) in any::<(bool, bool)>(),
    ) {
        let text = |number: usize, size: usize| (!number.is_multiple_of(7)).then(|| format!("{}{number}", "x".repeat(size)));
        let list = |row: usize, size: usize| (row % 5 != 1).then(|| (0..size).map(|at| text(row + at, 1)).collect_vec());
        let names = sizes.iter().rev().enumerate().map(|(row, size)| text(row, 20 * size)).collect_vec();
        let phones = sizes.iter().enumerate().map(|(row, size)| list(row, *size)).collect_vec();
        let version = if is_second_version { WriterVersion::PARQUET_2_0 } else { WriterVersion::PARQUET_1_0 };
        let properties = pages_of(page_rows).set_writer_version(version).set_dictionary_enabled(has_dictionary);
        let full_names: ArrayRef = Arc::new(StringArray::from(names.clone()));
        let file = numbered(vec![("full_name", full_names), ("phone", lists_of(&phones))], properties);

        let table = Fixture::new("");
        let row = |id: usize| json!({"id": id, "full_name": names[id], "phone": phones[id]}).to_string();
        let expected = (0..sizes.len()).map(|id| table.message(&row(id))).collect_vec();
        prop_assert_eq!(chunks(&table, &file, chunk_bytes, 0).unwrap().concat(), expected);
    }

    #[test]
    fn a_parquet_list_may_span_pages(sizes in stretches(), page_values in 1..60_usize, chunk_bytes in 1..2_000_usize) {
        let lists = sizes.iter().enumerate().map(|(row, size)| (row as i32..).take(*size).collect_vec()).collect_vec();
        // Each value has its repetition level. An empty list has a level and no value.
        let mut entries: Vec<(u8, Option<i32>)> = Vec::new();
        for list in &lists {
            entries.push((0, list.first().copied()));
            entries.extend(list.iter().skip(1).map(|value| (1, Some(*value))));
        }
        let pages = entries.chunks(page_values).map(|entries| {
            let repetition = entries.iter().map(|(level, _)| (1, *level)).collect_vec();
            let definition = entries.iter().map(|(_, value)| (1, u8::from(value.is_some()))).collect_vec();
            page(entries.len() as u32, &[&repetition, &definition], entries.iter().filter_map(|(_, value)| *value))
        });
        let file = of_pages(lists.len() as u32, "repeated int32 v;", vec![pages.collect()]);

        let table = table_of(CqlType::Text, "");
        let row = |id: usize| json!({"id": id, "v": lists[id]}).to_string();
        let expected = (0..lists.len()).map(|id| table.message(&row(id))).collect_vec();
        prop_assert_eq!(chunks(&table, &file, chunk_bytes, 0).unwrap().concat(), expected);
    }
}

#[test]
fn large_parquet_rows_among_small_ones_come_in_small_batches() {
    const CHUNK_BYTES: usize = 20_000;
    let is_large = |row: usize| (500..540).contains(&row);
    let text = |row: usize| format!("{}{row}", "x".repeat(if is_large(row) { CHUNK_BYTES } else { 0 }));
    let texts: ArrayRef = Arc::new(StringArray::from_iter_values((0..3_000).map(text)));
    let list = |row: usize| Some(vec![Some("x".to_owned()); if is_large(row) { CHUNK_BYTES / 4 } else { 1 }]);
    let lists = lists_of(&(0..3_000).map(list).collect_vec());
    let plain = || WriterProperties::builder().set_dictionary_enabled(false);
    // In the last two, all the large rows together take little room in their page.
    for (column, properties) in [
        (texts.clone(), plain().set_write_batch_size(1).set_data_page_size_limit(1_000)),
        (texts, plain().set_column_encoding("v".into(), Encoding::DELTA_BYTE_ARRAY)),
        (lists, WriterProperties::builder()),
    ] {
        let file = numbered(vec![("v", column)], properties);
        let chunks = chunks(&table_of(CqlType::Text, ""), &file, CHUNK_BYTES, 0).unwrap();
        assert_eq!(chunks.concat().len(), 3_000);
        let large_rows = chunks.iter().map(|rows| rows.iter().filter(|row| row.len() > CHUNK_BYTES).count());
        assert!(matches!(large_rows.max(), Some(1..=3)));
    }
}

#[test]
fn parquet_batches_grow_again_after_large_rows() {
    let list = |row: usize| Some(vec![Some("x".to_owned()); if row < 4 { 2_000 } else { 1 }]);
    let file = numbered(vec![("v", lists_of(&(0..2_000).map(list).collect_vec()))], WriterProperties::builder());
    let sizes = chunks(&table_of(CqlType::Text, ""), &file, 20_000, 0).unwrap().iter().map(Vec::len).collect_vec();
    assert!(sizes[0] == 1 && sizes.len() < 100, "{sizes:?}");
}

#[test]
fn a_huge_parquet_row_is_refused_before_it_is_decoded() {
    let small_row = || page(1, &[&[(1, 0)], &[(1, 1)]], [7]);
    let in_one_page = vec![small_row(), claim(2_000_000_000, true)];
    let in_many_pages = [small_row()].into_iter().chain((0..2_000).map(|at| claim(1_000_000, at == 0))).collect();
    let in_each_column = || vec![small_row(), claim(4_000_000, true)];
    for (columns, leaves) in [
        ("repeated int32 v;", vec![in_one_page]),
        ("repeated int32 v;", vec![in_many_pages]),
        ("required group v { repeated int32 a; repeated int32 b; }", vec![in_each_column(), in_each_column()]),
    ] {
        let refusal = table_of(CqlType::Text, "").file("a.parquet", &of_pages(2, columns, leaves)).unwrap_err();
        assert_has(&refusal.to_string(), &["a.parquet", "row 2", "128 MiB"]);
    }
}

#[test]
fn a_parquet_column_must_have_the_rows_of_its_group() {
    for (values, cause) in [(1, "fewer rows"), (3, "more rows")] {
        let file = of_pages(2, "required int32 v;", vec![vec![page(values, &[], 0..values as i32)]]);
        assert_has(&table_of(CqlType::Int, "").file("a.parquet", &file).unwrap_err().to_string(), &[cause]);
    }
}

#[test]
fn a_parquet_page_may_unpack_to_its_limit_or_to_the_memory_of_the_load() {
    let read = |unpacked: usize, memory: usize| {
        let claimed = CompressedPage::new(page(1, &[], [7]).compressed_page().clone(), unpacked);
        chunks(&table_of(CqlType::Int, ""), &of_pages(1, "required int32 v;", vec![vec![claimed]]), 64, memory)
    };
    assert_eq!(read(256 << 20, 16 << 20).unwrap(), [["0 7"]]);
    assert_has(&read(1_500 << 20, 16 << 20).unwrap_err().to_string(), &["a.parquet", "256 MiB", "--memory 1500MiB"]);
    assert_eq!(read(1_500 << 20, 1_500 << 20).unwrap(), [["0 7"]]);
}
