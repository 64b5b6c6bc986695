//! Compression and encodings.

use std::io::{self, Write};

use flate2::write::GzEncoder;

use super::*;

const FILE: &str = "id,phone\n1,Zoë €\n2,b\n";
const ROWS: [&str; 2] = [r#"1 - "Zoë €""#, r#"2 - "b""#];

type Pack = fn(&[u8]) -> Vec<u8>;
const PACKS: [(&str, Pack); 2] = [("a.csv.gz", gzip), ("a.CSV.zst", |bytes| zstd::encode_all(bytes, 1).unwrap())];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_member_of_a_compressed_file_is_read() {
    let table = Fixture::new("");
    for (name, pack) in PACKS {
        let packed = FILE.as_bytes().chunks(7).flat_map(pack).collect_vec();
        let (mut rows, mut bytes) = (Vec::new(), 0);
        let mut each = |chunk: Chunk| {
            bytes += chunk.input_bytes();
            chunk.convert(NOW, &mut |row| {
                rows.push(table.show(&row.record.map(Option::unwrap)));
                Ok(())
            })
        };
        let mut chunker = Chunker::new(&table.options, 4, &mut each);
        chunker.read(name, crate::format_of(name.as_ref()), &&packed[..]).unwrap();
        assert_eq!((rows, bytes), (ROWS.map(String::from).into(), packed.len() as u64), "{name}");
    }
}

#[test]
fn a_compressed_file_that_is_cut_short_anywhere_is_refused() {
    let table = Fixture::new("");
    for (name, pack) in PACKS {
        let packed = pack(FILE.as_bytes());
        for bytes in (0..packed.len()).map(|length| &packed[..length]).chain([FILE.as_bytes()]) {
            let read = table.cut_named(name, None, bytes, 1);
            assert!(
                matches!(&read, Err(error) if error.kind() == Kind::Refused && error.message().contains("cannot be unpacked")),
                "{read:?}"
            );
        }
    }
}

#[test]
fn a_failing_disk_is_not_blamed_on_the_file() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("no disk"))
        }
    }
    for (name, pack) in PACKS {
        let read = Fixture::new("").cut_named(name, None, pack(FILE.as_bytes())[..12].chain(Failing), 1);
        assert!(
            matches!(&read, Err(error) if error.kind() == Kind::Unavailable && error.message().contains("no disk")),
            "{read:?}"
        );
    }
}

#[test]
fn a_small_file_that_unpacks_to_a_huge_row_is_refused() {
    let (name, pack) = PACKS[1];
    let packed = [pack(b"id,phone\n1,"), pack(&[b'x'; 1 << 20]).repeat(10_000)].concat();
    let read = Fixture::new("").cut_named(name, None, &packed[..], 1);
    assert!(
        matches!(&read, Err(error) if error.kind() == Kind::Refused && error.message().contains("32 MiB")),
        "{read:?}"
    );
}

#[test]
fn text_is_in_the_encoding_of_its_mark_or_else_of_the_setting() {
    let marked = format!("\u{feff}{FILE}");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect_vec();
    let western = b"id,phone\n1,Zo\xeb \x80\n2,b\n";
    for (settings, file) in [
        ("", utf16(&marked, u16::to_le_bytes)),
        ("", utf16(&marked, u16::to_be_bytes)),
        ("batch.encoding = 'UTF-16BE'", utf16(FILE, u16::to_be_bytes)),
        ("batch.encoding = 'windows-1252'", western.to_vec()),
        ("batch.encoding = 'windows-1252'", marked.clone().into_bytes()),
    ] {
        assert_eq!(Fixture::new(settings).rows(file), ROWS, "{settings}");
    }
    assert_has(&Fixture::new("").rows(western)[0], &["0xEB", "`encoding`"]);
    let japanese = Fixture::new("batch.encoding = 'shift_jis'");
    // The second byte of this character is a backslash's.
    assert_eq!(japanese.rows(b"id,phone\n1,\x95\x5c"), [r#"1 - "表""#]);
    assert_has(&japanese.refusal(FileFormat::Csv, &b"id,phone\n1,a\n2,\x95\n"[..]), &["line 3", "`encoding`"]);
}
