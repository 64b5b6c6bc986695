//! Changes of one row in several partitions: messages with no key, and keys that have moved.

use super::*;

fn keyless(v: &str, date: &str, partition: i32, published: i64) -> Message {
    Message::json(&json!({"id": 1, "v": v, "at": date})).partition(partition).stamped(&iso(published))
}

#[test]
fn a_tie_between_partitions_goes_by_kafkas_timestamps_whichever_is_read_first() {
    for (first, second) in [((0, "z", 0), (1, "a", 50_000)), ((1, "a", 50_000), (0, "z", 0))] {
        let (t, at) = (Table::create(&Sandbox::new(), "t", ID_AND_V, 2), lately());
        for (partition, v, later) in [first, second] {
            t.topic.send([keyless(v, T1, partition, at + later)]);
            t.consume().counts(json!({"rejected": 0}));
        }
        assert_eq!(t.value("v", 1), "a");
    }
}

#[test]
fn a_member_that_cannot_see_every_partition_stops_at_whole_seconds_with_no_key_but_not_at_fine_dates() {
    let sandbox = Sandbox::new();
    let [coarse, fine, stated] = ["a", "b", "c"].map(|name| Table::create(&sandbox, name, ID_AND_V, 2));
    stated.configure("stream.partitioned-by-row = true");
    sandbox.lastword(&["init"]).ok();
    let members = [(); 2].map(|()| sandbox.program("stream-consumer").args(&["--listen", "127.0.0.1:0"]).spawn());
    eventually("each has one partition of each topic", || {
        members.iter().all(|member| member.get("/metrics").1.matches("lastword_lag_records{").count() == 3)
    });
    for (t, date) in [(&coarse, T1), (&fine, "2024-03-01T10:00:00.123Z"), (&stated, T1)] {
        t.topic.send([keyless("x", date, 1, lately())]);
    }
    eventually("two go on", || fine.committed() == [0, 1] && stated.committed() == [0, 1]);
    eventually("one stops", || members.iter().any(|member| member.get("/readyz").1.contains("partitioned-by-row")));
}

#[test]
fn only_whole_seconds_with_no_key_get_the_fetches_that_keep_partitions_in_step() {
    let sandbox = Sandbox::new();
    let messages = [
        ("coarse", keyless("x", T1, 1, lately())),
        ("fine", keyless("x", "2024-03-01T10:00:00.123Z", 1, lately())),
        ("keyed", change(1, "x", T1).partition(1)),
    ];
    for (name, message) in messages {
        let t = Table::create(&sandbox, name, ID_AND_V, 2);
        t.topic.send([message]);
        let outcome = t.consume().counts(json!({"written": 1}));
        assert_eq!(outcome.stderr.contains("in step"), name == "coarse", "{outcome}");
    }
}

#[test]
fn pause_stops_at_a_message_with_no_key_on_several_partitions() {
    let t = Table::partitioned("pause", "v text", 2);
    t.topic.send([keyless("x", T1, 0, lately())]);
    t.untouched_by(|| t.try_consume(&[]).exits(2).says(&["no key", "partitioned-by-row"]));
}

#[test]
fn a_key_that_moves_when_the_topic_grows_keeps_its_order_within_a_tick() {
    for precision in ["ms", "day"] {
        let (t, at) = (Table::create(&Sandbox::new(), "t", ID_AND_V, 2), lately());
        t.configure(&format!("precision = '{precision}'\ntie-window = 2"));
        let tie = |id, v, partition, later: i64| change(id, v, T1).partition(partition).stamped(&iso(at + later));
        // The window has long passed them when their keys move.
        t.topic.send([1, 1, 2, 2].into_iter().chain(10..30).map(|id| tie(id, "z", 0, 0)));
        t.consume();
        t.topic.grown_to(3).send([tie(1, "a", 2, 5000), tie(2, "a", 1, 6000)]);
        t.consume();
        assert_eq!([t.value("v", 1), t.value("v", 2)], ["a", "a"], "{precision}");
    }
}

#[test]
fn under_pause_a_key_that_moves_is_not_overwritten_by_its_backlog() {
    let (t, at) = (Table::partitioned("pause", "v text", 1), lately());
    t.consume();
    t.topic.send((0..4000).map(|id| change(id, "old", T1).stamped(&iso(at))));
    t.topic.grown_to(2).send((3990..4000).map(|id| change(id, "new", T2).partition(1).stamped(&iso(at + 5000))));
    t.consume();
    assert!((3990..4000).all(|id| t.value("v", id) == "new"));
}
