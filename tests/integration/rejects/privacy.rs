//! A bad value is in the rejects and the dead letters, and in nothing that is shipped or shown to others.

use super::*;

const SECRET: &str = "4111-secret";

#[track_caller]
fn discreet(run: Outcome) -> Outcome {
    assert!(!run.stdout.contains(SECRET) && !run.stderr.contains(SECRET), "a value is in the output of {run}");
    run
}

/// One for each way in which a reason comes by its value.
fn bad_records() -> [Value; 5] {
    [
        json!({"id": 1, "n": SECRET, "at": T1}),
        json!({"id": SECRET, "n": 1, "at": T1}),
        json!({"id": 3, "n": 1, "at": SECRET}),
        json!({"id": 4, "m": {SECRET: "x"}, "at": T1}),
        json!(SECRET),
    ]
}

#[test]
fn a_bad_value_is_named_by_its_place_and_kept_only_with_its_record() {
    let t = Table::new("id int PRIMARY KEY, n int, m frozen<map<text, int>>");
    let lines = bad_records().map(|record| format!("{record}\n")).concat();
    let load = t.try_load("a.jsonl", lines, &["--metrics-file", "load.prom"]);
    discreet(load).exits(3).says(&["a.jsonl, line 1: field `n`: the value is not a whole number", "entry 1"]);
    let kept = t.sandbox.take_rejects("rejects");
    assert!(kept.len() == 5 && kept.iter().all(|row| row["reason"].as_str().unwrap().contains(SECRET)), "{kept:?}");
    assert!(!std::fs::read_to_string(t.sandbox.folder().join("load.prom")).unwrap().contains(SECRET));

    t.topic.send(bad_records().iter().map(Message::json));
    discreet(t.sandbox.lastword(&["check"])).prints(&["would be dead-lettered", "offset"]);
    discreet(t.consume()).says(&["offset 0 of partition 0", "field `n`"]);
    let letters = t.dead_letters.read();
    assert!(letters.len() == 5 && letters.iter().all(|letter| letter.headers["lastword.reason"].contains(SECRET)));
    rejects(&t, "list", &[]).ok().prints(&[&format!("`{SECRET}` is not a whole number")]);

    // Without a header, the first line is a row. The refusal is stored with the load's summary.
    discreet(t.try_load("a.csv", format!("1,{SECRET},{T1}\n"), &[])).exits(3).says(&["no header names"]);
    discreet(t.sandbox.lastword(&["status", "--json"])).exits(1).prints(&["no header names"]);
    discreet(t.load("a.csv", format!("Cards of {SECRET}\nid,n,m,at\n1,1,,{T1}\n"))).says(&["title"]);
}
