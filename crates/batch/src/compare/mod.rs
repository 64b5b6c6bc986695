//! Staged rows against stored rows.
//!
//! Both come in ring order, so a span is merged in one pass with a page of each in memory:
//!
//! | Staged | Stored | Pair |
//! |---|---|---|
//! | key 7 | | the file has a row that the table lacks |
//! | key 3 | key 3 | to be compared |
//! | | key 9 | the table has a row that the file lacks |

mod plan;
mod samples;

use std::cmp::Ordering;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_cassandra::ring::{Slices, lane_memory};
use lastword_cassandra::store::{CellMetadata, Scanner, Store, token};
use lastword_cassandra::table::{Lifetime, Table};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Cells, Layout, StoredRow, Token};
use tokio::task::block_in_place;

pub use self::plan::{MergeCounts, Plan, plan};
pub use self::samples::{Sample, Samples};
use crate::stage::{Group, Groups, SortLimits, Staged};

const READS_PER_PORTION: usize = 512;

/// One key, with what the file and the table have for it; at least one of them has something.
pub struct Pair {
    pub token: Token,
    pub group: Option<Group>,
    pub rows: Vec<StoredRow>,
    /// A page ended with these rows. Another row of the key may have been removed before the next was read.
    pub ends_page: bool,
}

/// The merge of one staged input with its table.
pub struct Merge {
    pub table: Arc<Table>,
    pub scanner: Scanner,
    store: Arc<Store>,
    staged: Staged,
    by_key: bool,
}

impl Merge {
    pub fn new(store: &Arc<Store>, table: &Arc<Table>, staged: Staged, limits: &SortLimits) -> Self {
        Self {
            table: table.clone(),
            scanner: scanner(store, table, limits),
            store: store.clone(),
            staged,
            by_key: false,
        }
    }

    /// Reads the staged keys one by one, in place of a scan, and so meets no stored row that the input lacks.
    pub fn by_key(self) -> Self {
        Self { by_key: true, ..self }
    }

    async fn pairs_by_key(
        &self,
        mut groups: impl Iterator<Item = Result<Group>>,
        mut each: impl FnMut(Pair) -> Result<()>,
    ) -> Result<()> {
        loop {
            let (mut portion, mut bytes) = (Vec::new(), 0);
            while portion.len() < READS_PER_PORTION && bytes < self.scanner.page_bytes() {
                let Some(group) = groups.next().transpose()? else { break };
                bytes += group.bytes();
                portion.push(group);
            }
            if portion.is_empty() {
                return Ok(());
            }
            let reads = portion.iter().map(|group| self.store.rows(&self.table.layout, &group.winner.record.cells));
            let reads = stream::iter(reads.collect_vec()).buffered(self.store.reads_in_flight());
            let stored: Vec<Vec<StoredRow>> = reads.try_collect().await?;
            let pair = |(group, rows): (Group, _)| Pair {
                token: group.winner.token,
                group: Some(group),
                rows,
                ends_page: false,
            };
            block_in_place(|| portion.into_iter().zip(stored).map(pair).try_for_each(&mut each))?;
        }
    }

    /// Hands over every key of the span, in ring order. `each` may block.
    pub async fn pairs(&self, span: &Slices, mut each: impl FnMut(Pair) -> Result<()>) -> Result<()> {
        let layout = &self.table.layout;
        let mut groups = Groups::new(self.staged.read(span)?, layout.clone(), self.table.whole_rows()).peekable();
        if self.by_key {
            return self.pairs_by_key(groups, each).await;
        }
        let order = |a: (Token, &Cells), b: (Token, &Cells)| layout.order_on_ring(a, b);

        // Hands over the staged keys up to a stored one, and then that; or, at the end, all that are left.
        let mut up_to = |stored: Option<Pair>| {
            let place = |group: &Result<Group>| match (group, &stored) {
                (Ok(Group { winner, .. }), Some(Pair { token, rows, .. })) => {
                    order((winner.token, &winner.record.cells), (*token, &rows[0].key))
                }
                _ => Ordering::Less,
            };
            while let Some(group) = groups.next_if(|group| place(group).is_lt()).transpose()? {
                each(Pair { token: group.winner.token, group: Some(group), rows: Vec::new(), ends_page: false })?;
            }
            let group = groups.next_if(|group| place(group).is_eq()).transpose()?;
            stored.map_or(Ok(()), |stored| each(Pair { group, ..stored }))
        };

        // A key's rows may lie on both sides of the end of a page.
        let mut open: Option<Pair> = None;
        let mut take = |page: Vec<StoredRow>| {
            for row in page {
                let token = token(layout, &row.key);
                if let Some(last) = &mut open {
                    match order((last.token, &last.rows[0].key), (token, &row.key)) {
                        Ordering::Less => up_to(open.take())?,
                        Ordering::Equal => {
                            last.rows.push(row);
                            continue;
                        }
                        Ordering::Greater => return Err(out_of_order(layout)),
                    }
                }
                open = Some(Pair { token, group: None, rows: vec![row], ends_page: false });
            }
            open.iter_mut().for_each(|last| last.ends_page = true);
            Ok(())
        };
        let largest = self.staged.large_rows(span, self.scanner.page_bytes());
        self.scanner.scan(span.tokens(), largest, |page| block_in_place(|| take(page))).await?;
        block_in_place(|| open.map_or(Ok(()), |last| up_to(Some(last))).and_then(|()| up_to(None)))
    }
}

/// A page is held twice over, as a reply and as rows, in every lane.
pub fn scanner(store: &Arc<Store>, table: &Table, limits: &SortLimits) -> Scanner {
    let scanner =
        Scanner::new(store.clone(), table.layout.clone(), lane_memory(&table.ring, limits.memory).min(2 << 20));
    if table.lifetime == Lifetime::ByRecord { scanner.with(CellMetadata::WithTtls) } else { scanner }
}

/// A merge that went on would take present rows for missing ones, and sweep them.
fn out_of_order(layout: &Layout) -> Error {
    let types = layout.key().iter().map(|column| &column.cql_type).join(", ");
    Error::new(
        Code::Internal,
        format!("Cassandra returned the keys ({types}) of {} in an order that lastword does not know", layout.name),
    )
}
