//! `--import`: exit code 0 means that the table is right, whatever the command says.

use super::*;

#[test]
fn a_command_that_fails_or_lies_is_caught_and_the_same_load_then_works() {
    let t = Table::new(ID_AND_V);
    let file = file_of(0..100, "a", T1);
    for command in ["exit 7", "no-such-program"] {
        t.untouched_by(|| write(&t, &file, &["--as-of", NIGHT, "--import", command])).exits(4).says(&["not imported"]);
    }
    // The rows of a snapshot that do not show must not be taken for hidden ones. One is sent by CQL, to tell.
    write(&t, &file, &["--as-of", NIGHT, "--import", "true"]).exits(4).says(&["not imported"]);
    let summary = import(&t, &file, &["--as-of", NIGHT]).ok().counts(json!({"written": 99, "unchanged": 1})).json();
    let sstables = &summary["sstables"];
    assert_eq!((&sstables["imported"], sstables.get("import_by")), (&json!(true), Some(&Value::Null)), "{summary}");
    assert_eq!((t.count_of("a"), t.writes()), (100, 1));
    assert_eq!(names(&t), [""; 0]);

    // Now the rows are there without an import, and only their write times tell.
    write(&t, &file_of(0..100, "a", T3), &["--import", "true"]).exits(4).says(&["not imported"]);
}

#[test]
fn the_command_runs_once_for_each_table_and_its_output_stays_out_of_the_summary() {
    let t = Table::new(ID_AND_V);
    let other = Table::create(&t.sandbox, "\"Other\"", ID_AND_V, 1);
    let log = r#"echo "$LASTWORD_KEYSPACE $LASTWORD_TABLE $LASTWORD_SSTABLES" | tee -a calls"#;
    let args = ["--table", &other.name, "--import", &format!("{log} && {}", import_command())];
    let summary = write(&t, &file_of(1..=3, "a", T1), &args).ok().json();

    let calls = std::fs::read_to_string(t.sandbox.folder().join("calls")).unwrap();
    let call = |t: &Table| format!("{} {} {}", t.sandbox.keyspace, bare_name(t), folder(t).display());
    assert_eq!(calls.lines().sorted().collect_vec(), [call(&other), call(&t)]);
    for (index, t) in [&t, &other].into_iter().enumerate() {
        assert_eq!(summary["tables"][index]["sstables"]["imported"], true, "{summary}");
        assert_eq!(t.ids(), [1, 2, 3]);
    }
}

#[test]
fn another_clients_cell_or_delete_is_a_conflict_until_a_snapshot_restates_it() {
    let t = Table::new(ID_AND_V);
    t.configure("stream = {}");
    t.init();
    t.put(json!({"id": 1, "v": "theirs"}), micros(T2) + 123);
    t.delete(2, micros(T2) + 123);
    let file = file_of(1..=4, "ours", T1);
    import(&t, &file, &[]).exits(1).counts(json!({"conflict": 2, "written": 2})).says(&["another client"]);
    assert_eq!(t.count_of("ours"), 2);
    let restated = import(&t, &file, &["--as-of", NIGHT, "--restate", "--verify"]).ok();
    assert_eq!(restated.counts(json!({"repaired": 2, "unchanged": 2})).json()["verify"]["equal"], 4);
    assert_eq!(t.count_of("ours"), 4);
}

#[test]
fn an_import_during_a_live_stream_leaves_newer_changes_and_deletes_in_place() {
    const ROWS: i32 = 2_000;
    let t = Table::new(ID_AND_V);
    let consumer = t.consumer().spawn();
    // Of every four rows, the stream changes one after the file's date, deletes one, and changes one before it.
    let send = |ids: std::ops::Range<i32>| {
        let change = |id: i32| match id % 4 {
            0 => Some(json!({"id": id, "v": "newer", "at": T3})),
            1 => Some(json!({"id": id, "op": "D", "at": T3})),
            2 => Some(json!({"id": id, "v": "older", "at": T1})),
            _ => None,
        };
        t.topic.send(ids.filter_map(change).map(|record| Message::json(&record)));
    };
    let await_changes_below = |end: i32| {
        eventually("the changes show", || t.count_of("newer") == end as usize / 4);
    };
    send(0..400);
    await_changes_below(400);

    // The next changes come when the files are written and not yet imported, and the last ones during the import.
    let hold = t.sandbox.file("hold", "");
    let command = format!("touch written; while [ -e hold ]; do sleep 0.1; done; {}", import_command());
    t.sandbox.file("a.csv", file_of(0..ROWS, "file", T2));
    let mut loader = t.loader().args(&["a.csv", "--sstables", "out", "--import", &command]).spawn();
    eventually("the files are written", || t.sandbox.folder().join("written").exists() || !loader.is_running());
    send(400..1_200);
    await_changes_below(1_200);
    std::fs::remove_file(hold).unwrap();
    for start in (1_200..ROWS).step_by(40) {
        send(start..start + 40);
        await_changes_below(start + 40);
    }
    loader.wait().ok().counts(json!({"read": ROWS, "conflict": 0}));
    eventually("the consumer has caught up", || t.committed() == [t.topic.end(0)]);
    consumer.terminate().ok();

    let row = |id: i32| json!({"id": id, "v": if id % 4 == 0 { "newer" } else { "file" }});
    assert_same_rows(&t.rows(), &(0..ROWS).filter(|id| id % 4 != 1).map(row).collect_vec(), "after the import");
}

#[test]
fn a_command_that_lies_is_caught_when_every_row_is_large() {
    let t = Table::new(ID_AND_V);
    write(&t, &file_of(0..5, &"x".repeat(5_000), T1), &["--import", "true"]).exits(4).says(&["not imported"]);
}
