//! The one path by which both writers reach Cassandra: it carries out a strategy's steps.

mod batching;
mod clock;
mod permit;
mod rate_limit;
mod request;
mod tombstones;
mod unmapped_cells;
mod window;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Outcome, Record, Reject, now};
use prometheus::Histogram;

use self::batching::Job;
use self::request::Sender;
use self::tombstones::TombstoneNotes;
use self::window::Slot;
use crate::store::{RetryLimit, Store};
use crate::strategy::{Condition, Content, Reply, Statement, Step, Write};
use crate::table::Table;

pub use self::clock::Clock;
pub use self::permit::WritePermit;

/// What became of one record.
pub type WriteResult = Result<Outcome, Reject>;

/// Writes records to one table.
pub struct Writer {
    store: Arc<Store>,
    table: Arc<Table>,
    tombstones: TombstoneNotes,
    permit: Arc<WritePermit>,
    sender: Sender,
    /// Whether records may share a request.
    batching: bool,
    /// Whether the latest conditional write met an existing row.
    row_expected: AtomicBool,
    /// Whether the table has columns that only other clients write.
    is_shared: bool,
    warned_of_hidden: Once,
}

impl Writer {
    pub fn new(store: Arc<Store>, table: Arc<Table>, permit: Arc<WritePermit>, retry_limit: RetryLimit) -> Self {
        Self {
            batching: store.batching,
            sender: Sender::new(store.clone(), &table, retry_limit),
            tombstones: TombstoneNotes::default(),
            permit,
            store,
            row_expected: AtomicBool::new(false),
            is_shared: table.layout.is_shared(),
            warned_of_hidden: Once::new(),
            table,
        }
    }

    /// Reports the length of every request to a histogram.
    pub fn timed_by(mut self, histogram: Histogram) -> Self {
        self.sender.histogram = Some(histogram);
        self
    }

    /// Takes arrival times from this clock, and sends only while it admits writes.
    pub fn by_clock(mut self, clock: Option<Arc<Clock>>) -> Self {
        self.sender.clock = clock.unwrap_or_default();
        self
    }

    /// Uses each record's version as its write time where the strategy asks for the time of arrival. A replay needs
    /// this.
    pub fn backdating(mut self) -> Self {
        self.sender.backdates = true;
        self
    }

    /// The write time of a record that arrives now.
    pub fn arrival(&self) -> i64 {
        self.sender.clock.next()
    }

    /// Sends at most this many rows a second, repeats included.
    pub fn at_rate(mut self, rows_per_second: Option<NonZeroU32>) -> Self {
        self.sender.rate_limit = rows_per_second.map(rate_limit::RateLimit::new);
        self
    }

    /// The cause, if requests are waiting and none has succeeded for some seconds.
    pub fn stall(&self) -> Option<String> {
        self.sender.stall()
    }

    /// Stores the records, and answers in their order. Unless the strategy commutes, a key's records
    /// are stored one after another, and calls that share a key must not overlap.
    pub async fn write(&self, records: Vec<Record>) -> Result<Vec<WriteResult>> {
        self.permit.before_write(&records).await?;
        let noting = self.with_retries(|| self.tombstones.note(&self.store, &self.table, &records));
        Ok(tokio::try_join!(self.write_in_rounds(&records), noting)?.0)
    }

    /// Retries through an outage if this writer's own requests are retried for ever.
    async fn with_retries<F: Future<Output = Result<()>>>(&self, attempt: impl Fn() -> F) -> Result<()> {
        loop {
            match attempt().await {
                Err(error) if error.is_retryable() && matches!(self.sender.retry_limit, RetryLimit::Forever) => {}
                done => return done,
            }
        }
    }

    async fn write_in_rounds(&self, records: &[Record]) -> Result<Vec<WriteResult>> {
        let mut results = vec![Ok(Outcome::Stale); records.len()];
        for round in self.rounds(records) {
            let (mut unconditional, mut conditional) = (Vec::with_capacity(round.len()), Vec::new());
            let now = now();
            for index in round {
                let (record, write) = (&records[index], self.describe(&records[index], now));
                match self.table.strategy.step(&write, None) {
                    Step::Send(statements) => match self.table.hides(record, &statements) {
                        Some(reject) => results[index] = self.hidden(record, reject),
                        None => {
                            results[index] = Ok(write.outcome());
                            unconditional.push(Job::new(index, record, statements, &self.table.layout));
                        }
                    },
                    _ => conditional.push(index),
                }
            }
            self.clear_unmapped_cells(&unconditional).await?;
            for (index, reject) in self.send_jobs(unconditional).await? {
                results[index] = Err(reject);
            }

            let write_one = |index: usize, slot| async move {
                Ok([(index, self.write_conditionally(&records[index], &slot).await?)])
            };
            for (index, result) in self.sender.each(conditional, write_one).await? {
                results[index] = result;
            }
        }
        Ok(results)
    }

    /// The result of a record that is not sent, because a dropped column would hide it. A file's row is a conflict and
    /// not a reject, as a snapshot may still write it at its cutoff.
    fn hidden(&self, record: &Record, reject: Reject) -> WriteResult {
        if record.channel == Channel::Stream {
            return Err(reject);
        }
        self.warned_of_hidden.call_once(|| tracing::warn!("table {}: {reject}", self.table.name));
        Ok(Outcome::Conflict)
    }

    async fn clear_unmapped_cells(&self, jobs: &[Job<'_>]) -> Result<()> {
        if !self.is_shared || !self.table.mode.has_cell_versions() {
            return Ok(());
        }
        let deletes = jobs.iter().filter(|job| job.statements.iter().any(|each| each.content == Content::Delete));
        let (store, layout) = (&*self.store, &*self.table.layout);
        let clearings = deletes
            .map(|job| self.with_retries(move || unmapped_cells::before_delete(store, layout, job.record)))
            .collect_vec();
        stream::iter(clearings).buffer_unordered(self.store.reads_in_flight()).try_collect().await
    }

    /// Sends statements that a strategy has made for something other than a record's own write.
    pub async fn send(&self, all: Vec<(&Record, Vec<Statement>)>) -> Result<()> {
        self.permit.agree().await?;
        let jobs = all.into_iter().map(|(record, statements)| Job::new(0, record, statements, &self.table.layout));
        let refused = self.send_jobs(jobs.collect()).await?.pop();
        refused.map_or(Ok(()), |(_, reject)| Err(Error::new(Code::LoadIncomplete, reject.to_string())))
    }

    async fn send_jobs(&self, mut jobs: Vec<Job<'_>>) -> Result<Vec<(usize, Reject)>> {
        let batches = batching::batches(&mut jobs, self.batching.then_some(&self.table.ring));
        self.sender.each(batches, |batch, slot| async move { self.sender.send(batch, &slot).await }).await
    }

    /// Splits records into rounds that have each key once, unless order makes no difference.
    fn rounds(&self, records: &[Record]) -> Vec<Vec<usize>> {
        if self.table.mode.commutes() && self.is_shared {
            // Deletes go last, because they read the mapped cells to see whether they win.
            let (deletes, others) = (0..records.len()).partition(|index| records[*index].delete);
            return vec![others, deletes];
        } else if self.table.mode.commutes() {
            return vec![(0..records.len()).collect()];
        }
        let mut rounds: Vec<Vec<usize>> = Vec::new();
        let mut seen = HashMap::with_capacity(records.len());
        for (index, record) in records.iter().enumerate() {
            let earlier: &mut usize = seen.entry(record.cells.prefix(self.table.layout.key_len)).or_default();
            match rounds.get_mut(*earlier) {
                Some(round) => round.push(index),
                None => rounds.push(vec![index]),
            }
            *earlier += 1;
        }
        rounds
    }

    /// What the strategy may know of a record.
    pub fn describe(&self, record: &Record, now: i64) -> Write {
        Write {
            version: record.version.micros(),
            channel: record.channel,
            removes: record.removes(now),
            may_expire: record.expires.is_some() || self.table.shape.default_ttl > 0,
            row_expected: self.row_expected.load(Ordering::Relaxed),
        }
    }

    /// Takes one record through a strategy whose steps depend on Cassandra's replies.
    async fn write_conditionally(&self, record: &Record, slot: &Slot<'_>) -> Result<WriteResult> {
        let write = self.describe(record, now());
        let job = |statements| Job::new(0, record, statements, &self.table.layout);
        let mut last = None;
        loop {
            match self.table.strategy.step(&write, last) {
                Step::Applied => return Ok(Ok(write.outcome())),
                Step::Stale => {
                    let layout = &self.table.layout;
                    if self.is_shared && record.delete && layout.own.channel.is_none() {
                        self.with_retries(|| unmapped_cells::after_stale_delete(&self.store, layout, record)).await?;
                    }
                    return Ok(Ok(Outcome::Stale));
                }
                Step::Send(statements) => {
                    let refused = self.sender.send(&[job(statements)], slot).await?.pop();
                    return Ok(refused.map_or(Ok(write.outcome()), |(_, reject)| Err(reject)));
                }
                Step::Ask(statements, condition) => match self.sender.ask(&job(statements), condition, slot).await? {
                    Ok(reply) => {
                        let met_row = match reply {
                            Reply::Applied => condition != Condition::NoVersion,
                            Reply::NotApplied { stored, .. } => stored.is_some(),
                        };
                        self.row_expected.store(met_row, Ordering::Relaxed);
                        last = Some(reply);
                    }
                    Err(reject) => return Ok(Err(reject)),
                },
            }
        }
    }
}
