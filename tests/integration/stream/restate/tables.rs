//! Tables with several topics, static columns, followers and other sources.

use super::*;

#[test]
fn every_topic_of_a_list_is_restated_or_none() {
    let t = Table::under("timestamp", PAIR);
    let other = t.sandbox.topic("other");
    other.create(1);
    let list = |topics: &[&String]| t.configure(&format!("stream.topic = {topics:?}"));
    list(&[&t.topic.name, &other.name]);
    other.send([pair(1, 1, T1), pair(2, 9, T1), keyed(json!({"id": 3, "a": 1, "at": T1}))]);
    deploy(&t, SWAPPED, [pair(1, 9, T1), pair(2, 2, T2)], MENDED);
    assert_needs_export(&t, LONG_AGO, "offset 2 of partition 0");
    t.untouched_by(|| t.consume());

    other.send([pair(3, 3, T2)]);
    list(&[&t.topic.name]);
    assert_needs_export(&t, LONG_AGO, "which these settings do not list");
    list(&[&t.topic.name, &other.name]);
    restate(&t, LONG_AGO).ok().counts(json!({"read": 6}));
    assert_eq!(t.rows(), [right(1, 1), right(2, 2), right(3, 3)]);
}

#[test]
fn static_columns_are_restated_and_a_wrong_one_that_would_stay_is_refused() {
    let columns = "id int, c int, a int STATIC, b int STATIC, PRIMARY KEY (id, c)";
    let t = Table::create(&Sandbox::new(), "t", columns, 2);
    let change = |c: i32, a: i32| keyed(json!({"id": 1, "c": c, "a": a, "b": a + 100, "at": T1})).partition(1);
    deploy(&t, SWAPPED, [change(1, 9), change(2, 5), change(3, 5)], "stream.columns = {}\nwhere = 'c = 1'");
    // The deletes would leave the static columns alone.
    assert_needs_export(&t, LONG_AGO, "offset 2 of partition 1 has changed or deleted `a`");

    t.configure("where = {}");
    restate(&t, LONG_AGO).ok();
    assert_eq!(t.select("DISTINCT id, a, b", ""), [right(1, 5)]);
}

#[test]
fn a_follower_loses_its_wrong_rows() {
    for strategy in ["timestamp", "lwt"] {
        let t = Table::under(strategy, PAIR);
        t.cql("CREATE TABLE by_a (a int, id int, b int, PRIMARY KEY (a, id))");
        t.sandbox.configure(&format!("[tables.'{}.by_a']\nfollows = '{}'", t.sandbox.keyspace, t.name));
        deploy(&t, SWAPPED, [pair(1, 2, T1), pair(1, 1, T1)], MENDED);
        restate(&t, LONG_AGO).ok();
        assert_eq!(t.sandbox.cassandra.query_json("SELECT JSON id, a, b FROM by_a"), [right(1, 1)], "{strategy}");
    }
}

#[test]
fn another_source_is_restated_alone_and_keeps_its_columns_when_the_main_one_is() {
    let t = Table::new("id int PRIMARY KEY, a int, b int, score int");
    let scores = t.sandbox.topic("scores");
    scores.create(1);
    t.configure(&format!(
        "[sources.scores]\nowns = ['score']\nmodified.field = 'at'\ncolumns.score = 'rank'\nstream.topic = '{}'",
        scores.name
    ));
    deploy(&t, SWAPPED, [pair(1, 1, T1)], MENDED);
    scores.send([keyed(json!({"id": 1, "score": 5, "rank": 9, "at": T1}))]);
    restate(&t, LONG_AGO).ok();
    assert_eq!(t.row(1), json!({"id": 1, "a": 1, "b": 101, "score": 9}));

    t.configure("sources.scores.columns = {}");
    t.try_consume(&["--source", "scores", "--from", LONG_AGO, "--restate"]).ok().counts(json!({"read": 1}));
    assert_eq!(t.value("score", 1), 5);

    // A wrong delete has taken the score with it.
    let time = next_moment();
    deploy(&t, "where = 'a = 1'", [pair(1, 2, T2)], "where = {}");
    assert_needs_export(&t, &time, "has changed or deleted `score`");
}
