//! `--restate`, and the adoption of a table that another client wrote by wall clock.

use super::*;

#[test]
fn restate_overrules_every_version_below_the_cut_and_no_other() {
    let t = table(A_AND_B);
    for (id, version) in [(1, micros(T2) + 537), (2, cut() - 1), (3, cut() + 1), (4, micros(T3))] {
        t.put(json!({"id": id, "a": 1, "b": 9}), version);
    }
    let file = format!("id,a,b,at\n{}", rows_of(1..=4, "9,", T1));
    t.snapshot(&file, &[]).ok().counts(json!({"stale": 4, "mended": 0}));
    t.snapshot(&file, &["--restate"]).ok().counts(json!({"repaired": 2, "stale": 2, "mended": 2}));
    for id in [1, 2] {
        t.assert_cell(id, "a", 9, cut());
        assert_eq!(t.value("b", id), Value::Null);
    }
    t.assert_cell(3, "a", 1, cut() + 1);
    t.assert_cell(4, "a", 1, micros(T3));
}

#[test]
fn restate_does_not_blend_with_a_row_at_the_cut() {
    let t = table(A_AND_B);
    t.put(json!({"id": 1, "a": 1, "b": 9}), cut());
    let summary = t.snapshot(format!("id,a,b,at\n1,9,1,{T1}\n"), &["--restate"]).counts(json!({"mended": 0})).json();
    assert!(summary["stale"] == 1 || summary["conflict"] == 1, "{summary}");
    assert_eq!(t.row(1), json!({"id": 1, "a": 1, "b": 9}));
}

#[test]
fn a_table_written_by_wall_clock_is_adopted_step_by_step() {
    let t = Table::new(ID_AND_V);
    // The old writer stopped a minute ago. It left a right row, a wrong one, one that the source
    // has dropped, and a delete of one that the source has.
    let stopped = micros(&from_now(-60)) + 537;
    for (id, v) in [(1, "source"), (2, "wrong"), (3, "dropped")] {
        t.put(json!({"id": id, "v": v}), stopped);
    }
    t.delete(4, stopped);
    t.topic.send([Message::json(&json!({"id": 6, "v": "long gone", "at": T1})).stamped(&from_now(-3600))]);
    t.sandbox.lastword(&["init", &t.name]).ok();
    t.sandbox.lastword(&["check"]).prints(&["outrank", "--restate"]);

    let time = from_now(-30);
    t.sandbox.file("export.csv", file_of([1, 2, 4, 5], "source", T1));
    t.topic.send([Message::json(&json!({"id": 5, "v": "since", "at": from_now(-20)}))]);

    let load = || t.loader().args(&["export.csv", "--as-of", &time, "--restate"]).args(SWEEP_ANY);
    t.untouched_by(|| load().args(&["--dry-run"]).run()).ok().counts(json!({"swept": 1}));
    t.sandbox.lastword(&["check"]).prints(&["outrank"]);
    load().run().ok().counts(json!({"written": 1, "swept": 1, "mended": 4}));
    assert_eq!(t.rows(), [1, 2, 4, 5].map(|id| json!({"id": id, "v": "source"})));
    t.assert_cell(2, "v", "source", micros(&time) - 1);
    t.assert_cell(4, "v", "source", micros(&time) - 1);

    t.consumer().args(&["--until-caught-up", "--from", &time]).run().ok().counts(json!({"read": 1}));
    assert_eq!(t.value("v", 5), "since");
    let verified = t.verifier("export.csv", &time).args(&["--whole", "--json"]).run().ok();
    verified.reports(json!({"equal": 3, "newer": 1, "extra": 0}));
    let checked = t.sandbox.lastword(&["check"]).ok();
    assert!(!checked.stdout.contains("outrank"), "{checked}");

    // From now on a change wins, and the next night needs no `--restate`.
    t.stream(&[1, 2].map(|id| json!({"id": id, "v": "changed", "at": time})));
    t.loader().args(&["export.csv", "--as-of", &time]).run().ok().counts(json!({"mended": 0}));
    assert_eq!([t.value("v", 1), t.value("v", 2)], ["changed", "changed"]);
}

#[test]
fn one_shard_adopts_only_its_own_rows() {
    let t = table(ID_AND_V);
    (0..30).for_each(|id| t.put(json!({"id": id, "v": "old"}), micros(T2) + 777));
    for (shard, code) in [("0/2", 1), ("1/2", 0)] {
        t.snapshot(file_of(0..30, "old", T1), &["--restate", "--shard", shard]).ok();
        t.sandbox.lastword(&["check"]).exits(code);
    }
}
