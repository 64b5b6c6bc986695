//! Reduces several input rows with the same key to writes that do not overlap, so that Cassandra cannot mix their
//! cells.
//!
//! The newest row wins, and the later one of equal dates. An older row keeps only the cells that no
//! better row sets, so the table ends as if the rows had been written one by one, oldest first:
//!
//! | Row | Date | Has | Is written as |
//! |---|---|---|---|
//! | 3 | T2 | `a=5` | `a=5` at T2 |
//! | 2 | T2 | `a=1, b=2` | `b=2` at T2 |
//! | 1 | T1 | `a=0, b=0` | nothing |

use std::iter::Peekable;
use std::sync::Arc;

use lastword_core::error::Result;
use lastword_core::model::{Cell, Cells, Layout, Record};

use super::entry::{Entry, RowKind};

/// All the rows of one key.
#[derive(Debug)]
pub struct Group {
    pub winner: Entry,
    /// The parts of the older rows that must still be written, newest first.
    pub leftovers: Vec<Record>,
    /// How many other rows there are.
    pub superseded: u64,
    /// Whether a row of this key was rejected.
    pub has_rejected: bool,
}

impl Group {
    fn of(winner: Entry) -> Self {
        Self { has_rejected: winner.kind == RowKind::RejectedKey, winner, leftovers: Vec::new(), superseded: 0 }
    }

    /// Whether the key has no row but rejected or erased ones; the winner is then only a key.
    pub fn is_only_rejected(&self) -> bool {
        self.winner.kind == RowKind::RejectedKey
    }

    /// Fills the winner's unset cells from the older rows, so that it alone describes the key.
    pub fn flatten(&mut self) {
        if self.leftovers.is_empty() {
            return;
        }
        let mut cells: Vec<Cell<'_>> = self.winner.record.cells.iter().collect();
        for older in &self.leftovers {
            // A delete has only the key's cells, and clears the others.
            let below = older.cells.iter().chain(std::iter::repeat(Cell::Null));
            for (cell, below) in cells.iter_mut().zip(below).filter(|(cell, _)| **cell == Cell::Unset) {
                *cell = below;
            }
        }
        self.winner.record.cells = cells.into_iter().collect();
        self.leftovers.clear();
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        [&self.winner.record].into_iter().chain(&self.leftovers)
    }

    pub fn bytes(&self) -> usize {
        self.records().map(|record| size_of::<Self>() + record.cells.as_bytes().len()).sum()
    }

    /// Keeps what is left of the next older row. `is_set` tells for each column whether a better row sets it, and is
    /// empty at first.
    fn absorb(&mut self, mut older: Record, is_set: &mut Vec<bool>, layout: &Layout) {
        let last = self.leftovers.last().unwrap_or(&self.winner.record);
        if last.delete {
            return;
        }
        if older.delete {
            // Cassandra lets a tombstone win a tie, so the older delete must get a lower version.
            older.version = older.version.min(last.version.previous());
            self.leftovers.push(older);
            return;
        }
        if is_set.is_empty() {
            is_set.extend(self.winner.record.cells.iter().map(|cell| cell != Cell::Unset));
            is_set.resize(layout.columns.len(), false);
        }
        let adds_nothing = |(cell, is_set): (Cell<'_>, &bool)| *is_set || cell == Cell::Unset;
        if older.cells.iter().zip(is_set.iter()).skip(layout.key_len).all(adds_nothing) {
            return;
        }
        let mut kept = Cells::default();
        for (index, (cell, is_set)) in older.cells.iter().zip(is_set.iter_mut()).enumerate() {
            kept.push(if *is_set && index >= layout.key_len { Cell::Unset } else { cell });
            *is_set |= cell != Cell::Unset;
        }
        older.cells = kept;
        self.leftovers.push(older);
    }
}

/// The groups of entries that come in the sorter's order.
pub struct Groups<I: Iterator> {
    entries: Peekable<I>,
    layout: Arc<Layout>,
    /// Whether the winner replaces everything, so that nothing is left over.
    whole_rows: bool,
}

impl<I: Iterator<Item = Result<Entry>>> Groups<I> {
    pub fn new(entries: I, layout: Arc<Layout>, whole_rows: bool) -> Self {
        Self { entries: entries.peekable(), layout, whole_rows }
    }

    fn next_of_key(&mut self, winner: &Entry) -> Option<Entry> {
        let same = |entry: &Entry| {
            let (a, b) = (entry.record.cells.as_bytes(), winner.record.cells.as_bytes());
            entry.token == winner.token && self.layout.order_keys(a, b).is_eq()
        };
        self.entries.next_if(|next| next.as_ref().is_ok_and(same))?.ok()
    }
}

impl<I: Iterator<Item = Result<Entry>>> Iterator for Groups<I> {
    type Item = Result<Group>;

    fn next(&mut self) -> Option<Result<Group>> {
        Some(self.entries.next()?.map(|winner| {
            let (mut group, mut is_set) = (Group::of(winner), Vec::new());
            while let Some(older) = self.next_of_key(&group.winner) {
                if older.kind == RowKind::RejectedKey {
                    group.has_rejected = true;
                    continue;
                }
                group.superseded += 1;
                // A delete also removes the cells of other clients, which a newer row does not overwrite, so it must be
                // kept.
                if !self.whole_rows || (older.record.delete && self.layout.is_shared()) {
                    group.absorb(older.record, &mut is_set, &self.layout);
                }
            }
            group
        }))
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use lastword_core::model::Token;
    use lastword_core::model::Version;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::stage::Place;
    use lastword_core::model::{Channel, Column, ColumnKind, CqlType, OwnColumns};

    /// A row's date, and its cells (unset, null or a byte) unless it is a delete.
    type Row = (i64, Option<[Option<Option<u8>>; 3]>);

    fn entry(row: usize, (date, cells): Row) -> Entry {
        let data = cells.iter().flatten().map(|cell| match cell {
            None => Cell::Unset,
            Some(None) => Cell::Null,
            Some(Some(byte)) => Cell::Value(std::slice::from_ref(byte)),
        });
        let all = [Cell::Value(b"k")].into_iter().chain(data).collect();
        let record = Record {
            fails_filter: false,
            is_backdated: false,
            statics: None,
            version: Version::from_micros(date * 1_000),
            channel: Channel::Batch,
            delete: cells.is_none(),
            expires: None,
            cells: all,
        };
        Entry { token: Token::new(0), place: Place { row: row as u64, line: 0 }, kind: RowKind::Row, record }
    }

    /// A key and three other columns.
    fn layout() -> Arc<Layout> {
        let column = |kind| Column { name: String::new(), cql_type: CqlType::Blob, kind };
        let columns = [ColumnKind::Partition, ColumnKind::Regular, ColumnKind::Regular, ColumnKind::Regular];
        Arc::new(Layout::new("a.b".parse().unwrap(), columns.map(column).to_vec(), OwnColumns::default()))
    }

    /// Rows of one key, oldest first. Most cells are unset.
    fn sparse_rows() -> impl Strategy<Value = Vec<Row>> {
        let cells = prop::array::uniform3(prop::option::weighted(0.3, any::<Option<u8>>()));
        let rows = prop::collection::vec((1..4_i64, prop::option::weighted(0.9, cells)), 1..12);
        rows.prop_map(|rows| rows.into_iter().sorted_by_key(|(date, _)| *date).collect_vec())
    }

    /// What is left of rows that come best first, found by looking at all the better rows for each cell.
    fn plain_leftovers(rows: &[Row]) -> Vec<Record> {
        let mut kept = vec![entry(0, rows[0]).record];
        for (index, (date, cells)) in rows.iter().enumerate().skip(1) {
            let better = &rows[..index];
            if better.iter().any(|(_, cells)| cells.is_none()) {
                break;
            }
            let is_free = |column: usize| better.iter().filter_map(|row| row.1).all(|cells| cells[column].is_none());
            let left = cells.map(|cells| [0, 1, 2].map(|column: usize| cells[column].filter(|_| is_free(column))));
            let mut record = entry(0, (*date, left)).record;
            if record.delete {
                record.version = record.version.min(kept.last().unwrap().version.previous());
            }
            if left != Some([None; 3]) {
                kept.push(record);
            }
        }
        kept.split_off(1)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn the_leftovers_are_those_of_a_plain_model(mut rows in sparse_rows()) {
            rows.reverse();
            // The second key shows that nothing is carried over from the first.
            let of_key = |token| rows.iter().map(move |row| Ok(Entry { token: Token::new(token), ..entry(0, *row) }));
            let groups = Groups::new(of_key(1).chain(of_key(2)), layout(), false);
            let leftovers = groups.map(|group| group.unwrap().leftovers).collect_vec();
            prop_assert_eq!(leftovers, vec![plain_leftovers(&rows); 2]);
        }

        #[test]
        fn a_group_ends_like_its_rows_in_turn(rows in prop::collection::vec((1..4_i64, prop::option::weighted(0.8, any::<[Option<Option<u8>>; 3]>())), 1..7)) {
            let rows = rows.into_iter().sorted_by_key(|(date, _)| *date).collect_vec();
            let entries = rows.iter().enumerate().rev().map(|(row, content)| Ok(entry(row, *content)));
            let mut group = Groups::new(entries, layout(), false).exactly_one().ok().unwrap().unwrap();
            prop_assert_eq!(group.superseded as usize, rows.len() - 1);

            let mut ends = Vec::new();
            for column in 0..3 {
                let in_turn = rows.iter().fold(None, |value, (_, cells)| cells.and_then(|cells| cells[column].unwrap_or(value)));
                let writes = group.records().filter_map(|record| match record.cells.iter().nth(1 + column) {
                    Some(Cell::Unset) => None,
                    cell => Some((record.version, cell.and_then(Cell::value).map(|bytes| bytes[0]))),
                });
                let newest = writes.max_set_by_key(|(version, _)| *version);
                prop_assert!(newest.len() <= 1, "a tie is left to Cassandra");
                prop_assert_eq!(newest.first().and_then(|(_, value)| *value), in_turn);
                ends.push(in_turn);
            }
            group.flatten();
            let flat = group.winner.record.cells.iter().skip(1).map(|cell| cell.value().map(|bytes| bytes[0]));
            prop_assert_eq!(flat.pad_using(3, |_| None).collect_vec(), ends);
        }
    }
}
