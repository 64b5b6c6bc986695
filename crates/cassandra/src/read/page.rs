//! The rows of a partition, a page at a time.
//!
//! Clustering columns may run in different directions, so "after (a, b)" takes a slice for each of them: first the
//! rows with the same `a` and a later `b`, then those with a later `a`. All stored rows of a key come from one slice.

use itertools::Itertools;

use super::{Cursor, Key, KeyRows};
use crate::store::{PartitionSlice, Store};
use crate::table::Table;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, StoredRow};

pub const LARGEST_PAGE: usize = 1_000;
/// A page ends early once it has looked at this much, markers included.
const PAGE_BYTES: usize = 4 << 20;
const MOST_STORED_ROWS: usize = 10_000;
/// In stored rows, of whose size nothing is known yet.
const FIRST_SLICE: usize = 32;
/// A key's two rows, and one that shows that they are all.
const SMALLEST_SLICE: usize = 3;

pub struct Page<'a> {
    /// Each has a row that a reader should see.
    pub found: Vec<KeyRows<'a>>,
    /// `None` on the last page.
    pub cursor: Option<String>,
}

pub fn check_limit(limit: usize) -> Result<usize> {
    let wrong = || Error::new(Code::TooLarge, format!("`limit` must be a whole number from 1 to {LARGEST_PAGE}"));
    Some(limit).filter(|limit| (1..=LARGEST_PAGE).contains(limit)).ok_or_else(wrong)
}

/// Up to `limit` rows whose keys begin with `within`, in the table's order.
pub async fn page<'a>(
    store: &Store,
    table: &'a Table,
    within: &Key,
    after: Option<Cursor>,
    limit: usize,
) -> Result<Page<'a>> {
    let (layout, given) = (&table.layout, within.0.iter().count());
    let rows_per_key = 1 + usize::from(layout.own.channel.is_some());
    let mut last = after.map(|cursor| cursor.0);
    let (mut found, mut stored, mut bytes) = (Vec::new(), 0, 0);
    let mut equal = if last.is_some() { layout.key_len - 1 } else { given };
    let mut count = FIRST_SLICE.min((limit + 1) * rows_per_key + 1);
    let unfinished =
        |found, last: Option<Cells>| Page { found, cursor: last.map(|key| Cursor(key).print(layout, within)) };
    loop {
        let slice = PartitionSlice { key: last.as_ref().unwrap_or(&within.0), equal, beyond: last.is_some(), count };
        let rows = store.slice(layout, slice).await?;
        let (is_cut, largest) = (rows.len() == count, rows.iter().map(StoredRow::bytes).max().unwrap_or(1));
        let mut keys = by_key(table, rows);
        if is_cut && rows_per_key > 1 {
            keys.pop();
        }
        if is_cut && keys.is_empty() {
            // Another client has given the key more channels than two.
            count *= 2;
            continue;
        }
        for rows in keys {
            let is_spent = stored >= MOST_STORED_ROWS || bytes >= PAGE_BYTES;
            stored += rows.len();
            bytes += rows.iter().map(StoredRow::bytes).sum::<usize>();
            let (key, one) = (rows[0].key.clone(), KeyRows::among(table, rows));
            if is_spent || (one.is_live() && found.len() == limit) {
                return Ok(unfinished(found, last));
            }
            last = Some(key);
            found.extend(Some(one).filter(KeyRows::is_live));
        }
        match (is_cut, equal > given) {
            (true, _) if given < layout.key_len => equal = layout.key_len - 1,
            (false, true) => equal -= 1,
            _ => return Ok(Page { found, cursor: None }),
        }
        // As many as are still wanted, or as the markers so far have been.
        let wanted = ((limit + 1 - found.len()) * rows_per_key + 1).max(stored - found.len());
        count = wanted.min(8 * count).min(PAGE_BYTES / largest).max(SMALLEST_SLICE);
    }
}

fn by_key(table: &Table, rows: Vec<StoredRow>) -> Vec<Vec<StoredRow>> {
    let join = |mut key: Vec<StoredRow>, next: Vec<StoredRow>| {
        if !table.layout.shares_key(&key[0].key, &next[0].key) {
            return Err((key, next));
        }
        key.extend(next);
        Ok(key)
    };
    rows.into_iter().map(|row| vec![row]).coalesce(join).collect()
}
