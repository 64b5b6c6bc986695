//! Sends write requests, and retries each until it is answered.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use lastword_core::error::Result;
use lastword_core::model::Layout;
use lastword_core::model::{Cause, MICROS_PER_SECOND, Record, Reject, now};
use parking_lot::Mutex;
use prometheus::Histogram;

use super::batching::Job;
use super::clock::Clock;
use super::rate_limit::RateLimit;
use super::window::{QueueDelay, Slot, Window};
use crate::store::{Bound, Fault, ReplicaFailure, Retry, RetryLimit, Statements, Store};
use crate::strategy::{Condition, Expiry, Reply, Stamp, Statement};
use crate::table::Table;

const STALLED_AFTER: i64 = 5 * MICROS_PER_SECOND;

/// Sends a writer's requests, within the limits on concurrency and rate.
pub struct Sender {
    statements: Statements,
    pub retry_limit: RetryLimit,
    window: Window,
    pub clock: Arc<Clock>,
    /// The TTL of a record that has no expiry. With a `ttl` setting it is 0, which means for ever. Otherwise the
    /// table's default applies.
    pub ttl_without_expiry: Option<i32>,
    /// When a request last succeeded, or the first of those now waiting began.
    progressed: AtomicI64,
    /// When a request last failed, and why.
    failed: Mutex<(i64, String)>,
    pub histogram: Option<Histogram>,
    pub rate_limit: Option<RateLimit>,
}

impl Sender {
    pub fn new(store: Arc<Store>, table: &Table, retry_limit: RetryLimit) -> Self {
        let queue = if table.mode.detects_stale() { QueueDelay::CONDITIONAL } else { QueueDelay::PLAIN };
        let window = Window::new(queue, store.latency_target);
        let ttl_without_expiry = match table.settings.ttl {
            Some(_) => Some(0),
            // The followers' rows get the default that the table had when it was opened, so the leader's must too.
            None => (!table.follower_tables.is_empty()).then_some(table.shape.default_ttl),
        };
        Self { window, ttl_without_expiry, ..Self::of_layout(store, table.layout.clone(), retry_limit) }
    }

    /// A record that has no expiry lives for ever, whatever the table's default.
    pub fn of_layout(store: Arc<Store>, layout: Arc<Layout>, retry_limit: RetryLimit) -> Self {
        Self {
            window: Window::new(QueueDelay::PLAIN, store.latency_target),
            statements: Statements::new(store, layout),
            retry_limit,
            clock: Arc::default(),
            ttl_without_expiry: Some(0),
            progressed: AtomicI64::new(now()),
            failed: Mutex::default(),
            histogram: None,
            rate_limit: None,
        }
    }

    pub fn stall(&self) -> Option<String> {
        let progressed = self.progressed.load(Ordering::Relaxed);
        let (failed, cause) = &*self.failed.lock();
        let cause = if *failed >= progressed { cause.as_str() } else { "it does not answer" };
        (!self.window.is_idle() && now() - progressed > STALLED_AFTER).then(|| cause.to_owned())
    }

    /// Starts `work` for each item as a slot comes free, and collects the results. A caller waits for one slot at a
    /// time, so concurrent callers take turns, and so do the nodes that they write to.
    pub async fn each<'s, I, T, R, F>(&'s self, items: Vec<I>, work: impl Fn(I, Slot<'s>) -> F) -> Result<Vec<T>>
    where
        F: Future<Output = Result<R>>,
        R: IntoIterator<Item = T>,
    {
        if self.window.is_idle() {
            self.progressed.store(now(), Ordering::Relaxed);
        }
        let (mut running, mut gathered) = (FuturesUnordered::<F>::new(), Vec::new());
        for item in items {
            let mut turn = std::pin::pin!(self.window.enter());
            let slot = loop {
                tokio::select! {
                    biased;
                    slot = &mut turn => break slot,
                    Some(result) = running.next() => gathered.extend(result?),
                }
            };
            running.push(work(item, slot));
        }
        while let Some(result) = running.next().await {
            gathered.extend(result?);
        }
        Ok(gathered)
    }

    /// Stores a batch, and returns the jobs that Cassandra refuses when each is sent alone.
    pub async fn send(&self, batch: &[Job<'_>], slot: &Slot<'_>) -> Result<Vec<(usize, Reject)>> {
        match (self.send_together(batch, slot).await?, batch) {
            (Ok(()), _) => Ok(Vec::new()),
            (Err(reject), [only]) => Ok(vec![(only.index, reject)]),
            (Err(_), _) => {
                let mut refused = Vec::new();
                for job in batch {
                    let alone = self.send_together(std::slice::from_ref(job), slot).await?;
                    refused.extend(alone.err().map(|reject| (job.index, reject)));
                }
                Ok(refused)
            }
        }
    }

    async fn send_together(&self, jobs: &[Job<'_>], slot: &Slot<'_>) -> Result<Result<(), Reject>> {
        self.send_with_retries(jobs, slot, |_| async { self.statements.send(&self.bind(jobs)).await }).await
    }

    pub async fn ask(&self, job: &Job<'_>, condition: Condition, slot: &Slot<'_>) -> Result<Result<Reply, Reject>> {
        let jobs = std::slice::from_ref(job);
        self.send_with_retries(jobs, slot, |again| async move {
            self.statements.ask(&self.bind(jobs), condition, again).await
        })
        .await
    }

    /// Retries until the request is answered. `attempt` is told whether an earlier attempt has failed.
    async fn send_with_retries<T, F>(
        &self,
        jobs: &[Job<'_>],
        slot: &Slot<'_>,
        attempt: impl Fn(bool) -> F,
    ) -> Result<Result<T, Reject>>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let mut retry = None;
        loop {
            if let Some(rate_limit) = &self.rate_limit {
                rate_limit.admit(jobs.len()).await;
            }
            self.clock.admit().await;
            let sent = Instant::now();
            let retry = retry.get_or_insert_with(|| Retry::new(self.retry_limit));
            let answer = retry.limit(attempt(retry.has_failed())).await;
            if let Some(histogram) = &self.histogram {
                histogram.observe(sent.elapsed().as_secs_f64());
            }
            // Only an outage lowers the concurrency. A replica that fails a row need not be overloaded.
            if matches!(answer, Err(Fault::Outage(_))) {
                slot.failed(sent);
            }
            let answer = match answer {
                Ok(answer) => Ok(answer),
                Err(Fault::Data(cause)) => {
                    Err(Reject::new(Cause::Refused, format!("Cassandra refuses the row: {cause}")))
                }
                Err(Fault::Stop(error)) => return Err(error),
                Err(Fault::Outage(cause) | Fault::Failure(ReplicaFailure { message: cause, .. })) => {
                    *self.failed.lock() = (now(), cause.clone());
                    self.clock.retry();
                    retry.wait(&cause).await?;
                    continue;
                }
            };
            self.progressed.store(now(), Ordering::Relaxed);
            slot.answered(sent).await;
            return Ok(answer);
        }
    }

    /// Times and TTLs are worked out for each try, so that a long outage does not extend a TTL.
    fn bind<'a>(&self, jobs: &'a [Job<'_>]) -> Vec<Bound<'a>> {
        let now = now();
        let statements = jobs.iter().flat_map(|job| job.statements.iter().map(|statement| (statement, job.record)));
        let bound = statements.map(|(statement, record)| Bound {
            statement,
            cells: &record.cells,
            timestamp: match statement.stamp {
                Stamp::At(version) => Some(version),
                Stamp::Arrival if record.is_backdated => Some(record.version.micros()),
                Stamp::Arrival => Some(self.clock.next()),
                Stamp::Server => None,
            },
            ttl: self.ttl(statement, record, now),
        });
        bound.collect()
    }

    /// `None` leaves the table's default in force.
    pub fn ttl(&self, statement: &Statement, record: &Record, now: i64) -> Option<i32> {
        match statement.expiry {
            Expiry::WithRecord => record.expires.map(|expires| seconds_left(expires, now)).or(self.ttl_without_expiry),
            Expiry::Never => Some(0),
        }
    }
}

/// Cassandra adds a TTL to its clock's whole seconds. A TTL of 0 would mean for ever.
pub fn seconds_left(expires: i64, now: i64) -> i32 {
    let seconds = expires.div_euclid(MICROS_PER_SECOND) - now.div_euclid(MICROS_PER_SECOND);
    i32::try_from(seconds.max(1)).unwrap_or(i32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ttl_ends_with_the_record_and_is_never_zero() {
        assert_eq!(seconds_left(100_000_000, 30_900_000), 70);
        assert_eq!(seconds_left(100_000_000, 99_999_999), 1);
        assert_eq!(seconds_left(100_000_000, 200_000_000), 1);
    }
}
