//! `batch-loader`: its inputs, summary, guards and staging.

use testkit::*;

fn csv_of(ids: impl IntoIterator<Item = i32>) -> String {
    let rows: String = ids.into_iter().map(|id| format!("{id},v{id},{T1}\n")).collect();
    format!("id,v,at\n{rows}")
}

fn stored_ids(t: &Table) -> Vec<i64> {
    t.rows().iter().map(|row| row["id"].as_i64().unwrap()).collect()
}

#[test]
fn the_summary_accounts_for_every_row() {
    let t = Table::new(ID_AND_V);
    let file = format!("id,v,op,at\n1,a,,{T1}\n1,b,,{T2}\n2,,D,{T1}\nx,c,,{T1}\n3,d,U,{T1}\n");
    let outcome = t.try_load("a.csv", file, &["--max-rejects", "1"]).ok().counts(json!({
        "format": 1, "read": 5, "written": 2, "deleted": 1, "superseded": 1, "rejected": 1,
        "skipped": 0, "repaired": 0, "conflict": 0, "swept": 0, "unchanged": 0, "stale": 0,
    }));
    assert!(outcome.json()["seconds"].is_number(), "{outcome}");
    assert_eq!(t.rows(), [json!({"id": 1, "v": "b"}), json!({"id": 3, "v": "d"})]);

    t.sandbox.file("b.csv", csv_of(10..17));
    let for_people = t.sandbox.program("batch-loader").args(&["--table", &t.name, "b.csv"]);
    for_people.run().ok().prints(&["7", "written"]);
}

#[test]
fn it_reads_files_folders_globs_and_standard_input() {
    let t = Table::new(ID_AND_V);
    t.sandbox.file("one.csv", csv_of([1]));
    t.sandbox.file("folder/a.csv", csv_of([2]));
    t.sandbox.file("folder/deeper/b.jsonl", json!({"id": 3, "v": "x", "at": T1}).to_string());
    t.sandbox.file("folder/_SUCCESS", "");
    t.sandbox.file("parts/day-1.csv", csv_of([4]));
    t.sandbox.file("parts/day-2.csv", csv_of([5]));
    t.sandbox.file("parts/other.csv", csv_of([99]));
    t.loader().args(&["one.csv", "folder", "parts/day-*.csv"]).run().ok().counts(json!({"read": 5}));

    t.configure("batch.format = 'csv'");
    t.loader().args(&["-"]).stdin(csv_of([6])).run().ok().counts(json!({"read": 1}));
    t.configure("batch.format = 'jsonl'");
    t.loader().args(&["-"]).stdin(json!({"id": 7, "v": "x", "at": T1}).to_string()).run().ok();
    assert_eq!(stored_ids(&t), [1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn a_dry_run_checks_and_counts_but_changes_nothing() {
    let t = Table::new(ID_AND_V);
    t.try_load("a.csv", csv_of(1..4), &["--dry-run"]).ok().counts(json!({"read": 3}));
    t.try_load("b.csv", format!("id,v,at\nx,a,{T1}\n"), &["--dry-run"]).exits(3);
    assert!(t.rows().is_empty());
    // It has not recorded a contract either.
    t.configure("precision = 's'");
    t.load("a.csv", csv_of(1..4));
}

#[test]
fn a_row_count_other_than_expected_writes_nothing() {
    let t = Table::new(ID_AND_V);
    for expected in ["16", "18"] {
        let refused = t.try_load("a.csv", csv_of(0..17), &["--expect-rows", expected]).exits(3);
        let summary = refused.says(&["--expect-rows", expected, "17"]).json();
        assert_eq!(summary["read"], 17);
    }
    assert!(t.rows().is_empty());
    t.try_load("a.csv", csv_of(0..17), &["--expect-rows", "17"]).ok();
    assert_eq!(t.rows().len(), 17);
}

#[test]
fn more_rejects_than_the_budget_write_nothing() {
    let t = Table::new(ID_AND_V);
    let two_bad_of_ten = format!("{}x,a,{T1}\ny,b,{T1}\n", csv_of(0..8));
    for budget in [&[][..], &["--max-rejects", "1"], &["--max-rejects", "19%"]] {
        t.try_load("a.csv", &two_bad_of_ten, budget).exits(3).says(&["--max-rejects"]).json();
    }
    assert!(t.rows().is_empty());
    for budget in ["2", "20%"] {
        let outcome = t.try_load("a.csv", &two_bad_of_ten, &["--max-rejects", budget]).ok();
        outcome.counts(json!({"read": 10, "skipped": 0, "rejected": 2}));
    }
    assert_eq!(t.rows().len(), 8);
}

#[test]
fn the_later_row_wins_a_tie_within_and_across_files() {
    let t = Table::new("id int PRIMARY KEY, a int, b int");
    t.sandbox.file("1.csv", format!("id,a,b,op,at\n1,1,9,,{T1}\n1,9,1,,{T1}\n2,1,9,,{T1}\n3,,,D,{T1}\n"));
    t.sandbox.file("2.csv", format!("id,a,b,at\n2,9,1,{T1}\n3,9,1,{T1}\n"));
    t.loader().args(&["1.csv", "2.csv"]).run().ok().counts(json!({"written": 3, "superseded": 3}));
    assert_eq!(t.rows(), [1, 2, 3].map(|id| json!({"id": id, "a": 9, "b": 1})));
}

#[test]
fn a_file_many_times_the_memory_loads_and_keeps_its_order() {
    const KEYS: usize = 10_000;
    let t = Table::new(ID_AND_V);
    // Each key comes three times, megabytes apart: the winner of the tie, whose text sorts lower,
    // lies between the loser and an older row.
    let text = |pass: &str, id: usize| format!("{pass}{id:0>200}");
    let mut file = String::from("id,v,at\n");
    for (pass, date) in [("y", T2), ("a", T2), ("z", T1)] {
        file.extend((0..KEYS).map(|id| format!("{id},{},{date}\n", text(pass, id))));
    }
    std::fs::create_dir(t.sandbox.folder().join("stage")).unwrap();
    let outcome = t.try_load("big.csv", file, &["--memory", "1MiB", "--stage-dir", "stage"]).ok();
    outcome.counts(json!({"written": KEYS, "superseded": 2 * KEYS}));
    let rows = t.rows();
    assert_eq!(rows.len(), KEYS);
    for (id, row) in rows.iter().enumerate() {
        assert_eq!(row["v"], text("a", id));
    }
    let left_behind = std::fs::read_dir(t.sandbox.folder().join("stage")).unwrap();
    assert_eq!(left_behind.count(), 0);
}

#[test]
fn one_partition_larger_than_the_memory_loads() {
    let t = Table::new("id int, n int, v text, PRIMARY KEY (id, n)");
    let rows: String = (0..10_000).map(|n| format!("1,{n},{n:0>300},{T1}\n")).collect();
    t.try_load("wide.csv", format!("id,n,v,at\n{rows}"), &["--memory", "1MiB"]).ok();
    let expected = (0..10_000).map(|n| json!({"n": n, "v": format!("{n:0>300}")}));
    assert!(t.select("n, v", "").into_iter().eq(expected));
}

#[test]
fn input_that_lacks_the_delete_mark_or_any_row_is_pointed_out() {
    let t = Table::new(ID_AND_V);
    t.load("a.csv", format!("id,v,opp,at\n1,,D,{T1}\n")).says(&["no field `op` was found for `delete-when`"]);
    t.load("b.csv", "").says(&["no rows", "--expect-rows"]);
}

#[test]
fn only_a_row_above_the_mutation_limit_is_rejected_and_before_any_write() {
    let t = Table::new(ID_AND_V);
    let row = |id: usize| format!("{id},{},{T1}\n", "v".repeat(if id == 50 { 17 << 20 } else { 20_000 }));
    t.sandbox.file("a.csv", format!("id,v,at\n{}", (0..=100).map(row).collect::<String>()));
    t.untouched_by(|| t.loader().args(&["a.csv"]).run()).exits(3).counts(json!({"rejected": 1}));
    let [reject] = &t.sandbox.take_rejects("rejects")[..] else { panic!("expected one reject") };
    assert_eq!((&reject["line"], &reject["cause"]), (&json!(52), &json!("size")));

    t.loader().args(&["a.csv", "--max-rejects", "1"]).run().ok().counts(json!({"written": 100, "rejected": 1}));
    assert!(stored_ids(&t).into_iter().eq((0..=100).filter(|id| *id != 50)));
}
