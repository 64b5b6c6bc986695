//! What was read from Kafka, on its way into a chunk.
//!
//! It passes at once, unless the schema registry is down. Then the message that needs it waits here with all that
//! came after it, ends of partitions too, so that neither a rank nor a commit can overtake it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::chunk::Chunk;
use super::safeguards::Safeguards;
use super::status::Status;
use crate::decode::{Decoder, Reading};
use crate::kafka::Message;
use crate::order::Order;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_core::error::Error;
use lastword_core::model::{TableName, Ticks, now};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub enum Item {
    Message(Message),
    End { partition: i32, offset: i64 },
}

pub struct Intake {
    status: Arc<Status>,
    name: TableName,
    ticks: Ticks,
    pub decoder: Decoder,
    /// `None` where the strategy has no use for versions.
    pub order: Option<Order>,
    safeguards: Safeguards,
    waiting: VecDeque<Item>,
    /// When to try the first of them again.
    retry: Option<Instant>,
    /// Why the first of them can never pass.
    pub refusal: Option<Error>,
}

impl Intake {
    pub fn new(
        status: Arc<Status>,
        table: &Table,
        decoder: Decoder,
        order: Option<Order>,
        safeguards: Safeguards,
    ) -> Self {
        let (name, ticks) = (table.name.clone(), table.ticks);
        Self { status, name, ticks, decoder, order, safeguards, waiting: VecDeque::new(), retry: None, refusal: None }
    }

    /// Whether nothing more should be read for now.
    pub fn is_stalled(&self) -> bool {
        self.retry.is_some() || self.refusal.is_some()
    }

    pub fn add(&mut self, item: Item, chunk: &mut Chunk) {
        self.waiting.push_back(item);
        self.advance(chunk);
    }

    /// Moves all that it can into the chunk.
    pub fn advance(&mut self, chunk: &mut Chunk) {
        if self.refusal.is_some() || self.retry.is_some_and(|retry| Instant::now() < retry) {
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
            self.status.set_undecoded(None);
        }
    }

    fn read(&mut self, message: &Message) -> Result<Reading, Error> {
        let mut reading = self.decoder.decode(message, now())?;
        self.safeguards.check(message, &reading, self.order.as_ref())?;
        if let Some(order) = &mut self.order {
            reading.rank(message, order);
        }
        Ok(reading)
    }

    fn push(&self, message: Message, reading: Reading, chunk: &mut Chunk) {
        if let Some((change, version)) = reading.change.zip(reading.version)
            && version > self.ticks.last(change.above)
        {
            self.status.metrics.count_rank_overflows(1);
            // A cut that falls within the same millisecond is not worth a note.
            if version > change.above.next() && version.micros() / 1000 > change.above.micros() / 1000 {
                chunk.leads.push(RaisedVersions { date: change.above, version });
            }
        }
        chunk.push(message, reading);
    }

    /// Adds to a chunk that is about to be written how the order stands at its end.
    pub fn close(&mut self, chunk: &mut Chunk, is_compacted: bool) {
        chunk.has_unused_fields = self.decoder.has_unused_fields();
        for (partition, ranker) in self.order.iter_mut().flat_map(Order::rankers) {
            let Some(end) = chunk.ends.get(&partition).copied() else { continue };
            chunk.seals.insert(partition, ranker.seal(end));
            chunk.ahead.extend(is_compacted.then(|| (partition, ranker.ahead(end, now()))));
        }
    }

    /// Waits out a fault that may pass.
    fn stall(&mut self, error: Error) {
        if !error.is_retryable() {
            self.refusal = Some(error);
            return;
        }
        let cause = error.to_string();
        if self.retry.replace(Instant::now() + ASK_AGAIN_AFTER).is_none() {
            tracing::warn!("{}: {cause}; trying again", self.name);
        }
        self.status.set_undecoded(Some(cause));
    }
}
