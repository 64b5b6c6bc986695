//! Compares the staged rows with the stored rows.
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

use crate::stage::{Group, Groups, SortLimits, Staged};

pub use self::plan::{MergeCounts, Plan, plan};
pub use self::samples::{SampleKey, Samples};

const READS_PER_PORTION: usize = 512;

/// One key, with what the file and the table have for it; at least one of them has something.
pub struct KeyPair {
    pub token: Token,
    pub group: Option<Group>,
    pub rows: Vec<StoredRow>,
    /// Whether a page of the scan ended with these rows. If so, another row of the key may have been removed before the
    /// next page was read.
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

    /// Reads the staged keys one by one instead of scanning the table. Stored rows that the input lacks are then not
    /// seen.
    pub fn by_key(self) -> Self {
        Self { by_key: true, ..self }
    }

    /// Has the scan read each cell's TTL, even if the table's settings give none.
    pub fn with_ttls(self) -> Self {
        Self { scanner: self.scanner.with(CellMetadata::WithTtls), ..self }
    }

    async fn pairs_by_key(
        &self,
        mut groups: impl Iterator<Item = Result<Group>>,
        mut each: impl FnMut(KeyPair) -> Result<()>,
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
            let pair = |(group, rows): (Group, _)| KeyPair {
                token: group.winner.token,
                group: Some(group),
                rows,
                ends_page: false,
            };
            block_in_place(|| portion.into_iter().zip(stored).map(pair).try_for_each(&mut each))?;
        }
    }

    /// Calls `each` for every key of the span, in ring order. `each` may block.
    pub async fn pairs(&self, span: &Slices, mut each: impl FnMut(KeyPair) -> Result<()>) -> Result<()> {
        let layout = &self.table.layout;
        let mut groups = Groups::new(self.staged.read(span)?, layout.clone(), self.table.whole_rows()).peekable();
        if self.by_key {
            return self.pairs_by_key(groups, each).await;
        }
        let order = |a: (Token, &Cells), b: (Token, &Cells)| layout.order_on_ring(a, b);

        // Passes on the staged keys that come before a stored key, and then the stored key itself. With `None`, it
        // passes on all the staged keys that are left.
        let mut emit_up_to = |stored: Option<KeyPair>| {
            let place = |group: &Result<Group>| match (group, &stored) {
                (Ok(Group { winner, .. }), Some(KeyPair { token, rows, .. })) => {
                    order((winner.token, &winner.record.cells), (*token, &rows[0].key))
                }
                _ => Ordering::Less,
            };
            while let Some(group) = groups.next_if(|group| place(group).is_lt()).transpose()? {
                each(KeyPair { token: group.winner.token, group: Some(group), rows: Vec::new(), ends_page: false })?;
            }
            let group = groups.next_if(|group| place(group).is_eq()).transpose()?;
            stored.map_or(Ok(()), |stored| each(KeyPair { group, ..stored }))
        };

        // A key's rows may lie on both sides of the end of a page.
        let mut pending: Option<KeyPair> = None;
        let mut take = |page: Vec<StoredRow>| {
            for row in page {
                let token = token(layout, &row.key);
                if let Some(last) = &mut pending {
                    match order((last.token, &last.rows[0].key), (token, &row.key)) {
                        Ordering::Less => emit_up_to(pending.take())?,
                        Ordering::Equal => {
                            last.rows.push(row);
                            continue;
                        }
                        Ordering::Greater => return Err(out_of_order(layout)),
                    }
                }
                pending = Some(KeyPair { token, group: None, rows: vec![row], ends_page: false });
            }
            if let Some(last) = &mut pending {
                last.ends_page = true;
            }
            Ok(())
        };
        let largest = self.staged.large_rows(span, self.scanner.page_bytes());
        self.scanner.scan(span.tokens(), largest, |page| block_in_place(|| take(page))).await?;
        block_in_place(|| {
            if let Some(last) = pending {
                emit_up_to(Some(last))?;
            }
            emit_up_to(None)
        })
    }
}

/// A scanner whose pages fit the memory limit. Every lane holds its page twice, as a response and as decoded rows.
pub fn scanner(store: &Arc<Store>, table: &Table, limits: &SortLimits) -> Scanner {
    let scanner =
        Scanner::new(store.clone(), table.layout.clone(), lane_memory(&table.ring, limits.memory).min(2 << 20));
    if table.lifetime == Lifetime::ByRecord { scanner.with(CellMetadata::WithTtls) } else { scanner }
}

/// The merge must stop here. Otherwise it would take rows that the file has for missing ones, and sweep them.
fn out_of_order(layout: &Layout) -> Error {
    let types = layout.key().iter().map(|column| &column.cql_type).join(", ");
    Error::new(
        Code::Internal,
        format!("Cassandra returned the keys ({types}) of {} in an order that lastword does not know", layout.name),
    )
}
