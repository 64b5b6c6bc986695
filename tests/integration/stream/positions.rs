//! A commit counts only for the table and the topic that it was made for.

use rustix::process::Signal;

use super::*;

fn consumed(ids: std::ops::Range<i32>) -> Table {
    let t = Table::new(ID_AND_V);
    t.topic.send(ids.map(|id| change(id, "x", T1)));
    t.consume();
    t
}

fn make_again(t: &Table) {
    t.cql("DROP TABLE t");
    t.cql(&format!("CREATE TABLE t ({ID_AND_V})"));
}

#[test]
fn a_table_that_was_made_again_gets_the_whole_topic_or_nothing() {
    let t = consumed(0..3);
    make_again(&t);
    t.consume().counts(json!({"read": 3}));
    assert_eq!(t.rows().len(), 3);

    make_again(&t);
    t.topic.forget_before(1);
    t.untouched_by(|| t.try_consume(&[]).exits(2).says(&["offsets 0 to 0", "--from"]));
    t.try_consume(&["--from", &from_now(0)]).ok();
}

#[test]
fn a_second_cluster_under_the_same_group_is_refused() {
    let t = consumed(0..3);
    // To lastword, a keyspace with no state is what another cluster looks like.
    make_again(&t);
    t.cql("DROP TABLE lastword_state");
    t.untouched_by(|| t.try_consume(&[]).exits(2).says(&["second cluster", "`group`", "--from"]));
    assert_eq!(t.committed(), [3]);
    t.replay().counts(json!({"read": 3}));
    t.consume().counts(json!({"read": 0}));
}

#[test]
fn expired_offsets_are_gone_on_from_unless_retention_has_passed_them() {
    let t = consumed(0..3);
    t.topic.send([change(0, "a", T1)]);
    t.topic.forget_group(&t.group());
    t.consume().counts(json!({"read": 1}));
    assert_eq!((t.value("v", 0), t.committed()), (json!("a"), vec![4]));

    t.topic.send([change(1, "lost", T2), change(2, "kept", T2)]);
    t.topic.forget_before(5);
    t.topic.forget_group(&t.group());
    t.untouched_by(|| t.try_consume(&[]).exits(2).says(&["retention has removed offsets 4 to 4"]));
}

#[test]
fn an_offset_that_another_tool_has_reset_is_followed() {
    let t = consumed(0..3);
    t.topic.commit(&t.group(), 1);
    t.consume().counts(json!({"read": 2}));
}

#[test]
fn a_topic_that_was_made_again_stops_the_table_whether_it_runs_or_starts() {
    let t = consumed(0..3);
    let consumer = t.watched_consumer();
    eventually("it reads", || consumer.state(&t) == "working");
    consumer.signal(Signal::STOP);
    t.topic.made_again().send((0..10).map(|id| change(id, "a", T1)));
    consumer.signal(Signal::CONT);
    consumer.wait().exits(2).says(&["made again", "--from"]);
    t.try_consume(&[]).exits(2).says(&["made again", "--from"]);
    t.replay().counts(json!({"read": 10}));
    assert_eq!(t.rows(), Vec::from_iter((0..10).map(|id| row(id, "a"))));
}

#[test]
fn catching_up_ends_when_the_topic_is_deleted() {
    let t = consumed(0..1);
    let mut proxy = Proxy::before(&t.sandbox);
    proxy.strike("held", 0, Mishap::OVERLOADED);
    t.topic.send([change(1, "held", T1)]);
    let consumer = t.consumer().args(&["--until-caught-up"]).spawn();
    eventually("it is at work", || proxy.struck() > 0);
    t.topic.delete();
    consumer.wait().exits(2).says(&["has been deleted"]);
}

#[test]
fn from_needs_a_topic_that_is_known_to_reach_back_to_its_time() {
    let t = Table::new(ID_AND_V);
    t.topic.send([(1, -9000), (2, -8990), (3, -60)].map(|(id, age)| change(id, "x", T1).stamped(&from_now(age))));
    t.consume();
    t.topic.forget_before(2);
    // The consumer has seen that nothing was published between the second message and the third.
    t.try_consume(&["--from", &from_now(-3600)]).ok().counts(json!({"read": 1}));
    let early = from_now(-10_000);
    t.untouched_by(|| t.try_consume(&["--from", &early]).exits(2).says(&["retention has removed", "--allow-missing"]));
    t.try_consume(&["--from", &early, "--allow-missing"]).ok().counts(json!({"read": 1}));
}

#[test]
fn a_replay_from_before_a_forgotten_delete_is_refused() {
    let t = consumed(0..2);
    t.load("deletes.csv", format!("id,op,at\n1,D,{T2}\n"));
    t.replay();
    t.cql("ALTER TABLE t WITH gc_grace_seconds = 0");
    let again = ["--from", "2000-01-01T00:00:00Z"];
    t.untouched_by(|| t.try_consume(&again).exits(2).says(&["may have forgotten", "--allow-old"]));
    t.try_consume(&["--allow-old"]).ok().counts(json!({"read": 2}));
    // A date alone makes no new message old.
    t.stream(&[json!({"id": 7, "v": "x", "at": T1})]);
}

#[test]
fn a_commit_that_came_before_the_table_is_not_taken_for_its_own() {
    let t = Table::new(ID_AND_V);
    t.topic.send((0..3).map(|id| change(id, "x", T1)));
    t.topic.commit(&t.group(), 2);
    t.untouched_by(|| t.try_consume(&[]).exits(2).says(&["second cluster", "--from"]));
    t.replay().counts(json!({"read": 3}));
}

#[test]
fn a_replay_from_before_the_deletes_of_release_0_1_0_is_refused_once_they_may_be_forgotten() {
    let t = Table::new(ID_AND_V);
    t.as_of_release_0_1_0();
    t.topic.send([change(1, "swept", T1).stamped(T1)]);
    t.topic.commit(&t.group(), 1);
    t.untouched_by(|| t.try_consume(&["--from", T1]).exits(2).says(&["may have forgotten", "--allow-old"]));
}
