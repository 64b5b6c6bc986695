//! A delete takes the columns that only other clients write, even when it arrives after their writes.

use super::*;

fn shared(strategy: &str) -> Table {
    let t = Table::under(strategy, "v text, score int, tags set<text>");
    t.configure("columns = { score = false, tags = false }");
    t
}

fn set(id: i32, v: impl Into<Value>, at: &str) -> Value {
    json!({"id": id, "v": v.into(), "at": at})
}

fn delete(id: i32, at: &str) -> Value {
    json!({"id": id, "op": "D", "at": at})
}

fn score(t: &Table, id: i32) {
    t.cql(&format!("UPDATE t SET score = 7, tags = tags + {{'theirs'}} WHERE id = {id}"));
}

#[test]
fn a_late_delete_leaves_no_ghost_and_lets_the_key_return() {
    let t = shared("timestamp");
    for (id, via) in [(1, Via::JsonLines), (2, Via::Stream)] {
        t.deliver(via, &[set(id, "Ada", T1)]);
        score(&t, id);
        t.deliver(via, &[delete(id, T2)]);
        assert_eq!((t.get(&[&format!("id={id}")]), t.row(id)), (Value::Null, Value::Null), "{via:?}");
        t.deliver(via, &[set(id, "Ben", T3)]);
        assert_eq!(t.row(id), json!({"id": id, "v": "Ben", "score": null, "tags": null}), "{via:?}");
    }
}

#[test]
fn a_sweep_leaves_no_ghost() {
    let t = shared("timestamp");
    t.load("a.csv", file_of(1..=2, "x", T1));
    let time = from_now(-60);
    score(&t, 2);
    t.try_load("b.csv", file_of([1], "x", T1), &[&["--as-of", &time], SWEEP_ANY].concat()).ok();
    assert_eq!(t.ids(), [1]);
}

#[test]
fn a_delete_that_loses_takes_nothing_that_was_written_after_its_date() {
    for strategy in ["timestamp", "lwt"] {
        let t = shared(strategy);
        t.stream(&[set(1, "Ben", T3), set(2, Value::Null, T3)]);
        (1..=2).for_each(|id| score(&t, id));
        t.stream(&[delete(1, T2), delete(2, T2)]);
        assert_eq!([t.value("score", 1), t.value("score", 2)], [7; 2], "{strategy}");
    }
}

#[test]
fn under_lwt_the_next_owner_of_a_key_inherits_nothing() {
    let t = shared("lwt");
    t.deliver(Via::JsonLines, &[1, 2, 3].map(|id| set(id, "Ada", T1)));
    (1..=3).for_each(|id| score(&t, id));
    let (deleted, reused) = (from_now(2), from_now(3));
    // In turn, in one file, and in the wrong order.
    t.stream(&[delete(1, &deleted), set(1, "Ben", &reused)]);
    t.deliver(Via::JsonLines, &[delete(2, &deleted), set(2, "Ben", &reused), set(3, "Ben", &reused)]);
    t.stream(&[delete(3, &deleted)]);
    assert_eq!(t.seen(), [1, 2, 3].map(|id| json!({"id": id, "v": "Ben", "score": null, "tags": null})));
}
