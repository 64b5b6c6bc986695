//! The work on one set of partitions, from the rebalance that gave them to the one that takes them away.
//!
//! Messages are collected in an open chunk. It is sent when it is full, or as soon as Kafka has nothing more ready, so
//! a quiet topic has low latency and a backlog is written in large chunks.
//!
//! Ranks, running writes and offsets all belong to the assignment and are dropped with it. A write that outlives its
//! assignment therefore cannot cause a commit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::chunk::Chunk;
use super::decode_queue::DecodeQueue;
use super::offsets::OffsetTracker;
use super::pipeline::Pipeline;
use super::position_store::PositionStore;
use super::resume::Resumed;
use super::sink::Sink;
use super::timeouts::wait_for;
use super::write::StoredChunk;
use crate::dead_letters::budget::{BudgetRelay, RejectBudget};
use crate::kafka::{Event, Member, MetadataTexts, Offsets};
use crate::subscription::Subscription;
use lastword_cassandra::table::lease::Loads;
use lastword_core::error::{Error, Result};
use lastword_core::model::now;

/// The longest wait in one poll.
pub const IDLE_POLL: Duration = Duration::from_millis(50);

/// How many chunks are written at once, where their order does not matter.
const CHUNKS_IN_FLIGHT: usize = 4;

/// A turn ends after this long, so that a stream that never rests cannot hold up commits or a stop.
const LONGEST_TURN: Duration = Duration::from_millis(100);

/// How long to wait for a busy writer before pausing the partitions. Pausing discards what was prefetched.
const PAUSE_AFTER: Duration = Duration::from_secs(2);

const COMMIT_EVERY: Duration = Duration::from_millis(200);

/// The time between commits grows by this much for each partition, because each position is a separate write.
const PER_POSITION: Duration = Duration::from_millis(10);

/// How long Cassandra has to store the positions. Kafka is not polled meanwhile.
const SAVE_TIME: Duration = Duration::from_secs(4);

/// When a message stops the table, the writes of earlier messages get this long to finish.
const LAST_WRITES: Duration = Duration::from_secs(5);

/// Reads, writes and commits the partitions that the group has assigned to this member.
pub struct Assignment<'m> {
    member: &'m Member,
    sink: Arc<Sink>,
    decode_queue: DecodeQueue,
    progress: OffsetTracker,
    position_store: PositionStore,
    subscription: Arc<Subscription>,
    /// The loads for which the partitions had been rewound when the assignment began.
    loads: Loads,
    open_chunk: Chunk,
    pipeline: Pipeline<StoredChunk>,
    queue: BudgetRelay,
    /// The reject budget at the finished offsets, which is committed with them.
    budget: RejectBudget,
    paused: bool,
    next_commit: Instant,
    commit_fault: Option<Error>,
}

impl<'m> Assignment<'m> {
    pub fn start(member: &'m Member, sink: Arc<Sink>, resumed: Resumed, loads: Loads) -> Result<Self> {
        let Resumed { starting_points, position_store, decode_queue } = resumed;
        let starts =
            starting_points.iter().map(|starting_point| (starting_point.position.partition, starting_point.at()));
        let committed =
            starts.clone().zip(&starting_points).filter(|(_, starting_point)| starting_point.is_committed());
        let progress = OffsetTracker::new(starts.collect(), committed.map(|(start, _)| start).collect());
        member.accept(progress.read())?;
        sink.status.set_reading(&starting_points);
        if let Some(lease_watcher) = &sink.lease_watcher {
            lease_watcher.open(&loads);
        }
        let reject_levels = starting_points
            .iter()
            .map(|starting_point| (starting_point.position.partition, starting_point.position.metadata.reject_level));
        let budget = RejectBudget::new(sink.max_rejects, reject_levels);
        Ok(Self {
            member,
            decode_queue,
            progress,
            subscription: Arc::new(position_store.subscription.clone()),
            position_store,
            loads,
            open_chunk: Chunk::default(),
            pipeline: Pipeline::new(if sink.table.mode.commutes() { CHUNKS_IN_FLIGHT } else { 1 }),
            queue: BudgetRelay::new(budget.clone()),
            budget,
            paused: false,
            next_commit: Instant::now(),
            commit_fault: None,
            sink,
        })
    }

    pub fn progress(&self) -> &OffsetTracker {
        &self.progress
    }

    pub fn loads(&self) -> &Loads {
        &self.loads
    }

    pub fn subscription(&self) -> &Subscription {
        &self.subscription
    }

    /// Whether the assignment must end and be set up again: a load may have begun, or the table, the topic or the
    /// subscription has changed.
    pub fn must_restart(&self) -> bool {
        self.sink.needs_new_assignment()
            || self.sink.lease_watcher.as_ref().is_some_and(|lease_watcher| !lease_watcher.is_open())
    }

    /// Does a short stretch of work, and passes on any event that concerns the assignment as a whole.
    pub fn turn(&mut self) -> Result<Option<Event>> {
        self.collect(Duration::ZERO)?;
        if Instant::now() >= self.next_commit {
            self.commit()?;
        }
        self.decode_queue.advance(&mut self.open_chunk);
        if let Some(fatal_error) = self.decode_queue.fatal_error.clone() {
            self.drain(LAST_WRITES)?;
            return Err(fatal_error);
        }
        let is_backed_up = self.open_chunk.is_full() && !self.pipeline.has_room();
        self.set_paused(self.decode_queue.is_stalled() || is_backed_up)?;
        let event = self.gather()?;
        if event.is_none() && !self.open_chunk.is_empty() {
            let longest_wait = if self.open_chunk.is_full() && !self.paused { PAUSE_AFTER } else { IDLE_POLL };
            self.collect(if self.pipeline.has_room() { Duration::ZERO } else { longest_wait })?;
            self.send();
        }
        Ok(event)
    }

    /// Fills the open chunk until it is full, Kafka has no more at hand, or the turn is over.
    fn gather(&mut self) -> Result<Option<Event>> {
        let over = Instant::now() + LONGEST_TURN;
        let mut wait = if self.open_chunk.is_empty() { IDLE_POLL } else { Duration::ZERO };
        let event = loop {
            match self.member.poll(std::mem::take(&mut wait))? {
                Some(Event::Message(message)) => {
                    if self.progress.on_message(message.partition, message.offset) {
                        self.position_store.see(&self.sink, &message);
                        self.decode_queue.add(message);
                    }
                }
                Some(Event::End { partition, offset }) => {
                    if self.progress.on_message(partition, offset.previous()) {
                        self.decode_queue.add_end(partition, offset);
                    }
                }
                other => break other,
            }
            if self.decode_queue.may_fill(&self.open_chunk) {
                self.decode_queue.advance(&mut self.open_chunk);
            }
            if self.open_chunk.is_full() || self.decode_queue.is_stalled() || Instant::now() >= over {
                break None;
            }
        };
        self.decode_queue.advance(&mut self.open_chunk);
        Ok(event)
    }

    /// Stores and commits all that was read. If that fails within `time_limit`, returns what is left undone.
    pub fn drain(&mut self, time_limit: Duration) -> Result<Option<String>> {
        let deadline = Instant::now() + time_limit;
        let left = || deadline.saturating_duration_since(Instant::now());
        self.send();
        while !self.pipeline.is_empty() && !left().is_zero() {
            self.collect(left()).inspect_err(|_| self.commit_finished())?;
            self.send();
        }
        self.commit()?;
        if self.commit_fault.is_some() && left() > SAVE_TIME {
            self.commit()?;
        }
        if self.sink.is_outdated() && self.progress.committed() != self.progress.read() {
            return Ok(Some("the table had gained a column".into()));
        }
        if !self.pipeline.is_empty() {
            return Ok(Some(format!("not all that was read could be stored within {} s", time_limit.as_secs())));
        }
        Ok(self.commit_fault.as_ref().map(Error::to_string))
    }

    /// Tries to commit the finished offsets after a failure. An error here is only logged.
    pub fn commit_finished(&mut self) {
        if let Err(error) = self.commit() {
            tracing::warn!("{}: {error}", self.sink.table.name);
        }
    }

    pub fn set_paused(&mut self, paused: bool) -> Result<()> {
        if self.paused != paused {
            self.paused = paused;
            self.member.set_paused(paused)?;
        }
        Ok(())
    }

    /// Starts to write the open chunk, if there is one and there is room.
    fn send(&mut self) {
        if !self.open_chunk.is_empty() && self.pipeline.has_room() {
            let mut chunk = std::mem::take(&mut self.open_chunk);
            self.decode_queue.close(&mut chunk, self.sink.is_compacted);
            self.pipeline.start(self.sink.clone().store(chunk, self.subscription.clone(), self.queue.join()));
        }
    }

    /// Collects finished chunks in the order of reading, up to the first unfinished one. Waits up to `wait` for the
    /// first.
    fn collect(&mut self, mut wait: Duration) -> Result<()> {
        while let Some(StoredChunk { ends, snapshots, budget, budget_error }) =
            self.pipeline.next(std::mem::take(&mut wait))?
        {
            self.progress.finish(ends);
            self.position_store.set_snapshots(snapshots);
            self.budget = budget;
            if let Some(error) = budget_error {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Saves and commits the finished offsets. A retryable error is only remembered, as the next commit covers them
    /// too.
    fn commit(&mut self) -> Result<()> {
        let offsets = self.progress.uncommitted();
        if offsets.is_empty() || self.sink.is_outdated() {
            return Ok(());
        }
        let began = now();
        let answer = match wait_for(SAVE_TIME, self.save_positions(&offsets)) {
            Ok(Some(notes)) => self.member.commit(&offsets, &notes),
            Ok(None) => return Ok(()),
            Err(error) => Err(error),
        };
        self.next_commit = Instant::now() + COMMIT_EVERY.max(PER_POSITION * offsets.len() as u32);
        match answer {
            Ok(()) => {
                self.position_store.was_owner_at(began);
                self.sink.status.note_committed(&offsets);
                self.progress.acknowledge(offsets);
                self.commit_fault = None;
            }
            Err(passing) if passing.is_retryable() => {
                if self.commit_fault.is_none() {
                    tracing::warn!("{}: {passing}", self.sink.table.name);
                }
                self.commit_fault = Some(passing);
            }
            Err(lasting) => return Err(lasting),
        }
        Ok(())
    }

    /// Saves the positions in Cassandra, and returns the metadata to commit with them. Returns `None` if the table has
    /// gained a column, because the uncommitted messages must then be read again to fill it.
    async fn save_positions(&mut self, offsets: &Offsets) -> Result<Option<MetadataTexts>> {
        if self.decode_queue.decoder().has_unused_fields() {
            self.sink.look_for_columns().await?;
        }
        if self.sink.is_outdated() {
            return Ok(None);
        }
        if let Some(order) = &mut self.decode_queue.order {
            self.position_store.keep_checkpoints(order);
        }
        for (&partition, &offset) in offsets {
            let Some(position) = self.position_store.position(partition) else { continue };
            position.offset = offset;
            position.arrivals = self.decode_queue.decoder().added.arrivals(partition);
            position.metadata.reject_level = self.budget.reject_level(partition);
            position.metadata.clock =
                self.sink.lease_watcher.as_ref().map_or(0, |lease_watcher| lease_watcher.clock.reading());
        }
        self.position_store.save(&self.sink, &Vec::from_iter(offsets.keys().copied())).await.map(Some)
    }
}

impl Drop for Assignment<'_> {
    fn drop(&mut self) {
        if let Some(lease_watcher) = &self.sink.lease_watcher {
            lease_watcher.shut();
        }
    }
}
