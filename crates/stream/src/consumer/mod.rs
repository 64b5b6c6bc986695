//! The consumer: Kafka topics into tables.
//!
//! For each of its topics, a table has a thread that polls Kafka and ranks its messages (`table_consumer`). All are
//! members of the table's group. When the group assigns one partitions, it works in these steps:
//!
//! 1. `resume` checks that the table and the topic are still the same ones (`identity`), and finds each partition's
//!    `starting_point`.
//! 2. The `assignment` passes messages through a `decode_queue`, which decodes them on all cores and gives them their
//!    versions, into a `chunk`.
//! 3. A `pipeline` runs the `write` of several chunks at once, and reports them in the order of reading.
//! 4. The finished `offsets` are saved in Cassandra (`position_store`) and then committed to Kafka.
//!
//! The `sink` holds what outlives a rebalance. A table stops when a message would leave a wrong row (`safeguards`),
//! when too many messages are bad, or when the `monitor` finds that the table or the topic has been recreated.
//! A `restate` comes before all this, and sends the partitions back to undo a wrong mapping.

mod added_partitions;
mod after_group;
mod assignment;
mod chunk;
mod decode_queue;
mod errors;
mod fetching;
mod http;
mod identity;
mod metadata;
mod monitor;
mod offsets;
mod options;
mod pipeline;
mod position_store;
pub(crate) mod restate;
mod resume;
mod safeguards;
mod sink;
mod starting_point;
mod status;
mod table_consumer;
mod timeouts;
mod write;

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::errors::in_table;
pub use self::errors::restate_not_begun;
pub use self::options::ConsumeOptions;
use self::sink::{SharedResources, Sink};
use self::table_consumer::{DRAIN_TIME, TableConsumer};
use crate::kafka::Brokers;
use crate::metrics::Metrics;
use crate::threads::on_thread;
use lastword_cassandra::store::Store;
use lastword_cassandra::strategy::Strategies;
use lastword_cassandra::table::{Table, contract};
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::Counts;

/// How long a consumer that has drained may take to leave its group.
const LEAVE_TIME: Duration = Duration::from_secs(10);

/// Consumes each table's topics until `stop`, or until every table has caught up or failed.
///
/// An error during startup ends the run before anything is read. If one topic fails later, the others keep running, and
/// its error is returned once they have all ended.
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
    let restates = options.restate;
    let consumers = match stop.run_until_cancelled(start(&store, config, strategies, tables, options, &ended)).await {
        Some(Ok(consumers)) => consumers,
        Some(Err(error)) => return (counts, Err(error)),
        None if restates => return (counts, Err(restate_not_begun())),
        None => return (counts, Ok(())),
    };
    let sinks: Vec<Arc<Sink>> = consumers.iter().map(|consumer| consumer.sink().clone()).collect();
    let alone = consumers.len() == 1;
    let results = join_all(consumers.into_iter().map(|consumer| async {
        let result = supervise(&store, consumer, stop.child_token()).await;
        if let Err(error) = &result
            && !alone
        {
            tracing::error!("{error} [{}]", error.code().name());
        }
        result
    }))
    .await;
    for sink in &sinks {
        counts += sink.status.counts();
    }
    let result: Result<()> = results.into_iter().collect();
    if result.is_ok() && restates {
        return (counts, restate::take_up::check_finished(&sinks).await);
    }
    (counts, result)
}

/// Checks every topic and contract, and opens the endpoints, which stay open until `ended`.
async fn start(
    store: &Arc<Store>,
    config: &Config,
    strategies: &Strategies,
    tables: Vec<Arc<Table>>,
    mut options: ConsumeOptions,
    ended: &CancellationToken,
) -> Result<Vec<TableConsumer>> {
    let metrics = Metrics::new()?;
    let kafka = config.kafka()?;
    let settings = kafka.clone();
    let brokers = Arc::new(on_thread(move || Brokers::connect(&settings)).await?);
    let (config, strategies) = (Arc::new(config.clone()), strategies.clone());
    let shared = SharedResources { store: store.clone(), brokers: brokers.clone(), config, strategies };
    let open = |(table, topic): (Arc<Table>, String)| {
        let (shared, metrics) = (shared.clone(), metrics.clone());
        on_thread(move || Sink::new(shared, table, topic, &metrics).map(Arc::new))
    };
    let mut readings = Vec::new();
    for table in tables {
        readings.extend(Sink::topics_of(&table, kafka)?.into_iter().map(|topic| (table.clone(), topic)));
    }
    let sinks: Vec<Arc<Sink>> = join_all(readings.into_iter().map(open)).await.into_iter().collect::<Result<_>>()?;
    if let Some(address) = options.listen {
        http::serve(address, metrics, sinks.clone(), ended.clone()).await?;
        for sink in &sinks {
            let watch = status::watch_ends(brokers.clone(), sink.topic.clone(), sink.status.clone());
            tokio::spawn(ended.clone().run_until_cancelled_owned(watch));
        }
    }
    // The recorded restate moves the partitions, so `--from` has no more to do.
    if let Some(time) = options.from.take_if(|_| options.restate) {
        let (sinks, options) = (sinks.clone(), options.clone());
        on_thread(move || restate::prepare(&sinks, time, &options)).await?;
    }
    let consumer_of = |sink: &Arc<Sink>| {
        let (sink, name, group) = (sink.clone(), sink.table.name.clone(), kafka.group_of(&sink.table.name));
        let options = options.clone();
        on_thread(move || TableConsumer::new(sink, group, options).map_err(|error| in_table(error, &name)))
    };
    let consumers = join_all(sinks.iter().map(consumer_of)).await.into_iter().collect::<Result<_>>()?;
    for sink in &sinks {
        sink.permit.agree().await?;
    }
    Ok(consumers)
}

/// Runs one table's consumer, and stops it when the table's contract changes or the table or its topic is made anew.
async fn supervise(store: &Store, consumer: TableConsumer, stop: CancellationToken) -> Result<()> {
    let sink = consumer.sink().clone();
    let watch =
        sink.lease_watcher.clone().map(|lease_watcher| AbortOnDropHandle::new(tokio::spawn(lease_watcher.watch())));
    let mut fatal_change = None;
    let overdue = async {
        fatal_change = tokio::select! {
            () = stop.cancelled() => None,
            differs = contract::watch(store, &sink.table) => Some(differs),
            replaced = monitor::watch(&sink) => Some(replaced),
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
    if let Some((lease_watcher, watch)) = sink.lease_watcher.as_ref().zip(watch) {
        watch.abort();
        // Wait until the task is really gone, so that no heartbeat of its own follows the final one below.
        let _ = watch.await;
        lease_watcher.withdraw().await;
    }
    // Having caught up means nothing if the table was truncated meanwhile, so check that once more.
    let result = if result.is_ok() && !stop.is_cancelled() { sink.check_generation().await } else { result };
    let result = match fatal_change {
        Some(error) => Err(error),
        None => result.map_err(|error| error.within(format_args!("table {}", sink.subject()))),
    };
    sink.status.set_ended(&result);
    result
}
