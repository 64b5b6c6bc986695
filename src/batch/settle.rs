//! Reads back the writes of a snapshot that a tombstone may have swallowed.
//!
//! A scan shows nothing of a delete. The stream deletes a key at 01:00, and loses the message that
//! brings it back with its old date, 00:30. The file's row is written at 00:30 and does not show, so
//! it is written again at the cut, up to which the file is the truth.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::apply::{Fate, Writer};
use crate::error::Result;
use crate::merge::{Action, Rules, Stored, differences};
use crate::model::{Outcome, Record, StoredRow, now};
use crate::stage::Entry;
use crate::store::{Scanner, Store, token};
use crate::table::Table;

/// A scan passes about this many rows in the time that a read by key takes.
const ROWS_PER_READ: u64 = 8;

pub struct Settler<'a> {
    pub store: &'a Store,
    pub table: &'a Table,
    pub writer: &'a Writer,
    pub scanner: &'a Scanner,
    pub rules: &'a Rules,
    /// How many rows the span had before the load.
    pub stored: u64,
}

/// What a read-back has found.
#[derive(Clone, Copy)]
struct Seen {
    live: bool,
    /// The row is there, and no value of the record is hidden by a tombstone.
    shows: bool,
    /// The row is there with other content, and no change since the scan explains it. A repair is
    /// never planned over a null, so a null is such a change.
    wrong: bool,
    same: bool,
}

impl Settler<'_> {
    /// Turns the fates of entries that have just been written into their final ones.
    pub async fn settle(&self, entries: &[&Entry], fates: &mut [Fate]) -> Result<()> {
        let action = |index: usize| Action::from_tag(entries[index].tag);
        let mut unsure = Vec::new();
        for (index, fate) in fates.iter_mut().enumerate().filter(|(_, fate)| fate.is_ok()) {
            match action(index) {
                Action::Fill => *fate = Ok(Outcome::Stale),
                Action::Insert | Action::Revive | Action::Repair | Action::TrySweep => unsure.push(index),
                Action::Write | Action::Refresh | Action::Sweep | Action::Leftover | Action::Tidy => {}
            }
        }
        let mut covered = Vec::new();
        for (index, seen) in self.read_back(entries, unsure).await? {
            let record = &entries[index].record;
            fates[index] = Ok(match action(index) {
                Action::TrySweep if seen.live => Outcome::Stale,
                _ if record.delete || (!seen.live && record.may_be_gone(now())) => Outcome::Deleted,
                Action::Insert if seen.shows && fates[index] != Ok(Outcome::Stale) => Outcome::Written,
                Action::Insert if !seen.shows && record.version < self.rules.cut => {
                    covered.push(index);
                    continue;
                }
                Action::Revive if seen.shows => Outcome::Repaired,
                Action::Repair if seen.same => Outcome::Repaired,
                Action::Repair if seen.wrong => Outcome::Conflict,
                _ => Outcome::Stale,
            });
        }
        self.revive(entries, covered, fates).await
    }

    async fn revive(&self, entries: &[&Entry], covered: Vec<usize>, fates: &mut [Fate]) -> Result<()> {
        let at_cut = covered.iter().map(|index| Record { version: self.rules.cut, ..entries[*index].record.clone() });
        let written = self.writer.write(at_cut.collect()).await?;
        for ((index, seen), fate) in self.read_back(entries, covered).await?.into_iter().zip(written) {
            fates[index] = fate.map(|_| if seen.shows { Outcome::Repaired } else { Outcome::Stale });
        }
        Ok(())
    }

    /// What the table has for some of the entries, in their order.
    async fn read_back(&self, entries: &[&Entry], wanted: Vec<usize>) -> Result<Vec<(usize, Seen)>> {
        let chosen = wanted.iter().map(|index| entries[*index]).collect_vec();
        let seen = match chosen[..] {
            // Within one token, each portion of a wide partition would scan all of it.
            [first, .., last] if first.token < last.token && self.stored <= ROWS_PER_READ * chosen.len() as u64 => {
                self.by_scan(&chosen, first.token..=last.token).await?
            }
            _ => {
                let reads = chosen.iter().map(|entry| self.by_key(entry)).collect_vec();
                stream::iter(reads).buffered(self.store.reads_in_flight()).try_collect().await?
            }
        };
        Ok(wanted.into_iter().zip(seen).collect())
    }

    async fn by_key(&self, entry: &Entry) -> Result<Seen> {
        Ok(self.see(entry, &self.store.rows(&self.table.layout, &entry.record.cells).await?))
    }

    async fn by_scan(&self, chosen: &[&Entry], tokens: std::ops::RangeInclusive<i64>) -> Result<Vec<Seen>> {
        let layout = &self.table.layout;
        let mut found = vec![Vec::new(); chosen.len()];
        let keep = |page: Vec<StoredRow>| {
            for row in page {
                let place = (token(layout, &row.key), &row.key);
                if let Ok(index) =
                    chosen.binary_search_by(|entry| layout.order_on_ring((entry.token, &entry.record.cells), place))
                {
                    found[index].push(row);
                }
            }
            Ok(())
        };
        let largest = chosen.iter().map(|entry| entry.record.cells.as_bytes().len()).max().unwrap_or(0);
        self.scanner.scan(tokens, largest, keep).await?;
        Ok(chosen.iter().zip(found).map(|(entry, rows)| self.see(entry, &rows)).collect())
    }

    fn see(&self, entry: &Entry, rows: &[StoredRow]) -> Seen {
        let Some(stored) = Stored::of(self.table, rows).filter(|stored| stored.live) else {
            return Seen { live: false, shows: false, wrong: false, same: false };
        };
        let others = differences(&self.table.layout, &entry.record, stored.row).collect_vec();
        let hidden = self.rules.needs.by_cell() && others.iter().any(|other| other.stored.is_none());
        let same = others.is_empty();
        Seen { live: true, shows: !hidden, wrong: !same && !hidden && stored.version <= Some(self.rules.cut), same }
    }
}
