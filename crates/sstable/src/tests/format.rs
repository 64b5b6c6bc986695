//! The bytes of the files.

use std::borrow::Cow;

use super::*;
use crate::{Element, Expiry};

fn number<const LENGTH: usize>(bytes: &[u8], offset: usize) -> [u8; LENGTH] {
    bytes[offset..offset + LENGTH].try_into().unwrap()
}

/// The data before compression, found through `CompressionInfo.db` and held against every checksum.
fn data(folder: &Folder) -> Vec<u8> {
    let (file, info) = (folder.read("Data.db"), folder.read("CompressionInfo.db"));
    assert_eq!(folder.read("Digest.crc32"), crc32fast::hash(&file).to_string().as_bytes());
    assert_eq!(info[..27], *b"\0\x0dLZ4Compressor\0\0\0\0\0\0\x40\0\x7f\xff\xff\xff");

    let chunks = u32::from_be_bytes(number(&info, 35)) as usize;
    let mut offsets =
        Vec::from_iter((0..chunks).map(|chunk| u64::from_be_bytes(number(&info, 39 + 8 * chunk)) as usize));
    offsets.push(file.len());
    let mut data = Vec::new();
    for (chunk, bounds) in offsets.windows(2).enumerate() {
        let (compressed, checksum) = file[bounds[0]..bounds[1]].split_last_chunk().unwrap();
        assert_eq!((data.len(), crc32fast::hash(compressed)), (chunk << 14, u32::from_be_bytes(*checksum)));
        data.extend(lz4_flex::decompress_size_prepended(compressed).unwrap());
    }
    assert_eq!(data.len() as u64, u64::from_be_bytes(number(&info, 27)));
    assert_eq!(chunks, data.len().div_ceil(1 << 14));
    data
}

/// One of the four parts of `Statistics.db`, held against its checksum.
fn statistics_part(folder: &Folder, kind: usize) -> Vec<u8> {
    let file = folder.read("Statistics.db");
    let offset = |kind: usize| u32::from_be_bytes(number(&file, 12 + 8 * kind)) as usize;
    let end = if kind == 3 { file.len() } else { offset(kind + 1) };
    let (part, checksum) = file[offset(kind)..end].split_last_chunk().unwrap();
    assert_eq!(crc32fast::hash(part), u32::from_be_bytes(*checksum));
    part.to_vec()
}

/// The lowest and highest timestamp, local deletion time and TTL.
fn time_ranges(folder: &Folder) -> ([i64; 2], [i32; 2], [i32; 2]) {
    const HISTOGRAMS_AND_COMMIT_LOG: usize = 4 + 151 * 16 + 4 + 119 * 16 + 12;
    let times = &statistics_part(folder, 2)[HISTOGRAMS_AND_COMMIT_LOG..];
    let seconds = |offset| i32::from_be_bytes(number(times, offset));
    ([0, 8].map(|offset| i64::from_be_bytes(number(times, offset))), [16, 20].map(seconds), [24, 28].map(seconds))
}

fn publish(writer: Writer) {
    writer.finish().unwrap().publish().unwrap();
}

fn assert_hex(bytes: &[u8], expected: &str) {
    assert_eq!(hex::encode(bytes), expected.replace(' ', ""));
}

/// In turn: an insert; a deletion with an older and two newer cells; and deletions of columns.
fn add_line(writer: &mut Writer, line: i32, note: &[u8]) {
    let amount = line.to_be_bytes();
    let tag = |tag: i32| Element { path: Cow::Owned(tag.to_be_bytes().to_vec()), value: &[] };
    let tags = Content::Elements(vec![tag(1), tag(2)]);
    let small = cell(2_000, Content::Value(&[0, 1]));
    let (marker, deleted_at, cells) = match line % 3 {
        0 => {
            let (note, amount) = (cell(2_000, Content::Value(note)), cell(3_000, Content::Value(&amount)));
            (Some(at(2_000)), None, [cell(2_000, tags), note, small, amount])
        }
        1 => (None, Some(2_000), [cell(3_000, Content::Null), cell(3_000, Content::Value(&[])), small, None]),
        _ => (None, None, [cell(3_000, Content::Deleted), None, None, cell(2_000, Content::Null)]),
    };
    let label: &[u8] = if line % 2 == 0 { b"" } else { b"odd" };
    writer.add_row(&[&line.to_be_bytes(), label], Row { marker, deleted_at, cells: &cells }).unwrap();
}

/// The figures are those of the SSTable that Cassandra 5.0.9 flushed after the same writes by CQL, at `OPTIONS.now`.
#[test]
fn the_data_index_summary_and_header_are_byte_for_byte_what_cassandra_writes() {
    let folder = Folder::new();
    let mut writer = folder.writer(&wide_schema());
    let owner = [cell(1_000, Content::Value(b"Ann"))];
    for key in in_token_order(0..300) {
        writer.start_partition(&key.to_be_bytes(), (key % 2 == 0).then(|| update(&owner))).unwrap();
        // One partition fills several blocks, and a quarter of them have only a static row.
        let (lines, note_length) = if key == 7 { (400, 1_500) } else { ([0, 1, 2, 1][key as usize % 4], 3) };
        for line in 0..lines {
            add_line(&mut writer, line, &vec![b'n'; note_length]);
        }
    }
    assert_eq!(writer.partitions(), 300);
    publish(writer);

    let files = [data(&folder), folder.read("Index.db"), folder.read("Summary.db"), statistics_part(&folder, 3)];
    assert_eq!(files.map(|bytes| crc32fast::hash(&bytes)), [2_925_707_784, 168_757_250, 4_102_114_855, 4_224_738_568]);
    assert_eq!(time_ranges(&folder), ([1_000, 3_000], [OPTIONS.now as i32, i32::MAX], [0, 0]));
    let columns_and_rows = [1_923_u64, 849].map(u64::to_be_bytes).concat();
    assert!(statistics_part(&folder, 2).windows(16).any(|bytes| bytes == columns_and_rows));
}

#[test]
fn without_clustering_columns_a_deletion_is_the_partitions_and_what_it_covers_is_left_out() {
    let deleted = format!("0004 00000001 {:08x} 00000000000003e9", OPTIONS.now);
    for (timestamp, row, highest_local_deletion_time) in
        [(1_001, "", OPTIONS.now as i32), (1_002, "24 07 12 02 08 00000005", i32::MAX)]
    {
        let folder = Folder::new();
        let cells = [cell(timestamp, Content::Value(&[0, 0, 0, 5]))];
        publish(folder.writer_with(Row { marker: Some(at(timestamp)), deleted_at: Some(1_001), cells: &cells }));
        assert_hex(&data(&folder), &format!("{deleted} {row} 01"));
        assert_eq!(
            time_ranges(&folder),
            ([1_001, timestamp], [OPTIONS.now as i32, highest_local_deletion_time], [0, 0])
        );
    }
}

#[test]
fn a_cell_shares_the_times_of_its_marker_or_has_its_own_even_below_the_bases() {
    let expiring = |timestamp, ttl, left| Stamp { timestamp, expiry: Some(Expiry { ttl, at: OPTIONS.now + left }) };
    let now = OPTIONS.now as i32;
    let marker = expiring(1_001, 100, 90);
    for (stamp, row, ranges) in [
        (marker, "2c 05 12 01645a 1e", ([1_001, 1_001], [now + 90, now + 90], [100, 100])),
        (at(1_001), "2c 05 12 01645a 0c", ([1_001, 1_001], [now + 90, i32::MAX], [0, 100])),
        (
            expiring(-1, 7, -2),
            "2c 18 12 01645a 06 fffffffffffffffc17 fffffffffffffffffe 07",
            ([-1, 1_001], [now - 2, now + 90], [7, 100]),
        ),
    ] {
        let folder = Folder::new();
        let cells = [Some(Cell { stamp, content: Content::Value(&[]) })];
        publish(folder.writer_with(Row { marker: Some(marker), deleted_at: None, cells: &cells }));
        assert_hex(&data(&folder), &format!("0004 00000001 7fffffff 8000000000000000 {row} 01"));
        assert_eq!(time_ranges(&folder), ranges);
    }
}

#[test]
fn a_partition_with_nothing_to_write_is_left_out() {
    let write = |has_empty_partitions: bool| {
        let folder = Folder::new();
        let mut writer = folder.writer(&wide_schema());
        for key in in_token_order(0..9) {
            if key == 4 {
                writer.start_partition(&key.to_be_bytes(), None).unwrap();
                add_line(&mut writer, 0, b"note");
            } else if has_empty_partitions {
                let only_a_marker = Row { marker: Some(at(1)), ..update(&[None]) };
                writer.start_partition(&key.to_be_bytes(), Some(only_a_marker)).unwrap();
                writer.add_row(&[&[], &[]], update(&[None, None, None, None])).unwrap();
            }
        }
        assert_eq!(writer.partitions(), 1);
        publish(writer);
        ["Data.db", "Index.db", "Summary.db", "Filter.db", "Statistics.db"].map(|component| folder.read(component))
    };
    assert_eq!(write(true), write(false));
}

#[test]
fn data_may_end_anywhere_in_a_chunk_and_a_value_may_span_several() {
    let schema = Schema { regulars: vec![column("bytes", Type::Blob)], ..flat_schema() };
    let mut lengths = Vec::new();
    for value_length in 49_120..49_126 {
        let folder = Folder::new();
        let value = Vec::from_iter((0..value_length).map(|place| (place % 251) as u8));
        let mut writer = folder.writer(&schema);
        writer.start_partition(&[0; 4], None).unwrap();
        writer.add_row(&[], update(&[cell(1_000, Content::Value(&value))])).unwrap();
        let before_the_end = writer.data_bytes();
        publish(writer);

        let data = data(&folder);
        assert!(data[..before_the_end as usize].ends_with(&value));
        lengths.push(data.len());
    }
    assert!(lengths.contains(&(3 << 14)), "{lengths:?}");
}
