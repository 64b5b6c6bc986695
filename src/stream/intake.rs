//! What was read from Kafka, on its way into a chunk.
//!
//! It passes at once, unless the schema registry is down. Then the message that needs it waits here with all that
//! came after it, ends of partitions too, so that neither a rank nor a commit can overtake it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sink::{Chunk, Sink};
use crate::decode::Decoder;
use crate::error::{Error, Result};
use crate::kafka::Message;
use crate::model::now;

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub enum Item {
    New(Message),
    /// Read only for the ranks of those after it.
    ReadBack(Message),
    End {
        partition: i32,
        offset: i64,
    },
}

pub struct Intake {
    sink: Arc<Sink>,
    pub decoder: Decoder,
    waiting: VecDeque<Item>,
    /// When to try the first of them again.
    retry: Option<Instant>,
}

impl Intake {
    pub fn new(sink: Arc<Sink>) -> Self {
        Self { decoder: sink.decoder(), sink, waiting: VecDeque::new(), retry: None }
    }

    /// Whether nothing more should be read for now.
    pub fn is_stalled(&self) -> bool {
        self.retry.is_some()
    }

    pub fn add(&mut self, item: Item, chunk: &mut Chunk) -> Result<()> {
        self.waiting.push_back(item);
        self.advance(chunk)
    }

    /// Moves all that it can into the chunk.
    pub fn advance(&mut self, chunk: &mut Chunk) -> Result<()> {
        if self.retry.is_some_and(|retry| Instant::now() < retry) {
            return Ok(());
        }
        while let Some(item) = self.waiting.pop_front() {
            let (item, error) = match item {
                Item::New(message) => match self.decoder.decode(&message, now()) {
                    Ok(decoded) => {
                        chunk.push(message, decoded, self.decoder.last_rank());
                        continue;
                    }
                    Err(error) => (Item::New(message), error),
                },
                Item::ReadBack(message) => match self.decoder.recall(&message) {
                    Ok(()) => continue,
                    Err(error) => (Item::ReadBack(message), error),
                },
                Item::End { partition, offset } => {
                    chunk.reach(partition, offset);
                    continue;
                }
            };
            self.waiting.push_front(item);
            return self.stall(error);
        }
        if self.retry.take().is_some() {
            self.sink.status.set_undecoded(None);
        }
        Ok(())
    }

    /// Waits out a fault that may pass.
    fn stall(&mut self, error: Error) -> Result<()> {
        let Error::Failed(cause) = error else { return Err(error) };
        if self.retry.replace(Instant::now() + ASK_AGAIN_AFTER).is_none() {
            tracing::warn!("{}: {cause}; trying again", self.sink.table.name);
        }
        self.sink.status.set_undecoded(Some(cause));
        Ok(())
    }
}
