//! Whole files of any format.

use super::*;
use crate::{Row, format_of};

impl Fixture {
    /// The rows of a file of that name, each with its place.
    pub(super) fn read(&self, name: &str, bytes: &[u8]) -> Result<Vec<(String, Seen)>> {
        let mut rows = Vec::new();
        let mut each = |chunk: Chunk| {
            chunk.convert(NOW, &mut |Row { number, record, origin, .. }| {
                let record = record.map(Option::unwrap);
                rows.push((origin.place(), Seen { number, line: origin.line, raw: origin.raw.to_vec(), record }));
                Ok(())
            })
        };
        let mut chunker = Chunker::new(&self.options, 64, &mut each);
        chunker.read(name, format_of(name.as_ref()), &bytes)?;
        Ok(rows)
    }

    /// The same as text. A reject has its place and its bytes.
    pub(super) fn file(&self, name: &str, bytes: &[u8]) -> Result<Vec<String>> {
        let show = |(place, row): (String, Seen)| match row.record {
            Ok(_) => self.show(&row.record),
            Err(_) => format!("{place}: {} {}", self.show(&row.record), String::from_utf8_lossy(&row.raw)),
        };
        Ok(self.read(name, bytes)?.into_iter().map(show).collect())
    }

    /// Changes each byte in turn. The file must be refused by name, or keep its number of rows.
    pub(super) fn survives_damage(&self, name: &str, whole: &[u8]) {
        let (count, mut refusals) = (self.read(name, whole).unwrap().len(), 0);
        for (at, bits) in (0..whole.len()).cartesian_product([0x01, 0x86]) {
            let mut bytes = whole.to_vec();
            bytes[at] ^= bits;
            match self.read(name, &bytes) {
                Ok(rows) => assert_eq!(rows.len(), count, "byte {at}"),
                Err(error) if error.kind() == Kind::Refused && error.message().contains(name) => refusals += 1,
                Err(error) => panic!("byte {at}: {error:?}"),
            }
        }
        assert!(refusals > 0);
    }
}
