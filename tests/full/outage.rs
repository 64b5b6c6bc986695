//! Running writers meet a freeze, a crash of each server, and a change of the contract.

use std::time::Duration;

use rustix::process::Signal;

use testkit::*;

const ROWS: i32 = 3000;

fn message(id: i32) -> Message {
    Message::json(&json!({"id": id, "v": "x", "at": T1}))
}

/// The sandbox's own session may not have found the node again.
fn ids(t: &Table) -> Vec<i32> {
    let rows =
        Cassandra::connect(&t.sandbox.addresses.cassandra).query::<(i32,)>(&format!("SELECT id FROM {}", t.name));
    itertools::sorted(rows.into_iter().map(|(id,)| id)).collect()
}

/// The cases are one test, so that they share the start of their servers and a minute of waiting.
#[test]
fn the_writers_outlast_a_freeze_and_crashes_but_not_their_contract() {
    let (_table, outdated) = consumer_under_a_replaced_contract();
    let servers = PrivateServers::start(2);
    let t = Table::create(&Sandbox::on(servers.addresses()), "t", ID_AND_V, 1);
    t.sandbox.configure("kafka.properties.'max.poll.interval.ms' = '10000'");
    let consumer = t.watched_consumer();
    eventually("it is ready", || consumer.get("/readyz").0 == 200);

    cassandra_freezes_for_longer_than_the_poll_limit(&servers, &t, &consumer);
    cassandra_restarts_under_a_consumer_and_two_loads(&servers, &t, &consumer);

    servers.run(&["kill", "kafka"]);
    // By then its session is over, and it holds no partition.
    eventually("it has no lag to show", || consumer.metric("lastword_lag_records", &[]).is_none());
    std::thread::sleep(Duration::from_secs(10));
    eventually("the outage of Kafka shows", || consumer.state(&t) == "stalled");
    servers.run(&["up"]);
    t.topic.send([message(5)]);
    eventually("the last record is committed", || t.committed() == [6]);
    eventually("it is ready again", || consumer.get("/readyz").0 == 200);
    consumer.terminate().ok().counts(json!({"rejected": 0}));
    assert_eq!(ids(&t), [0, 1, 2, 3, 4, 5]);

    outdated.wait().exits(2).says(&["precision"]);
}

fn cassandra_freezes_for_longer_than_the_poll_limit(servers: &PrivateServers, t: &Table, consumer: &Process) {
    servers.signal("cassandra1", Signal::STOP);
    t.topic.send((0..3).map(message));
    std::thread::sleep(Duration::from_secs(30));
    let (status, reason) = consumer.get("/readyz");
    assert!(status == 503 && reason.contains("stalled: Cassandra"), "{reason}");
    assert_eq!(t.committed(), [0]);
    servers.signal("cassandra1", Signal::CONT);

    eventually("the three are committed", || t.committed() == [3]);
    assert_eq!(ids(t), [0, 1, 2]);
    assert_eq!(consumer.stderr().matches("reading partitions").count(), 1, "it lost its place in the group");
}

fn cassandra_restarts_under_a_consumer_and_two_loads(servers: &PrivateServers, t: &Table, consumer: &Process) {
    let [patient, hasty] = ["patient", "hasty"].map(|name| Table::create(&t.sandbox, name, ID_AND_V, 1));
    t.sandbox.file("a.csv", (0..ROWS).fold("id,v,at\n".to_owned(), |file, id| file + &format!("{id},x,{T1}\n")));
    let start = |table: &Table, patience: &str| {
        t.sandbox.configure(&format!("cassandra.give-up-after = '{patience}'"));
        let loader = table.loader().args(&["a.csv", "--rate", "200"]).spawn();
        eventually("a part is written", || table.rows().len() > 400);
        // A lone node loses the writes of its last moments in a crash, which is no fault of theirs.
        loader.signal(Signal::STOP);
        loader
    };
    let loaders = [start(&patient, "10m"), start(&hasty, "5s")];
    // Or the node would prepare them again by itself.
    t.cql("TRUNCATE system.prepared_statements");
    std::thread::sleep(Duration::from_secs(1));
    servers.run(&["kill", "cassandra"]);
    loaders.iter().for_each(|loader| loader.signal(Signal::CONT));

    t.topic.send([message(3), message(4)]);
    let [waiting, giving_up] = loaders;
    giving_up.wait().exits(4).says(&["`give-up-after`", "--resume"]).counts(json!({"rejected": 0}));
    eventually("the stall shows", || consumer.get("/readyz").0 == 503);
    assert_eq!(consumer.get("/healthz").0, 200);
    assert_eq!(t.committed(), [3], "an offset was committed before its write");

    servers.run(&["up"]);
    t.sandbox.configure("cassandra.give-up-after = '10m'");
    let resumed = hasty.loader().args(&["a.csv", "--resume"]).run().ok();
    assert!(resumed.json()["skipped"].as_u64() > Some(0), "{resumed}");
    waiting.wait().ok().says(&["tried again"]).counts(json!({"written": ROWS, "rejected": 0}));
    eventually("the held records are committed", || t.committed() == [5]);
    for table in [patient, hasty] {
        assert!(ids(&table).into_iter().eq(0..ROWS), "{} lacks rows", table.name);
    }
}

/// It stops within a minute.
fn consumer_under_a_replaced_contract() -> (Table, Process) {
    let t = Table::new(ID_AND_V);
    let consumer = t.consumer().spawn();
    t.topic.send([message(0)]);
    eventually("the first record is stored", || !t.row(0).is_null());
    t.replace_contract("precision = 's'");
    (t, consumer)
}
