//! An undated snapshot leaves its unchanged rows unwritten, and they still count as dated at its cut.

use itertools::Itertools;
use rand::prelude::*;

use super::{A_AND_B, table};
use testkit::*;

const T4: &str = "2024-03-04T10:00:00Z";
const T5: &str = "2024-03-05T10:00:00Z";

/// The source on the first and the third day.
const USUAL: &str = "id,a,b\n1,1,1\n2,2,\n3,3,3\n";
/// On the second day, a value is different, a null has a value, and one key has given way to another.
const BETWEEN: &str = "id,a,b\n1,9,1\n2,2,9\n4,4,4\n";

fn undated() -> Table {
    let t = table(A_AND_B);
    t.configure("modified = {}\nstream = {}");
    t
}

/// The third day's export has confirmed every row.
fn confirmed() -> Table {
    let t = undated();
    t.load_whole(USUAL, T1, &[]).ok().counts(json!({"written": 3}));
    t.untouched_by(|| t.load_whole(USUAL, T3, &[]).ok().counts(json!({"unchanged": 3, "mended": 0})));
    t
}

#[track_caller]
fn assert_usual(t: &Table) {
    let usual =
        [json!({"id": 1, "a": 1, "b": 1}), json!({"id": 2, "a": 2, "b": null}), json!({"id": 3, "a": 3, "b": 3})];
    assert_eq!(t.select("id, a, b", "").into_iter().sorted_by_key(|row| row["id"].as_i64()).collect_vec(), usual);
}

#[test]
fn only_changed_rows_are_written() {
    let t = confirmed();
    let expected = json!({"unchanged": 2, "written": 1, "mended": 1});
    t.load_whole("id,a,b\n1,1,1\n2,2,\n3,3,4\n", T4, &["--dry-run"]).ok().counts(expected.clone());
    t.load_whole("id,a,b\n1,1,1\n2,2,\n3,3,4\n", T4, &[]).ok().counts(expected);
    t.assert_cell(1, "a", 1, micros(T1) - 1);
    t.assert_cell(3, "b", 4, micros(T4) - 1);
    t.verifier("whole.csv", T4).args(&["--whole"]).run().ok();
    t.load_whole("id,a,b\n1,1,1\n2,2,\n3,3,4\n", T5, &["--restate"]).ok().counts(json!({"written": 3, "mended": 0}));
}

#[test]
fn a_late_export_loses_to_confirmed_rows() {
    let t = confirmed();
    t.untouched_by(|| {
        t.load_whole(BETWEEN, T2, &[]).exits(1).counts(json!({"stale": 2, "conflict": 1, "swept": 0}));
        let changes = "id,a,b,op\n1,,,D\n2,7,7,\n";
        t.try_load("changes.csv", changes, &["--as-of", T2]).ok().counts(json!({"stale": 2}));
        // Another export of the same moment may not differ.
        t.load_whole(USUAL, T3, &[]).ok().counts(json!({"unchanged": 3}));
        t.load_whole(&USUAL.replace("2,2,", "2,2,5"), T3, &[]).exits(1).counts(json!({"conflict": 1}));
        t.load_whole("id,a,b\n1,1,1\n2,2,\n", T3, &[]).exits(1).counts(json!({"swept": 0}));
    });
    t.sandbox.file("late.csv", "id,a,b\n1,9,1\n2,2,9\n");
    t.verifier("late.csv", T2).args(&["--whole", "--json"]).run().ok().reports(json!({"newer": 3}));
    assert_usual(&t);
}

#[test]
fn once_older_rows_are_let_in_a_late_export_is_a_conflict() {
    let t = confirmed();
    t.load_whole(BETWEEN, T2, &["--allow-old"]).ok().counts(json!({"stale": 2, "written": 1, "swept": 0}));
    let later = "2024-03-02T20:00:00Z";
    t.try_load("a.csv", "id,a,b\n4,5,5\n", &["--as-of", later]).exits(1).says(&["unchanged rows unwritten"]);
    t.load_whole(USUAL, T4, &[]).ok().counts(json!({"unchanged": 3, "swept": 1}));
    assert_usual(&t);
}

#[test]
fn a_stream_that_is_added_later_cannot_undo_confirmed_rows() {
    let t = confirmed();
    t.configure(&format!("stream = {{ topic = '{}', modified.field = 'at' }}", t.topic.name));
    let older = [json!({"id": 1, "a": 9, "at": T2}), json!({"id": 3, "op": "D", "at": T2})];
    t.stream(&[older[0].clone(), json!({"id": 2, "b": 5, "at": T4}), older[1].clone()]).counts(json!({"stale": 2}));
    assert_eq!(t.value("b", 2), 5);
    t.load_whole(USUAL, T5, &[]).ok().counts(json!({"written": 3, "mended": 1}));
    assert_usual(&t);
}

#[test]
fn a_new_column_is_filled_by_an_export_of_the_same_moment_and_by_no_older_one() {
    let t = confirmed();
    t.cql("ALTER TABLE t ADD c int");
    let wider = "id,a,b,c\n1,1,1,7\n2,2,,7\n3,3,3,7\n";
    t.untouched_by(|| t.load_whole(wider, T2, &[]).exits(1).counts(json!({"conflict": 3})));
    t.load_whole(wider, T3, &[]).ok().counts(json!({"repaired": 3}));
    t.assert_cell(2, "c", 7, micros(T3) - 1);
    assert_usual(&t);
}

#[test]
fn once_the_files_have_dates_a_snapshot_fills_a_confirmed_null() {
    let t = confirmed();
    t.configure("modified = { field = 'at' }");
    t.sandbox.lastword(&["init", &t.name, "--replace"]).ok();
    let dated = format!("id,a,b,at\n1,1,1,{T2}\n2,2,5,{T2}\n3,3,3,{T2}\n");
    t.load_whole(&dated, T4, &[]).ok().counts(json!({"unchanged": 2, "repaired": 1}));
    t.assert_cell(2, "b", 5, micros(T4) - 1);
}

#[test]
fn an_export_dates_confirmed_rows_by_their_cut() {
    let t = confirmed();
    t.configure("modified = { field = 'at' }");
    let lines = t.sandbox.lastword(&["export", &t.name]).ok().stdout;
    let date_of = |line: &str| micros(line.parse::<Value>().unwrap()["at"].as_str().unwrap());
    assert_eq!(lines.lines().map(date_of).collect_vec(), [micros(T3) - 1_000; 3]);
}

#[test]
fn an_older_reject_is_stale() {
    let t = undated();
    t.load_whole(USUAL, T1, &[]).ok();
    t.try_load("bad.csv", "id,a,b\n1,x,1\n", &["--as-of", T2, "--max-rejects", "1"]).ok();
    t.load_whole(USUAL, T3, &[]).ok().counts(json!({"unchanged": 3}));
    t.configure("columns.a = { on-invalid = 'null' }");
    t.sandbox.lastword(&["rejects", "replay", &t.name, "--json"]).ok().counts(json!({"stale": 1}));
    assert_usual(&t);
}

#[test]
fn rows_are_written_where_one_mark_would_not_be_true_of_all() {
    let t = undated();
    t.load_whole(USUAL, T1, &[]).ok();
    t.try_load("some.csv", USUAL, &["--as-of", T2]).ok().counts(json!({"written": 3}));
    t.load_whole(&USUAL.replace("3,3,3", "3,x,3"), T3, &["--max-rejects", "1"]).ok().counts(json!({"written": 2}));

    // The conflict shows only in the comparison, so the unchanged rows are written afterwards.
    t.try_load("one.csv", "id,a,b\n3,8,8\n", &["--as-of", T4]).ok();
    t.load_whole(USUAL, T4, &[]).exits(1).counts(json!({"unchanged": 2, "conflict": 1}));
    t.assert_cell(1, "a", 1, micros(T4) - 1);
}

#[test]
fn a_row_that_an_earlier_setting_lets_expire_is_written() {
    let t = undated();
    t.cql("ALTER TABLE t WITH default_time_to_live = 5000");
    t.load_whole(USUAL, T1, &[]).ok();
    t.load_whole(USUAL, T2, &[]).ok().counts(json!({"written": 3}));
    t.cql("ALTER TABLE t WITH default_time_to_live = 0");
    t.load_whole(USUAL, T3, &[]).ok().counts(json!({"written": 3}));
    assert_eq!(t.value("TTL(a)", 1), Value::Null);
    t.load_whole(USUAL, T4, &[]).ok().counts(json!({"unchanged": 3}));
}

#[test]
fn nothing_is_confirmed_while_a_killed_load_may_still_write() {
    let t = undated();
    let file = |b: i32| (0..200).fold("id,a,b\n".to_owned(), |file, id| file + &format!("{id},1,{b}\n"));
    t.load_whole(&file(1), T1, &[]).ok();
    t.sandbox.file("slow.csv", file(2));
    let before = t.writes();
    let slow = t.loader().args(&["slow.csv", "--as-of", T2, "--rate", "5"]).spawn();
    eventually("the older load writes", || t.writes() > before);
    slow.kill();
    t.load_whole(&file(1), T3, &[]).ok().counts(json!({"written": 200}));
    t.untouched_by(|| t.load_whole(&file(1), T4, &[]).ok().counts(json!({"unchanged": 200})));
}

/// Each export is the whole source of its day, so the table must always show the latest that has been loaded.
#[test]
fn exports_in_any_order_and_in_shards_leave_the_latest() {
    for_each_seed(&[1], |rng| {
        let t = undated();
        let mut export = || {
            let rows = (0..40).map(|id| (id, rng.random_bool(0.9), rng.random_bool(0.8))).collect_vec();
            let row = |(id, _, b): (i32, bool, bool)| json!({"id": id, "a": 1, "b": b.then_some(1)});
            rows.into_iter().filter(|(_, exists, _)| *exists).map(row).collect_vec()
        };
        let exports = [(); 6].map(|()| export());
        let mut days = (1..exports.len()).collect_vec();
        days.shuffle(rng);
        let mut latest = 0;
        for day in [0].into_iter().chain(days) {
            let (time, content) = (format!("2024-03-1{day}T02:00:00Z"), exports[day].iter().join("\n"));
            for shard in if rng.random_bool(0.5) { vec!["0/1"] } else { vec!["0/2", "1/2"] } {
                let args = ["--as-of", &time, "--sweep", "--max-deletes", "100%", "--shard", shard];
                let load = t.try_load("day.jsonl", &content, &args);
                // A late export may have keys that a later one lacks.
                assert!(load.code == Some(0) || (day < latest && load.code == Some(1)), "{load}");
            }
            latest = latest.max(day);
            assert_same_rows(&t.rows(), &exports[latest], &format!("after day {day}"));
        }
    });
}
