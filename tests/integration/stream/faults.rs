//! `stream-consumer` where offsets are hard: transactions, retention, frozen members and refused dead letters.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rustix::process::Signal;

use testkit::*;

const WAIT: Duration = Duration::from_secs(60);

fn record(id: i32, v: &str) -> Value {
    json!({"id": id, "v": v, "at": T1})
}

fn message(id: i32) -> Message {
    Message::json(&record(id, "x")).key(id.to_string())
}

fn client(t: &Table) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &t.sandbox.addresses.kafka).set("enable.metrics.push", "false");
    config
}

/// Creates the table's dead-letter topic with a limit of size.
fn limit_dead_letters(t: &Table, bytes: &str) {
    t.dead_letters.create_with(1, &[("max.message.bytes", bytes)]);
}

#[test]
fn aborted_records_are_neither_written_nor_ranked_and_markers_are_committed() {
    let t = Table::new(ID_AND_V);
    let producer: BaseProducer = client(&t).set("transactional.id", &t.topic.name).create().unwrap();
    producer.init_transactions(WAIT).unwrap();
    let begin = |records: &[Value]| {
        producer.begin_transaction().unwrap();
        for record in records {
            producer.send(BaseRecord::<(), _>::to(&t.topic.name).payload(&record.to_string())).unwrap();
        }
        producer.flush(WAIT).unwrap();
    };

    // Offsets 1 and 4 are markers, and the transaction at 5 is still open.
    begin(&[record(1, "z")]);
    producer.commit_transaction(WAIT).unwrap();
    begin(&[record(1, "aborted"), record(2, "aborted")]);
    producer.abort_transaction(WAIT).unwrap();
    begin(&[record(1, "a")]);
    t.consume().counts(json!({"read": 1}));
    assert_eq!(t.committed(), [5]);
    assert_eq!(t.rows(), [json!({"id": 1, "v": "z"})]);

    producer.commit_transaction(WAIT).unwrap();
    let consumer = t.consumer().spawn();
    eventually("the last marker is committed", || t.committed() == [7]);
    consumer.terminate().ok().counts(json!({"read": 1}));
    assert_eq!(t.rows(), [json!({"id": 1, "v": "a"})]);
    assert_eq!(t.value("WRITETIME(v)", 1), micros(T1) + 2);
}

#[test]
fn retention_may_take_what_is_committed() {
    let t = Table::new(ID_AND_V);
    t.topic.send((0..4).map(message));
    t.topic.forget_before(1);
    t.consume().counts(json!({"read": 3}));
    t.topic.forget_before(4);
    t.consume().counts(json!({"read": 0}));
    t.stream(&[record(4, "x")]);
    assert_eq!(t.committed(), [5]);
}

#[test]
fn retention_that_overtakes_a_running_consumer_stops_it() {
    let t = Table::new(ID_AND_V);
    t.sandbox.configure("kafka.properties.'session.timeout.ms' = '60000'");
    t.topic.send([message(0)]);
    let consumer = t.consumer().spawn();
    eventually("the first record is committed", || t.committed() == [1]);
    consumer.signal(Signal::STOP);
    // A fetch that was already waiting may still bring the first of these, but not the others.
    (1..5).for_each(|id| t.topic.send([message(id)]));
    t.topic.forget_before(4);
    consumer.signal(Signal::CONT);
    consumer.wait().exits(2).says(&["retention", "--from", &t.topic.name]);
    assert!(t.committed() < vec![4]);
    assert_eq!(t.row(4), Value::Null);
}

#[test]
fn retention_that_overtakes_a_consumer_about_to_pause_stops_it() {
    const TOTAL: i32 = 70_000;
    let t = Table::under("eventual", "v text");
    // The first fetch brings 28,000 to 35,000 messages: more than the 20,480 that the writer holds before it pauses.
    t.sandbox.configure(
        "[kafka.properties]\n'session.timeout.ms' = '60000'\n'fetch.wait.max.ms' = '50000'\n\
         'fetch.min.bytes' = '1800000'\n'max.partition.fetch.bytes' = '2100000'",
    );
    let mut proxy = Proxy::before(&t.sandbox);
    let consumer = t.watched_consumer();
    eventually("it reads", || consumer.state(&t) == "working");
    proxy.strike("held", 0, Mishap::OVERLOADED);
    std::thread::sleep(Duration::from_secs(2));
    consumer.signal(Signal::STOP);
    t.topic.send((0..TOTAL).map(|id| Message::json(&record(id, "held"))));
    std::thread::sleep(Duration::from_secs(1));
    t.topic.forget_before(i64::from(TOTAL) - 1);
    consumer.signal(Signal::CONT);

    eventually("it tries to write messages that retention has since removed", || proxy.struck() > 0);
    // Every write is still refused, so the writer stays full. The report of the lost offsets lies behind the rest of
    // the first fetch, and only a pause, which throws that away, can bring the consumer to it.
    consumer.wait().exits(2).says(&["retention", "--from"]);
    assert_eq!(t.rows().len(), 0);
}

#[test]
fn a_member_that_wakes_with_old_writes_does_not_move_the_commit_back() {
    const TOTAL: i32 = 30_000;
    let t = Table::new(ID_AND_V);
    t.topic.send((0..TOTAL).map(message));
    let sleeper = t.consumer().spawn();
    eventually("the first row is stored", || !t.row(0).is_null());
    sleeper.signal(Signal::STOP);

    t.topic.send([Message::json(&record(TOTAL - 1, "a"))]);
    let end = i64::from(TOTAL) + 1;
    t.consume();
    assert_eq!(t.committed(), [end]);

    sleeper.signal(Signal::CONT);
    eventually("the partition has come back", || {
        assert_eq!(t.committed(), [end]);
        sleeper.stderr().matches("reading partitions [0]").count() >= 2
    });
    t.topic.send([message(TOTAL)]);
    eventually("it goes on", || t.committed() == [end + 1]);
    sleeper.terminate().ok();
    assert_eq!(t.value("v", TOTAL - 1), "a");
    assert_eq!(t.rows().len(), TOTAL as usize + 1);
}

#[test]
fn it_catches_up_while_another_member_holds_partitions() {
    let t = Table::create(&Sandbox::new(), "t", ID_AND_V, 2);
    let other = t.consumer().spawn();
    eventually("the other member reads", || t.topic.members(&t.group()) == 1);
    t.topic.send((0..10_000).map(|id| message(id).partition(id % 2)));
    t.consume();
    assert_eq!(t.committed(), [5000, 5000]);
    other.terminate().ok();
}

#[test]
fn a_dead_letter_keeps_its_headers_and_timestamp() {
    let t = Table::new(ID_AND_V);
    let producer: BaseProducer = client(&t).create().unwrap();
    let headers = OwnedHeaders::new().insert(Header { key: "trace", value: Some("abc") });
    let undated = BaseRecord::<(), _>::to(&t.topic.name).payload(r#"{"id": 1}"#);
    producer.send(undated.headers(headers).timestamp(micros(T2) / 1000)).unwrap();
    producer.flush(WAIT).unwrap();
    t.consume().counts(json!({"rejected": 1}));

    let [letter] = &t.dead_letters.read()[..] else { panic!("expected one dead letter") };
    assert_eq!(letter.timestamp, Some(micros(T2) / 1000));
    let expected =
        [("trace", "abc"), ("lastword.cause", "date"), ("lastword.table", &t.name), ("lastword.format", "1")];
    for (name, value) in expected {
        assert_eq!(letter.headers[name], value);
    }
}

#[test]
fn dead_letters_that_fit_only_one_by_one_all_arrive() {
    let t = Table::new(ID_AND_V);
    limit_dead_letters(&t, "2000");
    t.topic.send((0..5).map(|_| Message::new("?".repeat(1000))));
    t.consume().counts(json!({"rejected": 5}));
    assert_eq!(t.dead_letters.read().len(), 5);
}

#[test]
fn a_message_too_large_for_a_dead_letter_is_referred_to_and_replayed_while_its_topic_has_it() {
    let t = Table::new("id int PRIMARY KEY, v text, n int");
    let long = "x".repeat(20_000_000);
    // Compressed, they fit their own topic.
    let producer: BaseProducer =
        client(&t).set("message.max.bytes", "30000000").set("compression.type", "zstd").create().unwrap();
    for value in [
        format!(r#"{{"id":1,"v":"{long}","at":"{T1}"}}"#),
        format!(r#"{{"id":2,"v":"mended","n":"bad","at":"{T1}","unused":"{long}"}}"#),
    ] {
        producer.send(BaseRecord::<(), _>::to(&t.topic.name).payload(&value)).map_err(|(error, _)| error).unwrap();
        producer.flush(WAIT).unwrap();
    }
    t.topic.send([message(3)]);
    t.consume().counts(json!({"rejected": 2, "written": 1})).says(&["offset 1 of partition 0", "is too large"]);
    assert_eq!((t.ids(), t.committed()), (vec![3], vec![3]));
    let letters = t.dead_letters.read();
    assert_eq!(letters.len(), 2);
    assert!(letters.iter().all(|letter| letter.value.is_none() && letter.headers["lastword.format"] == "2"));

    let rejects = |command: &str| t.sandbox.lastword(&["rejects", command, &t.name, "--json"]);
    rejects("list").ok().reports(json!({"dead_letters": 2})).prints(&["offset 1 (20000", "too large to copy"]);

    t.topic.forget_before(1);
    t.configure("columns.n = { on-invalid = 'null' }");
    rejects("replay").exits(1).counts(json!({"written": 1, "rejected": 1})).prints(&["offset 0", "no longer has it"]);
    t.assert_cell(2, "v", "mended", micros(T1) + 1);
    rejects("list").ok().reports(json!({"dead_letters": 1}));
}

#[test]
fn a_dead_letter_that_cannot_be_delivered_stops_only_its_table() {
    let sandbox = Sandbox::new();
    let [stuck, sound] = ["a", "b"].map(|name| Table::create(&sandbox, name, ID_AND_V, 1));
    // There is no room even for the headers.
    limit_dead_letters(&stuck, "100");
    stuck.stream(&[record(0, "x")]);
    stuck.topic.send([Message::new("?".repeat(5000)), message(2)]);

    let consumer = sandbox.program("stream-consumer").args(&["--listen", "127.0.0.1:0"]).spawn();
    eventually("the stop shows", || consumer.get("/readyz").1.contains(&format!("{}: stopped", stuck.name)));
    assert_eq!(consumer.get("/readyz").0, 503);
    sound.topic.send([message(1)]);
    eventually("the other table goes on", || sound.committed() == [1]);
    consumer.terminate().exits(2).says(&["offset 1 of partition 0", "max.message.bytes"]);
    assert_eq!(stuck.committed(), [1]);
}
