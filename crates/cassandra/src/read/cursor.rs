//! Where a page has ended: the clustering cells of the last key that it looked at.
//!
//! The text is URL-safe Base64 of the format's number, a checksum, and those cells. The checksum covers the
//! table and the partition too, so a cursor fits only the question that it came from.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::check_key;
use lastword_core::model::{Cells, Layout};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Key;

const FORMAT: u8 = 1;

/// The full key of the last row that a page looked at. The next page starts after it.
pub struct Cursor(pub(super) Cells);

impl Cursor {
    pub fn parse(text: &str, layout: &Layout, within: &Key) -> Result<Self> {
        let key = || {
            let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
            let (sum, rest) = bytes.strip_prefix(&[FORMAT])?.split_first_chunk()?;
            let key = Cells::from_bytes([within.0.as_bytes(), rest].concat());
            let is_whole = key.iter().filter_map(|cell| cell.value()).count() == layout.key_len;
            let is_valid = is_whole && layout.key_to_json(&key).is_ok() && check_key(layout, &key).is_ok();
            (*sum == checksum(layout, &key) && !rest.is_empty() && is_valid).then_some(key)
        };
        let remedy = "the cursor is not from a page of this partition; pass it on as it came, with the same key";
        key().map(Self).ok_or_else(|| Error::new(Code::Key, remedy))
    }

    pub(super) fn print(&self, layout: &Layout, within: &Key) -> String {
        let rest = &self.0.as_bytes()[self.0.prefix(within.0.iter().count()).len()..];
        let key = Cells::from_bytes([within.0.as_bytes(), rest].concat());
        URL_SAFE_NO_PAD.encode([&[FORMAT][..], &checksum(layout, &key), rest].concat())
    }
}

fn checksum(layout: &Layout, key: &Cells) -> [u8; 8] {
    xxh3_64_with_seed(key.as_bytes(), xxh3_64_with_seed(layout.name.cql().as_bytes(), 0)).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use lastword_core::model::{Cell, Column, ColumnKind, CqlType, OwnColumns};

    fn layout(name: &str) -> Layout {
        let column = |name: &str, kind| Column { name: name.into(), cql_type: CqlType::Text, kind };
        let columns =
            vec![column("p", ColumnKind::Partition), column("c", ColumnKind::Clustering { descending: true })];
        Layout::new(name.parse().unwrap(), columns, OwnColumns::default())
    }

    fn cells(texts: &[&str]) -> Cells {
        texts.iter().map(|text| Cell::Value(text.as_bytes())).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_cursor_fits_only_where_it_came_from(p in ".+", c in ".*", cut in any::<prop::sample::Index>()) {
            let (ours, within) = (layout("a.b"), Key(cells(&[&p])));
            let text = Cursor(cells(&[&p, &c])).print(&ours, &within);
            prop_assert_eq!(Cursor::parse(&text, &ours, &within).unwrap().0, cells(&[&p, &c]));
            prop_assert!(Cursor::parse(&text[..cut.index(text.len())], &ours, &within).is_err());
            prop_assert!(Cursor::parse(&text, &layout("a.c"), &within).is_err());
            prop_assert!(Cursor::parse(&text, &ours, &Key(cells(&[&(p.clone() + "x")]))).is_err());
            prop_assert!(Cursor::parse(&text, &ours, &Key(cells(&[&p, &c]))).is_err());
        }
    }
}
