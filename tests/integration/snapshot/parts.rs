//! A load in parts, by `--resume` or `--shard`, ends as an unbroken one does. And `--rate`.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::*;

const ROWS: i32 = 2000;
const GONE: i32 = 150;
const SWEEPING: &[&str] = &["--as-of", NIGHT, "--sweep", "--max-deletes", "100%"];

/// Two tables with the same rows, and a `night.csv` that rewrites, repairs, adds and drops some.
/// The second has already loaded it with `args`, in one run.
fn twins(args: &[&str]) -> (Table, Table) {
    let sandbox = Sandbox::new();
    let [t, unbroken] = ["t", "unbroken"].map(|name| table_in(&sandbox, name, ID_AND_V));
    for table in [&t, &unbroken] {
        table.load("first.csv", file_of(-GONE..ROWS / 2, "old", T1));
    }
    // Only a snapshot can repair.
    let first_date = if args.is_empty() { "2024-03-01T12:00:00Z" } else { T1 };
    let file = file_of(0..ROWS / 4, "other", first_date) + &rows_of(ROWS / 4..ROWS, "new", T2);
    unbroken.try_load("night.csv", file, args).ok();
    (t, unbroken)
}

#[track_caller]
fn assert_alike(t: &Table, unbroken: &Table) {
    let [stored, expected] = [t, unbroken].map(|table| table.select("id, v, WRITETIME(v)", ""));
    assert_same_rows(&stored, &expected, "against an unbroken load");
}

/// Starts a slow load of `night.csv` and kills it after some seconds of writing.
fn kill_halfway(t: &Table, args: &[&str]) {
    let before = t.writes();
    let loader = t.loader().args(&["night.csv", "--rate", "200"]).args(args).spawn();
    eventually("a good part is written", || t.writes() - before > 600);
    loader.kill();
    eventually("the last writes have landed", || {
        let writes = t.writes();
        std::thread::sleep(Duration::from_millis(300));
        t.writes() == writes
    });
}

fn resume(t: &Table, args: &[&str]) -> Outcome {
    t.loader().args(&["night.csv", "--resume"]).args(args).run()
}

fn count(summary: &Value, name: &str) -> i64 {
    summary[name].as_i64().unwrap_or_else(|| panic!("no {name} in {summary}"))
}

#[test]
fn a_killed_plain_load_resumes_without_writing_its_finished_slices_again() {
    let (t, unbroken) = twins(&[]);
    kill_halfway(&t, &[]);
    let before = t.writes();
    let summary = resume(&t, &["--expect-rows", &ROWS.to_string()]).ok().counts(json!({"read": ROWS})).json();
    assert!((1..ROWS.into()).contains(&count(&summary, "skipped")), "{summary}");
    assert_eq!(t.writes() - before, count(&summary, "written"));
    assert_alike(&t, &unbroken);
    // A finished load leaves nothing to resume.
    resume(&t, &[]).ok().counts(json!({"unchanged": ROWS, "skipped": 0}));
}

#[test]
fn a_killed_snapshot_resumes_and_every_swept_row_is_on_file() {
    let (t, unbroken) = twins(SWEEPING);
    let args = [SWEEPING, &["--rejects", "aside", "--stage-dir", "stage"]].concat();
    std::fs::create_dir(t.sandbox.folder().join("stage")).unwrap();
    kill_halfway(&t, &args);
    let summary = resume(&t, &args).ok().counts(json!({"read": ROWS, "conflict": 0})).json();
    assert!((1..ROWS.into()).contains(&count(&summary, "skipped")), "{summary}");
    assert_alike(&t, &unbroken);
    let swept = t.sandbox.take_rejects("aside").into_iter().map(|line| count(&line["key"], "id"));
    assert_eq!(swept.sorted().dedup().collect_vec(), Vec::from_iter(-i64::from(GONE)..0));
    assert_eq!(std::fs::read_dir(t.sandbox.folder().join("stage")).unwrap().count(), 0);
}

#[test]
fn a_checkpoint_is_refused_once_the_file_or_a_setting_has_changed() {
    let (t, unbroken) = twins(SWEEPING);
    kill_halfway(&t, SWEEPING);
    let refused = |args: &[&str]| t.untouched_by(|| resume(&t, args)).exits(3).says(&["--resume"]);

    refused(&["--as-of", NEXT_NIGHT, "--sweep", "--max-deletes", "100%"]);
    refused(&["--as-of", NIGHT]);
    refused(&[SWEEPING, &["--restate"]].concat());
    t.configure("nulls = 'keep'");
    refused(SWEEPING);
    t.configure("nulls = {}");

    // One letter changes, and neither the size nor the time of the file.
    let path = t.sandbox.folder().join("night.csv");
    let (file, modified) = (std::fs::read_to_string(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
    let save = |content: &str| {
        std::fs::write(&path, content).unwrap();
        std::fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    };
    save(&file.replace("\n1000,new", "\n1000,now"));
    refused(SWEEPING);

    // No refusal has spoilt the checkpoint.
    save(&file);
    assert!(count(&resume(&t, SWEEPING).ok().json(), "skipped") > 0);
    assert_alike(&t, &unbroken);
}

#[test]
fn without_resume_a_changed_file_starts_afresh() {
    let t = table(ID_AND_V);
    t.sandbox.file("night.csv", file_of(0..ROWS, "first", T1));
    kill_halfway(&t, &[]);
    t.load("night.csv", file_of(0..ROWS, "second", T2)).counts(json!({"written": ROWS, "skipped": 0}));
    resume(&t, &[]).ok().counts(json!({"skipped": 0}));
}

/// Runs three shards side by side.
fn shards(t: &Table, args: &[&str]) -> [Outcome; 3] {
    let start = |shard| t.loader().args(&["night.csv", "--shard", shard]).args(args).spawn();
    ["0/3", "1/3", "2/3"].map(start).map(Process::wait)
}

#[test]
fn three_shards_side_by_side_share_the_work_of_one_load() {
    for (args, swept) in [(&[][..], 0), (SWEEPING, GONE)] {
        let (t, unbroken) = twins(args);
        let before = t.writes();
        let outcomes = shards(&t, &[args, &["--expect-rows", &ROWS.to_string()]].concat());
        let summaries = outcomes.map(|outcome| outcome.ok().counts(json!({"read": ROWS})).json());
        let total = |name| summaries.iter().map(|summary| count(summary, name)).sum::<i64>();
        assert_eq!([total("skipped"), total("swept")], [2 * ROWS, swept].map(i64::from));
        assert!(summaries.iter().all(|summary| count(summary, "written") > i64::from(ROWS / 8)), "{summaries:?}");
        assert_eq!(t.writes() - before, i64::from(ROWS + swept));
        assert_alike(&t, &unbroken);
    }
}

#[test]
fn a_reject_stops_the_shard_of_its_key_or_all_if_it_has_none() {
    let t = table(ID_AND_V);
    t.sandbox.file("night.csv", file_of(0..90, "x", T1) + &format!("9x,x,{T1}\n"));
    for outcome in t.untouched_by(|| shards(&t, &[])) {
        outcome.exits(3).counts(json!({"rejected": 1}));
    }
    t.sandbox.file("night.csv", file_of(0..90, "x", T1) + "90,x,yesterday\n");
    let outcomes = shards(&t, &[]).map(|outcome| outcome.counts(json!({"read": 91})));
    let endings = outcomes.iter().map(|outcome| (outcome.code, count(&outcome.json(), "rejected")));
    assert_eq!(endings.sorted().collect_vec(), [(Some(0), 0), (Some(0), 0), (Some(3), 1)]);
    let written: i64 = outcomes.iter().map(|outcome| count(&outcome.json(), "written")).sum();
    assert!((1..90).contains(&written) && t.writes() == written, "{written} rows were written");
}

#[test]
fn each_shard_has_a_checkpoint_of_its_own() {
    let (t, unbroken) = twins(&[]);
    kill_halfway(&t, &["--shard", "0/2"]);
    let other = resume(&t, &["--shard", "1/2"]).ok().json();
    let resumed = resume(&t, &["--shard", "0/2"]).ok().json();
    assert!(count(&other, "written") + count(&resumed, "written") < ROWS.into(), "{other} {resumed}");
    assert_alike(&t, &unbroken);
}

#[test]
fn writes_and_sweeps_go_no_faster_than_the_rate() {
    let (t, unpaced) = (table(ID_AND_V), table(ID_AND_V));
    unpaced.init();
    for (ids, args) in [(0..600, &[][..]), (300..900, SWEEPING)] {
        let file = file_of(ids, "x", T1);
        // The rate is far below what this machine can do, so that only the rate can explain the time.
        let started = Instant::now();
        unpaced.try_load("night.csv", &file, args).ok();
        let rate = (600.0 / started.elapsed().as_secs_f64() / 3.0).clamp(1.0, 200.0).floor();

        let (before, started) = (t.writes(), Instant::now());
        t.try_load("night.csv", &file, &[args, &["--rate", &rate.to_string()]].concat()).ok();
        // The time of 600 writes, less a short first burst.
        let (took, least) = (started.elapsed(), Duration::from_secs_f64(540.0 / rate));
        assert!(took > least, "{args:?} took {took:?} at a rate of {rate}");
        assert_eq!(t.writes() - before, 600);
    }
}
