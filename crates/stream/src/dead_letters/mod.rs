//! The dead-letter topic: messages that cannot be stored, as they came, with the reason in headers.

pub mod flood;
pub mod letter;
mod order;
pub mod replay;
mod rerank;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, watch};

use self::letter::Aside;
use crate::kafka::{Brokers, Message, Producer};
use crate::threads::on_thread;
use lastword_core::config::StreamSettings;
use lastword_core::error::{Code, Error, Kind, Result};
use lastword_core::model::TableName;

const TOPIC_CONFIG: &[(&str, &str)] = &[
    ("cleanup.policy", "delete"),
    // A dead letter keeps its timestamp, so an old one would be past any retention on arrival.
    ("retention.ms", "-1"),
    // Room for the headers, and for a message that fitted its own topic only when compressed.
    ("max.message.bytes", "8388608"),
];

const RETRY_AFTER: Duration = Duration::from_secs(1);
const STALLED_AFTER: Duration = Duration::from_secs(5);
const LOG_EVERY: Duration = Duration::from_secs(10);

/// One table's dead letters.
pub struct DeadLetters {
    brokers: Arc<Brokers>,
    table: String,
    source: String,
    topic: String,
    /// One chunk's letters go at a time, so that a letter sent again by itself shares no request.
    outlet: Mutex<Outlet>,
    sending_since: watch::Sender<Instant>,
}

#[derive(Default)]
struct Outlet {
    /// Made, with the topic, when first needed.
    producer: Option<Producer>,
    logged: Option<Instant>,
}

impl DeadLetters {
    pub fn new(brokers: Arc<Brokers>, table: &TableName, stream: &StreamSettings) -> Self {
        Self {
            brokers,
            table: table.to_string(),
            source: stream.topic.clone(),
            topic: stream.dead_letter_topic(),
            outlet: Mutex::default(),
            sending_since: watch::Sender::new(Instant::now()),
        }
    }

    /// Ends when Kafka has acknowledged every letter, or has refused one for good.
    pub async fn send(&self, rejects: Vec<Aside>) -> Result<()> {
        let mut outlet = self.outlet.lock().await;
        self.sending_since.send_replace(Instant::now());
        if let Some(Aside { message, reject, .. }) = rejects.first()
            && outlet.logged.is_none_or(|logged| logged.elapsed() >= LOG_EVERY)
        {
            outlet.logged = Some(Instant::now());
            tracing::warn!("{}: {} goes to topic `{}`: {reject}", self.table, self.place(message), self.topic);
        }
        let mut letters = rejects.into_iter().map(|aside| aside.seal(&self.table, &self.source)).collect();
        let mut warned = false;
        loop {
            match self.attempt(&mut outlet.producer, &mut letters).await {
                Err(cause) if cause.is_retryable() => {
                    if !std::mem::replace(&mut warned, true) {
                        tracing::warn!("{}: {cause}; trying again", self.table);
                    }
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                done_or_lasting => return done_or_lasting,
            }
        }
    }

    pub fn is_stalled(&self) -> bool {
        self.outlet.try_lock().is_err() && self.sending_since.borrow().elapsed() >= STALLED_AFTER
    }

    /// Leaves in `letters` those that were not acknowledged. A producer that has failed is not used again.
    async fn attempt(&self, kept: &mut Option<Producer>, letters: &mut VecDeque<Message>) -> Result<()> {
        let producer = match kept.take() {
            Some(producer) => producer,
            None => self.open().await?,
        };
        let mut answers = producer.send_all(&self.topic, letters.make_contiguous()).await.into_iter();
        letters.retain(|_| !matches!(answers.next(), Some(Ok(()))));
        // The topic's limit of size applies to a whole batch, whose letters may each fit.
        while let Some(letter) = letters.front() {
            producer.send(&self.topic, letter).await.map_err(|error| self.explain(error, letter))?;
            letters.pop_front();
        }
        *kept = Some(producer);
        Ok(())
    }

    async fn open(&self) -> Result<Producer> {
        let (brokers, topic) = (self.brokers.clone(), self.topic.clone());
        let opened = on_thread(move || {
            // Asking first spares a user who has made the topic the right to create one.
            if brokers.partitions(&topic)?.is_none() {
                brokers.create_topic(&topic, 1, TOPIC_CONFIG)?;
            }
            brokers.producer()
        });
        opened.await.map_err(|error| error.within("dead-letter-topic"))
    }

    fn explain(&self, error: Error, letter: &Message) -> Error {
        if error.kind() != Kind::Usage {
            return error;
        }
        let (place, size) = (self.place(letter), letter.size());
        Error::new(
            Code::DeadLetters,
            format!(
                "{place} ({size} bytes) can be neither stored nor dead-lettered, and is not committed: {error}; \
             make the dead-letter topic take it (if it is too large, raise max.message.bytes) and start again"
            ),
        )
    }

    fn place(&self, message: &Message) -> String {
        format!("offset {} of partition {} of topic `{}`", message.offset, message.partition, self.source)
    }
}
