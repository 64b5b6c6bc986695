//! What Cassandra would import without a word and then misread is refused.

use super::*;
use crate::{Error, Expiry};

const KEY: &[u8] = &[0; 4];

/// Why a writer of the wide schema refuses a row. After that it must not finish either.
fn refusal(clustering: &[&[u8]], row: Row<'_>) -> Error {
    let folder = Folder::new();
    let mut writer = folder.writer(&wide_schema());
    writer.start_partition(KEY, Some(update(&[cell(1, Content::Null)]))).unwrap();
    let error = writer.add_row(clustering, row).unwrap_err();
    assert!(matches!(writer.finish(), Err(Error::Misuse(_))));
    assert!(folder.names().is_empty());
    error
}

/// The same for a row with one cell.
fn cell_refusal(position: usize, stamp: Stamp, content: Content<'_>) -> Error {
    let mut cells = [None, None, None, None];
    cells[position] = Some(Cell { stamp, content });
    refusal(&[KEY, b""], update(&cells))
}

#[test]
fn partitions_must_rise_by_token() {
    // Their tokens are -4069959284402364209 and -3485513579396041028.
    let [lower, higher] = [1, 0].map(i32::to_be_bytes);
    for (first, second, is_rising) in [(lower, higher, true), (higher, lower, false), (lower, lower, false)] {
        let folder = Folder::new();
        let mut writer = folder.writer(&flat_schema());
        writer.start_partition(&first, None).unwrap();
        assert_eq!(matches!(writer.start_partition(&second, None), Err(Error::PartitionOrder)), !is_rising);
    }
}

#[test]
fn keys_must_have_a_length_that_cassandra_allows() {
    let start = |key: &[u8]| Folder::new().writer(&flat_schema()).start_partition(key, None);
    assert!(matches!(start(&[]), Err(Error::EmptyKey)));
    assert!(start(&[0; 65_535]).is_ok());
    assert!(matches!(start(&[0; 65_536]), Err(Error::TooLong { .. })));
    assert!(matches!(refusal(&[KEY, &[b'a'; 65_532]], update(&[None, None, None, None])), Error::TooLong { .. }));
}

#[test]
fn a_row_must_fit_the_schema() {
    let no_cells = update(&[None, None, None, None]);
    assert!(matches!(refusal(&[KEY], no_cells), Error::Misuse(_)));
    assert!(matches!(refusal(&[KEY, b""], update(&[None])), Error::Misuse(_)));
    assert!(matches!(refusal(&[&[0; 3], b""], no_cells), Error::ValueLength { expected: 4, found: 3 }));
    assert!(matches!(cell_refusal(3, at(1), Content::Value(&[0; 8])), Error::ValueLength { expected: 4, found: 8 }));
    assert!(matches!(cell_refusal(0, at(1), Content::Value(KEY)), Error::Misuse(_)));
    assert!(matches!(cell_refusal(1, at(1), Content::Elements(Vec::new())), Error::Misuse(_)));
}

#[test]
fn times_must_fit_the_format() {
    let expiring = |ttl, at| Stamp { timestamp: 1, expiry: Some(Expiry { ttl, at }) };
    let last_second = i64::from(i32::MAX) - 1;
    let insert = |marker, cells| Row { marker: Some(marker), deleted_at: None, cells };
    assert!(Folder::new().writer_with(insert(expiring(1, last_second), &[None])).finish().is_ok());

    let too_late = expiring(1, last_second + 1);
    assert!(matches!(refusal(&[KEY, b""], insert(too_late, &[None, None, None, None])), Error::TimeOutOfRange));
    assert!(matches!(cell_refusal(1, too_late, Content::Value(b"a")), Error::TimeOutOfRange));
    assert!(matches!(cell_refusal(1, expiring(0, OPTIONS.now), Content::Value(b"a")), Error::Ttl));
    assert!(matches!(cell_refusal(0, at(i64::MIN), Content::Null), Error::ReservedTimestamp));
}

#[test]
fn a_row_needs_a_partition_and_comes_once() {
    let row = Row { marker: Some(at(1)), deleted_at: None, cells: &[None] };
    assert!(matches!(Folder::new().writer(&flat_schema()).add_row(&[], row), Err(Error::Misuse(_))));
    assert!(matches!(Folder::new().writer_with(row).add_row(&[], row), Err(Error::RepeatedRow)));
}

#[test]
fn a_static_row_is_not_deleted_whole() {
    let statics = Row { marker: None, deleted_at: Some(1), cells: &[None] };
    assert!(matches!(Folder::new().writer(&wide_schema()).start_partition(KEY, Some(statics)), Err(Error::Misuse(_))));
}

#[test]
fn an_sstable_needs_a_partition_a_possible_schema_and_a_generation_that_cassandra_can_parse() {
    let folder = Folder::new();
    assert!(matches!(folder.writer(&flat_schema()).finish(), Err(Error::NoPartitions)));

    let create = |generation, schema| Writer::create(folder.0.path(), generation, &schema, OPTIONS).err();
    assert!(matches!(create(1 << 31, flat_schema()), Some(Error::Misuse(_))));
    for schema in [
        Schema { partition_key: Vec::new(), ..flat_schema() },
        Schema { clustering: Vec::new(), ..wide_schema() },
        Schema { statics: flat_schema().regulars, ..wide_schema() },
    ] {
        assert!(matches!(create(1, schema), Some(Error::Misuse(_))));
    }
    assert!(folder.names().is_empty());
}
