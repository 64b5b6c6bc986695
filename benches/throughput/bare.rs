//! The bare clients: the drivers alone, with nothing to check or stage. Each runs as a process of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, to_bytes};
use futures::{StreamExt, stream};
use hyper::Request;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::errors::ExecutionError;
use scylla::routing::partitioner::{Murmur3Partitioner, Partitioner};
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;
use tokio::net::TcpStream;

use crate::check::{Stored, stored};
use testkit::block_on;
use testkit::rows::{NAMES, Row};

const BATCH: usize = 10;
const TRIES: usize = 5;

/// Whether the arguments name a bare client. Those that end print how many seconds their sending took.
pub fn run_if_asked(args: &[String]) -> bool {
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--write", node, table, count, in_flight] => {
            println!("{}", block_on(write(node, table, &sorted(count), in_flight.parse().unwrap())).as_secs_f64());
        }
        ["--lwt", node, table, count, in_flight] => {
            println!("{}", block_on(lwt(node, table, &sorted(count), in_flight.parse().unwrap())).as_secs_f64());
        }
        ["--read", node, table, count, in_flight] => {
            println!(
                "{}",
                block_on(read(node, table, count.parse().unwrap(), in_flight.parse().unwrap())).as_secs_f64()
            );
        }
        ["--http", server, table, count, in_flight] => {
            let (count, in_flight) = (count.parse().unwrap(), in_flight.parse().unwrap());
            // One thread, as the server and Cassandra need the cores.
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            println!("{}", runtime.block_on(ask(server, table, count, in_flight)).as_secs_f64());
        }
        ["--consume", node, table, broker, topic] => block_on(consume(node, table, broker, topic)),
        _ => return false,
    }
    true
}

/// The rows in token order, in memory too.
fn sorted(count: &str) -> Vec<Stored> {
    let mut ids: Vec<i32> = (0..count.parse().unwrap()).collect();
    ids.sort_by_cached_key(|id| Murmur3Partitioner.hash_one(&id.to_be_bytes()));
    ids.into_iter().map(|id| stored(Row::new(id), 0)).collect()
}

async fn prepare(node: &str, cql: String) -> (Session, PreparedStatement) {
    let session = SessionBuilder::new().known_node(node).build().await.expect("a connection to Cassandra");
    let statement = session.prepare(cql).await.expect("a prepared statement");
    (session, statement)
}

/// A busy server can let a write time out.
async fn persist<T, F: Future<Output = Result<T, ExecutionError>>>(attempt: impl Fn() -> F) {
    for _ in 1..TRIES {
        if attempt().await.is_ok() {
            return;
        }
    }
    attempt().await.expect("a stored write");
}

fn insert(table: &str) -> String {
    format!("INSERT INTO {table} ({NAMES}) VALUES (?, ?, ?, ?, ?, ?, ?) USING TIMESTAMP ?")
}

async fn write(node: &str, table: &str, rows: &[Stored], in_flight: usize) -> Duration {
    let (session, insert) = &prepare(node, insert(table)).await;
    let of_length = |length| Batch::new_with_statements(BatchType::Unlogged, vec![insert.clone().into(); length]);
    let batches: &Vec<_> = &(0..=BATCH).map(of_length).collect();
    let started = Instant::now();
    let send = |rows| persist(move || session.batch(&batches[<[_]>::len(rows)], rows));
    stream::iter(rows.chunks(BATCH)).for_each_concurrent(in_flight, send).await;
    started.elapsed()
}

async fn lwt(node: &str, table: &str, rows: &[Stored], in_flight: usize) -> Duration {
    let cql = format!("INSERT INTO {table} ({NAMES}, version, deleted) VALUES (?, ?, ?, ?, ?, ?, ?, ?, false)");
    let (session, insert) = &prepare(node, cql + " IF NOT EXISTS").await;
    let started = Instant::now();
    let send = |row| persist(move || session.execute_unpaged(insert, row));
    stream::iter(rows).for_each_concurrent(in_flight, send).await;
    started.elapsed()
}

async fn read(node: &str, table: &str, count: i32, in_flight: usize) -> Duration {
    let (session, select) = &prepare(node, format!("SELECT {NAMES} FROM {table} WHERE id = ?")).await;
    let started = Instant::now();
    let read = |id: i32| async move {
        let rows = session.execute_unpaged(select, (id,)).await.unwrap().into_rows_result().unwrap();
        let (_, name, email, phone, balance, active, at, _) = stored(Row::new(id), 0);
        assert_eq!(rows.single_row::<(_, _, _, _, _, _, _)>().unwrap(), (id, name, email, phone, balance, active, at));
    };
    stream::iter(0..count).for_each_concurrent(in_flight, read).await;
    started.elapsed()
}

/// Reads the same keys from `lastword serve`, one at a time on each connection.
async fn ask(server: &str, table: &str, count: i32, connections: usize) -> Duration {
    let started = Instant::now();
    let converse = |first: usize| async move {
        let stream = TcpStream::connect(server).await.unwrap();
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);
        for id in (0..count).skip(first).step_by(connections) {
            let request = Request::get(format!("/v1/{table}/row?id={id}")).header("host", server).body(Body::empty());
            sender.ready().await.unwrap();
            let reply = sender.send_request(request.unwrap()).await.unwrap();
            let json = to_bytes(Body::new(reply.into_body()), usize::MAX).await.unwrap();
            assert_eq!(stored(serde_json::from_slice(&json).unwrap(), 0), stored(Row::new(id), 0));
        }
    };
    stream::iter(0..connections).for_each_concurrent(None, converse).await;
    started.elapsed()
}

/// Starts a write for each message as it comes, and leaves offsets to the driver. It runs until it is killed.
async fn consume(node: &str, table: &str, broker: &str, topic: &str) {
    let shared = Arc::new(prepare(node, insert(table)).await);
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", broker).set("group.id", topic).set("auto.offset.reset", "earliest");
    let consumer: BaseConsumer = config.set("fetch.queue.backoff.ms", "10").create().expect("a consumer");
    consumer.subscribe(&[topic]).unwrap();
    for message in consumer.iter() {
        let row = stored(serde_json::from_slice(message.unwrap().payload().unwrap()).unwrap(), 1);
        let shared = shared.clone();
        tokio::spawn(async move { persist(|| shared.0.execute_unpaged(&shared.1, &row)).await });
    }
}
