//! A running consumer meets a crash of each server, and a change of the contract.

use std::time::Duration;

use crate::support::*;

fn message(id: i32) -> Message {
    Message::json(&json!({"id": id, "v": "x", "at": T1}))
}

#[test]
fn the_consumer_waits_out_a_crash_of_either_server() {
    let servers = PrivateServers::start(2);
    let t = Table::create(&Sandbox::on(servers.addresses()), "t", ID_AND_V, 1);
    let consumer = t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn();
    t.topic.send([message(0)]);
    eventually("the first record is committed", || t.committed() == [1]);

    servers.run(&["kill", "cassandra"]);
    t.topic.send([message(1), message(2)]);
    eventually("the stall shows", || consumer.get("/readyz").0 == 503);
    assert_eq!(consumer.get("/healthz").0, 200);
    assert_eq!(t.committed(), [1], "an offset was committed before its write");
    servers.run(&["up"]);
    eventually("the held records are committed", || t.committed() == [3]);

    servers.run(&["kill", "kafka"]);
    servers.run(&["up"]);
    t.topic.send([message(3)]);
    eventually("the last record is committed", || t.committed() == [4]);
    eventually("it is ready again", || consumer.get("/readyz").0 == 200);
    consumer.terminate().ok().counts(json!({"rejected": 0}));

    let reader = Cassandra::connect(&t.sandbox.addresses.cassandra);
    let mut ids = reader.query::<(i32,)>(&format!("SELECT id FROM {}", t.name));
    ids.sort_unstable();
    assert_eq!(ids, [(0,), (1,), (2,), (3,)]);
}

#[test]
fn a_running_consumer_stops_when_the_contract_is_replaced() {
    let t = Table::new(ID_AND_V);
    let consumer = t.consumer().patience(Duration::from_secs(150)).spawn();
    t.topic.send([message(0)]);
    eventually("the first record is stored", || !t.row(0).is_null());
    t.replace_contract("precision = 's'");
    consumer.wait().exits(2).says(&["precision"]);
}
