//! From produce to readable, while a consumer follows a topic at a tenth of the rate at which ours catches up.

use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use scylla::statement::prepared::PreparedStatement;

use crate::bench::{Bench, PARTITIONS, table};
use crate::check::{self, Version};
use crate::ledger::RATE;
use crate::loads;
use crate::rows::Row;
use crate::support::{Process, Program, Table, block_on, eventually};
use crate::targets::{BARE_LIVE, LIVE, STREAM};

const WARM_UP: Duration = Duration::from_secs(4);
const MEASURED: Duration = Duration::from_secs(10);
/// Looking for a row costs the server more than storing it, so only some are watched.
const WATCHED_PER_SECOND: f64 = 200.0;
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(1);
const HUNG_AFTER: Duration = Duration::from_secs(60);

pub fn both(bench: &Bench) {
    if bench.ledger.get(STREAM, RATE).is_none() {
        loads::stream(bench);
    }
    let rate = bench.ledger.get(STREAM, RATE).unwrap() / 10.0;
    for (subject, start) in [(BARE_LIVE, bare as fn(&Table) -> Process), (LIVE, |t| t.consumer().spawn())] {
        let t = table();
        let _consumer = start(&t);
        let count = (rate * (WARM_UP + MEASURED).as_secs_f64()) as i32;
        let (delays, sending) = block_on(follow(&t, rate, count));
        bench.ledger.add_latencies(subject, delays);
        bench.ledger.add(subject, RATE, f64::from(count) / sending.as_secs_f64());
        eventually("every message is stored", || t.writes() >= i64::from(count));
        check::rows(&t, count, Row::new, Version::Rank(1));
    }
}

fn bare(t: &Table) -> Process {
    let servers = &t.sandbox.addresses;
    let args = ["--consume", &servers.cassandra, &t.name, &servers.kafka, &t.topic.name];
    Program::at(&std::env::current_exe().unwrap(), t.sandbox.folder()).args(&args).spawn()
}

/// Sends `count` messages at a steady rate, and gives the delay of each that was watched, and the time that it took.
async fn follow(t: &Table, rate: f64, count: i32) -> (Vec<Duration>, Duration) {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", &t.sandbox.addresses.kafka)
        .set("linger.ms", "0")
        .set("socket.nagle.disable", "true");
    let producer: ThreadedProducer<DefaultProducerContext> = config.create().expect("a producer");
    let send = |id: i32| {
        let json = Row::new(id).json();
        let record = BaseRecord::<(), _>::to(&t.topic.name).payload(&json).partition(id % PARTITIONS);
        producer.send(record).map_err(|(error, _)| error).expect("room in the queue");
    };
    let select = t.sandbox.cassandra.session.prepare("SELECT id FROM t WHERE id = ?").await.unwrap();
    // The consumer has joined its group once the first message shows.
    send(0);
    until_readable(t, &select, 0, Instant::now()).await;

    let (started, every) = (Instant::now(), (rate / WATCHED_PER_SECOND) as i32 | 1);
    let (mut watching, mut delays) = (FuturesUnordered::new(), Vec::new());
    for id in 1..count {
        let due = started + Duration::from_secs_f64(f64::from(id) / rate);
        while Instant::now() < due {
            tokio::select! {
                Some(delay) = watching.next() => delays.push(delay),
                () = tokio::time::sleep_until(due.into()) => {}
            }
        }
        let sent = Instant::now();
        send(id);
        if id % every == 0 && due > started + WARM_UP {
            watching.push(until_readable(t, &select, id, sent));
        }
    }
    let sending = started.elapsed();
    delays.extend(watching.collect::<Vec<_>>().await);
    producer.flush(HUNG_AFTER).expect("delivery");
    (delays, sending)
}

async fn until_readable(t: &Table, select: &PreparedStatement, id: i32, sent: Instant) -> Duration {
    loop {
        // Looks grow rarer, so that those which pile up in a stall do not prolong it.
        tokio::time::sleep(LOOK_AGAIN_AFTER.max(sent.elapsed() / 10)).await;
        let reply = t.sandbox.cassandra.session.execute_unpaged(select, (id,)).await.unwrap();
        if reply.into_rows_result().unwrap().rows_num() == 1 {
            return sent.elapsed();
        }
        assert!(sent.elapsed() < HUNG_AFTER, "message {id} never showed");
    }
}
