//! Finds the suspects: merges the rows that followers should have with those that they have.

use std::sync::Arc;

use futures::TryStreamExt;
use itertools::Itertools;
use lastword_cassandra::ring::{Slices, across, lanes};
use lastword_cassandra::store::{CellMetadata, token};
use lastword_cassandra::table::Table;
use lastword_cassandra::write::follow::{CLOSE_ENOUGH, Place, shows};
use lastword_core::error::Result;
use lastword_core::model::{Cell, Cells, Part, Record, StoredRow, now};
use tokio::task::block_in_place;

use super::Leader;
use super::suspects::Suspicion;
use crate::compare::{KeyPair, Merge};
use crate::load::progress;
use crate::stage::{self, Entry, RowKind, Sorted, Sorter, Staged};

/// A follower's rows or its static columns, with the sorter of what it should have.
struct Side {
    follower: usize,
    table: Arc<Table>,
    expected: Sorter<Entry>,
}

pub struct Comparison {
    pub suspects: Sorted<Suspicion>,
    /// How many rows each of the chosen followers should have.
    pub rows: Vec<u64>,
}

impl Leader {
    pub(super) async fn compare(self: &Arc<Self>, chosen: &[usize]) -> Result<Comparison> {
        let parts = chosen
            .iter()
            .flat_map(|follower| self.table.follower_tables[*follower].parts().map(move |part| (*follower, part)));
        let parts = parts.collect_vec();
        let shares = parts.len() + 1;
        let side = |(follower, table): (usize, &Arc<Table>)| {
            let expected = Sorter::new(table.layout.clone(), &self.limits, shares * lanes(&self.table.ring));
            expected.map(|expected| Side { follower, table: table.clone(), expected })
        };
        let sides: Arc<Vec<Side>> = Arc::new(parts.into_iter().map(side).try_collect()?);
        let suspects = Arc::new(self.sorter_of_suspects(shares)?);

        let (spans, bar) = (Self::spans(&Slices::ALL), progress::counted("reading"));
        let derive = |span| {
            let (leader, sides, suspects, bar) = (self.clone(), sides.clone(), suspects.clone(), bar.clone());
            async move { leader.derive(&span, &sides, &suspects).await.map(|rows| bar.inc(rows)) }
        };
        across(spans, &self.table.ring, derive).try_for_each(async |_| Ok(())).await?;
        drop(bar);

        let staged: Vec<Staged> =
            block_in_place(|| sides.iter().map(|side| side.expected.finish().map(Staged::new)).try_collect())?;
        let mut rows = Vec::new();
        for (Side { follower, table, .. }, expected) in sides.iter().zip(staged) {
            rows.extend((table.layout.part == Part::Rows).then_some(expected.entries()));
            self.merge(*follower, table, expected, &suspects).await?;
        }
        Ok(Comparison { suspects: block_in_place(|| suspects.finish())?, rows })
    }

    /// Sorts what one span of the leader gives, and answers with the number of its rows.
    async fn derive(&self, span: &Slices, sides: &[Side], suspects: &Sorter<Suspicion>) -> Result<u64> {
        let (mut buffers, mut suspects, mut count) =
            (sides.iter().map(|side| side.expected.sort_buffer()).collect_vec(), suspects.sort_buffer(), 0);
        let mut take = |record: &Record| {
            for (side, buffer) in sides.iter().zip(&mut buffers) {
                let Ok(rows) = self.following.followers.all[side.follower].derivation.rows(record) else {
                    suspects
                        .push(&self.suspect_row(record.cells.iter().take(self.table.layout.key_len).collect(), None))?;
                    continue;
                };
                for mut row in rows {
                    let record = row
                        .statics
                        .take()
                        .filter(|_| side.table.layout.part == Part::Statics)
                        .map_or(row, |statics| *statics);
                    let token = token(&side.table.layout, &record.cells);
                    buffer.push(&Entry { token, place: stage::Place::default(), kind: RowKind::Row, record })?;
                }
            }
            count += 1;
            Ok(())
        };
        self.scan(span, |page| page.iter().try_for_each(&mut take)).await?;
        Ok(count)
    }

    async fn merge(
        self: &Arc<Self>,
        follower: usize,
        table: &Arc<Table>,
        expected: Staged,
        suspects: &Arc<Sorter<Suspicion>>,
    ) -> Result<()> {
        let (spans, bar) = (Slices::ALL.spans(expected.entries()), progress::rows("comparing", expected.entries()));
        let mut merge = Merge::new(&self.store, table, expected.clone(), &self.limits);
        merge.scanner = merge.scanner.with(CellMetadata::WithTtls);
        let merge = Arc::new(merge);
        let compare = |span: Slices| {
            let (leader, merge, suspects, expected, bar) =
                (self.clone(), merge.clone(), suspects.clone(), expected.clone(), bar.clone());
            async move {
                let (mut suspects, mut count) = (suspects.sort_buffer(), 0);
                let mut take = |KeyPair { group, rows, .. }| {
                    count += u64::from(group.is_some());
                    let expected = group.as_ref().map(|group| &group.winner.record);
                    leader
                        .judge(follower, &merge.table, expected, rows.first())
                        .iter()
                        .try_for_each(|found| suspects.push(found))
                };
                merge.pairs(&span, &mut take).await?;
                bar.inc(count);
                block_in_place(|| leader.find_duplicates(follower, &expected, &span, |found| suspects.push(found)))
            }
        };
        across(spans, &table.ring, compare).try_for_each(async |_| Ok(())).await
    }

    /// The suspects for one key of a follower.
    fn judge(
        &self,
        follower: usize,
        table: &Table,
        expected: Option<&Record>,
        stored: Option<&StoredRow>,
    ) -> Vec<Suspicion> {
        let layout = &table.layout;
        let cells = match (expected, stored) {
            (Some(record), Some(row)) => {
                let would_beat_a_change = row.newest_cell() > Some(record.version.raised_by(CLOSE_ENOUGH));
                (would_beat_a_change || !shows(layout, record, row, now())).then_some(&record.cells)
            }
            (Some(record), None) => {
                (layout.keeps_blank_rows() || !layout.is_blank(&record.cells)).then_some(&record.cells)
            }
            (None, row) => row.map(|row| &row.key),
        };
        let Some(key) = cells.map(|cells| cells.iter().take(layout.key_len).collect::<Cells>()) else {
            return Vec::new();
        };
        if layout.part == Part::Statics {
            return vec![self.suspect_shared(follower, key)];
        }
        let rows =
            [expected.map(|record| record.cells.iter().collect_vec()), stored.map(|row| row.content().collect_vec())];
        rows.into_iter().flatten().map(|row| self.suspect_owner(follower, &row, key.clone())).collect()
    }

    fn suspect_owner(&self, follower: usize, row: &[Cell<'_>], key: Cells) -> Suspicion {
        let of = &self.following.followers.all[follower];
        match of.derivation.leader_key(row.iter().copied()) {
            Some(owner) => self.suspect_row(owner, Some(Place { follower: of.id, key })),
            None => self.suspect_shared(follower, key),
        }
    }

    /// Suspects the rows of the leader that have the same key in a `unique` follower.
    fn find_duplicates(
        &self,
        follower: usize,
        expected: &Staged,
        span: &Slices,
        mut found: impl FnMut(&Suspicion) -> Result<()>,
    ) -> Result<()> {
        let derivation = &self.following.followers.all[follower].derivation;
        let (key_len, mut last) = (derivation.layout.key_len, None::<Record>);
        for entry in derivation.is_unique.then(|| expected.read(span)).transpose()?.into_iter().flatten() {
            let record = entry?.record;
            if let Some(last) = last.filter(|last| last.cells.prefix(key_len) == record.cells.prefix(key_len)) {
                for Record { cells, .. } in [&last, &record] {
                    found(&self.suspect_owner(
                        follower,
                        &cells.iter().collect_vec(),
                        cells.iter().take(key_len).collect(),
                    ))?;
                }
            }
            last = Some(record);
        }
        Ok(())
    }
}
