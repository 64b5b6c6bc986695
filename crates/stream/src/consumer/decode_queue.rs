//! Decodes and ranks polled messages, and adds them to the open chunk.
//!
//! Messages gather here while Kafka has more at hand. They are then decoded on all cores, and ranked one by one in the
//! order of polling. If the schema registry is down, the message that needs it waits here with everything polled after
//! it, end-of-partition events included, so that neither a rank nor a commit can overtake it.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::chunk::Chunk;
use super::safeguards::Safeguards;
use super::status::Status;
use crate::decode::{Decoded, DecodedMessage, Decoder, ParallelDecoder};
use crate::kafka::{Message, Offset, Offsets};
use crate::order::Order;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_core::error::Error;
use lastword_core::model::{TableName, Ticks, now};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// The polled messages that are not yet in a chunk, and what is needed to decode them.
pub struct DecodeQueue {
    status: Arc<Status>,
    name: TableName,
    ticks: Ticks,
    parallel: ParallelDecoder,
    /// `None` where the strategy has no use for versions.
    pub order: Option<Order>,
    safeguards: Safeguards,
    waiting: Vec<Message>,
    waiting_bytes: usize,
    /// Where partitions have been found to end, beyond their waiting messages.
    ends: Offsets,
    /// When to retry the first waiting message, after a retryable error.
    retry: Option<Instant>,
    /// The error for which the first waiting message stops the table.
    pub fatal_error: Option<Error>,
}

impl DecodeQueue {
    pub fn new(
        status: Arc<Status>,
        table: &Table,
        decoder: Decoder,
        order: Option<Order>,
        safeguards: Safeguards,
    ) -> Self {
        let (name, ticks) = (table.name.clone(), table.ticks);
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            status,
            name,
            ticks,
            parallel: ParallelDecoder::new(decoder, cores),
            order,
            safeguards,
            waiting: Vec::new(),
            waiting_bytes: 0,
            ends: Offsets::new(),
            retry: None,
            fatal_error: None,
        }
    }

    pub fn decoder(&self) -> &Decoder {
        &self.parallel.decoder
    }

    /// Whether nothing more should be read for now.
    pub fn is_stalled(&self) -> bool {
        self.retry.is_some() || self.fatal_error.is_some()
    }

    pub fn add(&mut self, message: Message) {
        // This message takes its partition further than an earlier end would.
        self.ends.remove(&message.partition);
        self.waiting_bytes += message.size();
        self.waiting.push(message);
    }

    /// Notes that a partition has no more messages below `offset`.
    pub fn add_end(&mut self, partition: i32, offset: Offset) {
        self.ends.insert(partition, offset);
    }

    /// Whether the waiting messages may be all that the chunk still takes.
    pub fn may_fill(&self, chunk: &Chunk) -> bool {
        // A chunk also holds each message's record, which is seldom the larger of the two.
        chunk.is_full_with(self.waiting.len(), 2 * self.waiting_bytes)
    }

    /// Moves all that it can into the chunk.
    pub fn advance(&mut self, chunk: &mut Chunk) {
        if self.fatal_error.is_some() || self.retry.is_some_and(|retry| Instant::now() < retry) {
            return;
        }
        let messages = Arc::new(std::mem::take(&mut self.waiting));
        let readings = self.parallel.decode_all(&messages, now());
        let mut messages = Arc::unwrap_or_clone(messages).into_iter();
        for (reading, message) in readings.into_iter().zip(messages.by_ref()) {
            match reading.and_then(|reading| self.rank(&message, reading)) {
                Ok(reading) => {
                    self.waiting_bytes -= message.size();
                    self.push(message, reading, chunk);
                }
                Err(error) => {
                    self.waiting.push(message);
                    self.stall(error);
                    break;
                }
            }
        }
        self.waiting.extend(messages);
        if !self.waiting.is_empty() {
            return;
        }
        for (partition, offset) in std::mem::take(&mut self.ends) {
            chunk.reach(partition, offset);
        }
        if self.retry.take().is_some() {
            self.status.set_decode_fault(None);
        }
    }

    fn rank(&mut self, message: &Message, mut reading: DecodedMessage) -> Result<DecodedMessage, Error> {
        self.safeguards.check(message, &reading, self.order.as_ref())?;
        if let Some(order) = &mut self.order {
            reading.rank(message, order);
        }
        Ok(reading)
    }

    fn push(&self, message: Message, reading: DecodedMessage, chunk: &mut Chunk) {
        let of_statics = match &reading.decoded {
            Decoded::Record(record) => record.statics.as_ref().map(|statics| statics.version),
            Decoded::Skipped | Decoded::Filtered | Decoded::Rejected(_) => None,
        };
        if let Some((change, version)) = reading.change.zip(reading.version.max(of_statics))
            && version > self.ticks.last(change.above)
        {
            self.status.metrics.count_rank_overflows(1);
            // The version has run past its tick, and loads need to know that. Within one millisecond it is not worth a
            // write.
            if version > change.above.next() && version.micros() / 1000 > change.above.micros() / 1000 {
                chunk.raised_versions.push(RaisedVersions { date: change.above, version });
            }
        }
        chunk.push(message, reading);
    }

    /// Completes a chunk that is about to be written with the state of the ordering at its end offsets.
    pub fn close(&mut self, chunk: &mut Chunk, is_compacted: bool) {
        chunk.has_unused_fields = self.decoder().has_unused_fields();
        for (partition, ranker) in self.order.iter_mut().flat_map(Order::rankers) {
            let Some(end) = chunk.ends.get(&partition).copied() else { continue };
            chunk.snapshots.insert(partition, ranker.snapshot(end));
            if is_compacted {
                chunk.ahead.push((partition, ranker.ahead(end, now())));
            }
        }
    }

    /// Schedules a retry, or stops the queue for good if the error is not retryable.
    fn stall(&mut self, error: Error) {
        if !error.is_retryable() {
            self.fatal_error = Some(error);
            return;
        }
        let cause = error.to_string();
        if self.retry.replace(Instant::now() + ASK_AGAIN_AFTER).is_none() {
            tracing::warn!("{}: {cause}; trying again", self.name);
        }
        self.status.set_decode_fault(Some(cause));
    }
}
