//! Where a table's messages end up: in the table, or in its dead-letter topic.

use std::sync::Arc;

use super::dead_letters::DeadLetters;
use super::gate::Gate;
use super::letter::Aside;
use super::status::Status;
use crate::apply::{Fate, Writer};
use crate::decode::{Decoded, Decoder, Rank, Ranking};
use crate::error::{Error, Result};
use crate::format::Mapping;
use crate::kafka::{Brokers, Message, Offsets};
use crate::metrics::Metrics;
use crate::model::{Channel, Counts, Outcome, Record};
use crate::store::{Patience, Store};
use crate::table::Table;

const CHUNK_MESSAGES: usize = 4096;
const CHUNK_BYTES: usize = 4 << 20;

/// Decoded messages that are stored, and later committed, together.
#[derive(Default)]
pub struct Chunk {
    records: Vec<Record>,
    /// The message of each record, in case Cassandra refuses it.
    messages: Vec<(Message, Option<Rank>)>,
    /// Each with the number of records that came before it.
    rejects: Vec<(usize, Aside)>,
    skipped: usize,
    bytes: usize,
    ends: Offsets,
}

impl Chunk {
    pub fn push(&mut self, message: Message, decoded: Decoded, rank: Option<Rank>) {
        self.reach(message.partition, message.offset + 1);
        self.bytes += message.size();
        match decoded {
            Decoded::Record(record) => {
                self.bytes += record.cells.as_bytes().len();
                self.records.push(record);
                self.messages.push((message, rank));
            }
            Decoded::Skipped => self.skipped += 1,
            Decoded::Rejected(reject) => {
                self.rejects.push((self.records.len(), Aside { message, reject, rank, arrival: None }))
            }
        }
    }

    /// Makes the chunk answer for a partition's offsets up to `end`.
    pub fn reach(&mut self, partition: i32, end: i64) {
        self.ends.insert(partition, end);
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.records.len() + self.rejects.len() >= CHUNK_MESSAGES || self.bytes >= CHUNK_BYTES
    }
}

/// What all of a table's assignments share.
pub struct Sink {
    pub table: Arc<Table>,
    pub topic: String,
    pub ranking: Ranking,
    pub status: Arc<Status>,
    /// For a table whose loads hold the stream.
    pub gate: Option<Arc<Gate>>,
    mapping: Arc<Mapping>,
    writer: Writer,
    dead_letters: DeadLetters,
}

impl Sink {
    pub fn new(store: Arc<Store>, table: Arc<Table>, brokers: Arc<Brokers>, metrics: &Metrics) -> Result<Self> {
        let name = &table.name;
        let stream = table.settings.stream.as_ref().ok_or_else(|| {
            Error::Usage(format!("table {name} has no stream; add [tables.'{name}'.stream] with topic = \"NAME\""))
        })?;
        let status = Arc::new(Status::new(metrics.table(name.to_string())));
        let gate = table.needs.holds_stream.then(|| Arc::new(Gate::new(store.clone(), table.clone())));
        let clock = gate.as_ref().map(|gate| gate.clock.clone());
        Ok(Self {
            topic: stream.topic.clone(),
            ranking: Ranking::of(&table.settings, table.needs.dates),
            mapping: table.mapping(Channel::Stream)?,
            writer: Writer::new(store, table.clone(), Patience::Forever)
                .timed_by(status.metrics.write_seconds())
                .by_clock(clock),
            dead_letters: DeadLetters::new(brokers, name, stream),
            status,
            gate,
            table,
        })
    }

    pub fn decoder(&self) -> Decoder {
        Decoder::with_mapping(&self.table, self.mapping.clone(), self.ranking)
    }

    /// Ends when every message of the chunk is stored or dead-lettered, with the offsets that this frees.
    pub async fn store(self: Arc<Self>, chunk: Chunk) -> Result<Offsets> {
        let Chunk { records, messages, mut rejects, skipped, ends, .. } = chunk;
        let date = |(record, (message, _)): (&Record, &(Message, _))| match self.ranking {
            Ranking::None => message.timestamp_micros(),
            Ranking::Offset => Some(record.version - 1 - message.offset),
            Ranking::Ties { .. } => Some(record.version),
        };
        let dates: Vec<Option<i64>> = records.iter().zip(&messages).map(date).collect();
        let answers = self.write(records, &mut rejects).await?;
        let mut rejects: Vec<Aside> = rejects.into_iter().map(|(_, aside)| aside).collect();

        let (mut counts, mut newest) = (Counts::default(), None);
        counts[Outcome::Skipped] = skipped as u64;
        for (answer, (message, rank), date) in itertools::izip!(answers, messages, dates) {
            match answer {
                Ok(outcome) => {
                    counts[outcome] += 1;
                    newest = newest.max(date);
                }
                Err(reject) => rejects.push(Aside { message, reject, rank, arrival: None }),
            }
        }
        self.status.count(&counts, newest);
        if !rejects.is_empty() {
            let mut counts = Counts::default();
            counts[Outcome::Rejected] = rejects.len() as u64;
            self.dead_letters.send(rejects).await?;
            self.status.count(&counts, None);
        }
        Ok(ends)
    }

    /// Where the last write wins, each reject is given a write time between those of the records around it.
    async fn write(&self, records: Vec<Record>, rejects: &mut [(usize, Aside)]) -> Result<Vec<Fate>> {
        if self.table.needs.dates || rejects.is_empty() {
            return self.writer.write(records).await;
        }
        let (mut records, mut answers) = (records.into_iter(), Vec::new());
        for (before, aside) in rejects {
            answers.extend(self.writer.write(records.by_ref().take(*before - answers.len()).collect()).await?);
            aside.arrival = Some(self.writer.arrival());
        }
        answers.extend(self.writer.write(records.collect()).await?);
        Ok(answers)
    }

    /// Why the table is not ready, if it is not.
    pub fn unready(&self) -> Option<String> {
        (self.status.absence())
            .or_else(|| self.writer.is_stalled().then(|| "stalled: Cassandra is not taking writes".into()))
            .or_else(|| self.dead_letters.is_stalled().then(|| "stalled: Kafka is not taking dead letters".into()))
    }
}
