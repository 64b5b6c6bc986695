//! The one path by which both writers reach Cassandra: it carries out a strategy's steps.

mod batching;
mod clock;
mod confirmed;
mod erased;
pub mod follow;
mod permit;
mod queues;
mod rate_limit;
mod request;
mod result;
pub(crate) mod sources;
pub mod sstables;
mod taken_out;
mod tombstones;
mod unmapped_cells;
mod window;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Outcome, Owners, Record, Reject, Version, now};
use prometheus::Histogram;

use self::batching::Job;
pub use self::clock::Clock;
use self::follow::Following;
pub use self::permit::WritePermit;
use self::queues::{Answer, KeyQueues, Shortcut};
pub use self::rate_limit::RateLimit;
use self::request::Sender;
pub use self::request::seconds_left;
pub use self::result::WriteResult;
use self::sources::SharedTable;
use self::tombstones::TombstoneNotes;
use self::window::Slot;
use crate::store::{RetryLimit, Store};
use crate::strategy::{Condition, Content, Reply, Statement, Step, Write};
use crate::table::{Mode, Table};

/// How long a consumer waits for the contract before a write. It must read it afterwards in any case.
const CONTRACT_WAIT: Duration = Duration::from_secs(1);
const CONDITIONAL_PORTION: usize = 256;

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
    /// Whether the table has columns that only other clients write, and no other sources, whose steps cover those too.
    is_shared: bool,
    warned_of_hidden: Once,
    /// Writes the `statics` of records.
    statics: Option<Box<Self>>,
    pub following: Option<Arc<Following>>,
}

impl Writer {
    pub fn new(store: Arc<Store>, table: Arc<Table>, permit: Arc<WritePermit>, retry_limit: RetryLimit) -> Self {
        let statics = table.statics.clone().zip(permit.statics.clone());
        Self {
            statics: statics.map(|(table, permit)| Box::new(Self::new(store.clone(), table, permit, retry_limit))),
            following: Following::of(&store, &table, retry_limit).map(Arc::new),
            batching: store.batching,
            sender: Sender::new(store.clone(), &table, retry_limit),
            tombstones: TombstoneNotes::default(),
            permit,
            store,
            row_expected: AtomicBool::new(false),
            is_shared: table.layout.is_shared() && table.layout.owners.is_none(),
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

    /// Lets a record that has no expiry live for ever, whatever the table's default. A leader's followers need that
    /// default, so it stays there.
    pub fn without_default_ttl(mut self) -> Self {
        if self.following.is_none() {
            self.sender.ttl_without_expiry = Some(0);
        }
        self
    }

    /// The write time of a record that arrives now.
    pub fn arrival(&self) -> i64 {
        self.sender.clock.next()
    }

    /// Sends at most this many rows a second, repeats included.
    pub fn at_rate(mut self, rows_per_second: Option<NonZeroU32>) -> Self {
        self.sender.rate_limit = rows_per_second.map(RateLimit::new);
        self
    }

    /// The cause, if requests are waiting and none has succeeded for some seconds.
    pub fn stall(&self) -> Option<String> {
        self.sender
            .stall()
            .or_else(|| self.statics.as_ref()?.stall())
            .or_else(|| self.following.as_ref()?.tables.stall())
    }

    /// Stores the records, and answers in their order. Unless the strategy commutes, a key's records
    /// take effect in their order, and calls that share a key must not overlap.
    pub async fn write(&self, mut records: Vec<Record>) -> Result<Vec<WriteResult>> {
        self.permit.agree().await?;
        self.confirm_contract_early().await?;
        let (known, erased) = self.take_out_erased(&mut records).await?;
        let outdated = self.take_out_outdated(&mut records);
        let mut results = self.write_parts(&mut records).await?;
        self.take_back_erased(&known, &records, &mut results).await?;
        self.check_followers_of_lifted(&records).await?;
        Ok(erased.put_back(outdated.put_back(results)))
    }

    /// Writes the rows, and then their static columns.
    async fn write_parts(&self, records: &mut [Record]) -> Result<Vec<WriteResult>> {
        let Some(statics) = &self.statics else { return self.write_rows(records).await };
        let detach = |(index, record): (usize, &mut Record)| Some((index, *record.statics.take()?));
        let (places, of_partitions): (Vec<_>, Vec<_>) = records.iter_mut().enumerate().filter_map(detach).unzip();
        // The static columns go last, or they would show a partition that has no row yet.
        let mut results = self.write_rows(records).await?;
        statics.confirm_contract_early().await?;
        for (index, result) in places.into_iter().zip(statics.write_rows(&of_partitions).await?) {
            if matches!(result, Err(_) | Ok(Outcome::Conflict)) && results[index].is_ok() {
                results[index] = result;
            }
        }
        Ok(results)
    }

    async fn write_rows(&self, records: &[Record]) -> Result<Vec<WriteResult>> {
        let Self { store, table, permit, .. } = self;
        permit.before_write(records).await?;
        let noting = self.sender.retry_limit.outlast(|| self.tombstones.note(store, table, records));
        let refreshing = self.sender.retry_limit.outlast(|| permit.last_reading.refresh(store, table));
        let writing = async {
            match &self.following {
                Some(following) => Box::pin(self.write_followed(records, following)).await,
                None => self.write_own(records).await,
            }
        };
        let (results, (), ()) = tokio::try_join!(writing, noting, refreshing)?;
        self.sender.retry_limit.outlast(|| permit.last_reading.confirm(store, table)).await.map(|()| results)
    }

    /// Writes to this table alone.
    async fn write_own(&self, records: &[Record]) -> Result<Vec<WriteResult>> {
        match &self.table.layout.owners {
            Some(owners) => Box::pin(self.write_shared(records, owners)).await,
            None if self.table.mode.commutes() => self.write_in_rounds(records, self.rounds(records)).await,
            None => Box::pin(self.write_in_order(records)).await,
        }
    }

    /// Writes to a leader and its followers, as [`follow`] describes.
    async fn write_followed(&self, mut records: &[Record], following: &Following) -> Result<Vec<WriteResult>> {
        following.set_history(self.permit.last_reading.claim_history());
        // The followers are ahead of the leader until a portion is done, so that must not take long.
        let most = if self.table.mode.detects_stale() { CONDITIONAL_PORTION } else { usize::MAX };
        let most = self.sender.rate_limit.as_ref().map_or(most, |rate| most.min(rate.rows_in_a_moment()));
        let mut all = Vec::with_capacity(records.len());
        while !records.is_empty() {
            let pending = following.before_leader(&records[..records.len().min(most)]).await?;
            let (portion, rest) = records.split_at(pending.taken);
            let results = self.write_unless_rejected(portion, &pending.rejects).await?;
            following.after_leader(pending, &results).await?;
            all.extend(results);
            records = rest;
        }
        Ok(all)
    }

    async fn write_unless_rejected(&self, records: &[Record], rejects: &[(usize, Reject)]) -> Result<Vec<WriteResult>> {
        if rejects.is_empty() {
            return self.write_own(records).await;
        }
        let rejects: HashMap<usize, Reject> = rejects.iter().cloned().collect();
        let others = records.iter().enumerate().filter(|(index, _)| !rejects.contains_key(index));
        let others = others.map(|(_, record)| record.clone()).collect_vec();
        let mut written = self.write_own(&others).await?.into_iter();
        Ok((0..records.len())
            .filter_map(|index| rejects.get(&index).cloned().map(Err).or_else(|| written.next()))
            .collect())
    }

    /// A consumer goes on to its writes in an outage, as those are what reports one.
    async fn confirm_contract_early(&self) -> Result<()> {
        let confirming = self.permit.last_reading.confirm(&self.store, &self.table);
        if !matches!(self.sender.retry_limit, RetryLimit::Forever) {
            return confirming.await;
        }
        match tokio::time::timeout(CONTRACT_WAIT, confirming).await {
            Ok(Err(error)) if !error.is_retryable() => Err(error),
            _ => Ok(()),
        }
    }

    /// Writes to a table that has several sources, as [`sources`] describes.
    async fn write_shared(&self, records: &[Record], owners: &Owners) -> Result<Vec<WriteResult>> {
        let default_life = Duration::from_secs(self.table.shape.default_ttl.try_into().unwrap_or(0));
        let shared = SharedTable { store: &*self.store, layout: &self.table.layout, owners, default_life };
        let special = records.iter().positions(|record| !shared.needs_nothing(record)).collect_vec();
        let mut refused = vec![None; records.len()];
        for (index, reject) in self.for_each(&special, |index| shared.before(&records[index])).await? {
            refused[index] = reject;
        }
        // A main source that has only the key has no column to delete.
        let is_sent = |index: &usize| {
            let layout = shared.layout;
            refused[*index].is_none()
                && (layout.deletes_whole_rows() || !layout.data().is_empty() || !records[*index].removes(now()))
        };
        let mut results = vec![Ok(Outcome::Deleted); records.len()];
        let sent = (0..records.len()).filter(is_sent).collect_vec();
        let written = self.write_in_rounds(records, vec![sent.clone()]).await?;
        sent.into_iter().for_each(|index| results[index] = written[index].clone());
        for (result, reject) in results.iter_mut().zip(refused) {
            if let Some(reject) = reject {
                *result = Err(reject);
            }
        }
        let special = special.into_iter().filter(|index| results[*index].is_ok()).collect_vec();
        for (index, result) in self.for_each(&special, |index| shared.after(&records[index])).await? {
            if let Some(result) = result {
                results[index] = result;
            }
        }
        Ok(results)
    }

    /// Takes a step for some records, several at a time.
    async fn for_each<T, F>(&self, indexes: &[usize], step: impl Fn(usize) -> F) -> Result<Vec<(usize, T)>>
    where
        F: Future<Output = Result<T>>,
    {
        let step = &step;
        let take = |index: usize| async move { Ok((index, self.sender.retry_limit.outlast(|| step(index)).await?)) };
        let steps = indexes.iter().copied().map(take).collect_vec();
        stream::iter(steps).buffer_unordered(self.store.reads_in_flight()).try_collect().await
    }

    /// The result of a record that is in no round means nothing.
    async fn write_in_rounds(&self, records: &[Record], rounds: Vec<Vec<usize>>) -> Result<Vec<WriteResult>> {
        let mut results = vec![Ok(Outcome::Stale); records.len()];
        for round in rounds {
            let sent = round.iter().map(|index| &records[*index]).collect_vec();
            let answers = self.write_round(&sent).await?;
            for (index, answer) in round.into_iter().zip(answers) {
                results[index] = answer.result;
            }
        }
        Ok(results)
    }

    /// Writes each key's records in their order, as [`queues`] describes.
    async fn write_in_order(&self, records: &[Record]) -> Result<Vec<WriteResult>> {
        let shortcut = match self.table.mode {
            Mode::Arrival { .. } if self.table.strategy.overwrites() => Shortcut::ByArrival,
            Mode::Conditional if self.table.strategy.overwrites() => Shortcut::ByVersion,
            _ => Shortcut::None,
        };
        let mut queues = KeyQueues::new(records, &self.table.layout, shortcut);
        loop {
            let round = queues.next_round(now());
            if round.is_empty() {
                return Ok(queues.into_results());
            }
            let sent = round.iter().map(|write| &*write.record).collect_vec();
            let answers = self.write_round(&sent).await?;
            queues.settle(round, answers);
        }
    }

    /// Writes all the records at once, and answers in their order.
    async fn write_round(&self, records: &[&Record]) -> Result<Vec<Answer>> {
        let (mut unconditional, mut conditional) = (Vec::with_capacity(records.len()), Vec::new());
        let (mut answers, now) = (Vec::with_capacity(records.len()), now());
        for (index, &record) in records.iter().enumerate() {
            let write = self.describe(record, now);
            let mut result = Ok(write.outcome());
            match self.table.strategy.step(&write, None) {
                Step::Send(statements) => match self.table.hides(record, &statements) {
                    Some(reject) => result = self.hidden(record, reject),
                    None => unconditional.push(Job::new(index, record, statements, &self.table.layout)),
                },
                _ => conditional.push(index),
            }
            answers.push(Answer::is(result));
        }
        self.clear_unmapped_cells(&unconditional).await?;
        for (index, reject) in self.send_jobs(unconditional).await? {
            answers[index] = Answer::is(Err(reject));
        }

        let write_one =
            |index: usize, slot| async move { Ok([(index, self.write_conditionally(records[index], &slot).await?)]) };
        for (index, answer) in self.sender.each(conditional, write_one).await? {
            answers[index] = answer;
        }
        Ok(answers)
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
            .map(|job| {
                self.sender.retry_limit.outlast(move || unmapped_cells::before_delete(store, layout, job.record))
            })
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

    /// The rounds of records whose order makes no difference.
    fn rounds(&self, records: &[Record]) -> Vec<Vec<usize>> {
        if !self.is_shared {
            return vec![(0..records.len()).collect()];
        }
        // Deletes go last, because they read the mapped cells to see whether they win.
        let (deletes, others) = (0..records.len()).partition(|index| records[*index].delete);
        vec![others, deletes]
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
    async fn write_conditionally(&self, record: &Record, slot: &Slot<'_>) -> Result<Answer> {
        let write = self.describe(record, now());
        let job = |statements| Job::new(0, record, statements, &self.table.layout);
        let mut last = None;
        loop {
            match self.table.strategy.step(&write, last) {
                Step::Applied => return Ok(Answer::is(Ok(write.outcome()))),
                Step::Stale => {
                    let layout = &self.table.layout;
                    if self.is_shared && record.delete && layout.own.channel.is_none() {
                        self.sender
                            .retry_limit
                            .outlast(|| unmapped_cells::after_stale_delete(&self.store, layout, record))
                            .await?;
                    }
                    let stored = match last {
                        Some(Reply::NotApplied { stored, .. }) => stored.map(Version::from_micros),
                        _ => None,
                    };
                    return Ok(Answer { result: Ok(Outcome::Stale), stored });
                }
                Step::Send(statements) => {
                    let refused = self.sender.send(&[job(statements)], slot).await?.pop();
                    return Ok(Answer::is(refused.map_or(Ok(write.outcome()), |(_, reject)| Err(reject))));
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
                    Err(reject) => return Ok(Answer::is(Err(reject))),
                },
            }
        }
    }
}
