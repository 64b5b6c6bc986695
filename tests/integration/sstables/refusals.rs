//! What SSTables cannot serve safely, and what they can serve only with `--import`.

use super::*;

/// A load of one row ends with exit code 2 and this word, and has written nothing.
#[track_caller]
fn assert_unfit(t: &Table, args: &[&str], word: &str) {
    // The strategies without dates would refuse an old snapshot too.
    let now = from_now(0);
    let args = [&["--as-of", now.as_str()], args].concat();
    t.untouched_by(|| write(t, &file_of([1], "a", T1), &args)).exits(2).says(&[word]);
    assert_eq!(names(t), [""; 0]);
}

#[test]
fn a_table_whose_writes_must_do_more_than_store_cells_is_refused() {
    let sandbox = Sandbox::new();
    let table =
        |name: &str, strategy: &str, columns: &str| Table::keyed(&sandbox, name, strategy, columns, ("id", &[]), 1);
    // An import would not help.
    let refused = |t: &Table, word: &str| assert_unfit(t, &["--import", "true"], word);
    for strategy in ["lwt", "pause", "eventual"] {
        refused(&table(&format!("under_{strategy}"), strategy, "id int, v text"), "strategy");
    }

    let t = table("a", "timestamp", "id int, v text");
    t.cql("CREATE INDEX a_by_v ON a (v)");
    refused(&t, "index");

    let t = table("b", "timestamp", "id int, v text, score int");
    t.configure("sources.scores = { owns = ['score'], modified.field = 'at' }");
    refused(&t, "sources");

    let t = table("c", "timestamp", "id int, v text");
    t.cql("CREATE TABLE c_by_v (v text, id int, PRIMARY KEY (v, id))");
    sandbox.configure(&format!("tables.'{}_by_v'.follows = '{}'", t.name, t.name));
    refused(&t, "followers");
}

#[test]
fn options_that_do_not_go_with_sstables_are_refused() {
    let t = Table::new(ID_AND_V);
    assert_unfit(&t, &["--dry-run"], "--dry-run");
    assert_unfit(&t, &["--rate", "100"], "--rate");
    assert_unfit(&t, &["--resume"], "--resume");
    assert_unfit(&t, &["--verify"], "--import");
    assert_unfit(&t, &["--restate"], "--import");
    t.try_load("a.csv", file_of([1], "a", T1), &["--import", "true"]).exits(2).says(&["--sstables"]);
    assert_eq!(t.ids(), [0; 0]);
}

#[test]
fn a_folder_that_holds_other_files_is_refused_and_left_as_it_is() {
    let t = Table::new(ID_AND_V);
    for name in ["notes.txt", "nb-1-big-Data.db"] {
        let theirs = t.sandbox.file(folder(&t).join(name).to_str().unwrap(), "theirs");
        write(&t, &file_of([1], "a", T1), &[]).exits(2).says(&["not empty"]);
        assert_eq!(names(&t), [name]);
        assert_eq!(std::fs::read_to_string(&theirs).unwrap(), "theirs");
        std::fs::remove_file(theirs).unwrap();
    }
    // A refused load leaves no files to wait for.
    t.load("b.csv", file_of([2], "b", T2));
}

/// Checks that a guard refuses the load without `--import`, and runs it with that.
#[track_caller]
fn only_with_import(t: &Table, content: &str, args: &[&str]) -> Outcome {
    t.untouched_by(|| write(t, content, args)).exits(3).says(&["--import"]);
    assert_no_final_names(t);
    import(t, content, args).ok()
}

#[test]
fn a_delete_that_must_take_another_clients_column_needs_an_import() {
    let t = Table::new("id int PRIMARY KEY, v text, score int");
    t.configure("columns.score = false");
    t.load("first.csv", file_of(1..=2, "a", T1));
    t.cql("UPDATE t SET score = 7 WHERE id IN (1, 2)");
    only_with_import(&t, &format!("id,v,op,at\n1,,D,{T2}\n2,b,,{T2}\n"), &[])
        .counts(json!({"deleted": 1, "written": 1}));
    assert_eq!(t.rows(), [json!({"id": 2, "v": "b", "score": 7})]);
    write(&t, &file_of([2], "c", T3), &[]).ok().counts(json!({"written": 1}));
}

#[test]
fn a_snapshots_row_that_a_delete_may_hide_needs_an_import_and_is_written_again() {
    let t = Table::new(ID_AND_V);
    t.stream(&[json!({"id": 1, "op": "D", "at": T2})]);
    only_with_import(&t, &file_of(1..=2, "a", T1), &["--as-of", NIGHT]).counts(json!({"repaired": 1, "written": 1}));
    t.assert_cell(1, "v", "a", micros("2024-03-03T01:59:59.999999Z"));
    t.assert_cell(2, "v", "a", micros(T1));
}

#[test]
fn a_short_grace_period_needs_an_import() {
    let t = Table::define(&Sandbox::new(), "t", &format!("({ID_AND_V}) WITH gc_grace_seconds = 540"), 1);
    only_with_import(&t, &file_of(1..=2, "a", T1), &[]).counts(json!({"written": 2}));
    assert_eq!(t.ids(), [1, 2]);
}
