//! The consumer: Kafka topics into tables.
//!
//! Each table has a thread that polls and decodes ([`consumer`]). When its group hands it partitions, it checks the
//! [`identity`] of the table and the topic, and finds the [`place`] at which to [`resume`] each. It then has an
//! [`assignment`], which fills [`chunk`]s through its [`intake`], sends them down a [`pipeline`] to the table's
//! [`sink`], and commits the finished [`offsets`] to its [`ledger`] and to Kafka. Where a load holds the stream, the
//! [`gate`] says when an assignment may run. The [`safeguards`], a [`flood`] of bad messages and [`drift`] stop it.

mod assignment;
mod chunk;
pub(crate) mod consumer;
mod drift;
mod growth;
mod http;
mod identity;
mod intake;
mod ledger;
mod note;
mod offsets;
mod pipeline;
mod place;
mod resume;
mod safeguards;
pub(crate) mod sink;
pub(crate) mod status;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use crate::threads::on_thread;
use futures::future::join_all;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::consumer::{Consumer, DRAIN_TIME};
use self::sink::{Sink, Surroundings};
use self::status::Status;
use crate::kafka::Brokers;
use crate::metrics::Metrics;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::{Table, contract};
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Counts, TableName};

/// How long a consumer that has drained may take to leave its group.
const LEAVE_TIME: Duration = Duration::from_secs(10);

/// How long Cassandra has to answer while partitions are being taken. The polls wait meanwhile.
const ANSWER_TIME: Duration = Duration::from_secs(10);

/// The way out when the topic no longer has what the table lacks.
const FRESH_START: &str =
    "load a fresh export with --as-of TIME and --sweep, and start the consumer once with --from TIME";

#[derive(Debug, Clone, Copy, Default)]
pub struct ConsumeOptions {
    /// End when every partition is committed up to the end that it had at the start.
    pub until_caught_up: bool,
    /// Move each partition to the first message stamped at or after this time, in microseconds.
    pub from: Option<i64>,
    /// Go back to a time although retention may have removed later messages.
    pub allow_missing: bool,
    /// Write messages that are older than deletes which Cassandra may have forgotten.
    pub allow_old: bool,
    pub listen: Option<SocketAddr>,
}

/// Consumes each table's topic until `stop`, or until every table has caught up or failed.
///
/// A fault found at the start ends the run before anything is read. Later, one table's failure leaves the
/// others running, and is the result once they have ended.
pub async fn consume(
    store: Arc<Store>,
    config: &Config,
    strategies: &Strategies,
    tables: Vec<Arc<Table>>,
    options: ConsumeOptions,
    stop: CancellationToken,
) -> (Counts, Result<()>) {
    let mut counts = Counts::default();
    let ended = CancellationToken::new();
    let _end_on_return = ended.clone().drop_guard();
    let consumers = match stop.run_until_cancelled(start(&store, config, strategies, tables, options, &ended)).await {
        Some(Ok(consumers)) => consumers,
        Some(Err(error)) => return (counts, Err(error)),
        None => return (counts, Ok(())),
    };
    let statuses: Vec<Arc<Status>> = consumers.iter().map(|consumer| consumer.sink().status.clone()).collect();
    let alone = consumers.len() == 1;
    let results = join_all(consumers.into_iter().map(|consumer| async {
        let result = supervise(&store, consumer, stop.child_token()).await;
        if let (Err(error), false) = (&result, alone) {
            tracing::error!("{error}");
        }
        result
    }))
    .await;
    statuses.iter().for_each(|status| counts += status.counts());
    (counts, results.into_iter().collect())
}

/// Checks every topic and contract, and opens the endpoints, which stay open until `ended`.
async fn start(
    store: &Arc<Store>,
    config: &Config,
    strategies: &Strategies,
    tables: Vec<Arc<Table>>,
    options: ConsumeOptions,
    ended: &CancellationToken,
) -> Result<Vec<Consumer>> {
    let metrics = Metrics::new()?;
    let kafka = config.kafka()?;
    let settings = kafka.clone();
    let brokers = Arc::new(on_thread(move || Brokers::connect(&settings)).await?);
    let (config, strategies) = (Arc::new(config.clone()), strategies.clone());
    let surroundings = Surroundings { store: store.clone(), brokers: brokers.clone(), config, strategies };
    let open = |table: Arc<Table>| {
        let (name, group) = (table.name.clone(), kafka.group_of(&table.name));
        let (surroundings, metrics) = (surroundings.clone(), metrics.clone());
        on_thread(move || {
            let sink = Sink::new(surroundings, table, &metrics)?;
            Consumer::new(sink, group, options).map_err(|error| in_table(error, &name))
        })
    };
    let consumers: Vec<Consumer> = join_all(tables.into_iter().map(open)).await.into_iter().collect::<Result<_>>()?;
    let sinks: Vec<Arc<Sink>> = consumers.iter().map(|consumer| consumer.sink().clone()).collect();
    if let Some(address) = options.listen {
        http::serve(address, metrics, sinks.clone(), ended.clone()).await?;
        for sink in &sinks {
            let watch = status::watch_ends(brokers.clone(), sink.topic.clone(), sink.status.clone());
            tokio::spawn(ended.clone().run_until_cancelled_owned(watch));
        }
    }
    for sink in &sinks {
        sink.permit.agree().await?;
    }
    Ok(consumers)
}

/// Runs one table's consumer, and stops it when the table's contract changes or the table or its topic is made anew.
async fn supervise(store: &Store, consumer: Consumer, stop: CancellationToken) -> Result<()> {
    let sink = consumer.sink().clone();
    let watch = sink.gate.clone().map(|gate| AbortOnDropHandle::new(tokio::spawn(gate.watch())));
    let mut breach = None;
    let overdue = async {
        breach = tokio::select! {
            () = stop.cancelled() => None,
            differs = contract::watch(store, &sink.table) => Some(differs),
            replaced = drift::watch(&sink) => Some(replaced),
        };
        stop.cancel();
        tokio::time::sleep(DRAIN_TIME + LEAVE_TIME).await;
        Error::new(Code::Interrupted, "Kafka did not answer while stopping; the next run goes on from the last commit")
    };
    let stopped = stop.clone();
    let result = tokio::select! {
        result = on_thread(move || consumer.run(&stopped)) => result,
        error = overdue => Err(error),
    };
    if let Some((gate, watch)) = sink.gate.as_ref().zip(watch) {
        watch.abort();
        // It ends only by being cancelled, and must have done so before the last heartbeat.
        let _ = watch.await;
        gate.withdraw().await;
    }
    // To have caught up says nothing of a table that was emptied meanwhile.
    let result = if result.is_ok() && !stop.is_cancelled() { sink.check_generation().await } else { result };
    let result = breach.map_or(result.map_err(|error| in_table(error, &sink.table.name)), Err);
    sink.status.set_ended(&result);
    result
}

fn in_table(error: Error, name: &TableName) -> Error {
    error.within(format_args!("table {name}"))
}

/// Gives a request to Cassandra some time, however long its own retries would go on.
async fn in_time<T>(limit: Duration, request: impl Future<Output = Result<T>>) -> Result<T> {
    let late =
        || Error::new(Code::CassandraUnavailable, "Cassandra is not taking the consumer's notes: it does not answer");
    tokio::time::timeout(limit, request).await.unwrap_or_else(|_| Err(late()))
}

/// The same from a thread that blocks.
fn wait_for<T>(limit: Duration, request: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Handle::current().block_on(in_time(limit, request))
}

fn ask_cassandra<T>(request: impl Future<Output = Result<T>>) -> Result<T> {
    wait_for(ANSWER_TIME, request)
}
