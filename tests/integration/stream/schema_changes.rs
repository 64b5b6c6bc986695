//! Tables and topics that change under a running consumer.

use testkit::*;

fn message(id: i32, v: &str) -> Message {
    Message::json(&json!({"id": id, "v": v, "w": "more", "at": T1})).key(id.to_string())
}

/// A consumer that has stored and committed row 0.
fn running(t: &Table) -> Process {
    let consumer = t.watched_consumer();
    t.topic.send([message(0, "x")]);
    eventually("the first record is committed", || t.committed()[0] == 1);
    consumer
}

#[test]
fn a_dropped_column_stops_the_table_with_nothing_lost() {
    // Cassandra's refusal names the column, whose words here are those of a fault of data.
    let t = Table::new(r#"id int PRIMARY KEY, v text, unused text, "Expiration Date" text"#);
    t.configure("columns.unused = false");
    let consumer = running(&t);
    t.cql("ALTER TABLE t DROP unused");
    t.topic.send([message(1, "x")]);
    eventually("an unmapped column is not missed", || t.committed() == [2]);

    t.cql(r#"ALTER TABLE t DROP "Expiration Date""#);
    t.topic.send([message(2, "x"), message(3, "x")]);
    consumer.wait().exits(2).says(&[&t.name, "Expiration Date", "start again"]);
    assert_eq!((t.committed(), t.dead_letters.read().len()), (vec![2], 0));

    t.configure("columns = {}");
    t.consume().counts(json!({"written": 2, "rejected": 0}));
    assert_eq!(t.rows().len(), 4);
}

#[test]
fn a_table_that_is_dropped_or_made_again_stops_alone() {
    let sandbox = Sandbox::new();
    let [dropped, remade, sound] = ["a", "b", "c"].map(|name| Table::create(&sandbox, name, ID_AND_V, 1));
    let consumer = sandbox.program("stream-consumer").args(&["--listen", "127.0.0.1:0"]).spawn();
    dropped.topic.send([message(0, "x")]);
    eventually("all are at work", || dropped.committed() == [1] && consumer.get("/readyz").0 == 200);

    for cql in ["DROP TABLE a", "DROP TABLE b", "CREATE TABLE b (id int PRIMARY KEY, v blob)"] {
        sandbox.cassandra.execute(cql);
    }
    dropped.topic.send([message(1, "x")]);
    eventually("both have stopped", || [&dropped, &remade].iter().all(|t| consumer.state(t) == "stopped"));
    sound.topic.send([message(0, "x")]);
    eventually("the other goes on", || sound.committed() == [1]);
    consumer.terminate().exits(2).says(&["table a does not exist; create it", "dropped and made again"]);
    assert_eq!((dropped.committed(), dropped.dead_letters.read().len()), (vec![1], 0));
}

#[test]
fn new_partitions_are_read_from_their_start() {
    let t = Table::new(ID_AND_V);
    t.sandbox.configure("kafka.properties.'topic.metadata.refresh.interval.ms' = '1000'");
    let consumer = running(&t);
    // So the messages are there before it hears of their partitions.
    consumer.signal(rustix::process::Signal::STOP);
    let grown = t.topic.grown_to(3);
    let moved = Message::json(&json!({"id": 0, "v": "moved", "at": T2})).key("0").partition(2);
    grown.send([message(1, "x").partition(1), message(2, "x").partition(2), moved]);
    consumer.signal(rustix::process::Signal::CONT);

    eventually("every partition is committed", || t.committed() == [1, 1, 2]);
    consumer.terminate().ok().counts(json!({"read": 4, "written": 4}));
    assert_eq!(t.select("v", "WHERE id IN (0, 1, 2)"), ["moved", "x", "x"].map(|v| json!({"v": v})));
}

#[test]
fn a_commit_inside_a_gap_that_compaction_left_is_gone_on_from() {
    let t = Table::new(ID_AND_V);
    let topic = t.sandbox.topic("compacted");
    // Each batch of messages closes the segment before it, which may then be compacted.
    topic.create_with(1, &[("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")]);
    t.configure(&format!("stream.topic = '{}'", topic.name));
    let change = |id: i32, v: &str, at| Message::json(&json!({"id": id, "v": v, "at": at})).key(id.to_string());
    topic.send([change(0, "kept", T1), change(1, "old", T1)]);
    t.consume();

    topic.send([change(1, "lost", T2), change(2, "kept", T1), change(3, "lost", T1), change(3, "lost", T2)]);
    topic.send([change(1, "new", T3), change(3, "new", T3)]);
    std::thread::sleep(std::time::Duration::from_millis(10));
    topic.send([change(4, "kept", T1)]);
    eventually("Kafka has compacted the topic", || topic.read().len() == 5);

    assert_eq!(topic.committed(&t.group()), [2]);
    t.consume().counts(json!({"read": 4, "written": 4}));
    assert_eq!(topic.committed(&t.group()), [9]);
    let stored = t.rows().into_iter().map(|row| row["v"].clone());
    assert!(stored.eq(["kept", "new", "kept", "new", "kept"]), "{:?}", t.rows());
}
