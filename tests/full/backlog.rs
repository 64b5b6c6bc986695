//! Consumers that cannot write while a backlog builds up, and that are told to stop while a server is down.

use std::time::Duration;

use testkit::*;

const PARTITIONS: i32 = 12;
const KEYS: i32 = 120_000;

#[test]
fn stuck_consumers_pause_stop_in_time_and_lose_nothing() {
    let servers = PrivateServers::start(3);
    let t = Table::create(&Sandbox::on(servers.addresses()), "t", ID_AND_V, PARTITIONS);
    t.sandbox.configure("kafka.properties.'max.poll.interval.ms' = '10000'");
    t.sandbox.lastword(&["init"]).ok();
    let [leaver, stayer] = [(); 2].map(|()| t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn());
    let assignments = |consumer: &Process| consumer.stderr().matches("reading partitions").count();
    eventually("both are reading", || {
        t.topic.members(&t.group()) == 2 && [&leaver, &stayer].iter().all(|one| one.get("/readyz").0 == 200)
    });

    servers.run(&["kill", "cassandra"]);
    let before = assignments(&stayer);
    let padding = " ".repeat(2000);
    for v in ["z", "a"] {
        let message = |id| Message::new(format!("{}{padding}", json!({"id": id, "v": v, "at": T1})));
        t.topic.send((0..KEYS).map(|id| message(id).key(id.to_string()).partition(id % PARTITIONS)));
    }
    let lag = || stayer.metric("lastword_lag_records", &[]);
    eventually("the lag grows while paused", || lag() == Some(KEYS.into()));
    std::thread::sleep(Duration::from_secs(15));
    assert_eq!(assignments(&stayer), before, "the poll limit was overrun:\n{}", stayer.stderr());
    assert!(stayer.get("/readyz").1.contains("Cassandra"));

    leaver.terminate().exits(4).says(&["last commit"]);
    // Its positions are in Cassandra, so the other can take over only when that is back.
    eventually("the other waits for the positions", || {
        lag().is_none() && stayer.get("/readyz").1.contains("Cassandra")
    });
    assert_eq!(t.committed(), [0; PARTITIONS as usize]);
    servers.run(&["up"]);
    for share in [4, 2, 1] {
        eventually("the backlog shrinks", || lag().is_some_and(|lag| lag <= f64::from(2 * KEYS - 2 * KEYS / share)));
    }
    let reader = Cassandra::connect(&t.sandbox.addresses.cassandra);
    let rows = reader.query::<(String, i64)>(&format!("SELECT v, WRITETIME(v) FROM {}", t.name));
    assert_eq!(rows.iter().filter(|row| **row == ("a".into(), micros(T1) + 2)).count(), KEYS as usize);

    servers.run(&["kill", "kafka"]);
    eventually("the outage shows", || stayer.get("/readyz").0 == 503);
    let outcome = stayer.terminate().ok().counts(json!({"written": 2 * KEYS}));
    assert!(outcome.stderr.matches("Kafka: ").count() < 10, "a flood of complaints from {outcome}");
}

#[test]
fn memory_levels_off_under_a_gigabyte_of_backlog_and_five_writes_a_second() {
    const MESSAGES: i32 = 100_000;
    /// The manual's bound in MiB: five chunks, the prefetch queue, one fetch, and each partition's ranks.
    const BOUND: u64 = 5 * 4 + 8 + 8 + 7 * PARTITIONS as u64;
    let t = Table::create(&Sandbox::new(), "t", ID_AND_V, PARTITIONS);
    let mut proxy = Proxy::before(&t.sandbox);
    let idle = t.watched_consumer();
    eventually("it is ready", || idle.get("/readyz").0 == 200);
    let empty = idle.mebibytes().unwrap();
    idle.terminate().ok();

    let v = "slow".repeat(2500);
    let message = |id: i32| {
        Message::new(format!(r#"{{"id":{id},"v":"{v}","at":"{T1}"}}"#)).key(id.to_string()).partition(id % PARTITIONS)
    };
    t.topic.send((0..MESSAGES).map(message));
    proxy.strike("slow", 0, Mishap::OVERLOADED);
    let consumer = t.watched_consumer();
    eventually("it writes", || proxy.struck() > 0);
    let second = |_| {
        proxy.strike("slow", 5, Mishap::OVERLOADED);
        std::thread::sleep(Duration::from_secs(1));
        consumer.mebibytes().unwrap().saturating_sub(empty)
    };
    let used: Vec<u64> = (0..20).map(second).collect();
    eprintln!("MiB above the {empty} of an idle consumer, by the second: {used:?}");

    let [early, late] = [&used[..12], &used[12..]].map(|part| *part.iter().max().unwrap());
    assert!(early.max(late) < BOUND && late <= early + 4, "{used:?}");
    let stored = t.select("id", "").len() as i32;
    assert!((1..=100).contains(&stored), "{stored} rows are stored");
    assert!(consumer.metric("lastword_lag_records", &[]) >= Some((MESSAGES - stored).into()));
}
