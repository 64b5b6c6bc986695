//! A sweep saves its rows whole, and `lastword unsweep` puts them back.

use testkit::*;

const T4: &str = "2024-03-04T10:00:00Z";

/// Sweeps every row with a file that has only this header, and returns the file of swept rows.
fn sweep_all(t: &Table, header: &str, time: &str, more: &[&str]) -> String {
    let args = [&["--as-of", time, "--sweep", "--max-deletes", "100%"], more].concat();
    t.try_load("short.csv", format!("{header}\n"), &args).ok().json()["swept_file"].as_str().unwrap().into()
}

#[track_caller]
fn unsweep(t: &Table, args: &[&str]) -> Outcome {
    t.sandbox.program("lastword").args(&["unsweep", &t.name, "--json"]).args(args).run()
}

#[test]
fn rows_come_back_with_other_clients_columns_and_newer_changes_stay() {
    for strategy in STRATEGIES {
        let tags = if Cassandra::is_version_4() { "frozen<list<int>>" } else { "list<int>" };
        let t = Table::under(strategy, &format!("v text, note text, tags {tags}"));
        t.configure("columns = { note = false, tags = false }");
        let rows = format!("id,v,at\n1,a,{T1}\n2,a,{T1}\n3,a,{T1}\n4,,{T1}\n");
        t.try_load("a.csv", rows, &["--as-of", &from_now(-1)]).ok();
        let channel = if strategy == "split-row" { " AND channel = 'BATCH'" } else { "" };
        t.cql(&format!("UPDATE t USING TTL 5000 SET note = 'n', tags = [1, 1] WHERE id = 1{channel}"));
        t.cql(&format!("UPDATE t SET note = 'n' WHERE id = 3{channel}"));
        let before = t.seen();
        let file = sweep_all(&t, "id,v,at", &from_now(0), &[]);
        assert_eq!(t.seen(), [Value::Null; 0]);
        t.stream(&[json!({"id": 2, "v": "newer", "at": from_now(1)}), json!({"id": 3, "op": "D", "at": from_now(1)})]);

        unsweep(&t, &[&file]).ok().reports(json!({"read": 4, "restored": 2, "newer": 2}));
        let expected =
            [before[0].clone(), json!({"id": 2, "v": "newer", "note": null, "tags": null}), before[3].clone()];
        assert_eq!(t.seen(), expected, "{strategy}");
        assert!((4_000..=5_000).contains(&t.value("TTL(note)", 1).as_i64().unwrap()));
        unsweep(&t, &[&file]).ok().reports(json!({"unchanged": 2, "newer": 2}));
        assert_eq!(t.seen(), expected, "{strategy}");
        t.stream(&[json!({"id": 1, "v": "next", "at": from_now(2)})]);
        assert_eq!(t.seen()[0]["v"], "next");
    }
}

#[test]
fn another_sources_values_and_the_followers_come_back_and_the_next_night_is_clean() {
    let t = Table::new("id int PRIMARY KEY, v text, score int");
    t.configure("sources.scores = { owns = ['score'], modified.field = 'at' }");
    t.cql("CREATE TABLE by_v (v text, id int, PRIMARY KEY (v, id))");
    t.sandbox.configure(&format!("tables.'{}.by_v'.follows = '{}'", t.sandbox.keyspace, t.name));
    let (whole, scores) = (format!("id,v,at\n1,a,{T1}\n2,b,{T1}\n"), format!("id,score,at\n1,5,{T1}\n2,6,{T3}\n"));
    t.load("a.csv", &whole);
    t.try_load("s.csv", &scores, &["--source", "scores"]).ok();
    let before = t.rows();
    let file = sweep_all(&t, "id,v,at", T2, &[]);
    let line = t.sandbox.read_lines(&file).into_iter().find(|line| line["key"]["id"] == 2).unwrap();
    assert_eq!((&line["row"], &line["written"]), (&before[1], &json!({"v": micros(T1), "score": micros(T3)})));

    // The whole export may be loaded first, and brings back only its own columns.
    t.try_load("a.csv", format!("id,v,at\n1,a,{T1}\n"), &["--as-of", T2]).ok();
    unsweep(&t, &[&file]).ok().reports(json!({"restored": 2}));
    assert_eq!(t.rows(), before);
    assert_eq!(t.value("WRITETIME(v)", 2), micros(T2) - 1);
    t.sandbox.lastword(&["verify", &t.name, "--json"]).ok();
    assert_eq!(t.sandbox.cassandra.query_json("SELECT JSON * FROM by_v").len(), 2);
    let night = ["--as-of", T4, "--sweep", "--expect-rows", "2"];
    t.try_load("a.csv", &whole, &night).ok().counts(json!({"unchanged": 2}));
    t.try_load("s.csv", &scores, &[&night[..], &["--source", "scores"]].concat()).ok().counts(json!({"unchanged": 2}));

    let of_scores = sweep_all(&t, "id,score,at", &from_now(0), &["--source", "scores"]);
    t.stream(&[json!({"id": 1, "op": "D", "at": T4})]);
    unsweep(&t, &[&of_scores]).ok().reports(json!({"restored": 1, "newer": 1}));
    assert_eq!(t.rows(), before[1..]);
}

#[test]
fn a_second_run_leaves_what_another_client_has_deleted_since_the_first() {
    let t = Table::under("lwt", "v text, note text");
    t.configure("columns.note = false");
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    t.cql("UPDATE t SET note = 'n' WHERE id = 1");
    let file = sweep_all(&t, "id,v,at", T2, &[]);
    unsweep(&t, &[&file]).ok().reports(json!({"restored": 1}));
    t.cql("DELETE note FROM t WHERE id = 1");
    unsweep(&t, &[&file]).ok().reports(json!({"newer": 1}));
    assert_eq!(t.value("note", 1), Value::Null);
}

#[test]
fn under_lwt_a_key_that_may_have_been_made_again_gets_another_clients_value_only_if_that_is_allowed() {
    let t = Table::under("lwt", "v text, note text");
    t.configure("columns.note = false");
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    t.cql("UPDATE t SET note = 'n' WHERE id = 1");
    let file = sweep_all(&t, "id,v,at", T2, &[]);
    t.stream(&[json!({"id": 1, "op": "D", "at": T3})]);
    t.stream(&[json!({"id": 1, "v": "next", "at": T4})]);
    unsweep(&t, &[&file]).exits(1).reports(json!({"conflict": 1})).says(&["deleted in between", "--allow-old"]);
    assert_eq!(t.seen(), [json!({"id": 1, "v": "next", "note": null})]);
    unsweep(&t, &[&file, "--allow-old"]).ok();
}

#[test]
fn static_columns_come_back_where_a_row_does() {
    let t = Table::new("id int, part int, v text, owner text STATIC, PRIMARY KEY (id, part)");
    t.load("a.csv", format!("id,part,v,owner,at\n1,1,a,ada,{T1}\n2,1,a,grace,{T1}\n"));
    let before = t.rows();
    let file = sweep_all(&t, "id,part,v,owner,at", T2, &[]);
    t.stream(&[json!({"id": 2, "part": 1, "op": "D", "at": T3})]);
    unsweep(&t, &[&file]).ok().reports(json!({"restored": 2, "newer": 2}));
    assert_eq!(t.rows(), before[..1]);
}

#[test]
fn a_row_keeps_its_expiry_and_an_expired_or_erased_one_stays_away() {
    let t = Table::new(ID_AND_V);
    t.configure("ttl = { field = 'until' }");
    let until = from_now(5_000);
    t.load("a.csv", format!("id,v,until,at\n1,a,{until},{T1}\n2,a,{until},{T1}\n3,a,{until},{T1}\n"));
    let mut lines = t.sandbox.read_lines(&sweep_all(&t, "id,v,until,at", T2, &[]));
    for line in &mut lines {
        assert!(line["expires"]["v"].as_i64().unwrap().abs_diff(micros(&until)) < 60_000_000, "{line}");
        // As if time had passed since the sweep.
        let expires = if line["key"]["id"] == 2 { micros(T3) } else { micros(&from_now(3_000)) };
        line["expires"]["v"] = expires.into();
    }
    t.sandbox.file("copy.jsonl", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    t.sandbox.lastword(&["erase", &t.name, "id=3", "--reason", "request 1"]).ok();
    unsweep(&t, &["copy.jsonl"]).ok().reports(json!({"restored": 1, "expired": 1, "erased": 1}));
    assert_eq!(t.rows().len(), 1);
    assert!((2_500..=3_002).contains(&t.value("TTL(v)", 1).as_i64().unwrap()));
}

#[test]
fn an_empty_number_and_a_time_or_a_day_beyond_the_calendar_come_back() {
    let days = if Cassandra::is_version_4() { "frozen<set<date>>" } else { "set<date>" };
    let t = Table::new(&format!("id int PRIMARY KEY, v text, n int, ends timestamp, began date, days {days}"));
    t.configure("columns = { n = false, ends = false, began = false, days = false }");
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    t.cql(&format!("UPDATE t SET n = blobAsInt(0x), ends = {}, began = 0, days = {{0}} WHERE id = 1", i64::MAX));
    let stored =
        || t.select("timestampAsBlob(ends), dateAsBlob(began)", "WHERE id = 1 AND days CONTAINS 0 ALLOW FILTERING");
    let before = stored();
    unsweep(&t, &[&sweep_all(&t, "id,v,at", T2, &[])]).ok().reports(json!({"restored": 1}));
    assert_eq!((stored(), before.len()), (before.clone(), 1));
    assert!(t.value("WRITETIME(n)", 1).is_i64(), "the empty number has come back as a null");
}

#[test]
fn what_could_make_a_wrong_row_is_refused() {
    let (t, other) = (Table::new(ID_AND_V), Table::new(ID_AND_V));
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    let dry = sweep_all(&t, "id,v,at", T2, &["--dry-run"]);
    let file = sweep_all(&t, "id,v,at", T2, &[]);
    let line = std::fs::read_to_string(t.sandbox.folder().join(&file)).unwrap();
    other.sandbox.file("copy.jsonl", &line);
    t.sandbox.file("damaged.jsonl", format!("{line}id,v\n{line}"));
    t.sandbox.file(
        "old.jsonl",
        json!({"swept_at": 0, "format": 2, "table": t.name, "key": {"id": 1}, "row": {}, "version": 1}).to_string(),
    );
    unsweep(&other, &["copy.jsonl"]).exits(3).says(&["was swept from", &t.name]);
    for (file, words) in [(&*dry, "dry run"), ("damaged.jsonl", "damaged.jsonl, line 2"), ("old.jsonl", "--allow-old")]
    {
        t.untouched_by(|| unsweep(&t, &[file]).exits(3).says(&[words]));
    }

    t.try_load("short.csv", "id,v,at\n", &["--as-of", T3, "--sweep", "--expect-rows", "0"]).ok();
    t.untouched_by(|| unsweep(&t, &[&file]).exits(1).says(&["a later whole export", "--allow-old"]));
    t.sandbox.file("cut.jsonl", format!("{line}{}", &line[..20]));
    unsweep(&t, &["cut.jsonl", "--allow-old"])
        .exits(1)
        .reports(json!({"restored": 1, "conflict": 1}))
        .says(&["truncated"]);
}

#[test]
fn a_row_that_the_same_nights_whole_file_lacks_too_stays_away() {
    let t = Table::new("id int PRIMARY KEY, v text, note text");
    t.configure("columns.note = false");
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n2,gone,{T1}\n"));
    t.cql("UPDATE t SET note = 'n' WHERE id = 1");
    let file = sweep_all(&t, "id,v,at", T2, &[]);
    t.try_load("whole.csv", format!("id,v,at\n1,a,{T1}\n"), &["--as-of", T2, "--sweep", "--expect-rows", "1"]).ok();
    unsweep(&t, &[&file]).exits(1).reports(json!({"restored": 1, "conflict": 1})).says(&["a later whole export"]);
    assert_eq!(t.rows(), [json!({"id": 1, "v": "a", "note": "n"})]);
}

#[test]
fn a_file_of_format_1_is_put_back() {
    let t = Table::new(ID_AND_V);
    t.load("a.csv", format!("id,v,at\n7,a,{T1}\n"));
    let time = from_now(0);
    let file = sweep_all(&t, "id,v,at", &time, &[]);
    // The release that wrote such files did not record which of its loads had swept.
    t.cql("DELETE FROM lastword_state WHERE table_name = 't' AND kind = 'load'");
    let version = t.sandbox.read_lines(&file)[0]["version"].clone();
    t.sandbox.file(
        &file,
        json!({"format": 1, "key": {"id": 7}, "row": {"id": 7, "v": "a"}, "version": version}).to_string(),
    );
    unsweep(&t, &[&file]).ok().reports(json!({"restored": 1}));
    assert_eq!(t.value("v", 7), "a");
}

#[test]
fn a_pipe_or_an_empty_file_does_not_pass_for_an_undone_sweep() {
    let t = Table::new(ID_AND_V);
    t.sandbox.file("empty.jsonl", "");
    unsweep(&t, &["empty.jsonl"]).exits(3).says(&["no swept row"]);
    let piped = t.sandbox.program("lastword").args(&["unsweep", &t.name, "/dev/stdin"]).stdin("{}\n");
    piped.run().exits(2).says(&["not a plain file"]);
}

#[test]
fn a_sources_values_that_were_swept_before_their_row_are_a_conflict() {
    let t = Table::new("id int PRIMARY KEY, v text, score int");
    t.configure("sources.scores = { owns = ['score'], modified.field = 'at' }");
    let scores = format!("id,score,at\n1,5,{T1}\n");
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    t.try_load("s.csv", &scores, &["--source", "scores"]).ok();
    let files = [sweep_all(&t, "id,score,at", T2, &["--source", "scores"]), sweep_all(&t, "id,v,at", T3, &[])];
    unsweep(&t, &[&files[0], &files[1]]).exits(1).reports(json!({"restored": 1, "conflict": 1})).says(&["--restate"]);
    t.try_load("s.csv", &scores, &["--source", "scores", "--as-of", T4, "--restate"]).ok();
    assert_eq!(t.row(1), json!({"id": 1, "v": "a", "score": 5}));
}

#[test]
fn a_value_that_would_expire_only_since_it_came_back_is_a_conflict() {
    let t = Table::new(ID_AND_V);
    t.cql("CREATE TABLE by_v (v text, id int, PRIMARY KEY (v, id))");
    t.sandbox.configure(&format!("tables.'{}.by_v'.follows = '{}'", t.sandbox.keyspace, t.name));
    t.load("a.csv", format!("id,v,at\n1,a,{T1}\n"));
    let file = sweep_all(&t, "id,v,at", T2, &[]);
    t.cql("ALTER TABLE t WITH default_time_to_live = 5000");
    unsweep(&t, &[&file]).exits(1).reports(json!({"conflict": 1})).says(&["had no TTL"]);
}

#[test]
fn another_clients_value_in_a_row_of_the_stream_is_a_conflict() {
    let t = Table::under("split-row", "v text, note text");
    t.configure("columns.note = false");
    t.stream(&[json!({"id": 1, "v": "a", "at": T1})]);
    t.cql("UPDATE t SET note = 'n' WHERE id = 1 AND channel = 'STREAMING'");
    let file = sweep_all(&t, "id,v,at", T2, &[]);
    unsweep(&t, &[&file]).exits(1).reports(json!({"conflict": 1})).says(&["another client's value"]);
}
