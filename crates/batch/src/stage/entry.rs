//! A record with its token and its place in the input, as the sorter keeps it.

use std::borrow::Cow;

use lastword_cassandra::merge::Action;
use lastword_core::model::{Cells, Channel, Record, Token};

use super::sortable::{SortKey, Sortable};

/// Where a row stands in a load's input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Place {
    /// Counted from 0 over all files.
    pub row: u64,
    pub line: u64,
}

/// An item for the sorter. By default it is a staged row; with an [`Action`] as its kind, it is a planned write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry<K = RowKind> {
    pub token: Token,
    pub place: Place,
    pub kind: K,
    pub record: Record,
}

/// What a staged entry stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    Row,
    /// The key of a row that was rejected. It follows the key's other rows.
    RejectedKey,
}

/// The kinds of the entries of one sorter.
pub trait EntryKind: Copy + PartialEq + 'static {
    /// Must list every value, and at most 256. The entries of one key are sorted in this order.
    const IN_ORDER: &'static [Self];
}

impl EntryKind for RowKind {
    const IN_ORDER: &'static [Self] = &[Self::Row, Self::RejectedKey];
}

impl EntryKind for Action {
    const IN_ORDER: &'static [Self] = &Self::ALL;
}

const DELETE: u8 = 1;
const STREAM: u8 = 2;
const EXPIRES: u8 = 4;
const FAILS_FILTER: u8 = 8;

impl<K: EntryKind> Sortable for Entry<K> {
    fn sort_key(&self) -> SortKey {
        let class = K::IN_ORDER.iter().take_while(|kind| **kind != self.kind).count() as u8;
        SortKey { token: self.token, class, version: self.record.version, row: self.place.row }
    }

    /// The flags, the line, and the expiry if there is one.
    fn write_fields(&self, out: &mut Vec<u8>) {
        let Record { delete, fails_filter, channel, expires, .. } = self.record;
        let flag = |flag: u8, is_set: bool| if is_set { flag } else { 0 };
        out.push(
            flag(DELETE, delete)
                | flag(STREAM, channel == Channel::Stream)
                | flag(EXPIRES, expires.is_some())
                | flag(FAILS_FILTER, fails_filter),
        );
        out.extend_from_slice(&self.place.line.to_le_bytes());
        if let Some(expires) = expires {
            out.extend_from_slice(&expires.to_le_bytes());
        }
    }

    fn body(&self) -> Cow<'_, [u8]> {
        Cow::Borrowed(self.record.cells.as_bytes())
    }

    fn decode(key: SortKey, fields: &[u8], body: Vec<u8>) -> Option<Self> {
        let (flags, fields) = fields.split_first()?;
        let (line, expiry) = fields.split_first_chunk()?;
        let has = |flag: u8| flags & flag != 0;
        let record = Record {
            version: key.version,
            channel: if has(STREAM) { Channel::Stream } else { Channel::Batch },
            delete: has(DELETE),
            fails_filter: has(FAILS_FILTER),
            is_backdated: false,
            expires: if has(EXPIRES) { Some(i64::from_le_bytes(*expiry.first_chunk()?)) } else { None },
            cells: Cells::from_bytes(body),
            statics: None,
        };
        let place = Place { row: key.row, line: u64::from_le_bytes(*line) };
        Some(Self { token: key.token, place, kind: *K::IN_ORDER.get(usize::from(key.class))?, record })
    }
}
