//! `stream-consumer`: offsets, dead letters, stopping and sharing the work.

use std::ops::Range;

use testkit::*;

fn message(id: i32) -> Message {
    Message::json(&json!({"id": id, "v": "x", "at": T1}))
}

#[test]
fn it_stops_when_caught_up_and_resumes_where_it_stopped() {
    let t = Table::create(&Sandbox::new(), "t", ID_AND_V, 3);
    t.consume().counts(json!({"format": 1, "read": 0}));
    // The third partition stays empty.
    t.topic.send((0..5).map(|id| message(id).partition(id % 2)));
    t.consume().counts(json!({"read": 5, "written": 5, "stale": null}));
    assert_eq!(t.committed(), [3, 2, 0]);
    t.topic.send([message(6)]);
    t.consume().counts(json!({"read": 1}));
    t.consume().counts(json!({"read": 0}));
    assert_eq!(t.rows().len(), 6);
}

#[test]
fn it_serves_every_table_or_those_named() {
    let sandbox = Sandbox::new();
    let tables = ["a", "b", "c"].map(|name| Table::create(&sandbox, name, ID_AND_V, 1));
    // Two tables may share a topic, since each has its own group.
    tables[2].configure(&format!("stream.topic = '{}'", tables[0].topic.name));
    tables[0].topic.send([message(1)]);
    tables[1].topic.send([message(2), message(3)]);
    let sizes = || tables.each_ref().map(|t| t.rows().len());

    tables[0].consume();
    assert_eq!(sizes(), [1, 0, 0]);
    let all = sandbox.program("stream-consumer").args(&["--until-caught-up", "--json"]);
    all.run().ok().counts(json!({"read": 3}));
    assert_eq!(sizes(), [1, 2, 1]);
}

#[test]
fn a_bad_message_becomes_a_dead_letter_and_the_stream_goes_on() {
    let t = Table::create(&Sandbox::new(), "t", ID_AND_V, 2);
    let messages = [message(1), Message::new(b"{broken\xff").key("k"), message(2)];
    t.topic.send(messages.map(|message| message.partition(1)));
    t.consume().counts(json!({"written": 2, "rejected": 1}));
    assert_eq!(t.rows().len(), 2);
    assert_eq!(t.committed(), [0, 3]);

    let [letter] = &t.dead_letters.read()[..] else { panic!("expected one dead letter") };
    assert_eq!(letter.key.as_deref(), Some(&b"k"[..]));
    assert_eq!(letter.value.as_deref(), Some(&b"{broken\xff"[..]));
    assert_eq!(letter.headers["lastword.topic"], t.topic.name);
    assert_eq!(letter.headers["lastword.partition"], "1");
    assert_eq!(letter.headers["lastword.offset"], "1");
    assert!(!letter.headers["lastword.reason"].is_empty());

    // Reading the tie window back after a restart must not send it again.
    t.stream(&[json!({"id": 4, "v": "x", "at": T1})]);
    assert_eq!(t.dead_letters.read().len(), 1);
}

#[test]
fn a_kafka_null_is_a_dead_letter_by_default() {
    let t = Table::new(ID_AND_V);
    let chosen = t.sandbox.topic("chosen");
    t.configure(&format!("stream.dead-letter-topic = '{}'", chosen.name));
    t.topic.send([message(1), Message::null().key(r#"{"id": 1}"#)]);
    t.consume().counts(json!({"written": 1, "rejected": 1}));
    assert_eq!(t.value("v", 1), "x");
    let [letter] = &chosen.read()[..] else { panic!("expected one dead letter") };
    assert_eq!(letter.value, None);
    assert!(letter.headers["lastword.reason"].contains("on-null"), "{letter:?}");
}

#[test]
fn from_starts_at_a_time_and_ranks_as_a_whole_run_would() {
    let t = Table::new(ID_AND_V);
    t.topic.send([message(1).stamped(T1), message(2).stamped(T1), message(2).stamped(T3)]);
    let from = |time| t.consumer().args(&["--until-caught-up", "--from", time]).run().ok();
    from(T2).counts(json!({"read": 1}));
    assert_eq!(t.row(1), Value::Null);
    assert_eq!(t.value("WRITETIME(v)", 2), micros(T1) + 2);
    from(T1).counts(json!({"read": 3}));
    assert_eq!(t.rows().len(), 2);
    assert_eq!(t.committed(), [3]);
}

#[test]
fn an_offset_that_retention_removed_stops_it_until_from() {
    let t = Table::new(ID_AND_V);
    t.topic.send([message(0)]);
    t.consume();
    t.topic.send((1..4).map(message));
    t.topic.forget_before(3);
    let stopped = t.consumer().args(&["--until-caught-up"]).run().says(&["--from"]);
    assert_ne!(stopped.code, Some(0), "{stopped}");
    assert_eq!(t.committed(), [1]);
    t.consumer().args(&["--until-caught-up", "--from", T1, "--allow-missing"]).run().ok().counts(json!({"read": 1}));
    assert_eq!(t.value("v", 3), "x");
}

#[test]
fn sigterm_commits_exactly_what_was_stored() {
    const TOTAL: usize = 20_000;
    let t = Table::new(ID_AND_V);
    t.topic.send((0..TOTAL as i32).map(message));
    let consumer = t.consumer().spawn();
    eventually("the first row is stored", || !t.row(0).is_null());
    let outcome = consumer.terminate().ok();

    let stored = t.rows().len();
    outcome.counts(json!({"read": stored, "written": stored}));
    assert_eq!(t.committed(), [stored as i64]);
    t.consume().counts(json!({"read": TOTAL - stored}));
    assert_eq!(t.rows().len(), TOTAL);
}

#[test]
fn ranks_survive_partitions_moving_between_two_consumers() {
    const KEYS: Range<i32> = 0..40;
    let t = Table::create(&Sandbox::new(), "t", ID_AND_V, 4);
    // Every round has the same date, and a text that would lose a tie to the round before.
    let send = |v: &str| {
        let record = |id| json!({"id": id, "v": v, "at": T1});
        t.topic.send(KEYS.map(|id| Message::json(&record(id)).key(id.to_string()).partition(id % 4)));
    };
    let arrives = |v: &str| {
        let expected: Vec<_> = KEYS.map(|id| json!({"id": id, "v": v})).collect();
        eventually(&format!("every row holds {v}"), || t.rows() == expected);
    };

    let first = t.consumer().spawn();
    send("e");
    arrives("e");
    let second = t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn();
    send("d");
    eventually("both are in the group", || t.topic.members(&t.group()) == 2);
    let mut rounds = 2;
    eventually("the second has a share of the work", || {
        send("c");
        rounds += 1;
        second.metric("lastword_records_total", &[]).is_some_and(|count| count > 0.0)
    });
    send("b");
    first.terminate().ok();
    send("a");
    arrives("a");
    second.terminate().ok();

    for id in KEYS {
        assert_eq!(t.value("WRITETIME(v)", id), micros(T1) + rounds + 2, "id {id}");
    }
    assert_eq!(t.committed(), [10 * (rounds + 2); 4]);
}

#[test]
fn a_start_in_the_future_is_refused_and_skips_nothing() {
    let t = Table::new(ID_AND_V);
    t.topic.send([Message::json(&json!({"id": 1, "v": "x", "at": T1}))]);
    t.consumer().args(&["--until-caught-up", "--from", &from_now(200)]).run().exits(2).says(&["in the future"]);
    t.consume().counts(json!({"written": 1}));
}

#[test]
fn being_stopped_is_not_having_caught_up() {
    let t = Table::new(ID_AND_V);
    t.topic.send([Message::json(&json!({"id": 1, "v": "x", "at": T1}))]);
    // The write can never succeed, so the consumer cannot catch up before the signal.
    t.sandbox.lastword(&["init"]).ok();
    t.sandbox.configure("cassandra.consistency = 'THREE'");
    let consumer = t.consumer().args(&["--until-caught-up"]).spawn();
    eventually("the consumer is at work", || consumer.stderr().contains("tried again"));
    consumer.terminate().exits(4).says(&["before catching up"]);
}
