//! The status of each table: its lag, its loads, a pause, and its dead letters. Nothing is written.

pub mod args;

use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use futures::future::try_join_all;
use lastword_cassandra::read;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::history::LoadRecord;
use lastword_cassandra::table::lease::Lease;
use lastword_core::config::{Config, KafkaSettings, StreamSettings};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use lastword_stream::dead_letters::DeadLetterCount;
use lastword_stream::kafka::{Brokers, Offset};
use serde::Serialize;
use tokio::task::block_in_place;

const LOADS_SHOWN: i32 = 10;

/// The status of some tables at one moment.
#[derive(Serialize)]
pub struct StatusReport {
    format: u32,
    pub at: DateTime<Utc>,
    pub tables: Vec<TableStatus>,
}

/// The status of one table.
#[derive(Serialize)]
pub struct TableStatus {
    pub table: String,
    pub strategy: &'static str,
    /// The leader, if this is a follower.
    pub follows: Option<String>,
    pub stream: Option<StreamStatus>,
    pub dead_letters: Option<DeadLetterCount>,
    pub pause: Option<PauseStatus>,
    pub loads: Vec<LoadRecord>,
    /// Why something could not be found out.
    #[serde(serialize_with = "as_texts")]
    pub faults: Vec<Error>,
}

/// How far a table's consumer group is behind its topics.
#[derive(Serialize)]
pub struct StreamStatus {
    /// The names of the topics, with commas between them.
    pub topic: String,
    group: String,
    /// Offsets between the group's commits and the ends of the partitions; `None` if Kafka does not tell.
    pub lag: Option<i64>,
}

/// The load that has paused a table's stream.
#[derive(Serialize)]
pub struct PauseStatus {
    pub load: u64,
    pub as_of: Option<DateTime<Utc>>,
    /// Unless the loader renews its lease.
    pub expires: Option<DateTime<Utc>>,
}

fn as_texts<S: serde::Serializer>(faults: &[Error], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(faults.iter().map(Error::to_string))
}

/// Collects the status. If one table or server fails, the rest is still reported.
pub async fn status(
    store: Result<Arc<Store>>,
    config: &Config,
    strategies: &Strategies,
    names: &[TableName],
) -> Result<StatusReport> {
    let shared = Arc::new((store, config.clone(), strategies.clone()));
    let of_table = |name: TableName| {
        let shared = shared.clone();
        // Each table gets its own task, because Kafka's calls block.
        tokio::spawn(async move { TableStatus::of(&shared.0, &shared.1, &shared.2, &name).await })
    };
    let at = Utc::now().trunc_subsecs(3);
    let tables = try_join_all(names.iter().cloned().map(of_table)).await.map_err(Error::of_worker)?;
    Ok(StatusReport { format: 1, at, tables: tables.into_iter().collect::<Result<_>>()? })
}

impl TableStatus {
    async fn of(
        store: &Result<Arc<Store>>,
        config: &Config,
        strategies: &Strategies,
        name: &TableName,
    ) -> Result<Self> {
        let strategy = Table::strategy_of(config, strategies, name)?.name();
        let (stream, dead_letters, pause, loads, faults) = Default::default();
        let follows = config.table(name)?.follows.as_ref().map(TableName::to_string);
        let mut status =
            Self { table: name.to_string(), strategy, follows, stream, dead_letters, pause, loads, faults };
        let asked = match store {
            Ok(store) => status.ask_cassandra(store, config, strategies, name).await,
            Err(away) => Err(away.clone()),
        };
        let store = store.as_deref().ok().filter(|_| asked.is_ok());
        status.faults.extend(asked.err());
        if let Some(stream) = &config.table(name)?.stream {
            let asked = status.ask_kafka(store, config.kafka()?, stream, name).await;
            status.faults.extend(asked.err());
        }
        Ok(status)
    }

    async fn ask_cassandra(
        &mut self,
        store: &Store,
        config: &Config,
        strategies: &Strategies,
        name: &TableName,
    ) -> Result<()> {
        self.loads = LoadRecord::latest(store, name, LOADS_SHOWN).await?;
        let table = read::open(store, config, strategies, name).await?;
        let time = |micros| DateTime::from_timestamp_micros(micros).map(|time| time.trunc_subsecs(3));
        self.pause = Lease::in_force(store, &table).await?.map(|lease| PauseStatus {
            load: lease.loads.latest(),
            as_of: lease.loads.latest_time().and_then(time),
            expires: time(lease.term.expires),
        });
        Ok(())
    }

    async fn ask_kafka(
        &mut self,
        store: Option<&Store>,
        kafka: &KafkaSettings,
        stream: &StreamSettings,
        name: &TableName,
    ) -> Result<()> {
        let (topic, group) = (stream.topics.join(", "), kafka.group_of(name));
        let shown = self.stream.insert(StreamStatus { topic, group: group.clone(), lag: None });
        let brokers = block_in_place(|| Brokers::connect(&KafkaSettings { group, ..kafka.clone() }))?;
        shown.lag =
            Some(block_in_place(|| stream.topics.iter().map(|topic| lag(&brokers, topic)).sum::<Result<i64>>())?);
        self.dead_letters =
            Some(lastword_stream::dead_letters::count_dead_letters(brokers, store, name, stream).await?);
        Ok(())
    }
}

fn lag(brokers: &Brokers, topic: &str) -> Result<i64> {
    let missing = || Error::new(Code::NoTopic, format!("Kafka has no topic `{topic}`; create it, or mend `topic`"));
    let (starts, ends) = brokers.extent(topic)?.ok_or_else(missing)?;
    let committed = brokers.committed(topic, &Vec::from_iter(ends.keys().copied()))?;
    let behind = |(partition, end): (&i32, &Offset)| {
        end.distance_from(*committed.get(partition).max(starts.get(partition)).unwrap_or(end)).max(0)
    };
    Ok(ends.iter().map(behind).sum())
}
