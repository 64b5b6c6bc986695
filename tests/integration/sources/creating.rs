//! With `creates-rows`, a row lives while any source has it.

use itertools::Itertools;

use super::*;

#[test]
fn the_order_of_delivery_makes_no_difference() {
    let s = Scored::new("creates-rows = true");
    // Each step says whether it is the main source's.
    let steps = |id, ends: bool| {
        let last = if ends { delete(id, T4) } else { score(id, 6, T2) };
        [(true, upsert(id, "a", T2)), (true, delete(id, T3)), (false, score(id, 5, T1)), (false, last)]
    };
    let orders = (0..4).permutations(4).cartesian_product([false, true]).zip(0..).collect_vec();
    for turn in 0..4 {
        let records = orders.iter().map(|((order, ends), id)| steps(*id, *ends)[order[turn]].clone());
        let (main, other): (Vec<_>, Vec<_>) = records.partition(|(is_main, _)| *is_main);
        s.t.stream(&main.into_iter().map(|(_, record)| record).collect_vec());
        s.stream(&other.into_iter().map(|(_, record)| record).collect_vec());
    }
    let kept = orders.iter().filter(|((_, ends), _)| !ends).map(|(_, id)| row(*id, Value::Null, 6));
    assert_same_rows(&s.t.rows(), &kept.collect_vec(), "at the end");
}

#[test]
fn the_main_source_neither_sweeps_nor_misses_the_rows_of_another() {
    let s = Scored::new("creates-rows = true");
    s.t.load("a.csv", format!("id,v,at\n1,a,{T1}\n2,,{T1}\n3,,{T1}\n4,,{T1}\n"));
    s.load(&format!("1,5,{T1}\n2,5,{T1}\n3,5,{T1}\n5,5,{T1}"), &[]).ok().counts(json!({"written": 4}));
    let night = format!("id,v,at\n2,,{T1}\n");
    s.t.verify(&night, &["--whole"]).exits(1).reports(json!({"equal": 1, "extra": 3}));
    s.t.load_whole(&night, T2, &[]).ok().counts(json!({"swept": 3}));
    s.t.verify(&night, &["--whole"]).ok();
    s.t.load_whole(&night, T3, &[]).ok().counts(json!({"swept": 0}));
    assert_eq!(s.t.rows(), [1, 2, 3, 5].map(|id| row(id, Value::Null, 5)));
    s.load("", &["--as-of", T4, "--sweep", "--max-deletes", "100%"]).ok().counts(json!({"swept": 4}));
    assert_eq!(s.t.rows(), [row(2, Value::Null, Value::Null)]);
}

#[test]
fn rows_from_before_the_source_go_too_and_what_their_tombstones_hide_is_told() {
    let t = Table::new("id int PRIMARY KEY, v text, score int");
    t.stream(&[upsert(1, "a", T1), upsert(2, "a", T1), upsert(3, Value::Null, T1)]);
    let s = Scored::added_to(t, "creates-rows = true");
    s.stream(&[score(1, 5, T1), score(3, 5, T1)]);
    s.t.stream(&[delete(1, T3), delete(2, T3)]);
    assert_eq!(s.t.rows(), [row(1, Value::Null, 5), row(3, Value::Null, 5)]);
    s.stream(&[delete(1, T2), delete(3, T2), score(2, 5, T2)]).counts(json!({"deleted": 2, "rejected": 1}));
    assert_eq!(s.t.rows(), [row(3, Value::Null, Value::Null)]);
    s.load(&format!("2,5,{T2}"), &[]).exits(1);
    s.load(&format!("2,5,{T2}"), &["--as-of", T4]).ok();
    assert_eq!(s.t.value("score", 2), 5);
}
