//! `lastword compare`, on small nights. Nothing here depends on how fast the machine is.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use testkit::*;

const SMALL: &str = "--no-warm-up --rows 400 --collide 50% --stream-rate 100 --read-rate 300 --deletes 15%";

/// The program, with a temporary folder that only it uses.
fn compare(sandbox: &Sandbox, args: &str) -> Program {
    std::fs::create_dir_all(temporary(sandbox)).unwrap();
    let args: Vec<&str> = args.split_whitespace().collect();
    let program = sandbox.program("lastword").args(&["compare"]).args(&args);
    program.env("TMPDIR", temporary(sandbox).to_str().unwrap()).patience(std::time::Duration::from_secs(400))
}

fn temporary(sandbox: &Sandbox) -> PathBuf {
    sandbox.folder().join("tmp")
}

fn keyspace_in(log: &str) -> Option<&str> {
    Some(log.split_once("working in the keyspace ")?.1.split_once(',')?.0)
}

fn keyspaces(sandbox: &Sandbox) -> Vec<String> {
    let rows = sandbox.cassandra.query("SELECT keyspace_name FROM system_schema.keyspaces");
    rows.into_iter().map(|(name,)| name).collect()
}

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox, outcome: &Outcome) {
    let (keyspace, keyspaces) = (keyspace_in(&outcome.stderr).expect("a keyspace").to_owned(), keyspaces(sandbox));
    assert!(!keyspaces.contains(&keyspace) && keyspaces.contains(&sandbox.keyspace));
    eventually("the topics are gone", || topics(&sandbox.addresses.kafka, &keyspace).unwrap().is_empty());
    assert_eq!(temporary(sandbox).read_dir().unwrap().count(), 0);
}

#[test]
fn only_eventual_ends_the_night_with_wrong_rows() {
    let sandbox = Sandbox::new();
    sandbox.configure("kafka.properties.'client.id' = 'hunter2'");
    let outcome = compare(&sandbox, &format!("{SMALL} --length 3s --json --charts charts")).run().ok();
    let report = outcome.json();
    let of = |name: &str| {
        let found = report["strategies"].as_array().unwrap().iter().find(|each| each["strategy"] == name);
        found.unwrap_or_else(|| panic!("no `{name}` in {outcome}"))
    };
    let count = |name: &str, figure: &str| of(name).pointer(figure).and_then(Value::as_u64).unwrap();
    assert!(count("eventual", "/wrong_rows") > 0, "{outcome}");
    for name in ["timestamp", "lwt", "split-row", "pause"] {
        assert_eq!((count(name, "/wrong_rows"), count(name, "/never_shown")), (0, 0), "{name}: {outcome}");
        assert_eq!((count(name, "/first_load/records"), count(name, "/backlog/records")), (400, 400), "{name}");
        assert!(count(name, "/reads") > 0 && count(name, "/followed") > 0, "{name}: {outcome}");
    }
    for name in ["timestamp", "lwt", "split-row"] {
        assert_eq!(count(name, "/backward_reads"), 0, "{name}: {outcome}");
    }
    // Each conditional write is a request, and each delete leaves a marker.
    assert!(count("lwt", "/backlog/requests") >= 400, "{outcome}");
    assert!(count("timestamp", "/rows_stored") < 400 && count("lwt", "/rows_stored") == 400, "{outcome}");
    assert!(count("split-row", "/rows_stored") > 400, "{outcome}");

    let chosen = report["recommendation"]["strategy"].as_str().unwrap();
    assert_eq!((count(chosen, "/wrong_rows"), report["format"].as_u64()), (0, Some(1)));
    let read = |name: &str| std::fs::read_to_string(sandbox.folder().join(name)).unwrap();
    let page = read("compare.html");
    assert!(page.contains(&format!("Choose {chosen}.")));
    assert!(page.contains(&read("charts/stale-reads.svg")) && page.contains(&read("charts/speed-freshness.svg")));
    assert!(!page.replace("http://www.w3.org/2000/svg", "").contains("//"), "the page refers to something outside");
    assert!(!format!("{page}{outcome}").contains("hunter2"));
    assert_nothing_is_left(&sandbox, &outcome);

    let mut sample = report.clone();
    for list in ["/strategies", "/strategies/0/timeline", "/recommendation/notes"] {
        sample.pointer_mut(list).and_then(Value::as_array_mut).unwrap().truncate(1);
    }
    crate::promises::assert_members_kept("compare.json", &sample);
}

#[test]
fn under_pause_no_change_shows_while_the_load_writes() {
    // Some 250 rows differ, so at this rate the load writes for over five seconds, while the stream runs.
    let args = "--no-warm-up --rows 400 --changed 70% --stream-rate 20 --read-rate 200 --length 25s --load-rate 40";
    // A row that is already absent would look like a delete that shows.
    let outcome = compare(&Sandbox::new(), &format!("{args} --deletes 0% --strategies pause --json")).run().ok();
    let pause = &outcome.json()["strategies"][0];
    assert!(pause["while_loading"]["shown"] == 0 && pause["delay_ms"]["worst"].as_f64() > Some(3000.0), "{outcome}");
    assert!(pause["while_loading"]["sent"].as_u64() > Some(0), "{outcome}");
    assert!(pause["wrong_rows"] == 0 && pause["never_shown"] == 0, "{outcome}");
}

#[test]
fn an_interrupted_run_cleans_up() {
    let sandbox = Sandbox::new();
    let running = compare(&sandbox, &format!("{SMALL} --length 10m")).spawn();
    let pattern = temporary(&sandbox).join("*/export.csv");
    let export = || glob::glob(pattern.to_str().unwrap()).unwrap().flatten().next();
    eventually("the first night has begun", || export().is_some());
    let folder = export().unwrap().with_file_name("");
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let keyspace = keyspace_in(&running.stderr()).unwrap().to_owned();
    assert!(keyspaces(&sandbox).contains(&keyspace));
    eventually("its topic is listed", || !topics(&sandbox.addresses.kafka, &keyspace).unwrap().is_empty());

    let outcome = running.terminate().exits(4).says(&["interrupted"]);
    assert_nothing_is_left(&sandbox, &outcome);
    assert!(!sandbox.folder().join("compare.html").exists());
}

#[test]
fn a_failed_run_cleans_up() {
    let sandbox = Sandbox::new();
    // One node cannot give two answers.
    sandbox.configure("cassandra.consistency = 'TWO'\ncassandra.give-up-after = '1s'");
    let outcome = compare(&sandbox, SMALL).run().exits(4).says(&["`consistency` needs 2 replicas"]);
    assert_nothing_is_left(&sandbox, &outcome);
}

#[test]
fn wrong_settings_are_refused_before_anything_is_made() {
    let sandbox = Sandbox::new();
    for (args, cause) in [
        ("--rows 0", "--rows must be from 100"),
        ("--collide 0.1", "such as 10%"),
        ("--deletes 60%", "--deletes must be from 0 to 50%"),
        ("--skew 3", "--skew must be"),
        ("--length 1s", "--length must be"),
        ("--stream-rate 100000 --length 1h", "the limit is 10000000"),
        ("--rows 10000000 --row-size 100000", "10 GB"),
        ("--strategies timestamp,fastest", "no strategy `fastest`"),
        ("--replication 9", "has nodes for only 1"),
        ("--html missing/page.html", "give --html another path"),
        ("--charts lastword.toml", "give --charts another path"),
    ] {
        let outcome = compare(&sandbox, args).run().exits(2).says(&[cause]);
        assert_eq!(keyspace_in(&outcome.stderr), None);
    }
}
