//! Asks Cassandra and Kafka about each table. If one table or server fails, the rest is still found out.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use futures::future::try_join_all;
use lastword_cassandra::read;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::imports::PendingImport;
use lastword_cassandra::table::lease::Lease;
use lastword_cassandra::table::progress::OpenLoad;
use lastword_cassandra::table::verdict::Verdict;
use lastword_cassandra::table::{Table, contract};
use lastword_core::config::{Config, StreamSettings};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use lastword_stream::backlog::Backlog;
use lastword_stream::dead_letters::count_dead_letters;
use lastword_stream::kafka::Brokers;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::block_in_place;

use super::loads::RecentLoads;
use super::{PauseStatus, StreamStatus, TableStatus};

/// How long Cassandra has for the questions about one table. A frozen node would else take minutes to fail them.
const CASSANDRA_TIME: Duration = Duration::from_secs(10);

/// Each table takes a Kafka client of its own, with several threads and sockets.
const STREAMS_AT_ONCE: usize = 16;

/// What the tables' tasks share.
struct Survey {
    store: Result<Arc<Store>>,
    config: Config,
    strategies: Strategies,
    /// Connected for the first table that has a stream.
    brokers: OnceCell<Result<Arc<Brokers>>>,
    stream_permits: Semaphore,
}

/// Returns when it began, and the tables, which have yet to be judged.
pub async fn survey(
    store: Result<Arc<Store>>,
    config: &Config,
    strategies: &Strategies,
    names: &[TableName],
) -> Result<(DateTime<Utc>, Vec<TableStatus>)> {
    let survey = Arc::new(Survey {
        store,
        config: config.clone(),
        strategies: strategies.clone(),
        brokers: OnceCell::new(),
        stream_permits: Semaphore::new(STREAMS_AT_ONCE),
    });
    let of_table = |name: TableName| {
        let survey = survey.clone();
        // Each table gets its own task, because Kafka's calls block.
        tokio::spawn(async move { survey.table(&name).await })
    };
    let at = Utc::now().trunc_subsecs(3);
    let tables = try_join_all(names.iter().cloned().map(of_table)).await.map_err(Error::of_worker)?;
    Ok((at, tables.into_iter().collect::<Result<_>>()?))
}

impl Survey {
    async fn table(&self, name: &TableName) -> Result<TableStatus> {
        let settings = self.config.table(name)?;
        let mut status = TableStatus {
            table: name.to_string(),
            strategy: Table::strategy_of(&self.config, &self.strategies, name)?.name(),
            follows: settings.follows.as_ref().map(TableName::to_string),
            ..TableStatus::default()
        };
        let asked = tokio::time::timeout(CASSANDRA_TIME, self.ask_cassandra(name, &mut status)).await;
        let asked = asked.unwrap_or_else(|_| {
            let silence = format!("Cassandra is not answering: there is no reply after {} s", CASSANDRA_TIME.as_secs());
            Err(Error::new(Code::CassandraUnavailable, silence))
        });
        let store = self.store.as_deref().ok().filter(|_| asked.is_ok());
        status.faults.extend(asked.err());
        if let Some(stream) = &settings.stream {
            let (topic, group) = (stream.topics.join(", "), self.config.kafka()?.group_of(name));
            let mut of_stream = StreamStatus { topic, group, ..StreamStatus::default() };
            let asked = self.ask_kafka(store, stream, name, &mut of_stream, &mut status).await;
            status.stream = Some(of_stream);
            status.faults.extend(asked.err());
        }
        Ok(status)
    }

    async fn ask_cassandra(&self, name: &TableName, status: &mut TableStatus) -> Result<()> {
        let store = self.store.as_ref().map_err(Error::clone)?;
        let loads = RecentLoads::read(store, name).await?;
        status.loads = loads.shown();
        status.lacks_shards = loads.lack_shards();
        status.verify = Verdict::last(store, name).await?;

        let of_writer = Table::open_alone(store, &self.config, &self.strategies, &name.without_source()).await?;
        let of_writer = Arc::new(of_writer);
        let table = of_writer.for_reading();
        read::check(store, &self.config, &self.strategies, &table).await?;
        let time = |micros| DateTime::from_timestamp_micros(micros).map(|time| time.trunc_subsecs(3));
        status.pause = Lease::in_force(store, &table).await?.map(|lease| PauseStatus {
            load: lease.loads.latest(),
            as_of: lease.loads.latest_time().and_then(time),
            expires: time(lease.term.expires),
        });
        status.is_unwritten = contract::stored(store, &table).await?.is_none();
        status.pending_import = PendingImport::first_waiting(store, &of_writer).await?;
        if name.source.is_none() && !table.settings.followers.is_empty() {
            let open = OpenLoad::tokens(store, &table).await?;
            status.has_followers_ahead = open.into_iter().any(|tokens| !loads.are_running_for(tokens));
        }
        Ok(())
    }

    async fn ask_kafka(
        &self,
        store: Option<&Store>,
        stream: &StreamSettings,
        name: &TableName,
        of_stream: &mut StreamStatus,
        status: &mut TableStatus,
    ) -> Result<()> {
        let connect = || async { block_in_place(|| Brokers::connect(self.config.kafka()?)).map(Arc::new) };
        let brokers = self.brokers.get_or_init(connect).await.clone()?;
        let _permit = self.stream_permits.acquire().await.map_err(Error::internal)?;
        let backlog = block_in_place(|| Backlog::of(&brokers, &of_stream.group, &stream.topics))?;
        of_stream.lag = Some(backlog.lag);
        of_stream.overdue = Some(backlog.overdue);
        of_stream.unread = Some(backlog.unread);
        status.dead_letters = Some(count_dead_letters(brokers, store, name, stream).await?);
        Ok(())
    }
}
