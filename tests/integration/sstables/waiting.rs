//! Between the writing of the files and their import, nothing may be decided without their rows.

use super::*;

const NEXT_NIGHT: &[&str] = &["--as-of", "2024-03-04T02:00:00Z", "--sweep", "--max-deletes", "100%"];

#[test]
fn other_loads_and_changes_of_the_contract_wait_and_the_import_is_noticed() {
    let t = Table::new(ID_AND_V);
    let (tonight, tomorrow) = (file_of(1..=3, "a", T1), file_of(1..=2, "a", T1));
    write(&t, &tonight, WHOLE).ok();
    let files = names(&t);

    t.untouched_by(|| {
        assert_must_wait(t.try_load("b.csv", &tomorrow, NEXT_NIGHT));
        assert_must_wait(t.try_load("b.csv", &tomorrow, &[]));
        assert_must_wait(t.try_load("a.csv", &tonight, NEXT_NIGHT));
        assert_must_wait(t.try_load("a.csv", &tomorrow, WHOLE));
        assert_must_wait(t.try_load("b.csv", &tomorrow, &[NEXT_NIGHT, &["--sstables", "elsewhere"]].concat()));
    });

    t.configure("precision = 's'");
    assert_must_wait(t.sandbox.lastword(&["init", &t.name, "--replace"]));
    t.configure("precision = {}");

    let follower = format!("{}.by_v", t.sandbox.keyspace);
    t.cql("CREATE TABLE by_v (v text, id int, PRIMARY KEY (v, id))");
    t.sandbox.configure(&format!("tables.'{follower}'.follows = '{}'", t.name));
    assert_must_wait(t.sandbox.lastword(&["rebuild", &follower]));
    t.sandbox.configure(&format!("tables.'{follower}' = {{}}"));

    assert_eq!(names(&t), files);
    import_by_hand(&t);
    t.try_load("b.csv", &tomorrow, NEXT_NIGHT).ok().counts(json!({"unchanged": 2, "swept": 1}));
    assert_eq!(t.ids(), [1, 2]);
}

#[test]
fn files_that_only_sweep_are_waited_for_too_and_their_rows_can_be_put_back() {
    let t = Table::new(ID_AND_V);
    t.load("first.csv", file_of(1..=3, "a", T1));
    let short = file_of(1..=2, "a", T1);
    let summary = write(&t, &short, WHOLE).ok().counts(json!({"unchanged": 2, "swept": 1})).json();
    assert_must_wait(t.try_load("b.csv", file_of([4], "b", T3), &[]));
    let unsweep = || t.sandbox.lastword(&["unsweep", &t.name, summary["swept_file"].as_str().unwrap(), "--json"]);
    assert_must_wait(unsweep());
    assert_eq!(t.ids(), [1, 2, 3]);

    import_by_hand(&t);
    assert_eq!(t.ids(), [1, 2]);
    unsweep().ok().reports(json!({"restored": 1}));
    t.load("b.csv", file_of([4], "b", T3));
    assert_eq!(t.ids(), [1, 2, 3, 4]);

    let later = ["--as-of", &from_now(0), "--sweep", "--max-deletes", "100%", "--import", "true"];
    write(&t, &short, &later).exits(4).says(&["not imported"]);
}

#[test]
fn the_files_of_a_killed_loader_are_waited_for_and_the_same_load_may_go_by_cql() {
    let t = Table::new(ID_AND_V);
    let file = file_of(1..=3, "a", T1);
    // The command's parent is the loader.
    let killed = write(&t, &file, &["--import", "kill -KILL $PPID"]);
    assert_eq!(killed.code, None, "{killed}");
    assert_must_wait(t.try_load("b.csv", file_of([4], "b", T2), &[]));
    t.load("a.csv", &file).counts(json!({"written": 3}));
    t.load("b.csv", file_of([4], "b", T2));
    assert_eq!(t.ids(), [1, 2, 3, 4]);
}

#[test]
fn files_that_are_discarded_hold_nothing_up() {
    let t = Table::new(ID_AND_V);
    write(&t, &file_of(1..=3, "a", T1), &[]).ok();
    assert_must_wait(t.try_load("b.csv", file_of([4], "b", T2), &[]));
    t.try_load("b.csv", file_of([4], "b", T2), &["--discard-sstables"]).ok().counts(json!({"written": 1}));
    t.load("c.csv", file_of([5], "c", T3));
    assert_eq!(t.ids(), [4, 5]);
}

/// An evenly spread sample would mostly miss the new row, and the others read the same before the import.
#[test]
fn one_new_row_among_many_that_only_restart_their_ttl_is_waited_for() {
    let t = Table::define(&Sandbox::new(), "t", &format!("({ID_AND_V}) WITH default_time_to_live = 100000"), 1);
    t.configure("stream = {}");
    let file = file_of(0..900, "a", T1);
    t.try_load("first.csv", &file, &["--as-of", "2024-03-01T12:00:00Z"]).ok();
    write(&t, &format!("{file}5001,new,{T2}\n"), WHOLE).ok().counts(json!({"written": 1, "unchanged": 900}));
    assert_must_wait(t.try_load("b.csv", &file, NEXT_NIGHT));
}

#[test]
fn a_wide_partition_is_read_once_for_all_its_witnesses() {
    let t = Table::new("id int, part int, v text, PRIMARY KEY (id, part)");
    let v = "x".repeat(2_000);
    let lines = (0..2_048).map(|part| format!("1,{part},{v},{T1}\n")).join("");
    let requests = |name: &str, id: i32| {
        t.load(name, format!("id,part,v,at\n{id},0,b,{T3}\n")).json()["requests"].as_u64().unwrap()
    };
    write(&t, &format!("id,part,v,at\n{lines}"), &[]).ok();
    import_by_hand(&t);
    // Only the first of these looks for the import. The partition has about 20 pages, and the file 16 witnesses.
    let (looking, plain) = (requests("b.csv", 2), requests("c.csv", 3));
    assert!(looking < plain + 150, "{looking} requests against {plain}");
}

#[test]
fn status_reports_trouble_until_the_static_columns_are_imported_too() {
    let t = Table::new("id int, part int, v text, owner text STATIC, PRIMARY KEY (id, part)");
    t.configure("stream = {}");
    write(&t, &format!("id,part,v,owner,at\n1,0,a,ada,{T1}\n"), &[]).ok();
    let status = || t.sandbox.lastword(&["status"]);
    // These stand for the import of the rows' file, and then of the other.
    t.put(json!({"id": 1, "part": 0, "v": "a"}), micros(T1));
    status().exits(1).prints(&["lacks the SSTables"]);
    t.cql(&format!("UPDATE t USING TIMESTAMP {} SET owner = 'ada' WHERE id = 1", micros(T1)));
    status().ok();
}

#[test]
fn a_snapshot_that_sweeps_and_adds_may_be_written_again() {
    let t = Table::new(ID_AND_V);
    t.load("first.csv", file_of(1..=3, "a", T1));
    let file = format!("{}4,b,{T2}\n", file_of(1..=2, "a", T1));
    for _ in 0..2 {
        write(&t, &file, WHOLE).ok().counts(json!({"unchanged": 2, "written": 1, "swept": 1}));
    }

    // A run that is refused leaves the files that wait.
    let files = names(&t);
    t.cql("ALTER TABLE t WITH gc_grace_seconds = 60");
    write(&t, &file, WHOLE).exits(3).says(&["ten minutes"]);
    assert_eq!(names(&t), files);
}

#[test]
fn a_whole_export_outdates_older_ones_only_if_its_files_are_imported() {
    let later = ["--as-of", &from_now(-60), "--sweep", "--max-deletes", "100%"];
    for is_imported in [false, true] {
        let t = Table::new(ID_AND_V);
        t.load("first.csv", file_of(1..=3, "a", T1));
        write(&t, &file_of(1..=3, "b", T3), &later).ok();
        if is_imported {
            import_by_hand(&t);
        }
        let older = file_of([1, 4], "a", T1);
        let outcome = t.try_load("older.csv", older, &[WHOLE, &["--discard-sstables"]].concat());
        assert_eq!((outcome.code, t.ids()), if is_imported { (Some(1), vec![1, 2, 3]) } else { (Some(0), vec![1, 4]) });
    }
}
