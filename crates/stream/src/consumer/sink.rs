//! Where a table's messages end up: in the table, or in its dead-letter topic.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures::future::try_join_all;
use itertools::Itertools;
use parking_lot::Mutex;

use super::chunk::{Chunk, Origin};
use super::drift::Watched;
use super::status::Status;
use super::{FRESH_START, ask_cassandra, in_time};
use crate::dead_letters::DeadLetters;
use crate::dead_letters::flood::{Allowance, Turn};
use crate::dead_letters::letter::Aside;
use crate::kafka::{Brokers, Message, Offsets};
use crate::metrics::{ConsumerState, Metrics};
use crate::order::Seal;
use crate::pause::Gate;
use crate::subscription::Subscription;
use lastword_cassandra::store::{RetryLimit, Store};
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::data_loss::{self, DataLoss};
use lastword_cassandra::table::raised_versions::RaisedVersions;
use lastword_cassandra::write::{WritePermit, WriteResult, Writer};
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Counts, Outcome, Record};

/// A note that takes longer makes the table count as stalled.
const NOTE_TIME: Duration = Duration::from_secs(5);

/// How far a chunk has taken its partitions.
pub struct Stored {
    /// Everything below these offsets is stored or dead-lettered.
    pub ends: Offsets,
    /// How the order stands there, where that is known.
    pub seals: BTreeMap<i32, Seal>,
    /// As it stands there.
    pub allowance: Allowance,
    /// Why they fall short of the chunk's own.
    pub flood: Option<Error>,
}

/// The table with the columns that it had when it was last opened, and their writer.
pub struct Target {
    pub table: Arc<Table>,
    writer: Writer,
}

/// What the tables of one process share.
#[derive(Clone)]
pub struct Surroundings {
    pub store: Arc<Store>,
    pub brokers: Arc<Brokers>,
    pub config: Arc<Config>,
    pub strategies: Strategies,
}

/// What all of a table's assignments share.
pub struct Sink {
    pub store: Arc<Store>,
    pub brokers: Arc<Brokers>,
    /// As it was at the start. Only its columns may have changed since.
    pub table: Arc<Table>,
    pub permit: Arc<WritePermit>,
    pub topic: String,
    pub is_compacted: bool,
    /// In percent.
    pub max_rejects: f64,
    pub status: Arc<Status>,
    /// For a table whose loads hold the stream.
    pub gate: Option<Arc<Gate>>,
    pub watched: Mutex<Option<Watched>>,
    surroundings: Surroundings,
    target: Mutex<Arc<Target>>,
    /// The table has gained a column. Nothing is committed until it has been opened again.
    outdated: AtomicBool,
    retake: AtomicBool,
    dead_letters: DeadLetters,
}

impl Sink {
    /// Checks that the topic exists. Blocks.
    pub fn new(surroundings: Surroundings, table: Arc<Table>, metrics: &Metrics) -> Result<Self> {
        let (name, Surroundings { store, brokers, .. }) = (&table.name, surroundings.clone());
        let stream = table.settings.stream.as_ref().ok_or_else(|| {
            Error::new(
                Code::Config,
                format!("table {name} has no stream; add [tables.'{name}'.stream] with topic = \"NAME\""),
            )
        })?;
        table.mapping(Channel::Stream)?;
        let topic = stream.topic.clone();
        let missing = format!("Kafka has no topic `{topic}`; create it, or mend `topic` in the stream section");
        let found = brokers.partitions(&topic).and_then(|count| count.ok_or(Error::new(Code::NoTopic, missing)));
        found.map_err(|error| super::in_table(error, name))?;

        let status = Arc::new(Status::new(metrics.table(name.to_string())));
        let permit = Arc::new(WritePermit::new(&store, &table));
        let gate = table.mode.holds_stream().then(|| Arc::new(Gate::new(store.clone(), table.clone())));
        Ok(Self {
            is_compacted: table.mode.uses_dates() && brokers.may_compact(&topic)?,
            max_rejects: stream.max_rejects,
            target: Mutex::new(target(&store, table.clone(), &permit, &status, gate.as_deref())),
            dead_letters: DeadLetters::new(brokers.clone(), name, stream),
            watched: Mutex::default(),
            outdated: AtomicBool::new(false),
            retake: AtomicBool::new(false),
            permit,
            surroundings,
            store,
            brokers,
            topic,
            status,
            gate,
            table,
        })
    }

    pub fn target(&self) -> Arc<Target> {
        self.target.lock().clone()
    }

    /// Fails if the table has lost rows or cells since the start.
    pub async fn check_generation(&self) -> Result<()> {
        data_loss::loss(&self.store, &self.table, None).await?.map_or(Ok(()), |loss| Err(lost(&loss)))
    }

    /// Notes whether the table has gained a column, and fails if it is no longer the one that was opened.
    pub async fn look_for_columns(&self) -> Result<()> {
        let (name, opened) = (&self.table.name, self.target());
        // One node's word is not enough to call a table gone. If it is, the next write fails.
        let Some((id, mut added)) = self.store.outline(name).await? else { return Ok(()) };
        if id != self.table.shape.id {
            return Err(lost(&DataLoss::Dropped));
        }
        added.retain(|column| opened.table.shape.columns.iter().all(|known| known.name != *column));
        self.status.metrics.set_new_columns(added.len());
        if !added.is_empty() && !self.outdated.swap(true, SeqCst) {
            let columns = added.iter().map(|column| format!("`{column}`")).join(", ");
            tracing::info!("{name}: the table has gained {columns}, so reading goes on from the last commit");
        }
        Ok(())
    }

    /// The target for a new assignment, with any columns that have been added. Blocks.
    pub fn reopen(&self) -> Result<Arc<Target>> {
        self.retake.store(false, SeqCst);
        ask_cassandra(self.look_for_columns())?;
        if self.is_outdated() {
            let Surroundings { store, config, strategies, .. } = &self.surroundings;
            let table = ask_cassandra(Table::open(store, config, strategies, &self.table.name))?;
            *self.target.lock() = target(store, table, &self.permit, &self.status, self.gate.as_deref());
            self.outdated.store(false, SeqCst);
            self.status.metrics.set_new_columns(0);
        }
        Ok(self.target())
    }

    pub fn is_outdated(&self) -> bool {
        self.outdated.load(SeqCst)
    }

    /// Has the running assignment given up, and its partitions taken again.
    pub fn ask_to_retake(&self) {
        self.retake.store(true, SeqCst);
    }

    pub fn wants_retake(&self) -> bool {
        self.retake.load(SeqCst) || self.is_outdated()
    }

    /// Ends when every message of the chunk is stored or dead-lettered, or every one before a flood is too much.
    pub async fn store(
        self: Arc<Self>,
        mut chunk: Chunk,
        subscription: Arc<Subscription>,
        turn: Turn,
    ) -> Result<Stored> {
        self.prepare(&chunk, &subscription).await?;
        if self.is_outdated() {
            chunk = Chunk::default();
        }
        let Chunk { records, origins, mut rejects, trail, skipped, ends, seals, .. } = chunk;
        let answers = self.write(records, &mut rejects).await?;
        let mut rejects: Vec<Aside> = rejects.into_iter().map(|(_, aside)| aside).collect();

        let (mut counts, mut newest) = (Counts::default(), None);
        counts[Outcome::Skipped] = skipped as u64;
        for (answer, origin) in answers.into_iter().zip(origins) {
            match (answer, origin) {
                (Ok(outcome), Some(origin)) => {
                    counts[outcome] += 1;
                    newest = newest.max(origin.date);
                }
                (Err(reject), Some(Origin { message, rank, .. })) => {
                    rejects.push(Aside { message, reject, rank, arrival: None })
                }
                // A key that Cassandra refuses has no row to delete.
                (_, None) => {}
            }
        }
        self.status.count(&counts, newest);

        let allowance =
            turn.before.await.map_err(|_| Error::new(Code::Interrupted, "earlier messages were not stored"))?;
        let (rejects, stored) = self.judge(trail, rejects, Stored { ends, seals, allowance, flood: None });
        if !rejects.is_empty() {
            let mut counts = Counts::default();
            counts[Outcome::Rejected] = rejects.len() as u64;
            self.dead_letters.send(rejects).await?;
            self.status.count(&counts, None);
        }
        if stored.flood.is_none() {
            // Nobody listens if the assignment has been given up.
            let _ = turn.after.send(stored.allowance.clone());
        }
        Ok(stored)
    }

    /// Does what must come before a chunk's first write, and waits out an outage. Most chunks need nothing.
    async fn prepare(&self, chunk: &Chunk, subscription: &Subscription) -> Result<()> {
        let Self { store, table, status, .. } = self;
        // A record that is stale when it comes again cannot fill a new column later.
        let needs_columns = chunk.has_unused_fields && table.mode.detects_stale();
        if chunk.ahead.is_empty() && chunk.leads.is_empty() && !needs_columns {
            return Ok(());
        }
        let attempt = async || {
            let ahead =
                chunk.ahead.iter().map(|(partition, one)| subscription.save_ahead(store, table, *partition, one));
            try_join_all(ahead.collect_vec()).await?;
            RaisedVersions::save_all(store, table, &chunk.leads).await?;
            if needs_columns { self.look_for_columns().await } else { Ok(()) }
        };
        loop {
            match in_time(NOTE_TIME, attempt()).await {
                Err(cause) if cause.is_retryable() => status.set_unnoted(Some(cause.to_string())),
                done_or_lasting => {
                    status.set_unnoted(None);
                    return done_or_lasting;
                }
            }
        }
    }

    /// Picks the rejects that may be dead-lettered, and cuts `stored` short at the first that may not.
    fn judge(&self, trail: Vec<(i32, i64)>, rejects: Vec<Aside>, mut stored: Stored) -> (Vec<Aside>, Stored) {
        let mut bad: BTreeMap<_, _> =
            rejects.into_iter().map(|aside| ((aside.message.partition, aside.message.offset), aside)).collect();
        let mut admitted = Vec::new();
        for (done, (partition, offset)) in trail.iter().enumerate() {
            let aside = bad.remove(&(*partition, *offset));
            if !stored.allowance.admits(*partition, aside.is_some()) {
                stored.ends = trail[..done].iter().map(|(partition, offset)| (*partition, offset + 1)).collect();
                stored.seals.clear();
                stored.flood = aside.map(|aside| self.flood(&aside));
                break;
            }
            admitted.extend(aside);
        }
        (admitted, stored)
    }

    fn flood(&self, Aside { message, reject, .. }: &Aside) -> Error {
        let (Self { table, topic, max_rejects, .. }, Message { partition, offset, .. }) = (self, message);
        tracing::warn!("{}: the message at offset {offset} of partition {partition} is bad: {reject}", table.name);
        Error::new(
            Code::DeadLetters,
            format!(
                "a flood of bad messages: partition {partition} of topic `{topic}` has more than `max-rejects` \
             ({max_rejects}%) allows, and stays uncommitted from offset {offset}, whose fault is in the log. \
             `lastword rejects list {}` shows those before it. Mend the settings or the table and start again; \
             or, to dead-letter the rest, set max-rejects = \"100%\" in the stream section until they are past",
                table.name
            ),
        )
    }

    /// Where the last write wins, each reject is given a write time between those of the records around it.
    async fn write(&self, records: Vec<Record>, rejects: &mut [(usize, Aside)]) -> Result<Vec<WriteResult>> {
        let writer = &self.target().writer;
        if self.table.mode.uses_dates() || rejects.is_empty() {
            return writer.write(records).await;
        }
        let (mut records, mut answers) = (records.into_iter(), Vec::new());
        for (before, aside) in rejects {
            answers.extend(writer.write(records.by_ref().take(*before - answers.len()).collect()).await?);
            aside.arrival = Some(writer.arrival());
        }
        answers.extend(writer.write(records.collect()).await?);
        Ok(answers)
    }

    /// Why the table is not ready, if it is not.
    pub fn unready(&self) -> Option<(ConsumerState, String)> {
        let writes =
            || self.target().writer.stall().map(|cause| format!("stalled: Cassandra is not taking writes: {cause}"));
        let letters = || self.dead_letters.is_stalled().then(|| "stalled: Kafka is not taking dead letters".into());
        self.status.absence().or_else(|| writes().or_else(letters).map(|reason| (ConsumerState::Stalled, reason)))
    }
}

fn target(
    store: &Arc<Store>,
    table: Arc<Table>,
    permit: &Arc<WritePermit>,
    status: &Status,
    gate: Option<&Gate>,
) -> Arc<Target> {
    let writer = Writer::new(store.clone(), table.clone(), permit.clone(), RetryLimit::Forever)
        .timed_by(status.metrics.write_seconds())
        .by_clock(gate.map(|gate| gate.clock.clone()));
    Arc::new(Target { table, writer })
}

fn lost(loss: &DataLoss) -> Error {
    let remedy = match loss {
        DataLoss::Column(_) => "Start the consumer again, and load a fresh export with --as-of TIME".into(),
        DataLoss::Dropped | DataLoss::Truncated => format!(
            "Start the consumer again, to read the topic from its start; if it has written rows since, truncate the \
             table first. If retention has removed part of the topic, {FRESH_START}"
        ),
    };
    Error::new(Code::TableReplaced, format!("it has {loss}, and lacks what was written before. {remedy}"))
}
