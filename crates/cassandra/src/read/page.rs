//! The rows of a partition, a page at a time.
//!
//! Clustering columns may run in different directions, so "after (a, b)" takes a slice for each of them: first the
//! rows with the same `a` and a later `b`, then those with a later `a`. All stored rows of a key come from one slice.

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, StoredRow};

use super::{Cursor, Key, KeyRows};
use crate::store::{PartitionSlice, Store};
use crate::table::Table;

pub const LARGEST_PAGE: usize = 1_000;
/// A page ends early once it has looked at this much, delete-flag rows included.
const PAGE_BYTES: usize = 4 << 20;
const MOST_STORED_ROWS: usize = 10_000;
/// The limit of the first query, in stored rows. It is small because their size is not known yet.
const FIRST_SLICE: usize = 32;
/// Enough for the two rows of one key, and one more row to show that the key has no others.
const SMALLEST_SLICE: usize = 3;

/// One page of a partition's rows.
pub struct Page<'a> {
    /// The keys that have a live row.
    pub found: Vec<KeyRows<'a>>,
    /// `None` on the last page.
    pub cursor: Option<String>,
}

/// Returns `limit` if it is a valid page size.
pub fn check_limit(limit: usize) -> Result<usize> {
    let key_error = || Error::new(Code::TooLarge, format!("`limit` must be a whole number from 1 to {LARGEST_PAGE}"));
    Some(limit).filter(|limit| (1..=LARGEST_PAGE).contains(limit)).ok_or_else(key_error)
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
        let (is_truncated, largest) = (rows.len() == count, rows.iter().map(StoredRow::bytes).max().unwrap_or(1));
        let mut keys = by_key(table, rows);
        if is_truncated && rows_per_key > 1 {
            keys.pop();
        }
        if is_truncated && keys.is_empty() {
            // One key fills the whole slice, because another client has written more than two channels for it.
            count *= 2;
            continue;
        }
        for rows in keys {
            let is_over_budget = stored >= MOST_STORED_ROWS || bytes >= PAGE_BYTES;
            stored += rows.len();
            bytes += rows.iter().map(StoredRow::bytes).sum::<usize>();
            let (key, one) = (rows[0].key.clone(), KeyRows::among(table, rows));
            if is_over_budget || (one.is_live() && found.len() == limit) {
                return Ok(unfinished(found, last));
            }
            last = Some(key);
            if one.is_live() {
                found.push(one);
            }
        }
        match (is_truncated, equal > given) {
            (true, _) if given < layout.key_len => equal = layout.key_len - 1,
            (false, true) => equal -= 1,
            _ => return Ok(Page { found, cursor: None }),
        }
        // Ask for the rows that are still wanted, or for as many as have been skipped so far if that is more.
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
