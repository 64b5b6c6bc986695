//! The trait for items that can be sorted on disk, and their encoding. Sorted data never outlives its process, so the
//! encoding has no format number.

use std::borrow::Cow;
use std::cmp::Ordering;

use lastword_core::model::{Cells, Layout, Token, Version};

/// Where an item stands. Items come in ring order; within a key by `class`, and then the winner first: the highest
/// `version`, then the highest `row`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SortKey {
    pub token: Token,
    pub class: u8,
    pub version: Version,
    pub row: u64,
}

/// Something about one key of a table that can be sorted on disk.
///
/// `decode` must give back an equal item from what the other three methods have given.
pub trait Sortable: Sized {
    fn sort_key(&self) -> SortKey;

    /// Appends the item's small fields, in at most 255 bytes.
    fn write_fields(&self, out: &mut Vec<u8>);

    /// The rest of the item, of any size. It must begin with the key's [`Cells`].
    fn body(&self) -> Cow<'_, [u8]>;

    /// `None` if the bytes are not those of an item.
    fn decode(key: SortKey, fields: &[u8], body: Vec<u8>) -> Option<Self>;
}

// The offsets of the header's parts. The item's fields follow it, and then its body.
const TOKEN: usize = 0;
const VERSION: usize = 8;
const ROW: usize = 16;
const CLASS: usize = 24;
/// If this is 1, the body is in another file. Here are only the key's cells, and the body's offset and length.
const IS_ELSEWHERE: usize = 25;
const FIELDS_LENGTH: usize = 26;
const HEADER: usize = 27;

/// The most bytes that [`encode`] adds to a body.
pub const OVERHEAD: usize = HEADER + u8::MAX as usize + 16;

/// With `elsewhere`, the offset at which the body has been stored, only its key is kept here.
pub fn encode(item: &impl Sortable, body: &[u8], layout: &Layout, elsewhere: Option<u64>, out: &mut Vec<u8>) {
    let (key, start) = (item.sort_key(), out.len());
    out.extend_from_slice(
        [key.token.get().to_le_bytes(), key.version.micros().to_le_bytes(), key.row.to_le_bytes()].as_flattened(),
    );
    out.extend_from_slice(&[key.class, u8::from(elsewhere.is_some()), 0]);
    item.write_fields(out);
    out[start + FIELDS_LENGTH] = (out.len() - start - HEADER) as u8;
    match elsewhere {
        None => out.extend_from_slice(body),
        Some(offset) => {
            let key: Cells = Cells::read(body).take(layout.key_len).collect();
            out.extend_from_slice(key.as_bytes());
            out.extend_from_slice([offset, body.len() as u64].map(u64::to_le_bytes).as_flattened());
        }
    }
}

/// The bytes of an item.
#[derive(Clone, Copy)]
pub struct Encoded<'a>(pub &'a [u8]);

impl<'a> Encoded<'a> {
    fn word(self, offset: usize) -> [u8; 8] {
        self.0[offset..].first_chunk().copied().unwrap_or_default()
    }

    pub fn token(self) -> Token {
        Token::new(i64::from_le_bytes(self.word(TOKEN)))
    }

    pub fn sort_key(self) -> SortKey {
        SortKey {
            token: self.token(),
            class: self.0[CLASS],
            version: Version::from_micros(i64::from_le_bytes(self.word(VERSION))),
            row: u64::from_le_bytes(self.word(ROW)),
        }
    }

    pub fn fields(self) -> &'a [u8] {
        &self.0[HEADER..][..usize::from(self.0[FIELDS_LENGTH])]
    }

    /// The key's cells, and then the rest of the body unless that is elsewhere.
    pub fn body(self) -> &'a [u8] {
        &self.0[HEADER + usize::from(self.0[FIELDS_LENGTH])..]
    }

    /// The offset and the length of the body, if it is in another file.
    pub fn elsewhere(self) -> Option<(u64, usize)> {
        let from_end = |bytes: usize| u64::from_le_bytes(self.word(self.0.len() - bytes));
        (self.0[IS_ELSEWHERE] == 1).then(|| (from_end(16), from_end(8) as usize))
    }

    /// The order that [`SortKey`] describes.
    pub fn order(self, other: Self, layout: &Layout) -> Ordering {
        let by_key = self.token().cmp(&other.token()).then_with(|| layout.order_keys(self.body(), other.body()));
        by_key.then_with(|| {
            let (ours, theirs) = (self.sort_key(), other.sort_key());
            ours.class.cmp(&theirs.class).then((theirs.version, theirs.row).cmp(&(ours.version, ours.row)))
        })
    }
}
