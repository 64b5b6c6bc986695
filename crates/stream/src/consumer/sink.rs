//! The destination of one topic's messages: a table and the dead-letter topic. It outlives rebalances.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use itertools::Itertools;
use parking_lot::Mutex;

use super::errors::{data_loss_error, in_table};
use super::status::Status;
use super::timeouts::block_on_cassandra;
use crate::dead_letters::{DeadLetterProducer, check_dead_letter_topic};
use crate::kafka::Brokers;
use crate::metrics::{ConsumerState, Metrics};
use crate::pause::LeaseWatcher;
use crate::subscription::{MessageFingerprint, StoredSettings, Subscription, TopicBands};
use lastword_cassandra::store::{RetryLimit, Store};
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::data_loss::{self, DataLoss};
use lastword_cassandra::write::{WritePermit, Writer};
use lastword_core::config::{Config, KafkaSettings, StreamSettings};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::Channel;
use lastword_formats::TopicReader;

/// What the latest assignment assumes about its topic. The monitor checks that this stays true.
#[derive(Clone)]
pub struct ExpectedTopic {
    pub subscription: Subscription,
    /// A partition, and the fingerprint of a message that it must still have.
    pub fingerprint: Option<(i32, MessageFingerprint)>,
}

/// The table with the columns that it had when it was last opened, and their writer.
pub struct Target {
    pub table: Arc<Table>,
    pub writer: Writer,
}

/// What the tables of one process share.
#[derive(Clone)]
pub struct SharedResources {
    pub store: Arc<Store>,
    pub brokers: Arc<Brokers>,
    pub config: Arc<Config>,
    pub strategies: Strategies,
}

/// The connections, writer and status of one table and one of its topics, which all their assignments share.
pub struct Sink {
    pub store: Arc<Store>,
    pub brokers: Arc<Brokers>,
    /// The table as it was at startup. [`Sink::target`] has any columns that were added since.
    pub table: Arc<Table>,
    pub permit: Arc<WritePermit>,
    pub topic: String,
    /// How many the topic had at startup.
    pub partitions: usize,
    pub is_compacted: bool,
    /// The `max-rejects` setting, in percent.
    pub max_rejects: f64,
    pub status: Arc<Status>,
    /// Present only under the `pause` strategy.
    pub lease_watcher: Option<Arc<LeaseWatcher>>,
    pub expected_topic: Mutex<Option<ExpectedTopic>>,
    shared: SharedResources,
    target: Mutex<Arc<Target>>,
    /// The answers of [`Sink::maps_like`] so far. Settings are named by their content, so an answer stays true.
    mapping_alike: Mutex<HashMap<String, bool>>,
    /// The table has gained a column. Nothing is committed until it has been opened again.
    outdated: AtomicBool,
    restart_requested: AtomicBool,
    pub dead_letters: DeadLetterProducer,
}

impl Sink {
    /// The topics that a table reads. Fails if it has none, or cannot read them together.
    pub fn topics_of(table: &Table, kafka: &KafkaSettings) -> Result<Vec<String>> {
        let topics = stream_of(table)?.topics.clone();
        TopicBands::check(table).map_err(|error| in_table(error, &table.name))?;
        if topics.len() > 1 && kafka.properties.contains_key("group.instance.id") {
            let refusal = "each of its topics has a member in the group, and they cannot share one \
                           `group.instance.id`; remove that from [kafka.properties]";
            return Err(in_table(Error::new(Code::Config, refusal), &table.name));
        }
        Ok(topics)
    }

    /// Checks that the topic exists. Blocks.
    pub fn new(shared: SharedResources, table: Arc<Table>, topic: String, metrics: &Metrics) -> Result<Self> {
        let (name, SharedResources { store, brokers, .. }) = (&table.name, shared.clone());
        let stream = stream_of(&table)?;
        let mapping = table.mapping(Channel::Stream)?;
        let checked = TopicReader::check_settings(stream).and_then(|()| TopicReader::check_mapping(&mapping));
        checked.map_err(|error| in_table(error, name))?;
        let missing = format!("Kafka has no topic `{topic}`; create it, or correct `topic` in the stream section");
        let found = brokers.partitions(&topic).and_then(|count| count.ok_or(Error::new(Code::NoTopic, missing)));
        let partitions = found.map_err(|error| in_table(error, name))?;
        check_dead_letter_topic(&brokers, stream, &topic).map_err(|error| in_table(error, name))?;

        let status = Arc::new(Status::new(metrics.table(name.to_string())));
        let permit = Arc::new(WritePermit::new(&store, &table));
        let lease_watcher =
            table.mode.holds_stream().then(|| Arc::new(LeaseWatcher::new(store.clone(), table.clone())));
        Ok(Self {
            is_compacted: table.mode.uses_dates() && brokers.may_compact(&topic)?,
            max_rejects: stream.max_rejects,
            target: Mutex::new(target(&store, table.clone(), &permit, &status, lease_watcher.as_deref())),
            dead_letters: DeadLetterProducer::new(brokers.clone(), name, stream, &topic),
            expected_topic: Mutex::default(),
            mapping_alike: Mutex::default(),
            outdated: AtomicBool::new(false),
            restart_requested: AtomicBool::new(false),
            permit,
            shared,
            store,
            brokers,
            topic,
            partitions,
            status,
            lease_watcher,
            table,
        })
    }

    pub fn target(&self) -> Arc<Target> {
        self.target.lock().clone()
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// Opens the table with the stored settings of this name. Blocks.
    pub fn open_with(&self, settings: &str) -> Result<Arc<Table>> {
        let config = self.config_with(settings)?;
        block_on_cassandra(Table::open(&self.store, &config, &self.shared.strategies, &self.table.name))
    }

    /// Whether the stored settings of this name make the same records of messages as the present ones. Blocks.
    pub fn maps_like(&self, settings: &str) -> Result<bool> {
        if let Some(is_alike) = self.mapping_alike.lock().get(settings) {
            return Ok(*is_alike);
        }
        let (stored, name) = (self.config_with(settings)?, &self.table.name);
        let is_alike = stored.table(name)?.maps_like(self.config().table(name)?, Channel::Stream);
        self.mapping_alike.lock().insert(settings.to_owned(), is_alike);
        Ok(is_alike)
    }

    fn config_with(&self, settings: &str) -> Result<Config> {
        let stored = block_on_cassandra(self.store.state(&self.table.name).get::<StoredSettings>(settings))?;
        let missing = || Error::new(Code::StoredFormat, format!("lastword_state lacks the settings `{settings}`"));
        self.config().with_sections(&stored.ok_or_else(missing)?.sections)
    }

    /// Fails if the table has lost rows or cells since the start.
    pub async fn check_generation(&self) -> Result<()> {
        data_loss::loss(&self.store, &self.table, None).await?.map_or(Ok(()), |loss| Err(data_loss_error(&loss)))
    }

    /// Notes whether the table has gained a column, and fails if it is no longer the one that was opened.
    pub async fn look_for_columns(&self) -> Result<()> {
        let (name, opened) = (&self.table.name, self.target());
        // One node that does not know the table is no proof that it is gone. If it is, the next write fails.
        let Some((id, mut added)) = self.store.outline(name).await? else { return Ok(()) };
        if id != self.table.shape.id {
            return Err(data_loss_error(&DataLoss::Dropped));
        }
        added.retain(|column| opened.table.shape.columns.iter().all(|known| known.name != *column));
        self.status.metrics.set_new_columns(added.len());
        if !added.is_empty() && !self.outdated.swap(true, SeqCst) {
            let columns = added.iter().map(|column| format!("`{column}`")).join(", ");
            tracing::info!("{name}: the table has gained {columns}, so reading goes on from the last commit");
        }
        Ok(())
    }

    /// Returns the target for a new assignment, reopening the table if it has gained columns. Blocks.
    pub fn reopen(&self) -> Result<Arc<Target>> {
        self.restart_requested.store(false, SeqCst);
        block_on_cassandra(self.look_for_columns())?;
        if self.is_outdated() {
            let SharedResources { store, config, strategies, .. } = &self.shared;
            let table = block_on_cassandra(Table::open(store, config, strategies, &self.table.name))?;
            *self.target.lock() = target(store, table, &self.permit, &self.status, self.lease_watcher.as_deref());
            self.outdated.store(false, SeqCst);
            self.status.metrics.set_new_columns(0);
        }
        Ok(self.target())
    }

    pub fn is_outdated(&self) -> bool {
        self.outdated.load(SeqCst)
    }

    /// Asks the consumer to end its assignment and set it up again from the stored positions.
    pub fn request_restart(&self) {
        self.restart_requested.store(true, SeqCst);
    }

    pub fn needs_new_assignment(&self) -> bool {
        self.restart_requested.load(SeqCst) || self.is_outdated()
    }

    /// Names the table, and the topic too if the table has several.
    pub fn subject(&self) -> String {
        match &self.table.settings.stream {
            Some(stream) if stream.topics.len() > 1 => format!("{}, topic `{}`", self.table.name, self.topic),
            _ => self.table.name.to_string(),
        }
    }

    /// Why the table is not ready, if it is not.
    pub fn not_ready_reason(&self) -> Option<(ConsumerState, String)> {
        if let Some(absence) = self.status.absence() {
            return Some(absence);
        }
        if let Some(cause) = self.target().writer.stall() {
            return Some((ConsumerState::Stalled, format!("stalled: Cassandra is not taking writes: {cause}")));
        }
        if self.dead_letters.is_stalled() {
            return Some((ConsumerState::Stalled, "stalled: Kafka is not taking dead letters".into()));
        }
        None
    }
}

fn stream_of(table: &Table) -> Result<&StreamSettings> {
    let name = &table.name;
    table.settings.stream.as_ref().ok_or_else(|| {
        Error::new(
            Code::Config,
            format!("table {name} has no stream; add [tables.'{name}'.stream] with topic = \"NAME\""),
        )
    })
}

fn target(
    store: &Arc<Store>,
    table: Arc<Table>,
    permit: &Arc<WritePermit>,
    status: &Status,
    lease_watcher: Option<&LeaseWatcher>,
) -> Arc<Target> {
    let writer = Writer::new(store.clone(), table.clone(), permit.clone(), RetryLimit::Forever)
        .timed_by(status.metrics.write_seconds())
        .by_clock(lease_watcher.map(|lease_watcher| lease_watcher.clock.clone()));
    Arc::new(Target { table, writer })
}
