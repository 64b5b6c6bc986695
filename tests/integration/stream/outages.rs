//! Writes that hang, come late or are turned away: nothing is rejected for it, and no commit overtakes them.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use scylla::errors::DbError;
use scylla_proxy::example_db_errors as errors;

use testkit::*;

/// The text of the records whose writes are struck.
const MARK: &str = "unlucky";

fn message(id: i32, v: &str) -> Message {
    Message::json(&json!({"id": id, "v": v, "at": T1}))
}

fn marked_file(rows: usize) -> String {
    (0..rows).fold("id,v,at\n".to_owned(), |file, id| file + &format!("{id},{MARK},{T1}\n"))
}

#[test]
fn the_commit_never_passes_a_write_that_hangs() {
    let t = Table::new(ID_AND_V);
    let mut proxy = Proxy::before(&t.sandbox);
    proxy.strike(MARK, 0, Mishap::Hang);
    let consumer = t.watched_consumer();
    t.topic.send([message(0, "x")]);
    eventually("offset 0 is committed", || t.committed() == [1]);
    t.topic.send([message(1, MARK)]);
    eventually("the write of offset 1 hangs", || proxy.struck() > 0);
    t.topic.send([message(2, "x")]);
    eventually("offset 2 is stored", || !t.row(2).is_null());
    eventually("the stall shows", || consumer.state(&t) == "stalled");
    consumer.kill();
    assert_eq!((t.committed(), t.row(1)), (vec![1], Value::Null));

    proxy.relent();
    t.consume().counts(json!({"read": 2, "written": 2}));
    assert_eq!((t.committed(), t.rows().len()), (vec![3], 3));
}

#[test]
fn a_write_that_ends_after_its_partition_has_moved_does_not_move_the_commit_back() {
    let t = Table::new(ID_AND_V);
    let mut proxy = Proxy::before(&t.sandbox);
    proxy.strike(MARK, 0, Mishap::Delay(Duration::from_secs(5)));
    let first = t.consumer().spawn();
    t.topic.send((0..5).map(|id| message(id, "x")));
    eventually("five are committed", || t.committed() == [5]);
    t.topic.send([message(5, MARK)]);
    eventually("the write of offset 5 is on its way", || proxy.struck() > 0);
    first.signal(Signal::STOP);
    proxy.relent();

    t.topic.send([message(5, "a"), message(7, "x"), message(8, "x"), message(9, "x")]);
    t.consume().counts(json!({"written": 5}));
    assert_eq!(t.committed(), [10]);
    first.signal(Signal::CONT);
    eventually("its write has ended, and the partition has come back", || {
        assert_eq!(t.committed(), [10]);
        first.stderr().matches("reading partitions [0]").count() >= 2
    });
    t.topic.send([message(10, "x")]);
    eventually("it goes on", || t.committed() == [11]);
    first.terminate().ok();
    assert_eq!((t.value("v", 5), t.rows().len()), (json!("a"), 10));
}

#[test]
fn a_paced_load_keeps_its_rate_through_an_overload() {
    let t = Table::new(ID_AND_V);
    let mut proxy = Proxy::before(&t.sandbox);
    // The limit is at most half of what this machine can do, or a burst could not show.
    t.init();
    let began = Instant::now();
    t.load("a.csv", marked_file(1000));
    let limit = (1000.0 / began.elapsed().as_secs_f64() / 2.0).clamp(1.0, 200.0).floor();
    t.cql(&format!("TRUNCATE {}", t.name));

    proxy.strike(MARK, 20, Mishap::OVERLOADED);
    let loader = t.loader().args(&["a.csv", "--rate", &limit.to_string()]).spawn();
    eventually("the overload begins", || proxy.struck() > 0);
    std::thread::sleep(Duration::from_secs_f64(400.0 / limit));
    let (stored, mut last_idle) = (t.rows().len(), Instant::now());
    proxy.relent();
    // The loader may still be backing off. That time must not count, as it would hide a burst.
    eventually("the load goes on", || {
        let asked = Instant::now();
        let is_idle = t.rows().len() == stored;
        if is_idle {
            last_idle = asked;
        }
        !is_idle
    });

    loader.wait().ok().counts(json!({"read": 1000, "written": 1000, "rejected": 0}));
    // The overload took the time of 400 rows, which is not made up for in a burst.
    let left = 1000 - stored;
    let rate = left as f64 / last_idle.elapsed().as_secs_f64();
    assert!(left >= 800 && rate < 1.1 * limit, "{left} rows at {rate} a second, with a limit of {limit}");
    assert_eq!(t.rows().len(), 1000);
}

#[test]
fn no_kind_of_outage_becomes_a_dead_letter() {
    let cannot_look_up =
        "Unable to perform authorization of permissions: Cannot achieve consistency level LOCAL_QUORUM";
    let disk_full =
        "Guardrail replica_disk_usage violated: Write request failed because disk usage exceeds failure threshold";
    // Only this row fails, while the node takes every other write: as from a replica that lacks a new column.
    let outages = [
        (errors::write_failure(), "Operation failed - received 0 responses and 1 failures: INCOMPATIBLE_SCHEMA", 8),
        (errors::read_failure(), "Operation failed - received 0 responses and 1 failures: UNKNOWN", 2),
        (errors::write_timeout(), "Operation timed out", 2),
        (errors::unavailable(), "Cannot achieve consistency level LOCAL_QUORUM", 2),
        (DbError::Overloaded, "Server is in overloaded state", 2),
        (DbError::IsBootstrapping, "Cannot read from a bootstrapping node", 2),
        (DbError::ServerError, "java.lang.NullPointerException", 2),
        (DbError::Unauthorized, cannot_look_up, 2),
        (DbError::Invalid, disk_full, 2),
    ];
    std::thread::scope(|scope| {
        for strategy in ["timestamp", "lwt"] {
            let outages = &outages;
            scope.spawn(move || {
                let t = Table::under(strategy, "v text");
                t.sandbox.lastword(&["init"]).ok();
                // A consumer's writes take no notice of this.
                t.sandbox.configure("cassandra.give-up-after = '1s'");
                let mut proxy = Proxy::before(&t.sandbox);
                let consumer = t.consumer().spawn();
                for (id, (error, text, tries)) in (0..).zip(outages) {
                    proxy.strike(MARK, 0, Mishap::Refusal(error.clone(), text));
                    t.topic.send([message(id, MARK)]);
                    eventually(&format!("it has tried again after: {text}"), || proxy.struck() >= *tries);
                    proxy.relent();
                    eventually(&format!("the row is stored after: {text}"), || !t.row(id).is_null());
                }
                consumer.terminate().ok().counts(json!({"written": outages.len(), "rejected": 0}));
                assert!(t.dead_letters.read().is_empty());
            });
        }
    });
}

#[test]
fn a_load_gives_up_in_its_time_rejects_nothing_and_resumes() {
    let t = Table::new(ID_AND_V);
    t.sandbox.lastword(&["init"]).ok();
    t.sandbox.configure("cassandra.give-up-after = '3s'");
    let mut proxy = Proxy::before(&t.sandbox);
    proxy.strike(MARK, 150, Mishap::Refusal(errors::write_failure(), "Operation failed"));
    let started = Instant::now();
    let failed = t.try_load("a.csv", marked_file(2000), &["--max-rejects", "100%"]).exits(4);
    assert!(started.elapsed() >= Duration::from_secs(3));
    failed.says(&["3s (`give-up-after`)", "replica's log", "--resume"]).counts(json!({"rejected": 0}));

    proxy.relent();
    let resumed = t.loader().args(&["a.csv", "--resume"]).run().ok().counts(json!({"read": 2000, "rejected": 0}));
    assert!(resumed.json()["skipped"].as_u64() > Some(0), "{resumed}");
    assert_eq!(t.rows().len(), 2000);
}

#[test]
fn a_stalled_or_stopped_table_shows_and_leaves_the_others_running() {
    let sandbox = Sandbox::new();
    let [denied, garbled, sound] = ["a", "b", "c"].map(|name| Table::create(&sandbox, name, ID_AND_V, 1));
    let mut proxy = Proxy::before(&sandbox);
    let consumer = sandbox.program("stream-consumer").args(&["--listen", "127.0.0.1:0"]).spawn();
    let goes_on = |id: i32| {
        sound.topic.send([message(id, "x")]);
        eventually("the sound table goes on", || sound.committed() == [i64::from(id) + 1]);
    };
    let probes = || ["/healthz", "/readyz"].map(|path| consumer.get(path).0);
    eventually("all are ready", || probes() == [200, 200]);

    proxy.strike(MARK, 0, Mishap::OVERLOADED);
    denied.topic.send([message(0, MARK)]);
    eventually("the stall shows", || consumer.state(&denied) == "stalled");
    assert!(["/healthz", "/readyz"].iter().all(|path| consumer.get(path).1.contains("overloaded state")));
    goes_on(0);
    assert_eq!(probes(), [200, 503]);

    // A restart would meet the same refusal.
    proxy.strike(MARK, 0, Mishap::Refusal(DbError::Unauthorized, "User u has no MODIFY permission"));
    eventually("the stop shows", || consumer.state(&denied) == "stopped");
    goes_on(1);
    assert_eq!(probes(), [200, 503]);
    assert!(consumer.get("/healthz").1.contains("no MODIFY permission"));

    // A new connection may well be sound.
    proxy.strike(MARK, 0, Mishap::Refusal(DbError::ProtocolError, "Invalid frame"));
    garbled.topic.send([message(0, MARK)]);
    eventually("the second stop shows", || consumer.state(&garbled) == "stopped");
    goes_on(2);
    assert_eq!(probes(), [503, 503]);

    consumer.terminate().exits(2).says(&["grant the role", "Invalid frame"]);
    for t in [denied, garbled] {
        assert_eq!((t.committed(), t.dead_letters.read().len()), (vec![0], 0));
    }
}
