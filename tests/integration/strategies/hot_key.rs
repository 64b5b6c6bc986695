//! One key that changes many times, under the strategies whose writes must keep their order.

use itertools::Itertools;

use super::at;
use testkit::*;

const ORDERED: [&str; 3] = ["lwt", "pause", "eventual"];

/// The date of a key's change of this number.
fn date(number: i64) -> String {
    iso(micros(&at("01:00")) + number * 1_000)
}

#[test]
fn its_changes_take_few_writes_and_each_is_counted() {
    for strategy in ORDERED {
        let t = Table::under(strategy, "v int");
        let change = |number: i64| match number % 100 {
            50 => json!({"id": 1, "op": "D", "at": date(number)}),
            _ => json!({"id": 1, "v": number, "at": date(number)}),
        };
        t.stream(&(0..3_000).map(change).collect_vec()).counts(json!({"written": 2_970, "deleted": 30}));
        assert_eq!(t.seen(), [json!({"id": 1, "v": 2_999})], "{strategy}");
        assert!(t.writes() < 1_500, "{strategy}: {} writes", t.writes());
    }
}

#[test]
fn partial_changes_add_up_and_a_delete_clears_what_came_before() {
    let t = Table::under("eventual", "a int, b int, c int, note text");
    t.configure("columns.note = false");
    t.init();
    t.cql("UPDATE t SET note = 'of another client' WHERE id = 1");
    let changes = [json!({"c": 1}), json!({"op": "D"}), json!({"a": 1}), json!({"b": 2}), json!({"a": 3})];
    let records = (0..).zip(changes).map(|(number, mut record)| {
        (record["id"], record["at"]) = (json!(1), json!(date(number)));
        record
    });
    t.stream(&records.collect_vec()).counts(json!({"written": 4, "deleted": 1}));
    assert_eq!(t.row(1), json!({"id": 1, "a": 3, "b": 2, "c": null, "note": null}));
}

#[test]
fn a_change_that_cassandra_refuses_hides_no_other() {
    for strategy in ORDERED {
        let t = Table::under(strategy, "v text");
        t.cql("CREATE INDEX by_v ON t (v)");
        let long = "v".repeat(70_000);
        let values = ["a", "b", &long, "c", "d", &long];
        let records = (0..).zip(values).map(|(number, v)| json!({"id": 1, "v": v, "at": date(number)}));
        t.topic.send(records.map(|record| Message::json(&record)));
        t.consume().counts(json!({"written": 4, "rejected": 2}));
        assert_eq!(t.seen(), [json!({"id": 1, "v": "d"})], "{strategy}");
    }
}
