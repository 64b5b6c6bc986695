//! Each guard ends the load before the table gets a single write.

use super::*;

/// Twenty stored rows, all older than those of [`export`].
fn stocked() -> Table {
    let t = table(ID_AND_V);
    t.load("first.csv", file_of(0..20, "old", T1));
    assert_eq!(t.writes(), 20);
    t
}

fn export(rows: i32) -> String {
    file_of(0..rows, "new", T2)
}

#[track_caller]
fn refused(t: &Table, file: impl AsRef<[u8]>, args: &[&str]) -> Outcome {
    t.untouched_by(|| t.snapshot(file, args)).exits(3)
}

#[test]
fn a_file_cut_short_is_stopped_by_its_row_count_or_by_its_sweeps() {
    let t = stocked();
    let unwritten = json!({"read": 12, "skipped": 12, "written": 0, "swept": 0, "mended": 0});
    refused(&t, export(12), &["--expect-rows", "20"]).says(&["--expect-rows", "12", "20"]).counts(unwritten.clone());
    refused(&t, export(12), &["--sweep"]).says(&["--max-deletes", "8"]).counts(unwritten);
    t.snapshot(export(20), &["--sweep", "--expect-rows", "20"]).ok().counts(json!({"written": 20}));
}

#[test]
fn an_empty_file_is_stopped_likewise() {
    let t = stocked();
    refused(&t, export(0), &["--expect-rows", "20"]).says(&["--expect-rows"]).counts(json!({"read": 0}));
    refused(&t, export(0), &["--sweep"]).says(&["--max-deletes", "20"]).counts(json!({"read": 0, "swept": 0}));
    for file in ["empty.csv", "empty.jsonl"] {
        for guard in [&["--expect-rows", "20"][..], &["--sweep"]] {
            t.untouched_by(|| t.try_load(file, "", &[&["--as-of", NIGHT], guard].concat())).exits(3);
        }
    }
}

#[test]
fn the_budget_of_sweeps_is_a_tenth_of_the_stored_rows_unless_it_is_given() {
    let t = stocked();
    // New rows do not raise the budget.
    let grown = export(17) + &rows_of(100..200, "new", T2);
    refused(&t, grown, &["--sweep", "--expect-rows", "117"]).says(&["--max-deletes is 10%"]);
    for budget in ["0", "2", "14%"] {
        refused(&t, export(17), &["--sweep", "--max-deletes", budget]).says(&["--max-deletes"]);
    }
    for budget in ["3", "15%"] {
        let outcome = t.snapshot(export(17), &["--sweep", "--max-deletes", budget, "--dry-run"]);
        outcome.ok().counts(json!({"swept": 3}));
    }
    t.snapshot(export(18), &["--sweep", "--expect-rows", "18"]).ok().counts(json!({"written": 18, "swept": 2}));
    assert_eq!(t.ids(), Vec::from_iter(0..18));
}

#[test]
fn a_reject_needs_a_budget_and_its_key_is_never_swept() {
    let t = stocked();
    let file = export(17) + &format!("17,new,yesterday\n18,new,2099-01-01T00:00:00Z\n0,newest,{T2}x\n");
    refused(&t, &file, SWEEP_ANY).says(&["--max-rejects"]).counts(json!({"rejected": 3, "skipped": 17}));
    let outcome = t.snapshot(&file, &[SWEEP_ANY, &["--max-rejects", "3"]].concat()).ok();
    outcome.counts(json!({"written": 17, "rejected": 3, "swept": 1}));
    assert_eq!(t.ids(), Vec::from_iter(0..19));
    t.assert_cell(17, "v", "old", micros(T1));
}

#[test]
fn a_reject_whose_key_cannot_be_read_forbids_a_sweep() {
    let t = stocked();
    let args = [SWEEP_ANY, &["--max-rejects", "1"]].concat();
    for bad_row in [format!("1x9,new,{T2}\n"), format!(",new,{T2}\n")] {
        refused(&t, export(19) + &bad_row, &args).says(&["--sweep", "key"]).counts(json!({"skipped": 19}));
    }
    let broken = format!("{}\n{{\"id\": 19, \"v\n", json!({"id": 1, "v": "new", "at": T2}));
    t.untouched_by(|| t.try_load("a.jsonl", broken, &[&["--as-of", NIGHT], &args[..]].concat())).exits(3);
    t.snapshot(export(19) + &format!("1x9,new,{T2}\n"), &["--max-rejects", "1"]).ok().counts(json!({"written": 19}));
}

#[test]
fn two_different_rows_of_one_key_and_date_are_refused() {
    let t = stocked();
    for rival in [format!("7,other,,{T2}\n"), format!("7,,D,{T2}\n")] {
        let file = format!("id,v,op,at\n7,new,,{T2}\n8,new,,{T2}\n{rival}");
        refused(&t, &file, &[]).says(&["night.csv, line 2 and night.csv, line 4", "one key"]);
        t.verify(&file, &[]).exits(3).says(&["line 2 and", "one key"]);
    }
    let history = export(20) + &rows_of([7], "new", T2) + &rows_of([7], "older", T1);
    t.snapshot(history, &[]).ok().counts(json!({"written": 20, "superseded": 2}));

    let t = table(ID_AND_V);
    t.configure("modified = {}");
    refused(&t, "id,v\n1,saw\n1,rope\n", &[]).says(&["one key"]);
}

#[test]
fn a_time_in_the_future_is_refused() {
    let t = stocked();
    let load = |time: &str| t.try_load("a.csv", export(20), &["--as-of", time, "--allow-old"]);
    t.configure("max-future = '1d'");
    t.untouched_by(|| load(&from_now(180))).exits(3).says(&["in the future", "zone"]);
    t.verifier("a.csv", &from_now(180)).run().exits(3).says(&["in the future"]);
    load(&from_now(50)).ok().counts(json!({"written": 20}));
}

#[test]
fn a_record_is_rejected_if_the_least_wrong_zone_could_have_put_it_ahead() {
    let t = table(ID_AND_V);
    for (id, via) in Via::ALL {
        let reasons = t.rejections(via, &[json!({"id": id, "v": "x", "at": from_now(14 * 60)})]);
        assert!(reasons[0].contains("`max-future` (5m)"), "{reasons:?}");
        t.deliver(via, &[json!({"id": id, "v": "x", "at": from_now(60)})]);
    }
}

#[test]
fn options_that_make_no_sense_are_wrong_usage() {
    let t = stocked();
    let cases: [(&[&str], &str); 9] = [
        (&["--sweep"], "--as-of"),
        (&["--restate"], "--as-of"),
        (&["--as-of", NIGHT, "--max-deletes", "5"], "--sweep"),
        (&["--as-of", NIGHT, "--sweep", "--max-deletes", "many"], "--max-deletes"),
        (&["--as-of", "2024-03-03T02:00:00"], "zone"),
        (&["--shard", "3/3"], "--shard"),
        (&["--shard", "0/0"], "--shard"),
        (&["--shard", "1"], "--shard"),
        (&["--rate", "0"], "--rate"),
    ];
    for (args, named) in cases {
        t.untouched_by(|| t.try_load("a.csv", export(20), args)).exits(2).says(&[named]);
    }
}
