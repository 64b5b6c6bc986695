//! The rows of a range of tokens, a page at a time.

mod piece;
mod points;

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;
use scylla::response::PagingState;
use tokio::sync::Semaphore;

use self::piece::Piece;
use super::read::{CellMetadata, Key, Selection};
use super::{Fault, ReplicaFailure, Retry, Store};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Layout, StoredRow, Token};

const FIRST_PAGE: usize = 8;
/// A page of this many rows that meets too many tombstones is not made smaller; its range is.
const SMALL_PAGE: usize = 100;
const LARGEST_PAGE: usize = 5_000;
const SAMPLE_PAGE: i32 = 20;

/// How the reading of a piece has ended.
enum Read {
    Whole,
    /// At too many tombstones, with the last row before them.
    Stopped(Option<StoredRow>),
}

/// Scans of one table. Cassandra counts a page in rows, so they learn together how many rows fit.
pub struct Scanner {
    store: Arc<Store>,
    layout: Arc<Layout>,
    times: CellMetadata,
    page_bytes: usize,
    page_rows: AtomicUsize,
    /// With a latency target, pages are asked for one at a time.
    turns: Semaphore,
}

impl Scanner {
    pub fn new(store: Arc<Store>, layout: Arc<Layout>, page_bytes: usize) -> Self {
        let turns = Semaphore::new(store.latency_target.map_or(Semaphore::MAX_PERMITS, |_| 1));
        Self { store, layout, times: CellMetadata::Written, page_bytes, page_rows: AtomicUsize::new(FIRST_PAGE), turns }
    }

    /// Asks for these of each cell, in place of its write time alone.
    pub fn with(self, times: CellMetadata) -> Self {
        Self { times, ..self }
    }

    pub fn page_bytes(&self) -> usize {
        self.page_bytes
    }

    /// Hands over every page, in ring order. A page may be empty. `expected` is the size of rows that
    /// the caller knows may come, before any has been seen.
    pub async fn scan(
        &self,
        tokens: RangeInclusive<Token>,
        expected: usize,
        mut each: impl FnMut(Vec<StoredRow>) -> Result<()>,
    ) -> Result<()> {
        let mut pieces = vec![Piece::of(tokens)];
        while let Some(piece) = pieces.pop() {
            let parts = match self.read(&piece, expected, &mut each).await? {
                Read::Whole => continue,
                Read::Stopped(Some(last)) => piece.rest(&self.layout, &last),
                Read::Stopped(None) => piece.cut(&self.layout).ok_or_else(|| self.too_many_tombstones(&piece))?,
            };
            pieces.extend(parts.into_iter().rev());
        }
        Ok(())
    }

    async fn read(
        &self,
        piece: &Piece,
        expected: usize,
        each: &mut impl FnMut(Vec<StoredRow>) -> Result<()>,
    ) -> Result<Read> {
        let (selection, (condition, values)) =
            (Selection { layout: &self.layout, times: self.times }, piece.condition(&self.layout));
        let cql = format!("{} WHERE {condition}", selection.cql());
        let (mut position, mut last) = (PagingState::start(), None);
        loop {
            let rows = || self.page_rows.load(Relaxed).min(self.page_bytes / expected.max(1)).max(1);
            let attempt = || async {
                let _turn = self.turns.acquire().await;
                let (mut statement, rows) = (self.store.prepare(&cql).await?, rows());
                statement.set_page_size(rows as i32);
                let values = Key(values.as_bytes());
                let page = self.store.counted().execute_single_page(&statement, values, position.clone()).await;
                match page.map_err(Fault::from) {
                    Ok(page) => Ok(Ok(page)),
                    Err(Fault::Failure(cause)) if cause.too_many_tombstones => Ok(Err(rows)),
                    Err(fault) => {
                        // A page can be too slow where a smaller one is not.
                        self.page_rows.store((rows / 2).max(1), Relaxed);
                        Err(fault)
                    }
                }
            };
            let (reply, more) = match Retry::new(self.store.retry_limit).run(attempt).await? {
                Ok(page) => page,
                Err(rows) if rows <= SMALL_PAGE => return Ok(Read::Stopped(last)),
                // Nulls are tombstones too, and a smaller page has fewer.
                Err(rows) => {
                    self.page_rows.store((rows / 8).max(SMALL_PAGE), Relaxed);
                    continue;
                }
            };
            let rows = selection.rows(reply)?;
            self.learn(&rows);
            if let Some(row) = rows.last() {
                last = Some(StoredRow { key: row.key.clone(), channel: row.channel, ..StoredRow::default() });
            }
            each(rows)?;
            match more.into_paging_control_flow() {
                ControlFlow::Continue(next) => position = next,
                ControlFlow::Break(()) => return Ok(Read::Whole),
            }
        }
    }

    /// Left for one row whose collections have that many, and for a clustering column of a type that has parts.
    fn too_many_tombstones(&self, piece: &Piece) -> Error {
        Error::new(
            Code::TooManyTombstones,
            format!(
                "the partition of {} at token {} has more tombstones than Cassandra will read past, and they cannot be \
             read in parts; compact the table once they are older than gc_grace_seconds, or raise \
             tombstone_failure_threshold",
                self.layout.name,
                piece.tokens.start()
            ),
        )
    }

    /// Pages shrink at once, and grow only as far as the rows seen can vouch for.
    fn learn(&self, rows: &[StoredRow]) {
        let Some(largest) = rows.iter().map(StoredRow::bytes).max() else { return };
        let vouched = self.page_rows.load(Relaxed).max(4 * rows.len());
        self.page_rows.store((self.page_bytes / largest).min(vouched).clamp(1, LARGEST_PAGE), Relaxed);
    }
}

/// Rows from the start of the ring, which the hashing of keys makes a fair sample. Their cells have no values.
pub struct Sample {
    pub rows: Vec<StoredRow>,
    /// Why it ends early: replicas have failed the read, as they do on meeting too many tombstones.
    pub failure: Option<ReplicaFailure>,
}

impl Store {
    /// About `limit` rows, if the table has as many.
    pub async fn sample(&self, layout: &Layout, limit: usize) -> Result<Sample> {
        let selection = Selection { layout, times: CellMetadata::Written };
        let (mut rows, mut position) = (Vec::new(), PagingState::start());
        while rows.len() < limit {
            let attempt = || async {
                let mut statement = self.prepare(&selection.cql()).await?;
                statement.set_page_size(SAMPLE_PAGE);
                match self.counted().execute_single_page(&statement, (), position.clone()).await.map_err(Fault::from) {
                    Err(Fault::Failure(cause)) => Ok(Err(cause)),
                    page => page.map(Ok),
                }
            };
            let (reply, more) = match Retry::new(self.retry_limit).run(attempt).await? {
                Ok(page) => page,
                Err(cause) => return Ok(Sample { rows, failure: Some(cause) }),
            };
            // Rows may be large, and only their keys and times are of interest.
            rows.extend(
                selection
                    .rows(reply)?
                    .into_iter()
                    .update(|row| row.cells.iter_mut().for_each(|cell| cell.value = None)),
            );
            let ControlFlow::Continue(next) = more.into_paging_control_flow() else { break };
            position = next;
        }
        Ok(Sample { rows, failure: None })
    }
}
