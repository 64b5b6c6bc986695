//! Decodes and ranks polled messages, and adds them to the open chunk.
//!
//! Messages normally pass straight through. If the schema registry is down, the message that needs it waits here with
//! everything polled after it, end-of-partition events included, so that neither a rank nor a commit can overtake it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::chunk::Chunk;
use super::safeguards::Safeguards;
use super::status::Status;
use crate::decode::{Decoded, DecodedMessage, Decoder};
use crate::kafka::{Message, Offset};
use crate::order::Order;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_core::error::Error;
use lastword_core::model::{TableName, Ticks, now};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// A polled message, or the event that a partition has no more messages below `offset`.
pub enum Item {
    Message(Message),
    End { partition: i32, offset: Offset },
}

/// The polled items that are not yet in a chunk, and what is needed to decode them.
pub struct DecodeQueue {
    status: Arc<Status>,
    name: TableName,
    ticks: Ticks,
    pub decoder: Decoder,
    /// `None` where the strategy has no use for versions.
    pub order: Option<Order>,
    safeguards: Safeguards,
    waiting: VecDeque<Item>,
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
        Self {
            status,
            name,
            ticks,
            decoder,
            order,
            safeguards,
            waiting: VecDeque::new(),
            retry: None,
            fatal_error: None,
        }
    }

    /// Whether nothing more should be read for now.
    pub fn is_stalled(&self) -> bool {
        self.retry.is_some() || self.fatal_error.is_some()
    }

    pub fn add(&mut self, item: Item, chunk: &mut Chunk) {
        self.waiting.push_back(item);
        self.advance(chunk);
    }

    /// Moves all that it can into the chunk.
    pub fn advance(&mut self, chunk: &mut Chunk) {
        if self.fatal_error.is_some() || self.retry.is_some_and(|retry| Instant::now() < retry) {
            return;
        }
        while let Some(item) = self.waiting.pop_front() {
            match item {
                Item::End { partition, offset } => chunk.reach(partition, offset),
                Item::Message(message) => match self.read(&message) {
                    Ok(reading) => self.push(message, reading, chunk),
                    Err(error) => {
                        self.waiting.push_front(Item::Message(message));
                        return self.stall(error);
                    }
                },
            }
        }
        if self.retry.take().is_some() {
            self.status.set_decode_fault(None);
        }
    }

    fn read(&mut self, message: &Message) -> Result<DecodedMessage, Error> {
        let mut reading = self.decoder.decode(message, now())?;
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
        chunk.has_unused_fields = self.decoder.has_unused_fields();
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
