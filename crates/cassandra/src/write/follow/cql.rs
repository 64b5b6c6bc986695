//! Sends the requests of following to Cassandra, by the same path as a leader's writes.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Cells, Layout, OwnColumns, Record, Reject, StoredRow, now};
use serde::Serialize;

use super::{Tables, Target};
use crate::ring::slice_of;
use crate::store::{CellMetadata, RetryLimit, Scanner, Store, token};
use crate::strategy::{Content, Stamp, Statement};
use crate::table::Table;
use crate::table::followers::Followers;
use crate::write::batching::{Job, batches};
use crate::write::request::Sender;

/// A scan of claims is tried for this many keys, if they lie within a small part of the ring.
const FEWEST_KEYS_TO_SCAN: usize = 32;
const WIDEST_SCAN: usize = crate::ring::SLICES / 32;
/// A scan gives up once it has met this many rows for each key that it looks for.
const ROWS_PER_KEY: usize = 4;
/// After that, this many reads go by key.
const READS_BEFORE_NEXT_SCAN: u32 = 32;
const PAGE_BYTES: usize = 1 << 20;

/// The rows that have been sent to one follower.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct FollowerCounts {
    pub written: u64,
    pub deleted: u64,
}

pub struct CqlTables {
    store: Arc<Store>,
    leader: Arc<Table>,
    retry_limit: RetryLimit,
    senders: HashMap<Target, (Arc<Layout>, Sender)>,
    /// For each follower, the rows written and deleted.
    counts: Vec<[AtomicU64; 2]>,
    reads_before_scan: AtomicU32,
}

impl CqlTables {
    pub fn new(store: &Arc<Store>, leader: &Arc<Table>, followers: &Followers, retry_limit: RetryLimit) -> Self {
        let sender =
            |layout: &Arc<Layout>| (layout.clone(), Sender::of_layout(store.clone(), layout.clone(), retry_limit));
        let mut senders = HashMap::from([(Target::Claims, sender(&followers.claims))]);
        for (index, layout) in leader.follower_tables.iter().map(|table| &table.layout).enumerate() {
            senders.insert(Target::Rows(index), sender(layout));
            senders.extend(layout.statics.iter().map(|statics| (Target::Statics(index), sender(statics))));
        }
        let counts = followers.all.iter().map(|_| Default::default()).collect();
        Self { store: store.clone(), leader: leader.clone(), retry_limit, senders, counts, reads_before_scan: 0.into() }
    }

    /// What has been sent to each follower since the last call.
    pub fn take_counts(&self) -> Vec<FollowerCounts> {
        let take = |[written, deleted]: &[AtomicU64; 2]| FollowerCounts {
            written: written.swap(0, Relaxed),
            deleted: deleted.swap(0, Relaxed),
        };
        self.counts.iter().map(take).collect()
    }

    pub fn stall(&self) -> Option<String> {
        self.senders.values().find_map(|(_, sender)| sender.stall())
    }

    async fn rows(&self, layout: &Layout, keys: &[&Cells]) -> Result<Vec<Vec<StoredRow>>> {
        let reads = keys.iter().map(|key| self.retry_limit.outlast(|| self.store.rows(layout, key))).collect_vec();
        stream::iter(reads).buffered(self.store.reads_in_flight()).try_collect().await
    }

    async fn claims(&self, layout: &Layout, keys: &[&Cells]) -> Result<Vec<Option<StoredRow>>> {
        let rows = match self.scan_claims(layout, keys).await {
            Some(rows) => rows,
            None => self.retry_limit.outlast(|| self.store.claims_by_key(layout, keys)).await?,
        };
        let by_key: HashMap<&Cells, &StoredRow> = rows.iter().map(|row| (&row.key, row)).collect();
        Ok(keys.iter().map(|key| by_key.get(key).copied().cloned()).collect())
    }

    /// A first load writes all the keys of a slice of the ring, whose claims one request can read.
    async fn scan_claims(&self, layout: &Layout, keys: &[&Cells]) -> Option<Vec<StoredRow>> {
        let (first, last) = keys.iter().map(|key| token(layout, key)).minmax().into_option()?;
        let is_dense = keys.len() >= FEWEST_KEYS_TO_SCAN && slice_of(last) - slice_of(first) <= WIDEST_SCAN;
        if !is_dense || self.reads_before_scan.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return None;
        }
        let rows = self.store.claims_between(layout, first, last, ROWS_PER_KEY * keys.len()).await;
        self.reads_before_scan.store(if rows.is_some() { 0 } else { READS_BEFORE_NEXT_SCAN }, Relaxed);
        rows
    }
}

impl Tables for CqlTables {
    fn now(&self) -> i64 {
        now()
    }

    async fn sleep(&self, micros: i64) {
        tokio::time::sleep(Duration::from_micros(micros.unsigned_abs())).await;
    }

    async fn write(&self, target: Target, records: &[Record]) -> Result<Vec<(usize, Reject)>> {
        let ((layout, sender), now) = (&self.senders[&target], now());
        let job = |(index, record)| {
            let content = if Record::removes(record, now) { Content::Delete } else { Content::Record };
            Job::new(index, record, vec![Statement::new(content, Stamp::At(record.version.micros()))], layout)
        };
        let mut jobs = records.iter().enumerate().map(job).collect_vec();
        let ring = match target {
            Target::Claims => &self.leader.ring,
            Target::Rows(follower) | Target::Statics(follower) => &self.leader.follower_tables[follower].ring,
        };
        let batches = batches(&mut jobs, self.store.batching.then_some(ring));
        let refused =
            Box::pin(sender.each(batches, |batch, slot| async move { sender.send(batch, &slot).await })).await?;
        if let Target::Rows(follower) = target {
            let deleted = records.iter().filter(|record| record.removes(now)).count();
            self.counts[follower][0].fetch_add((records.len() - deleted) as u64, Relaxed);
            self.counts[follower][1].fetch_add(deleted as u64, Relaxed);
        }
        Ok(refused)
    }

    async fn read(&self, target: Target, keys: &[&Cells]) -> Result<Vec<Option<StoredRow>>> {
        let layout = &self.senders[&target].0;
        match target {
            Target::Claims => Box::pin(self.claims(layout, keys)).await,
            _ => Ok(Box::pin(self.rows(layout, keys)).await?.into_iter().map(|mut rows| rows.pop()).collect()),
        }
    }

    async fn read_leader(&self, keys: &[&Cells]) -> Result<Vec<Option<Record>>> {
        Ok(Box::pin(self.rows(&self.leader.layout, keys))
            .await?
            .iter()
            .map(|rows| self.leader.as_record(rows, now()))
            .collect())
    }

    async fn keys_in(&self, follower: usize, partition: &Cells) -> Result<Vec<Cells>> {
        let whole = &self.leader.follower_tables[follower].layout;
        let layout = Layout::new(whole.name.clone(), whole.key().to_vec(), OwnColumns::default());
        let layout = Arc::new(Layout { all_columns: whole.all_columns.clone(), ..layout });
        let (scanner, token) =
            (Scanner::new(self.store.clone(), layout, PAGE_BYTES).with(CellMetadata::None), token(whole, partition));
        let scan = || async {
            let mut keys = Vec::new();
            let keep = |page: Vec<StoredRow>| {
                keys.extend(
                    page.into_iter().map(|row| row.key).filter(|key| key.as_bytes().starts_with(partition.as_bytes())),
                );
                Ok(())
            };
            scanner.scan(token..=token, 0, keep).await.map(|()| keys)
        };
        Box::pin(self.retry_limit.outlast(scan)).await
    }
}
