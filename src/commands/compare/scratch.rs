//! The keyspace, topics and folder of one run. Only what is made here is removed.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use lastword_cassandra::store::Replication;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::strategy::Strategy;
use lastword_cassandra::table::Table;
use lastword_core::config::Config;
use lastword_core::config::KafkaSettings;
use lastword_core::error::Code;
use lastword_core::error::Error;
use lastword_core::error::Result;
use lastword_core::model::TableName;
use lastword_stream::kafka::Brokers;
use tempfile::TempDir;
use tokio::task::block_in_place;

use super::source::COLUMNS;
use super::source::MAPPING;

pub const PARTITIONS: [i32; 4] = [0, 1, 2, 3];

/// The source and Kafka share one clock here, and the night is short.
const REWIND_MARGIN: &str = "1s";

/// The temporary keyspace, topics and folder of one run.
pub struct Scratch {
    pub store: Arc<Store>,
    pub keyspace: String,
    pub replication: Replication,
    brokers: Brokers,
    /// The sections of the user's configuration that name the servers. They may hold secrets.
    servers: toml::Table,
    folder: TempDir,
    topics: Vec<String>,
}

/// The table, topic and folder in which one strategy is measured.
pub struct TestBed {
    pub store: Arc<Store>,
    pub table: Arc<Table>,
    pub topic: String,
    /// A connection in the name of the consumer's group, which it never joins.
    pub brokers: Arc<Brokers>,
    pub folder: PathBuf,
    /// The writers' configuration. It may hold secrets, so it reaches them through a pipe and is never on disk.
    pub configuration: String,
}

impl Scratch {
    /// Reaches both servers, and picks a name that is not in use. Nothing is made on them yet.
    pub async fn prepare(config_file: &Path, replicas: Option<usize>) -> Result<Self> {
        let (config, mut servers) = Config::load_with_sections(config_file)?;
        servers.remove("tables");
        let kafka = config.kafka()?;
        let store = Store::connect(&config.cassandra).await?;
        let brokers = block_in_place(|| Brokers::connect(kafka))?;
        let replication = store.replication(replicas)?;
        let keyspace = format!("lastword_compare_{:016x}", rand::random::<u64>());
        if store.has_keyspace(&keyspace) {
            return Err(Error::new(Code::InUse, format!("the keyspace {keyspace} exists already; run again")));
        }
        let folder = tempfile::Builder::new()
            .prefix("lastword-compare-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(|error| {
                Error::new(Code::Disk, format!("cannot make a temporary folder: {error}")).caused_by(error)
            })?;
        Ok(Self { store, keyspace, replication, brokers, servers, folder, topics: Vec::new() })
    }

    pub async fn create(&self) -> Result<()> {
        tracing::info!("working in the keyspace {}, and in topics that start with its name", self.keyspace);
        self.store.create_keyspace(&self.keyspace, &self.replication).await
    }

    /// Makes a table that meets the strategy's needs, a topic, and the configuration that joins them.
    pub async fn test_bed(&mut self, strategy: &dyn Strategy, strategies: &Strategies) -> Result<TestBed> {
        let name =
            TableName { source: None, keyspace: self.keyspace.clone(), table: format!("night{}", self.topics.len()) };
        let (mut columns, mut key, needs) = (COLUMNS.to_vec(), vec![COLUMNS[0].0], strategy.needs());
        if needs.version_columns {
            columns.extend([("version", "bigint"), ("deleted", "boolean")]);
        }
        if needs.channel_column {
            columns.push(("channel", "text"));
            key.push("channel");
        }
        self.store.create_table(&name, &columns, &key).await?;

        let topic = format!("{}-{}", name.keyspace, name.table);
        if block_in_place(|| self.brokers.partitions(&topic))?.is_some() {
            return Err(Error::new(Code::InUse, format!("the topic `{topic}` exists already; run again")));
        }
        self.topics.push(topic.clone());
        block_in_place(|| self.brokers.create_topic(&topic, PARTITIONS.len() as i32, &[]))?;

        let text = format!(
            "{}\n[tables.'{name}']\nstrategy = {}\n{MAPPING}\nrewind-margin = '{REWIND_MARGIN}'\nstream.topic = '{topic}'\n",
            self.servers,
            toml::Value::from(strategy.name()),
        );
        let (config, folder) = (Config::parse(&text)?, self.folder.path().to_owned());
        let kafka = config.kafka()?;
        let group = kafka.group_of(&name);
        let brokers = block_in_place(|| Brokers::connect(&KafkaSettings { group, ..kafka.clone() }))?;
        let table = Table::open(&self.store, &config, strategies, &name).await?;
        Ok(TestBed { store: self.store.clone(), table, topic, brokers: Arc::new(brokers), folder, configuration: text })
    }

    /// Removes all that it can, and names what is left.
    pub async fn remove(self) -> Result<()> {
        let mut left = Vec::new();
        if let Err(error) = self.store.drop_keyspace(&self.keyspace).await {
            left.push(format!("the keyspace {} ({error})", self.keyspace));
        }
        // The consumer makes a dead-letter topic when it first needs one.
        let topics = self.topics.iter().flat_map(|topic| [topic.clone(), format!("{topic}.rejects")]);
        if let Err(error) =
            block_in_place(|| topics.map(|topic| self.brokers.delete_topic(&topic)).fold(Ok(()), Result::and))
        {
            left.push(format!("the topics that start with {} ({error})", self.keyspace));
        }
        if left.is_empty() {
            return Ok(());
        }
        Err(Error::new(Code::CassandraUnavailable, format!("could not clean up; remove {}", left.iter().join(" and "))))
    }
}
