//! `--sweep`, the file of swept keys, and `--dry-run`.

use itertools::Itertools;

use super::*;

#[test]
fn a_key_that_the_file_lacks_is_swept_only_on_request_and_only_below_the_cut() {
    let t = table(ID_AND_V);
    t.init();
    for (id, version) in [(1, micros(T1)), (2, micros(T1)), (3, cut() - 1), (4, cut()), (5, cut() + 1)] {
        t.put(json!({"id": id, "v": "x"}), version);
    }
    let file = file_of([1], "x", T1);
    t.untouched_by(|| t.snapshot(&file, &[]).ok().counts(json!({"swept": 0, "swept_file": null})));
    let sweep = t.snapshot(&file, SWEEP_ANY).exits(1).says(&["conflicts: 1"]);
    sweep.counts(json!({"read": 1, "unchanged": 1, "swept": 2, "mended": 2}));
    assert_eq!(t.ids(), [1, 4, 5]);
    t.assert_deleted_at(2, cut() - 1);
    t.assert_deleted_at(3, cut() - 1);
}

#[test]
fn a_row_of_nulls_is_swept_unless_it_is_newer() {
    let t = table(ID_AND_V);
    t.init();
    t.put(json!({"id": 1, "v": null}), micros(T1));
    t.put(json!({"id": 2, "v": null}), micros(T3));
    t.snapshot(file_of([3], "x", T1), SWEEP_ANY).ok();
    assert_eq!(t.ids(), [2, 3]);
}

#[test]
fn a_swept_row_stays_gone_until_it_changes_again() {
    let t = table(ID_AND_V);
    t.stream(&[1, 2].map(|id| json!({"id": id, "v": "old", "at": T1})));
    t.snapshot(file_of([1], "old", T1), SWEEP_ANY).ok().counts(json!({"swept": 1}));
    t.replay();
    t.try_load("older.csv", file_of([1, 2], "old", T1), &["--as-of", T2]).exits(1).counts(json!({"conflict": 1}));
    assert_eq!(t.ids(), [1]);
    t.stream(&[json!({"id": 2, "v": "again", "at": NIGHT})]);
    assert_eq!(t.value("v", 2), "again");
}

#[test]
fn the_whole_file_undoes_the_sweep_of_a_short_one_with_the_same_time() {
    let t = table(ID_AND_V);
    t.load("first.csv", file_of(1..=3, "x", T1));
    t.snapshot(file_of([1], "x", T1), SWEEP_ANY).ok().counts(json!({"swept": 2}));
    t.snapshot(file_of(1..=3, "x", T1), SWEEP_ANY).ok().counts(json!({"unchanged": 1, "repaired": 2}));
    t.assert_cell(3, "v", "x", cut());
}

#[test]
fn swept_rows_are_kept_in_a_file() {
    let t = table(ID_AND_V);
    t.init();
    t.put(json!({"id": 1, "v": "first"}), micros(T1) + 1);
    t.put(json!({"id": 2, "v": "second"}), micros(T2));
    t.put(json!({"id": 3, "v": "newer"}), micros(T3));
    let summary = t.snapshot(file_of([4], "x", T1), &[SWEEP_ANY, &["--rejects", "aside"]].concat()).ok().json();
    let path = summary["swept_file"].as_str().expect("a path");
    assert!(path.contains("aside/") && path.ends_with(".swept.jsonl"), "{path}");
    let lines = t.sandbox.read_lines(path).into_iter().sorted_by_key(|line| line["key"]["id"].as_i64());
    let saved = lines
        .map(|line| json!([line["format"], line["table"], line["key"], line["row"], line["written"], line["version"]]));
    let expected = [(1, "first", micros(T1) + 1), (2, "second", micros(T2))]
        .map(|(id, v, written)| json!([2, t.name, {"id": id}, {"id": id, "v": v}, {"v": written}, cut() - 1]));
    assert_eq!(saved.collect_vec(), expected);
}

#[test]
fn nothing_is_swept_if_the_rows_cannot_be_kept() {
    let t = table(ID_AND_V);
    t.init();
    t.put(json!({"id": 1, "v": "x"}), micros(T1));
    t.sandbox.file("taken", "a file, where a folder should be");
    let args = [SWEEP_ANY, &["--rejects", "taken"]].concat();
    let outcome = t.snapshot(file_of([2], "x", T1), &args).says(&["taken"]);
    assert!(matches!(outcome.code, Some(2 | 4)), "{outcome}");
    t.assert_cell(1, "v", "x", micros(T1));
}

#[test]
fn a_dry_run_foretells_each_outcome_with_its_keys_and_columns() {
    let t = table(A_AND_B);
    t.init();
    t.put(json!({"id": 1, "a": 1, "b": 2}), micros(T2));
    t.put(json!({"id": 2, "a": 9, "b": 2}), micros(T1));
    t.put(json!({"id": 3, "a": 1, "b": 9}), micros(T3));
    t.put(json!({"id": 4, "a": 9, "b": 9}), micros(T2) + 1);
    for id in 10..17 {
        t.put(json!({"id": id, "a": 1}), micros(T1));
    }
    let file = format!("id,a,b,at\n{}", rows_of(1..=4, "1,2", T2));
    let counts = json!({"unchanged": 1, "written": 1, "stale": 1, "repaired": 1, "swept": 7});

    let dry = [SWEEP_ANY, &["--dry-run"]].concat();
    let samples = &t.untouched_by(|| t.snapshot(&file, &dry)).ok().counts(counts.clone()).json()["samples"];
    assert_eq!(samples["written"], json!([{"key": {"id": 2}, "columns": ["a"]}]));
    assert_eq!(samples["stale"], json!([{"key": {"id": 3}, "columns": ["b"]}]));
    assert_eq!(samples["repaired"], json!([{"key": {"id": 4}, "columns": ["a", "b"]}]));
    let swept = samples["swept"].as_array().unwrap().iter().map(|sample| sample["key"]["id"].as_i64().unwrap());
    assert_eq!(swept.filter(|id| (10..17).contains(id)).unique().count(), 5, "{samples}");

    let for_people = t.sandbox.program("batch-loader").args(&["--table", &t.name, "night.csv", "--as-of", NIGHT]);
    t.untouched_by(|| for_people.args(&dry).run()).ok().prints(&[
        "repaired",
        "swept",
        "id",
        "a, b",
        "dry run",
        "would be swept",
        ".dry-run.jsonl",
    ]);
    t.snapshot(&file, SWEEP_ANY).ok().counts(counts);
}

#[test]
fn a_dry_run_meets_the_guards_and_cannot_see_a_delete() {
    let t = table(ID_AND_V);
    t.init();
    t.put(json!({"id": 1, "v": "x"}), micros(T1));
    t.delete(2, micros(T3));
    let file = file_of([2], "x", T1);
    t.untouched_by(|| {
        t.snapshot(&file, &["--dry-run"]).ok().counts(json!({"written": 1}));
        t.snapshot(&file, &["--dry-run", "--sweep"]).exits(3).says(&["--max-deletes"]);
    });
}

#[test]
fn a_row_of_unknown_version_is_listed_before_it_is_known_to_go() {
    let t = table("id int PRIMARY KEY");
    t.init();
    [(1, T1), (2, T3)].into_iter().for_each(|(id, date)| t.put(json!({"id": id}), micros(date)));
    let summary = t.snapshot("id,at\n", SWEEP_ANY).ok().counts(json!({"swept": 1})).json();
    let lines = t.sandbox.read_lines(summary["swept_file"].as_str().unwrap());
    assert_eq!((t.ids(), lines.len()), (vec![2], 2));
    assert!(lines.iter().all(|line| line["may_be_newer"] == true));
}
