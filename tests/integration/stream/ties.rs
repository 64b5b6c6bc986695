//! A key's changes in one tick apply in offset order, however many and however far apart.

use super::*;

#[test]
fn ties_further_apart_than_the_window_keep_their_order_and_a_late_message_still_loses() {
    let t = Table::new(ID_AND_V);
    t.configure("tie-window = 5");
    let others = || (10..40).map(|id| change(id, "x", T3));
    for v in ["z", "m", "a"] {
        t.topic.send([change(1, v, T2)].into_iter().chain(others()));
        t.consume();
    }
    t.topic.send([change(1, "zz", T1)]);
    t.consume();
    assert_eq!(t.value("v", 1), "a");
}

#[test]
fn the_next_later_date_wins_over_ranks_that_outgrew_their_tick_and_those_are_counted() {
    let t = Table::new(ID_AND_V);
    t.configure("precision = 'us'");
    let next = iso(micros(T1) + 1);
    t.topic.send([change(1, "z", T1), change(1, "y", T1), change(1, "x", T1), change(1, "a", &next)]);
    let consumer = t.watched_consumer();
    eventually("all are committed", || t.committed() == [4]);
    assert_eq!((t.value("v", 1), consumer.metric("lastword_rank_overflows_total", &[])), (json!("a"), Some(4.0)));
}

#[test]
fn a_tie_outlives_the_message_that_retention_has_taken() {
    let t = Table::new(ID_AND_V);
    t.topic.send([change(1, "z", T1), change(1, "y", T1)]);
    t.consume();
    t.topic.forget_before(2);
    t.consume();
    t.topic.send([change(1, "a", T1)]);
    t.consume();
    assert_eq!(t.value("v", 1), "a");
}

#[test]
fn a_tie_outlives_an_uncommitted_message_that_compaction_has_taken() {
    let t = Table::new(ID_AND_V);
    let topic = t.sandbox.topic("compacted");
    topic.create_with(1, &[("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")]);
    t.configure(&format!("stream.topic = '{}'", topic.name));
    let mut proxy = Proxy::before(&t.sandbox);
    let consumer = t.watched_consumer();
    eventually("it reads", || consumer.state(&t) == "working");
    proxy.strike("inherited_below", 0, Mishap::OVERLOADED);
    topic.send([change(1, "z", T1)]);
    eventually("the first change is stored", || t.value("v", 1) == "z");
    consumer.kill();
    proxy.relent();
    assert_eq!(topic.committed(&t.group()), [0]);

    topic.send([change(1, "a", T1)]);
    std::thread::sleep(std::time::Duration::from_millis(10));
    topic.send([change(2, "x", T1)]);
    eventually("Kafka has compacted the topic", || topic.read().len() == 2);
    t.consume();
    assert_eq!(t.value("v", 1), "a");
}

#[test]
fn a_tick_that_release_0_1_0_left_half_done_is_finished_in_order() {
    for removed in [0, 30] {
        let t = Table::new(ID_AND_V);
        t.configure("tie-window = 10");
        t.as_of_release_0_1_0();
        // What that release leaves: rows at their ranks, and a commit with no metadata.
        t.topic.send([1, 1, 1].into_iter().chain(10..37).map(|id| change(id, "z", T1)));
        t.cql(&format!("INSERT INTO t (id, v) VALUES (1, 'z') USING TIMESTAMP {}", micros(T1) + 3));
        t.topic.commit(&t.group(), 30);
        t.topic.forget_before(removed);

        t.topic.send([change(1, "a", T1)]);
        t.consume().counts(json!({"read": 1}));
        assert_eq!(t.value("v", 1), "a", "with {removed} offsets removed");
    }
}

#[test]
fn a_row_in_whole_seconds_comes_back_after_a_tombstone_of_that_second() {
    let (t, second) = (Table::new(ID_AND_V), lately());
    t.configure("modified.unit = 's'\nstream.on-null = 'delete'");
    let upsert = |v| Message::json(&json!({"id": 1, "v": v, "at": second / 1_000_000}));
    let messages = [(upsert("z"), 100_000), (Message::null(), 400_000), (upsert("a"), 800_000)];
    t.topic.send(messages.map(|(message, later)| message.key(r#"{"id":1}"#).stamped(&iso(second + later))));
    t.consume();
    assert_eq!(t.value("v", 1), "a");
}
