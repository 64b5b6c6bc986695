//! Stores one chunk: its records go to the table, and its rejected messages to the dead-letter topic.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use itertools::Itertools;

use super::chunk::{Chunk, Origin};
use super::sink::Sink;
use super::timeouts::with_timeout;
use crate::dead_letters::budget::{BudgetTurn, RejectBudget, exceeded_by};
use crate::dead_letters::dead_letter::RejectedMessage;
use crate::kafka::{Offset, Offsets};
use crate::order::OrderAtCommit;
use crate::subscription::Subscription;
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_cassandra::write::WriteResult;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Counts, Outcome, Record};

/// If a write to `lastword_state` takes longer than this, the table is reported as stalled.
const STATE_WRITE_TIME: Duration = Duration::from_secs(5);

/// How far a chunk has taken its partitions.
pub struct StoredChunk {
    /// Everything below these offsets is stored or dead-lettered.
    pub ends: Offsets,
    /// The state of each partition's ordering at those offsets, where it is known.
    pub snapshots: BTreeMap<i32, OrderAtCommit>,
    /// The reject budget at those offsets.
    pub budget: RejectBudget,
    /// Set if the reject budget ran out. `ends` then stops before the message that exceeded it.
    pub budget_error: Option<Error>,
}

impl Sink {
    /// Stores or dead-letters every message of the chunk, or every one up to where the reject budget runs out.
    pub async fn store(
        self: Arc<Self>,
        mut chunk: Chunk,
        subscription: Arc<Subscription>,
        turn: BudgetTurn,
    ) -> Result<StoredChunk> {
        self.prepare(&chunk, &subscription).await?;
        if self.is_outdated() {
            chunk = Chunk::default();
        }
        let Chunk { records, origins, mut rejects, message_offsets, passed_over, ends, snapshots, .. } = chunk;
        let answers = self.write(records, &mut rejects).await?;
        let mut rejects: Vec<RejectedMessage> = rejects.into_iter().map(|(_, rejected)| rejected).collect();

        let (mut counts, mut newest) = (passed_over, None);
        for (answer, origin) in answers.into_iter().zip(origins) {
            match (answer, origin) {
                (Ok(outcome), Some(origin)) => {
                    counts[outcome] += 1;
                    newest = newest.max(origin.date);
                }
                (Err(reject), Some(Origin { message, rank, .. })) => {
                    rejects.push(RejectedMessage { message, reject, rank, arrival: None })
                }
                // A key that Cassandra refuses has no row to delete.
                (_, None) => {}
            }
        }
        self.status.count(&counts, newest);
        self.count_follower_rows();

        let budget =
            turn.before.await.map_err(|_| Error::new(Code::Interrupted, "earlier messages were not stored"))?;
        let (rejects, stored) =
            self.apply_budget(message_offsets, rejects, StoredChunk { ends, snapshots, budget, budget_error: None });
        if !rejects.is_empty() {
            let mut counts = Counts::default();
            rejects.iter().for_each(|rejected| counts[rejected.reject.outcome()] += 1);
            self.dead_letters.send(rejects).await?;
            self.status.count(&counts, None);
        }
        if stored.budget_error.is_none() {
            // Nobody listens if the assignment has been given up.
            let _ = turn.after.send(stored.budget.clone());
        }
        Ok(stored)
    }

    fn count_follower_rows(&self) {
        let target = self.target();
        let Some(following) = &target.writer.following else { return };
        let (counts, duplicates, name) = (following.tables.take_counts(), following.duplicates(), &self.table.name);
        if self.status.metrics.set_duplicates(duplicates) && duplicates > 0 {
            let remedy = format!("if that lasts, `lastword verify {name} --differences FILE` names them");
            tracing::warn!("{name}: live rows share a key in a `unique` follower, which shows the newest; {remedy}");
        }
        for (follower, counts) in target.table.follower_tables.iter().zip(counts) {
            self.status.metrics.count_follower_rows(&follower.name.to_string(), counts);
        }
    }

    /// Saves the state that must be durable before the chunk's first write, retrying through an outage. Most chunks
    /// have none.
    async fn prepare(&self, chunk: &Chunk, subscription: &Subscription) -> Result<()> {
        let Self { store, table, status, .. } = self;
        // Check for new columns before writing. If the record were read again later, the strategy would skip it as
        // stale, and the new column would stay empty.
        let needs_columns = chunk.has_unused_fields && table.mode.detects_stale();
        if chunk.ahead.is_empty() && chunk.raised_versions.is_empty() && !needs_columns {
            return Ok(());
        }
        let attempt = async || {
            let ahead =
                chunk.ahead.iter().map(|(partition, one)| subscription.save_ahead(store, table, *partition, one));
            try_join_all(ahead.collect_vec()).await?;
            RaisedVersions::save_all(store, table, &chunk.raised_versions).await?;
            if needs_columns { self.look_for_columns().await } else { Ok(()) }
        };
        loop {
            match with_timeout(STATE_WRITE_TIME, attempt()).await {
                Err(cause) if cause.is_retryable() => status.set_state_write_fault(Some(cause.to_string())),
                done_or_lasting => {
                    status.set_state_write_fault(None);
                    return done_or_lasting;
                }
            }
        }
    }

    /// Counts each message against the reject budget, and returns the rejects that fit in it. At the first that does
    /// not, `stored` is truncated, so that this message stays uncommitted.
    fn apply_budget(
        &self,
        message_offsets: Vec<(i32, Offset)>,
        rejects: Vec<RejectedMessage>,
        mut stored: StoredChunk,
    ) -> (Vec<RejectedMessage>, StoredChunk) {
        let mut bad: BTreeMap<_, _> = rejects
            .into_iter()
            .map(|rejected| ((rejected.message.partition, rejected.message.offset), rejected))
            .collect();
        let mut admitted = Vec::new();
        for (done, (partition, offset)) in message_offsets.iter().enumerate() {
            let rejected = bad.remove(&(*partition, *offset));
            let is_bad = rejected.as_ref().is_some_and(|rejected| rejected.reject.outcome() == Outcome::Rejected);
            if !stored.budget.try_count(*partition, is_bad) {
                stored.ends =
                    message_offsets[..done].iter().map(|(partition, offset)| (*partition, offset.next())).collect();
                stored.snapshots.clear();
                stored.budget_error =
                    rejected.map(|rejected| exceeded_by(&rejected, &self.table.name, &self.topic, self.max_rejects));
                break;
            }
            admitted.extend(rejected);
        }
        (admitted, stored)
    }

    /// Writes the records. Where the last write wins, each reject gets a write time between those of its neighbours, so
    /// that a replay can later put it in its original place.
    async fn write(&self, records: Vec<Record>, rejects: &mut [(usize, RejectedMessage)]) -> Result<Vec<WriteResult>> {
        let writer = &self.target().writer;
        if self.table.mode.uses_dates() || rejects.is_empty() {
            return writer.write(records).await;
        }
        let (mut records, mut answers) = (records.into_iter(), Vec::new());
        for (before, rejected) in rejects {
            answers.extend(writer.write(records.by_ref().take(*before - answers.len()).collect()).await?);
            rejected.arrival = Some(writer.arrival());
        }
        answers.extend(writer.write(records.collect()).await?);
        Ok(answers)
    }
}
