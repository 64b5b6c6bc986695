//! `lastword rejects`: listing what was set aside, and replaying it at the version that it would have had.

mod files;
mod formats;
mod privacy;

use testkit::*;

const ID_V_N: &str = "id int PRIMARY KEY, v text, n int";
const ANY: [&str; 2] = ["--max-rejects", "100%"];

/// The mend for every `n` that is no number.
const FORGIVE: &str = "columns.n = { on-invalid = 'null' }";

#[track_caller]
fn rejects(t: &Table, command: &str, args: &[&str]) -> Outcome {
    t.sandbox.program("lastword").args(&["rejects", command, &t.name, "--json"]).args(args).run()
}

/// Each group's cause, field and count.
fn groups(outcome: &Outcome) -> Value {
    let summary = outcome.json();
    let groups = summary["groups"].as_array().unwrap().iter();
    groups.map(|group| json!([group["cause"], group["field"], group["count"]])).collect()
}

fn files(t: &Table, kind: &str) -> Vec<String> {
    let pattern = t.sandbox.folder().join(format!("rejects/*.{kind}.jsonl"));
    glob::glob(pattern.to_str().unwrap()).unwrap().map(|path| path.unwrap().display().to_string()).collect()
}

#[track_caller]
fn consume(t: &Table, records: &[Value]) {
    t.topic.send(records.iter().map(Message::json));
    t.consume();
}

#[test]
fn rejects_are_listed_and_replayed_as_far_as_they_are_mended() {
    let t = Table::new(ID_V_N);
    rejects(&t, "list", &[]).ok().reports(json!({"rows": 0, "dead_letters": 0, "groups": []}));
    rejects(&t, "replay", &[]).ok().counts(json!({"read": 0}));

    let csv = format!("People\nID;V;N;At\n1;\"a;\nb\";x;{T1}\n2;old;x;{T1}\n3;c;3;never\n4;d;4;{T1}\n");
    t.try_load("a.csv", csv, &ANY).ok();
    t.try_load("b.jsonl", json!({"id": 5, "v": "e", "n": "\u{1b}[2J", "at": T1}).to_string(), &ANY).ok();
    consume(&t, &[json!({"id": 2, "v": "new", "at": T2}), json!({"id": 6, "v": "f", "n": "x", "at": T1})]);
    // The dead-letter topic now has two copies.
    t.replay();

    let listed = rejects(&t, "list", &[]).ok().reports(json!({"rows": 4, "dead_letters": 1}));
    assert_eq!(groups(&listed), json!([["value", "n", 4], ["date", "at", 1]]));
    rejects(&t, "list", &["--only", "dead-letters"]).ok().reports(json!({"rows": 0, "dead_letters": 1}));
    t.sandbox.lastword(&["rejects", "list", &t.name]).ok().prints(&[
        "date, field `at`: 1",
        "a.csv, line 6",
        "3;c;3;never",
    ]);
    t.untouched_by(|| rejects(&t, "replay", &[]).exits(1).counts(json!({"read": 5, "rejected": 5})));

    t.configure(FORGIVE);
    let mended = json!({"read": 5, "written": 3, "stale": 1, "rejected": 1});
    t.untouched_by(|| rejects(&t, "replay", &["--dry-run"]).exits(1).counts(mended.clone()));
    assert_eq!(groups(&rejects(&t, "replay", &[]).exits(1).counts(mended)), json!([["date", "at", 1]]));
    assert_eq!([1, 2, 5, 6].map(|id| t.value("v", id)), ["a;\nb", "new", "e", "f"]);
    assert_eq!([1, 6].map(|id| t.value("WRITETIME(v)", id)), [micros(T1), micros(T1) + 1]);
    assert_eq!(files(&t, "replayed").iter().map(|file| t.sandbox.read_lines(file).len()).sum::<usize>(), 3);
    t.untouched_by(|| rejects(&t, "replay", &[]).exits(1).counts(json!({"read": 1, "rejected": 1})));

    // What no setting can mend is mended in the file.
    let [left] = &files(&t, "rejects")[..] else { panic!("expected one rejects file") };
    let line = std::fs::read_to_string(left).unwrap();
    std::fs::write(left, &line[..40]).unwrap();
    rejects(&t, "replay", &[]).exits(1).prints(&["line 1", "fix or delete the line"]);
    std::fs::write(left, line.replace("3;never", &format!("3;{T3}"))).unwrap();
    rejects(&t, "replay", &["--rejects", left]).ok().counts(json!({"read": 1, "written": 1}));
    assert_eq!(t.value("WRITETIME(v)", 3), micros(T3));
    rejects(&t, "list", &[]).ok().reports(json!({"rows": 0, "dead_letters": 0}));
    rejects(&t, "list", &["--rejects", "elsewhere"]).exits(2).says(&["elsewhere"]);
}

/// `at` as a count, which cannot be read until `unit` is set.
fn counted(mut record: Value) -> Value {
    record["at"] = json!(micros(T1) / 1000);
    record
}

#[test]
fn a_replayed_message_takes_its_place_among_its_ties() {
    let sandbox = Sandbox::new();
    let whole = "id int PRIMARY KEY, v text, n int, version bigint, deleted boolean";
    let split = "id int, channel text, v text, n int, version bigint, deleted boolean, PRIMARY KEY (id, channel)";
    for (strategy, columns) in [("timestamp", ID_V_N), ("lwt", whole), ("split-row", split)] {
        let t = Table::create(&sandbox, &strategy.replace('-', "_"), columns, 1);
        let by_cell = strategy == "timestamp";
        t.configure(&format!("strategy = '{strategy}'\nabsent = '{}'", if by_cell { "keep" } else { "null" }));
        let change = |id: i32, v: &str| json!({"id": id, "v": v, "at": T1});
        let delete = |id: i32| json!({"id": id, "op": "D", "at": T1});
        let bad_value = |id: i32, v: &str| json!({"id": id, "v": v, "n": "x", "at": T1});
        // Cassandra would settle each tie for the greater text, or for the delete.
        let histories = [
            vec![change(1, "y"), counted(json!({"id": 1, "v": "z", "n": 7})), change(1, "b"), change(1, "a")],
            vec![change(2, "z"), counted(change(2, "a"))],
            vec![counted(delete(3)), change(3, "a")],
            vec![counted(change(4, "z")), delete(4)],
            vec![change(5, "z"), bad_value(5, "y"), change(5, "a")],
            vec![counted(change(6, "z")), bad_value(6, "a")],
        ];
        consume(&t, &histories.concat());

        t.configure("modified.unit = 'ms'");
        rejects(&t, "replay", &[]).exits(2).says(&["contract", "--replace"]);
        t.replace_contract("modified.unit = 'ms'");
        let first = json!({"read": 7, "written": 4, "deleted": 1, "rejected": 2, "conflict": 0});
        t.untouched_by(|| rejects(&t, "replay", &["--dry-run"]).exits(1).counts(first));
        rejects(&t, "replay", &[]).exits(1).counts(json!({"read": 7, "rejected": 2, "conflict": 0}));
        t.configure(FORGIVE);
        rejects(&t, "replay", &[]).ok().counts(json!({"read": 2, "conflict": 0}));

        let version = if by_cell { "WRITETIME(v)" } else { "version" };
        let state = || (t.rows(), [1, 2, 3, 5, 6].map(|id| t.value(version, id)));
        let replayed = state();
        assert_eq!(json!([1, 2, 3, 4, 5, 6].map(|id| t.value("v", id))), json!(["a", "a", "a", null, "a", "a"]));
        assert_eq!(replayed.1, [4, 2, 2, 3, 2].map(|rank| micros(T1) + rank), "{strategy}");
        assert_eq!(t.value("n", 1), if by_cell { json!(7) } else { json!(null) });
        // Reading the whole topic under the mended settings has nothing to add.
        t.replay().counts(json!({"rejected": 0}));
        assert_eq!(state(), replayed, "{strategy}");
    }
}

#[test]
fn a_message_that_the_topic_has_lost_is_written_only_where_its_order_is_known() {
    let t = Table::new(ID_V_N);
    let change = |id: i32, v: &str| json!({"id": id, "v": v, "at": T1});
    t.deliver(Via::Csv, &[change(1, "z")]);
    let ranked = json!({"id": 3, "v": "a", "n": "x", "at": T1});
    consume(&t, &[counted(change(1, "a")), counted(change(2, "z")), change(2, "a"), change(3, "z"), ranked]);
    t.topic.forget_before(5);
    t.replace_contract(&format!("modified.unit = 'ms'\n{FORGIVE}"));
    rejects(&t, "replay", &[]).exits(1).counts(json!({"read": 3, "written": 2, "conflict": 1}));
    assert_eq!([1, 2, 3].map(|id| t.value("v", id)), ["a"; 3]);
    assert_eq!(t.value("WRITETIME(v)", 3), micros(T1) + 2);
    rejects(&t, "list", &[]).ok().reports(json!({"dead_letters": 1}));
}

#[test]
fn a_replayed_row_never_blends_with_another_of_its_date() {
    let t = Table::new(ID_V_N);
    let rows = ["1,z,x", "1,a,1", "2,z,x", "2,a,x", "3,a,x"].map(|row| format!("{row},{T1}\n")).concat();
    t.try_load("a.csv", format!("id,v,n,at\n{rows}"), &ANY).ok();
    t.load("mended.csv", format!("id,v,n,at\n3,a,,{T1}\n"));
    t.configure(FORGIVE);
    let expected = json!({"read": 4, "conflict": 1, "written": 1, "superseded": 1, "unchanged": 1});
    rejects(&t, "replay", &[]).exits(1).counts(expected).prints(&["--as-of"]);
    assert_eq!(t.row(1), json!({"id": 1, "v": "a", "n": 1}));
    assert_eq!(t.value("v", 2), "a");
    rejects(&t, "list", &[]).ok().reports(json!({"rows": 1}));
}

#[test]
fn a_row_of_an_undated_snapshot_keeps_its_cut_and_only_a_load_that_wrote_is_replayed() {
    let t = Table::new(ID_V_N);
    t.configure("modified = {}\nstream.modified.field = 'at'");
    let snapshot = |id: i32, args: &[&str]| {
        let args = [&["--as-of", T2, "--allow-old"], args].concat();
        t.try_load("a.csv", format!("id,v,n\n{id},file,x\n"), &args)
    };
    snapshot(1, &ANY).ok();
    snapshot(2, &[]).exits(3);
    snapshot(3, &["--dry-run", ANY[0], ANY[1]]).ok();
    t.configure(FORGIVE);
    rejects(&t, "replay", &[]).ok().counts(json!({"written": 1, "skipped": 2})).says(&["wrote nothing"]);
    assert_eq!(t.rows(), [json!({"id": 1, "v": "file", "n": null})]);
    assert_eq!(t.value("WRITETIME(v)", 1), micros(T2) - 1);
}

#[test]
fn what_cassandra_refused_is_replayed_unless_a_delete_may_be_forgotten() {
    let t = Table::new("id int PRIMARY KEY, v text, tags set<text>, seen timestamp");
    t.cql("CREATE INDEX by_v ON t (v)");
    let long = "v".repeat(70_000);
    let record = |id: i32| json!({"id": id, "v": long, "tags": ["a", "b"], "seen": T3, "at": T1});
    t.try_load("a.jsonl", record(1).to_string(), &ANY).ok();
    consume(&t, &[json!({"id": 2, "v": "z", "tags": null, "seen": null, "at": T1}), record(2)]);
    assert_eq!(groups(&rejects(&t, "replay", &[]).exits(1)), json!([["refused", null, 2]]));

    t.cql("DROP INDEX by_v");
    t.cql("ALTER TABLE t WITH gc_grace_seconds = 0");
    t.load("b.csv", format!("id,op,at\n3,D,{T2}\n"));
    t.untouched_by(|| rejects(&t, "replay", &[]).exits(1).counts(json!({"rejected": 2})).prints(&["--allow-old"]));
    rejects(&t, "replay", &["--allow-old"]).ok().counts(json!({"read": 2, "written": 2}));
    let stored = |id: i32| json!({"id": id, "v": long, "tags": ["a", "b"], "seen": "2024-03-03 10:00:00.000Z"});
    assert!(t.rows() == [stored(1), stored(2)]);
    assert_eq!([1, 2].map(|id| t.value("WRITETIME(v)", id)), [micros(T1), micros(T1) + 2]);
}

#[test]
fn a_day_ranks_by_offset() {
    let t = Table::new(ID_V_N);
    t.configure("precision = 'day'");
    consume(&t, &[json!({"id": 1, "v": "z", "at": T1}), counted(json!({"id": 1, "v": "a"}))]);
    // Where the last write wins, its place among the writes is not known.
    t.replace_contract("modified.unit = 'ms'\nstrategy = 'eventual'");
    t.untouched_by(|| rejects(&t, "replay", &[]).exits(1).counts(json!({"conflict": 1})).prints(&["--from"]));

    t.configure("strategy = 'timestamp'");
    t.sandbox.lastword(&["init", &t.name, "--replace", "--stamped-by-date"]).ok();
    rejects(&t, "replay", &[]).ok().counts(json!({"written": 1}));
    assert_eq!(t.value("WRITETIME(v)", 1), micros("2024-03-01T00:00:00Z") + 2);
}

#[test]
fn where_the_last_write_wins_a_record_keeps_its_moment_of_arrival() {
    let sandbox = Sandbox::new();
    for strategy in ["eventual", "pause"] {
        let t = Table::create(&sandbox, strategy, ID_V_N, 1);
        t.configure(&format!("strategy = '{strategy}'\nmodified = {{}}"));
        t.cql(&format!("INSERT INTO {} (id, v) VALUES (1, 'z')", t.name));
        let snapshot = ["--as-of", T1, "--allow-old", ANY[0], ANY[1]];
        t.try_load("a.csv", "id,v,n\n1,a,x\n2,z,x\n", &snapshot).ok();
        let good = |id: i32, v: &str| json!({"id": id, "v": v});
        let bad = |id: i32, v: &str| json!({"id": id, "v": v, "n": "x"});
        let delete = json!({"id": 6, "op": "D"});
        let changes = [good(2, "a"), good(3, "z"), bad(3, "a"), bad(4, "z"), good(4, "a"), bad(5, "z"), bad(5, "a")];
        consume(&t, &[&changes[..], &[bad(6, "z"), delete]].concat());

        t.configure(FORGIVE);
        rejects(&t, "replay", &[]).ok().counts(json!({"read": 7, "written": 7}));
        assert_eq!(t.rows(), [1, 2, 3, 4, 5].map(|id| json!({"id": id, "v": "a", "n": null})), "{strategy}");

        t.cql(&format!("ALTER TABLE {} ADD tags list<text>", t.name));
        rejects(&t, "replay", &[]).exits(2).says(&["`tags` could double", "--from"]);
    }
}

#[test]
fn a_row_that_a_later_snapshot_found_unchanged_is_not_overwritten() {
    let sandbox = Sandbox::new();
    for strategy in ["eventual", "pause"] {
        let t = Table::create(&sandbox, strategy, ID_V_N, 1);
        t.configure(&format!("strategy = '{strategy}'\nmodified = {{}}"));
        let snapshot = |rows: &str| {
            t.try_load("a.csv", format!("id,v,n\n{rows}"), &["--as-of", T1, "--allow-old", ANY[0], ANY[1]]).ok();
        };
        let change = |id: i32, v: Value, n: Value| json!({"id": id, "v": v, "n": n});
        let stored = [1, 2, 3, 4].map(|id| change(id, json!((id != 3).then_some("a")), json!(null)));
        let bad = [2, 3].map(|id| change(id, json!("old"), json!("x")));
        consume(&t, &[&stored[..], &bad].concat());
        snapshot("1,old,x\n4,old,x\n");
        snapshot("1,a,\n2,a,\n3,,\n4,new,x\n");

        t.configure(FORGIVE);
        rejects(&t, "replay", &[]).exits(1).counts(json!({"read": 5, "conflict": 3})).prints(&["later snapshot"]);
        assert_eq!(json!([1, 2, 3, 4].map(|id| t.value("v", id))), json!(["a", "a", null, "new"]), "{strategy}");
    }
}

#[test]
fn waiting_does_not_mend_a_date_that_was_ahead() {
    let t = Table::new(ID_AND_V);
    t.configure("max-future = '1m'");
    let ahead = |id: i32| json!({"id": id, "v": "ahead", "at": from_now(1800)});
    t.try_load("a.jsonl", ahead(1).to_string(), &ANY).ok();
    // The same row as it stands a day later, and a letter of that day.
    let [file] = &files(&t, "rejects")[..] else { panic!("expected one rejects file") };
    let mut kept = t.sandbox.read_lines(file).remove(0);
    let late = |id: i32| json!({"id": id, "v": "ahead", "at": from_now(-84_600)});
    (kept["raw"], kept["rejected_at"]) = (late(1).to_string().into(), from_now(-86_400).into());
    std::fs::write(file, kept.to_string()).unwrap();
    consume(&t, &[ahead(2)]);
    let mut headers = t.dead_letters.read().remove(0).headers;
    headers.insert("lastword.rejected-at".into(), from_now(-86_400));
    t.dead_letters.send([Message { headers, ..Message::json(&late(2)) }]);
    t.dead_letters.forget_before(1);
    t.deliver(Via::Csv, &[1, 2].map(|id| json!({"id": id, "v": "since", "at": from_now(-85_000)})));

    t.untouched_by(|| rejects(&t, "replay", &[]).exits(1).counts(json!({"rejected": 2})).prints(&["`max-future`"]));
    t.configure("max-future = '1h'");
    rejects(&t, "replay", &[]).ok().counts(json!({"written": 2}));
    assert_eq!([1, 2].map(|id| t.value("v", id)), ["ahead"; 2]);
}
