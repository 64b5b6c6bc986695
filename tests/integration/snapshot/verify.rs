//! `lastword verify`. Every run through [`Table::verify`] also shows that it writes nothing.

use itertools::Itertools;

use super::*;

#[test]
fn each_row_gets_a_verdict_and_each_difference_a_line() {
    let t = table("id int PRIMARY KEY, phone text, city text");
    t.configure("stream = {}");
    t.load("later.csv", format!("id,phone,city,at\n2,new,Oz,{T3}\n"));
    for (id, phone, version) in [(1, "111", T1), (3333, "999", T2), (5555, "x", T1), (6, "x", T3)] {
        t.put(json!({"id": id, "phone": phone, "city": "Oz"}), micros(version));
    }
    let file = format!("id,phone,city,at\n{}", rows_of([1, 1, 2, 3333, 4444], "111,Oz", T1));
    let counts = json!({"format": 1, "read": 5, "superseded": 1, "equal": 1, "different": 1, "missing": 1});
    t.verify(&file, &[]).exits(1).reports(counts.clone()).reports(json!({"newer": 1, "extra": null}));
    t.verify(&file, &["--whole", "--differences", "out.jsonl"]).exits(1).reports(counts).reports(json!({"extra": 1}));

    let lines = t.sandbox.read_lines("out.jsonl");
    let lines = lines.into_iter().sorted_by_key(|line| line["key"]["id"].as_i64()).collect_vec();
    assert_eq!(lines.iter().map(|line| &line["verdict"]).collect_vec(), ["different", "missing", "extra"]);
    let columns = json!({"phone": {"file": "111", "stored": "999"}});
    assert_eq!(lines[0], json!({"format": 1, "verdict": "different", "key": {"id": 3333}, "columns": columns}));
    assert_eq!([&lines[1]["key"], &lines[2]["key"]], [&json!({"id": 4444}), &json!({"id": 5555})]);

    t.verifier("night.csv", NIGHT).args(&["--whole"]).run().exits(1).prints(&["3333", "phone", "4444", "5555"]);
}

#[test]
fn any_one_kind_of_difference_fails_and_all_are_written_out() {
    let t = table(ID_AND_V);
    t.load("first.csv", file_of(0..50, "x", T1));
    let args = ["--whole", "--differences", "out.jsonl"];
    for (file, verdict, count) in [
        (file_of(0..50, "y", T1), "different", 50),
        (file_of(0..70, "x", T1), "missing", 20),
        (file_of(0..20, "x", T1), "extra", 30),
    ] {
        t.verify(file, &args).exits(1).reports(json!({verdict: count}));
        assert_eq!(t.sandbox.read_lines("out.jsonl").len(), count);
    }
    t.verify(file_of(0..20, "x", T1), &[]).ok();
    // Equal content is equal at any version, and a clean run leaves no old differences behind.
    t.verify(file_of(0..50, "x", T2), &args).ok().reports(json!({"equal": 50}));
    assert!(t.sandbox.read_lines("out.jsonl").is_empty());
}

#[test]
fn what_the_stream_did_since_the_export_is_newer() {
    let t = table(A_AND_B);
    let file = format!("id,a,b,at\n{}", rows_of(1..=4, "1,2", T1));
    t.snapshot(&file, &[]).ok();
    t.stream(&[
        json!({"id": 1, "a": 5, "at": T3}),
        json!({"id": 2, "b": null, "at": T3}),
        json!({"id": 3, "op": "D", "at": T3}),
        json!({"id": 5, "a": 5, "at": T3}),
        json!({"id": 6, "a": null, "at": T3}),
    ]);
    let right = json!({"equal": 1, "newer": 3, "different": 0, "missing": 0});
    t.verify(&file, &[]).ok().reports(right);
    t.verify(&file, &["--whole"]).ok().reports(json!({"extra": 0}));
    assert_eq!(t.committed(), [5]);
}

#[test]
fn other_content_of_the_same_date_differs_also_after_the_cut() {
    let t = table(ID_AND_V);
    t.snapshot(file_of(0..1, "wrong", T3), &[]).ok();
    t.verify(file_of(0..1, "right", T3), &[]).exits(1).reports(json!({"different": 1, "newer": 0}));
}

#[test]
fn a_change_from_before_the_export_excuses_nothing() {
    let t = table(A_AND_B);
    t.stream(&[json!({"id": 1, "a": 1, "b": null, "at": T2}), json!({"id": 2, "op": "D", "at": T2})]);
    let file = format!("id,a,b,at\n{}", rows_of(1..=2, "1,2", T2));
    t.verify(&file, &[]).exits(1).reports(json!({"different": 1, "missing": 1, "newer": 0}));
}

#[test]
fn a_newer_cell_does_not_excuse_the_rest_of_its_row() {
    let t = table(A_AND_B);
    t.init();
    t.put(json!({"id": 1, "a": 1, "b": 9}), micros(T1));
    t.put(json!({"id": 2, "a": 1, "b": null}), micros(T1));
    t.stream(&[1, 2].map(|id| json!({"id": id, "a": 5, "at": T3})));
    let file = format!("id,a,b,at\n{}", rows_of(1..=2, "1,2", T2));
    t.verify(file, &["--differences", "out.jsonl"]).exits(1).reports(json!({"different": 2}));
    for line in t.sandbox.read_lines("out.jsonl") {
        assert_eq!(line["columns"].as_object().unwrap().keys().collect_vec(), ["b"], "{line}");
    }
}

#[test]
fn an_edit_by_hand_is_a_difference_while_the_topic_can_tell() {
    let t = table(ID_AND_V);
    let file = file_of(1..=4, "x", T1);
    t.snapshot(&file, &[]).ok();
    t.stream(&[json!({"id": 2, "v": "streamed", "at": T3})]);
    t.cql("UPDATE t SET v = 'by hand' WHERE id IN (1, 2, 9)");
    t.cql("UPDATE t SET v = null WHERE id = 3");
    t.cql("DELETE FROM t WHERE id = 4");
    t.verify(&file, &["--whole"]).exits(1).reports(json!({"different": 3, "missing": 1, "extra": 1, "newer": 0}));

    // Once retention has taken what followed the export, such an edit looks like a message.
    t.topic.forget_before(1);
    let blind = t.verify(file_of(1..=2, "x", T1), &["--differences", "out.jsonl"]).exits(1);
    blind.says(&["cannot tell", "no longer reaches back"]).reports(json!({"unknown": 2, "newer": 0, "different": 0}));
    assert_eq!(t.sandbox.read_lines("out.jsonl")[0]["verdict"], "unknown");
}

#[test]
fn what_a_later_load_wrote_is_newer() {
    let t = table(ID_AND_V);
    let file = file_of(1..=2, "x", T1);
    t.snapshot(&file, &[]).ok();
    t.try_load("next.csv", file_of([1, 3], "y", T3), &["--as-of", NEXT_NIGHT]).ok();
    t.verify(&file, &[]).ok().reports(json!({"equal": 1, "newer": 1}));
    t.verify(&file, &["--whole"]).ok().reports(json!({"extra": 0}));
}

#[test]
fn a_delete_in_the_file_is_right_if_the_row_is_gone() {
    let t = table(ID_AND_V);
    let file = format!("id,op,at\n1,D,{T2}\n");
    t.verify(&file, &["--whole"]).ok().reports(json!({"equal": 1, "missing": 0}));
    t.put(json!({"id": 1, "v": "x"}), micros(T1));
    t.verify(&file, &[]).exits(1);
}

#[test]
fn a_broken_or_short_file_proves_nothing() {
    let t = table(ID_AND_V);
    t.load("first.csv", file_of(1..=2, "x", T1));
    t.verify(file_of([1], "x", T1), &["--expect-rows", "2"]).exits(3).says(&["--expect-rows"]);
    let file = file_of([1], "x", T1) + "2,x,yesterday\n";
    t.verify(&file, &[]).exits(3).says(&["--max-rejects"]);
    t.verify(&file, &["--max-rejects", "1", "--whole"])
        .exits(1)
        .reports(json!({"equal": 1, "rejected": 1, "extra": 0}));
    t.sandbox.lastword(&["verify", &t.name, "night.csv"]).exits(2).says(&["--as-of"]);
}

#[test]
fn without_a_stream_only_a_load_explains_a_newer_cell() {
    let t = table(ID_AND_V);
    t.configure("stream = {}");
    let file = file_of(1..=3, "x", T1);
    t.snapshot(&file, &[]).ok();
    t.load("later.csv", file_of([1], "loaded", T3));
    t.cql(&format!("UPDATE {} SET v = 'by hand' WHERE id = 2", t.name));
    t.verify(&file, &[]).exits(1).reports(json!({"equal": 1, "newer": 1, "different": 1}));
    // Above the cut, but older than the file's own row.
    t.verify(file_of([1], "y", NEXT_NIGHT), &[]).exits(1).reports(json!({"different": 1}));
}

#[test]
fn a_row_dated_far_ahead_excuses_no_other() {
    let t = table(ID_AND_V);
    t.configure("stream = {}\nmax-future = '30d'");
    let file = file_of(1..=4, "x", T1);
    t.snapshot(&file, &[]).ok();
    // The second is as a client writes it whose clock counts milliseconds.
    let clock = micros(&from_now(0)) / 1_000 * 1_000;
    t.put(json!({"id": 1, "v": "by hand"}), clock + 7);
    t.put(json!({"id": 2, "v": "by hand"}), clock);
    t.load("later.csv", file_of([3], "loaded", T3) + &rows_of([4], "ahead", &from_now(86_400)));
    t.verify(&file, &[]).exits(1).reports(json!({"different": 1, "unknown": 1, "newer": 2}));
}

#[test]
fn settings_that_lack_the_stream_cannot_vouch_for_its_changes() {
    let t = table(ID_AND_V);
    t.stream(&[json!({"id": 1, "v": "streamed", "at": T3})]);
    t.configure("stream = {}");
    t.verify(file_of([1], "x", T1), &[]).exits(1).says(&["stream section"]).reports(json!({"unknown": 1}));
}

#[test]
fn rows_that_expire_during_the_scan_are_no_difference() {
    let t = table(ID_AND_V);
    t.configure("stream = {}\nttl = { field = 'until' }");
    let expiry = |id: i64| (chrono::Utc::now() + chrono::Duration::milliseconds(20 * id)).to_rfc3339();
    let file =
        (0..3_000).fold("id,v,at,until\n".to_owned(), |file, id| file + &format!("{id},x,{T1},{}\n", expiry(id)));
    t.snapshot(&file, &[]).ok().counts(json!({"repaired": 0, "stale": 0}));
    t.verify(&file, &["--whole"]).ok().reports(json!({"equal": 3_000}));
}

#[test]
fn a_key_that_is_pruned_between_two_pages_is_judged_whole() {
    let t = Table::keyed(&Sandbox::new(), "t", "split-row", "p text, id int, v text", ("p", &["id ASC"]), 1);
    let file = |v| format!("p,id,v,at\n{}", (0..20).map(|id| format!("parted,{id},{v}\n")).join(""));
    t.load("old.csv", file(format!("old,{T1}")));
    // The first key has one row and the others two, so a page of any even length splits a key.
    t.stream(&(1..20).map(|id| json!({"p": "parted", "id": id, "v": "new", "at": T2})).collect_vec());
    t.sandbox.file("new.csv", file(format!("new,{T2}")).replace(&format!(",0,new,{T2}"), &format!(",0,old,{T1}")));

    // The request for a later page holds the key at which the last one ended.
    let mut proxy = Proxy::before(&t.sandbox);
    proxy.strike("parted", 0, Mishap::OVERLOADED);
    let verifier = t.verifier("new.csv", T3).args(&["--json"]).spawn();
    eventually("the second page is asked for", || proxy.struck() > 0);
    t.sandbox.configure(&format!("cassandra.nodes = ['{}']", t.sandbox.addresses.cassandra));
    t.loader().args(&["new.csv", "--as-of", T3, "--allow-old"]).run().ok();
    assert_eq!(t.rows().len(), 20);
    proxy.relent();
    verifier.wait().ok().reports(json!({"equal": 20}));
}
