//! From produce to readable, while a consumer follows a topic at a tenth of the rate at which ours catches up.

use std::ops::Range;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::channel::mpsc;
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use scylla::statement::prepared::PreparedStatement;

use crate::bench::{Bench, PARTITIONS, table};
use crate::check::{self, Version};
use crate::ledger::RATE;
use crate::loads;
use crate::targets::{BARE_LIVE, LIVE, STREAM};
use testkit::rows::Row;
use testkit::{Process, Program, Table, block_on, eventually, server_warnings};

const WARM_UP: Duration = Duration::from_secs(8);
const MEASURED: Duration = Duration::from_secs(12);
/// A request for each message would cost the broker more than all the rest costs Cassandra.
const BURST_EVERY: Duration = Duration::from_millis(10);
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
        let [warm, count] = [WARM_UP, WARM_UP + MEASURED].map(|time| (rate * time.as_secs_f64()) as i32);
        // The consumer has joined its group once the first message shows.
        let [.., (delays, sending)] = [0..1, 1..warm, warm..count].map(|ids| block_on(follow(&t, rate, ids)));
        bench.ledger.add_latencies(subject, delays);
        bench.ledger.add(subject, RATE, f64::from(count - warm) / sending.as_secs_f64());
        eventually("every message is stored", || t.writes() >= i64::from(count));
        check::rows(&t, count, Row::new, Version::Rank(1));
        assert_eq!(server_warnings(&t.sandbox.keyspace), [""; 0]);
    }
}

fn bare(t: &Table) -> Process {
    let servers = &t.sandbox.addresses;
    let args = ["--consume", &servers.cassandra, &t.name, &servers.kafka, &t.topic.name];
    Program::at(&std::env::current_exe().unwrap(), t.sandbox.folder()).args(&args).spawn()
}

/// Sends these rows at a steady rate. Gives the delay of the last row of each burst, and the time that sending took.
async fn follow(t: &Table, rate: f64, ids: Range<i32>) -> (Vec<Duration>, Duration) {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &t.sandbox.addresses.kafka).set("linger.ms", "1");
    let producer: ThreadedProducer<DefaultProducerContext> = config.create().expect("a producer");
    let select = t.sandbox.cassandra.session.prepare("SELECT id FROM t WHERE id = ?").await.unwrap();
    producer.client().fetch_metadata(Some(&t.topic.name), HUNG_AFTER).expect("the topic");
    let (watch, watched) = mpsc::unbounded();
    let sending = async move {
        let (started, burst) = (Instant::now(), (rate * BURST_EVERY.as_secs_f64()).ceil() as usize);
        for burst in ids.clone().collect::<Vec<_>>().chunks(burst) {
            let due = started + Duration::from_secs_f64(f64::from(burst[0] - ids.start) / rate);
            tokio::time::sleep_until(due.into()).await;
            watch.unbounded_send((burst[burst.len() - 1], Instant::now())).unwrap();
            for id in burst {
                let json = Row::new(*id).json();
                let record = BaseRecord::<(), _>::to(&t.topic.name).payload(&json).partition(id % PARTITIONS);
                producer.send(record).map_err(|(error, _)| error).expect("room in the queue");
            }
        }
        (started.elapsed(), producer)
    };
    // One look at a time, so that looks cannot pile up in a stall and prolong it.
    let delays = watched.then(|(id, sent)| until_readable(t, &select, id, sent)).collect();
    let (delays, (sending, producer)) = tokio::join!(delays, sending);
    producer.flush(HUNG_AFTER).expect("delivery");
    (delays, sending)
}

async fn until_readable(t: &Table, select: &PreparedStatement, id: i32, sent: Instant) -> Duration {
    loop {
        let reply = t.sandbox.cassandra.session.execute_unpaged(select, (id,)).await.unwrap();
        if reply.into_rows_result().unwrap().rows_num() == 1 {
            return sent.elapsed();
        }
        assert!(sent.elapsed() < HUNG_AFTER, "message {id} never showed");
        tokio::time::sleep(LOOK_AGAIN_AFTER).await;
    }
}
