//! A column that was dropped and added again hides every value that is dated before the drop.

use super::*;

fn readded(strategy: &str) -> Table {
    let t = Table::under(strategy, "v text, phone text");
    t.cql("ALTER TABLE t DROP phone");
    t.cql("ALTER TABLE t ADD phone text");
    t
}

#[test]
fn a_hidden_row_is_a_conflict_until_a_snapshot_restates_it() {
    for strategy in ["timestamp", "split-row"] {
        let t = readded(strategy);
        t.sandbox.lastword(&["check"]).ok().prints(&["`phone` was dropped"]);
        let file = format!("id,v,phone,at\n1,x,555,{T1}\n2,x,,{T1}\n3,x,555,{}\n", from_now(2));
        let load = t.try_load("a.csv", &file, &[]).exits(1).says(&["`phone` was dropped", "--restate"]);
        load.counts(json!({"conflict": 1, "written": 2}));
        t.try_load("a.csv", &file, &["--as-of", &from_now(1), "--restate"]).ok();
        assert_eq!(t.get(&["id=1"])["phone"], "555", "{strategy}");
    }
}

#[test]
fn a_hidden_message_is_a_dead_letter() {
    let t = readded("timestamp");
    let reasons = t.rejections(Via::Stream, &[json!({"id": 1, "v": "x", "phone": "555", "at": T1})]);
    assert!(reasons[0].contains("`phone` was dropped"), "{reasons:?}");
    t.stream(&[json!({"id": 1, "v": "x", "phone": "555", "at": from_now(1)})]);
    assert_eq!(t.value("phone", 1), "555");
}

#[test]
fn nothing_is_hidden_where_write_times_are_not_dates() {
    let t = readded("lwt");
    t.load("a.csv", format!("id,v,phone,at\n1,x,555,{T1}\n")).counts(json!({"written": 1}));
    assert_eq!(t.value("phone", 1), "555");
}

#[test]
fn a_running_consumer_notices() {
    let t = table(ID_AND_V);
    let consumer = t.watched_consumer();
    eventually("it is at work", || consumer.state(&t) == "working");
    t.cql("ALTER TABLE t DROP v");
    t.cql("ALTER TABLE t ADD v text");
    consumer.wait().exits(2).says(&["`v` dropped and added again"]);
}
