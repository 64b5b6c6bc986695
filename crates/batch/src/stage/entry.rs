//! A record as it lies on disk. Staged data never outlives its process, so it has no format number.

use std::cmp::Ordering;

pub use lastword_cassandra::merge::{Entry, Place, ROW};
use lastword_core::model::{Cells, Channel, Layout, Record};

/// The tag of a rejected row's key. It follows the key's other rows.
pub const REJECTED_KEY: u8 = u8::MAX;

/// Eight bytes each: token, version, row, line, expiry, and the tag above the flags. The cells follow.
const HEADER: usize = 6 * 8;
const DELETE: i64 = 1;
const STREAM: i64 = 2;
const EXPIRES: i64 = 4;
/// The key's cells are followed by the offset and the length of all the cells, in another file.
const ELSEWHERE: i64 = 8;

/// The bytes that [`encode`] adds to the cells.
pub const OVERHEAD: usize = HEADER + 16;

/// With `elsewhere`, the offset at which the cells have been stored, only the key is kept here.
pub fn encode(entry: &Entry, layout: &Layout, elsewhere: Option<u64>, out: &mut Vec<u8>) {
    let Entry { token, place, tag, record } = entry;
    let flags = [
        (DELETE, record.delete),
        (STREAM, record.channel == Channel::Stream),
        (EXPIRES, record.expires.is_some()),
        (ELSEWHERE, elsewhere.is_some()),
    ];
    let flags = flags.into_iter().map(|(flag, set)| flag * i64::from(set)).sum::<i64>() | i64::from(*tag) << 8;
    let header = [*token, record.version, place.row as i64, place.line as i64, record.expires.unwrap_or(0), flags];
    out.extend_from_slice(header.map(i64::to_le_bytes).as_flattened());
    match elsewhere {
        None => out.extend_from_slice(record.cells.as_bytes()),
        Some(offset) => {
            out.extend_from_slice(record.cells.prefix(layout.key_len));
            out.extend_from_slice([offset, record.cells.as_bytes().len() as u64].map(u64::to_le_bytes).as_flattened());
        }
    }
}

/// The bytes of an entry.
#[derive(Clone, Copy)]
pub struct Encoded<'a>(pub &'a [u8]);

impl<'a> Encoded<'a> {
    fn word_at(self, offset: usize) -> i64 {
        self.0[offset..].first_chunk().copied().map_or(0, i64::from_le_bytes)
    }

    fn word(self, index: usize) -> i64 {
        self.word_at(index * 8)
    }

    pub fn token(self) -> i64 {
        self.word(0)
    }

    pub fn version(self) -> i64 {
        self.word(1)
    }

    /// They start with the key's.
    pub fn cells(self) -> &'a [u8] {
        &self.0[HEADER..]
    }

    pub fn tag(self) -> u8 {
        (self.word(5) >> 8) as u8
    }

    /// Ring order; within a key by tag, and then the winner first: the highest version, then the latest row.
    pub fn order(self, other: Self, layout: &Layout) -> Ordering {
        (self.token().cmp(&other.token()))
            .then_with(|| layout.order_keys(&self.0[HEADER..], &other.0[HEADER..]))
            .then_with(|| self.tag().cmp(&other.tag()))
            .then_with(|| (other.word(1), other.word(2)).cmp(&(self.word(1), self.word(2))))
    }

    /// `fetch` is given the offset and the length of cells that are stored elsewhere.
    pub fn decode<E>(self, fetch: impl FnOnce(u64, usize) -> Result<Vec<u8>, E>) -> Result<Entry, E> {
        let has = |flag: i64| self.word(5) & flag != 0;
        let end = self.0.len();
        let cells = if has(ELSEWHERE) {
            fetch(self.word_at(end - 16) as u64, self.word_at(end - 8) as usize)?
        } else {
            self.0[HEADER..].to_vec()
        };
        let record = Record {
            version: self.word(1),
            channel: if has(STREAM) { Channel::Stream } else { Channel::Batch },
            delete: has(DELETE),
            expires: has(EXPIRES).then(|| self.word(4)),
            cells: Cells::from_bytes(cells),
        };
        Ok(Entry {
            token: self.token(),
            place: Place { row: self.word(2) as u64, line: self.word(3) as u64 },
            tag: self.tag(),
            record,
        })
    }
}
