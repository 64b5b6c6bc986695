//! Parquet files and folders.

use ::parquet::arrow::ArrowWriter;
use ::parquet::basic::{Compression, Encoding};
use ::parquet::data_type::{ByteArrayType, FixedLenByteArrayType, Int32Type, Int96, Int96Type};
use ::parquet::file::properties::{WriterProperties, WriterVersion};
use ::parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use ::parquet::schema::parser::parse_message_type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, StructArray, TimestampMicrosecondArray};
use itertools::iproduct;

use super::*;

/// A file with two rows in each group.
pub fn written(columns: Vec<(&str, ArrayRef)>, codec: Compression) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_compression(codec).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    for start in (0..batch.num_rows()).step_by(2) {
        writer.write(&batch.slice(start, (batch.num_rows() - start).min(2))).unwrap();
        writer.flush().unwrap();
    }
    writer.into_inner().unwrap()
}

fn people(ids: &[i64], codec: Compression) -> Vec<u8> {
    let names = StringArray::from_iter_values(ids.iter().map(|_| "Zoë"));
    written(vec![("id", Arc::new(Int64Array::from(ids.to_vec()))), ("fullName", Arc::new(names))], codec)
}

type Group<'a> = SerializedRowGroupWriter<'a, Vec<u8>>;

/// A file of one row with the `id` 1, in types that Arrow does not write.
fn raw(columns: &str, write: impl FnOnce(&mut Group<'_>)) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ required int32 id; {columns} }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    leaf::<Int32Type>(&mut group, &[1], None);
    write(&mut group);
    group.close().unwrap();
    writer.into_inner().unwrap()
}

/// `levels` are those of definition and of repetition.
fn leaf<T: ::parquet::data_type::DataType>(group: &mut Group<'_>, values: &[T::T], levels: Option<[&[i16]; 2]>) {
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, levels.map(|both| both[0]), levels.map(|both| both[1])).unwrap();
    column.close().unwrap();
}

#[test]
fn parquet_is_read_in_every_codec_and_a_reject_names_its_row() {
    for codec in ["uncompressed", "snappy", "gzip(6)", "brotli(1)", "lz4", "lz4_raw", "zstd(1)"] {
        let rows = Fixture::new("").file("a.parquet", &people(&[1, 2, 1 << 40], codec.parse().unwrap())).unwrap();
        assert_eq!(rows[..2], ["1 \"Zoë\" -", "2 \"Zoë\" -"]);
        assert_has(&rows[2], &["a.parquet, row 3", "does not fit int", r#"{"id":1099511627776,"fullName":"Zoë"}"#]);
    }
}

#[test]
fn parquet_fields_feed_columns_as_those_of_json_do() {
    let text = |value: &str| -> ArrayRef { Arc::new(StringArray::from(vec![value])) };
    let read = |settings, mut columns: Vec<(&str, ArrayRef)>| {
        columns.push(("ID", text("1")));
        Fixture::new(settings).file("a.parquet", &written(columns, Compression::SNAPPY)).unwrap().remove(0)
    };
    let contact = Arc::new(StructArray::try_from(vec![("Phone", text("5"))]).unwrap());
    assert_eq!(read("columns.phone = 'contact.phone'", vec![("contact", contact)]), r#"1 - "5""#);
    assert_eq!(read("", vec![("PHONE", text("a")), ("phone", text("null")), ("Phone", text("c"))]), r#"1 - "null""#);
    assert_has(&read("", vec![("PHONE", text("a")), ("Phone", text("b"))]), &["row 1", "could be meant"]);
    let flag = Arc::new(arrow_array::BooleanArray::from(vec![true]));
    assert_eq!(read("delete-when = { field = 'gone', equals = true }", vec![("gone", flag)]), "delete 1");
}

/// At the top a value skips its JSON; at the end of a path it does not.
#[test]
fn a_parquet_value_means_the_same_in_a_column_and_inside_a_struct() {
    use CqlType::*;
    use arrow_array::*;
    let counts = || vec![None, Some(0), Some(-1), Some(T1 / 1000), Some(T1 + 1), Some(T1 * 1000 + 1), Some(i64::MIN)];
    let small = || vec![None, Some(-1), Some(19_783), Some(89_999_999), Some(95_000_000), Some(i32::MIN)];
    let digits = [0, 127, 128, -128, -129, 10_i128.pow(38) - 1].map(Some).into_iter().chain([None]);
    let arrays: [(ArrayRef, &[CqlType]); 9] = [
        (Arc::new(Int32Array::from(small())), &[Int, BigInt]),
        (Arc::new(Int64Array::from(counts())), &[Int, BigInt]),
        (Arc::new(Date32Array::from(small())), &[Date]),
        (Arc::new(Float32Array::from(vec![-0.0, -f32::NAN, f32::MIN_POSITIVE])), &[Float]),
        (Arc::new(Float64Array::from(vec![-0.0, -f64::NAN, f64::MAX])), &[Double]),
        (Arc::new(Decimal128Array::from_iter(digits).with_precision_and_scale(38, 2).unwrap()), &[Decimal]),
        (Arc::new(TimestampMillisecondArray::from(counts()).with_timezone("+09:00")), &[Timestamp]),
        (Arc::new(TimestampMicrosecondArray::from(counts())), &[Timestamp]),
        (Arc::new(TimestampNanosecondArray::from(counts()).with_timezone("+00:00")), &[Timestamp]),
    ];
    let settings = [
        "columns.v = { field = 'FIELD' }",
        "columns.v = { field = 'FIELD', timezone = 'Asia/Tokyo', on-invalid = 'null' }",
        "columns.v = { field = 'FIELD', scale = 1, format = '%Y' }",
        "columns.v = 'FIELD'\nmodified = { field = 'FIELD' }\nprecision = 'us'",
        "columns.v = 'FIELD'\nmodified = { field = 'FIELD' }\nttl = { field = 'FIELD' }",
    ];
    for (array, types) in arrays {
        let ids: ArrayRef = Arc::new(Int32Array::from(vec![1; array.len()]));
        let inside: ArrayRef = Arc::new(StructArray::try_from(vec![("v", array.clone())]).unwrap());
        for (ty, settings) in types.iter().cartesian_product(settings) {
            let records = |column: (&str, &ArrayRef), field| {
                let file = written(vec![("id", ids.clone()), (column.0, column.1.clone())], Compression::UNCOMPRESSED);
                let rows = table_of(ty.clone(), &settings.replace("FIELD", field)).read("a.parquet", &file).unwrap();
                rows.into_iter().map(|(_, row)| row.record.map_err(|rejected| rejected.reject.cause)).collect_vec()
            };
            assert_eq!(records(("v", &array), "v"), records(("s", &inside), "s.v"), "{array:?} as {ty}: {settings}");
        }
    }
}

#[test]
fn parquet_without_the_key_or_the_date_is_refused() {
    let refusal = Fixture::new(DATED).file("a.parquet", &people(&[1], Compression::SNAPPY)).unwrap_err();
    assert_has(&refusal.to_string(), &["a.parquet", "named `at`", "`id`, `fullName`"]);
}

#[test]
fn int96_is_an_instant_in_any_century() {
    let table = table_of(CqlType::Timestamp, "timezone = 'Asia/Tokyo'");
    for (julian_day, date) in [(1_721_426, "0001-01-01"), (2_460_371, "2024-03-01"), (5_373_484, "9999-12-31")] {
        let time = Int96::from(vec![1_000_000, 0, julian_day]);
        let file = raw("required int96 v;", |group| leaf::<Int96Type>(group, &[time], None));
        assert_eq!(table.file("a.parquet", &file).unwrap(), [format!("1 \"{date}T00:00:00.001Z\"")]);
    }
}

#[test]
fn only_a_zoneless_timestamp_is_read_in_the_timezone() {
    let table = table_of(CqlType::Timestamp, "timezone = 'Europe/Paris'");
    for (zone, expected) in [(None, "09:00:00Z"), (Some("+09:00"), "10:00:00Z")] {
        let times = TimestampMicrosecondArray::from(vec![T1, i64::MAX]).with_timezone_opt(zone);
        let columns: Vec<(_, ArrayRef)> = vec![("id", Arc::new(Int64Array::from(vec![1, 2]))), ("v", Arc::new(times))];
        let rows = table.file("a.parquet", &written(columns, Compression::SNAPPY)).unwrap();
        assert_eq!(rows[0], format!("1 \"2024-03-01T{expected}\""));
        assert_has(&rows[1], &["row 2", "is not a date"]);
    }
}

#[test]
fn older_spellings_of_text_and_lists_are_read() {
    let texts = || CqlType::List { element: CqlType::Text.into(), frozen: true };
    let bytes = |value: &[u8]| raw("required binary v;", |group| leaf::<ByteArrayType>(group, &[value.into()], None));
    assert_eq!(table_of(CqlType::Text, "").file("a.parquet", &bytes(b"ab")).unwrap(), ["1 \"ab\""]);
    assert_eq!(table_of(CqlType::Blob, "").file("a.parquet", &bytes(b"ab")).unwrap(), ["1 \"0x6162\""]);
    assert_eq!(table_of(CqlType::Int, "").file("a.parquet", &bytes(b"12")).unwrap(), ["1 12"]);
    let marked = Fixture::new("delete-when = { field = 'v', equals = 'D' }");
    assert_eq!(marked.file("a.parquet", &bytes(b"D")).unwrap(), ["delete 1"]);
    // As `0x616263`, these bytes would also be Base64.
    let encoded = table_of(CqlType::Blob, "columns.v = { encoding = 'base64' }");
    assert_eq!(encoded.file("a.parquet", &bytes(b"abc")).unwrap(), ["1 \"0x616263\""]);
    let refusal = table_of(CqlType::Text, "").file("a.parquet", &bytes(b"\xff")).unwrap_err();
    assert_has(&refusal.to_string(), &["`v`", "not UTF-8"]);
    for list in ["repeated binary v (UTF8);", "required group v (LIST) { repeated binary array (ENUM); }"] {
        let file = raw(list, |group| leaf::<ByteArrayType>(group, &["a".into(), "b".into()], Some([&[1, 1], &[0, 1]])));
        assert_eq!(table_of(texts(), "").file("a.parquet", &file).unwrap(), [r#"1 ["a","b"]"#]);
    }
}

#[test]
fn a_column_that_cannot_be_read_matters_only_if_it_is_wanted() {
    let interval = "required fixed_len_byte_array(12) v (INTERVAL);";
    let file = raw(interval, |group| leaf::<FixedLenByteArrayType>(group, &[vec![1; 12].into()], None));
    assert_has(&table_of(CqlType::Duration, "").file("a.parquet", &file).unwrap_err().to_string(), &["INTERVAL"]);

    let mut file = raw("required binary v (UTF8);", |group| leaf::<ByteArrayType>(group, &["spoil".into()], None));
    let at = memchr::memmem::find(&file, b"spoil").unwrap();
    file[at - 4..at].fill(0xff);
    assert!(table_of(CqlType::Text, "").file("a.parquet", &file).is_err());
    assert_eq!(table_of(CqlType::Text, "columns.v = false").file("a.parquet", &file).unwrap(), ["1 -"]);
}

#[test]
fn parquet_rows_and_nesting_have_limits() {
    let table = table_of(CqlType::Text, "");
    let nested = |levels| {
        let columns = format!("{} required int32 v; {}", "required group v {".repeat(levels), "}".repeat(levels));
        table.file("a.parquet", &raw(&columns, |group| leaf::<Int32Type>(group, &[7], None)))
    };
    assert_has(&nested(63).unwrap()[0], &["1 \"{", "7}}}"]);
    assert_has(&nested(64).unwrap_err().to_string(), &["a.parquet", "64 levels"]);

    // A dictionary makes a small file of a row of 37 MiB.
    let (values, repeats) = (vec![vec![b'x'; 1 << 16].into(); 600], [vec![0], vec![1; 599]].concat());
    let file = raw("repeated binary v;", |group| leaf::<ByteArrayType>(group, &values, Some([&[1; 600], &repeats])));
    let refusal = table_of(CqlType::Text, "").file("a.parquet", &file).unwrap_err();
    assert_has(&refusal.to_string(), &["a.parquet", "row 1", "32 MiB"]);
}

#[test]
fn parquet_keys_within_keys_stop_growing_at_the_size_limit() {
    const LEVELS: usize = 31;
    let (open, close) = ("required group v (MAP) { repeated group key_value {", "required int32 value; } }");
    let columns = format!("{} required binary key (UTF8); {}", open.repeat(LEVELS), close.repeat(LEVELS));
    let file = raw(&columns, |group| {
        leaf::<ByteArrayType>(group, &[vec![b'"'; 1 << 20].into()], Some([&[LEVELS as i16], &[0]]));
        (1..=LEVELS as i16).rev().for_each(|level| leaf::<Int32Type>(group, &[7], Some([&[level], &[0]])));
    });
    let refusal = table_of(CqlType::Text, "").file("a.parquet", &file).unwrap_err();
    assert_has(&refusal.to_string(), &["a.parquet", "row 1", "32 MiB"]);
}

/// The refusal of a file in which the count of 2 that follows some bytes of Thrift is replaced.
fn miscounted(header: &[u8; 2], count: &[u8]) -> String {
    let mut file = people(&[1, 2], Compression::UNCOMPRESSED);
    let at = memchr::memmem::find(&file, &[&header[..], b"\x04"].concat()).unwrap() + 2;
    file.splice(at..=at, count.iter().copied());
    Fixture::new("").file("a.parquet", &file).unwrap_err().to_string()
}

#[test]
fn no_room_is_made_for_a_parquet_dictionary_that_is_only_claimed() {
    assert_has(&miscounted(b"\x4c\x15", b"\xfe\xff\xff\xff\x0f"), &["a.parquet", "more values than it holds"]);
}

#[test]
fn a_parquet_page_has_no_more_values_than_its_column() {
    assert_has(&miscounted(b"\x2c\x15", b"\x7e"), &["a.parquet", "more values than it holds"]);
}

#[test]
fn a_parquet_null_of_a_fixed_length_counts_towards_the_size_limit() {
    let table = table_of(CqlType::Text, "");
    let nulls = raw("optional fixed_len_byte_array(2000000000) v;", |group| {
        leaf::<FixedLenByteArrayType>(group, &[], Some([&[0], &[0]]));
    });
    assert_has(&table.file("a.parquet", &nulls).unwrap_err().to_string(), &["a.parquet", "row 1", "128 MiB"]);
}

#[test]
fn no_room_is_made_for_parquet_lengths_that_are_only_claimed() {
    let names = || (0..300).map(|row| (row % 3 > 0).then(|| format!("name {}", row * row)));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..300));
    let columns = [("id", ids), ("v", Arc::new(StringArray::from_iter(names())))];
    let (table, batch) = (table_of(CqlType::Text, ""), RecordBatch::try_from_iter(columns).unwrap());
    let encodings = [(Encoding::DELTA_LENGTH_BYTE_ARRAY, 1), (Encoding::DELTA_BYTE_ARRAY, 2)];
    for (version, (encoding, runs)) in iproduct!([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0], encodings) {
        let properties = WriterProperties::builder().set_writer_version(version).set_dictionary_enabled(false);
        let properties = properties.set_column_encoding("v".into(), encoding).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        let whole = writer.into_inner().unwrap();
        assert_eq!(table.file("a.parquet", &whole).unwrap()[299], r#"299 "name 89401""#);

        // A run starts with its 128 lengths to a block, the block's 4 parts, and its count of 200.
        let starts = memchr::memmem::find_iter(&whole, b"\x80\x01\x04\xc8\x01").collect_vec();
        assert_eq!(starts.len(), runs);
        for start in starts {
            let mut file = whole.clone();
            file[start + 3..start + 11].copy_from_slice(b"\xff\xff\xff\xff\xff\xff\xff\x01");
            assert_has(&table.file("a.parquet", &file).unwrap_err().to_string(), &["more values than it holds"]);
        }
    }
}

#[test]
fn damaged_parquet_is_refused_by_name() {
    let (table, whole) = (Fixture::new(""), people(&[1, 2, 3], Compression::UNCOMPRESSED));
    for length in [0, 3, 11, whole.len() / 2, whole.len() - 1] {
        assert!(
            matches!(table.file("a.parquet", &whole[..length]), Err(error) if error.kind() == Kind::Refused),
            "{length}"
        );
    }
    // The examples of pandas name a file after the codec of its pages.
    assert_eq!(table.file("a.parquet.gzip", &whole).unwrap().len(), 3);
    assert_has(&table.file("a.parquet.gz", b"\x1f\x8b").unwrap_err().to_string(), &["unpack it"]);
    table.survives_damage("a.parquet", &whole);
}
