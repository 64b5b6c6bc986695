//! The one path by which both writers reach Cassandra: it carries out a strategy's steps.

mod clock;
mod ghosts;
mod pace;
mod pack;
mod permit;
mod request;
mod tombstones;
mod window;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use prometheus::Histogram;

pub use self::clock::Clock;
use self::pack::Job;
pub use self::permit::WritePermit;
use self::request::Sender;
use self::tombstones::TombstoneNotes;
use self::window::Place;
use crate::store::{RetryLimit, Store};
use crate::strategy::{Condition, Content, Reply, Statement, Step, Write};
use crate::table::Table;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Outcome, Record, Reject, now};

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
    told_of_hidden: Once,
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
            told_of_hidden: Once::new(),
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

    /// Takes each record's version for its arrival time.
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
        self.sender.pace = rows_per_second.map(pace::Pace::new);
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
        let noting = self.patiently(|| self.tombstones.note(&self.store, &self.table, &records));
        Ok(tokio::try_join!(self.carry_out(&records), noting)?.0)
    }

    /// Waits out an outage for as long as the writes themselves do.
    async fn patiently<F: Future<Output = Result<()>>>(&self, attempt: impl Fn() -> F) -> Result<()> {
        loop {
            match attempt().await {
                Err(error) if error.is_retryable() && matches!(self.sender.retry_limit, RetryLimit::Forever) => {}
                done => return done,
            }
        }
    }

    async fn carry_out(&self, records: &[Record]) -> Result<Vec<WriteResult>> {
        let mut results = vec![Ok(Outcome::Stale); records.len()];
        for round in self.rounds(records) {
            let (mut blind, mut asking) = (Vec::with_capacity(round.len()), Vec::new());
            let now = now();
            for index in round {
                let (record, write) = (&records[index], self.describe(&records[index], now));
                match self.table.strategy.step(&write, None) {
                    Step::Send(statements) => match self.table.hides(record, &statements) {
                        Some(reject) => results[index] = self.hidden(record, reject),
                        None => {
                            results[index] = Ok(write.outcome());
                            blind.push(Job::new(index, record, statements, &self.table.layout));
                        }
                    },
                    _ => asking.push(index),
                }
            }
            self.prevent_ghosts(&blind).await?;
            self.send_jobs(blind).await?.into_iter().for_each(|(index, reject)| results[index] = Err(reject));

            let talk =
                |index: usize, place| async move { Ok([(index, self.converse(&records[index], &place).await?)]) };
            self.sender.each(asking, talk).await?.into_iter().for_each(|(index, result)| results[index] = result);
        }
        Ok(results)
    }

    /// The fate of a record that is not sent, as it would not show. A snapshot may still write it at its cut.
    fn hidden(&self, record: &Record, reject: Reject) -> WriteResult {
        if record.channel == Channel::Stream {
            return Err(reject);
        }
        self.told_of_hidden.call_once(|| tracing::warn!("table {}: {reject}", self.table.name));
        Ok(Outcome::Conflict)
    }

    async fn prevent_ghosts(&self, jobs: &[Job<'_>]) -> Result<()> {
        if !self.is_shared || !self.table.mode.by_cell() {
            return Ok(());
        }
        let deletes = jobs.iter().filter(|job| job.statements.iter().any(|each| each.content == Content::Delete));
        let (store, layout) = (&*self.store, &*self.table.layout);
        let clearings =
            deletes.map(|job| self.patiently(move || ghosts::before_delete(store, layout, job.record))).collect_vec();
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
        let batches = pack::batches(&mut jobs, self.batching.then_some(&self.table.ring));
        self.sender.each(batches, |batch, place| async move { self.sender.send(batch, &place).await }).await
    }

    /// Splits records into rounds that have each key once, unless order makes no difference.
    fn rounds(&self, records: &[Record]) -> Vec<Vec<usize>> {
        if self.table.mode.commutes() && self.is_shared {
            // Deletes go last, to find the mapped cells that show whether they win.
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
    async fn converse(&self, record: &Record, place: &Place<'_>) -> Result<WriteResult> {
        let write = self.describe(record, now());
        let job = |statements| Job::new(0, record, statements, &self.table.layout);
        let mut last = None;
        loop {
            match self.table.strategy.step(&write, last) {
                Step::Applied => return Ok(Ok(write.outcome())),
                Step::Stale => {
                    let layout = &self.table.layout;
                    if self.is_shared && record.delete && layout.own.channel.is_none() {
                        self.patiently(|| ghosts::after_stale_delete(&self.store, layout, record)).await?;
                    }
                    return Ok(Ok(Outcome::Stale));
                }
                Step::Send(statements) => {
                    let refused = self.sender.send(&[job(statements)], place).await?.pop();
                    return Ok(refused.map_or(Ok(write.outcome()), |(_, reject)| Err(reject)));
                }
                Step::Ask(statements, condition) => match self.sender.ask(&job(statements), condition, place).await? {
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
