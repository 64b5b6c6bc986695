//! The strategy `pause`: a load holds the stream, and the stream then rewinds.

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};

use testkit::*;

const HOUR: i64 = 3600;

/// A table whose records have no dates.
fn table(partitions: i32) -> Table {
    let t = Table::create(&Sandbox::new(), "t", ID_AND_V, partitions);
    t.configure("strategy = 'pause'\nmodified = {}\nlease = '6s'");
    t
}

/// A change that reached Kafka so many seconds ago.
fn change(id: i32, v: &str, ago: i64) -> Message {
    Message::json(&json!({"id": id, "v": v})).key(id.to_string()).stamped(&from_now(-ago))
}

/// Loads rows that were exported so many seconds ago.
#[track_caller]
fn load(t: &Table, rows: &str, ago: i64, args: &[&str]) -> Outcome {
    t.try_load("a.csv", format!("id,v\n{rows}"), &[&["--as-of", &from_now(-ago)], args].concat())
}

/// Starts a load of ids 0 to 1999 that takes minutes, and returns once it is writing.
fn slow_load(t: &Table, as_of: &str) -> Process {
    t.sandbox.file("slow.csv", format!("id,v\n{}", (0..2000).map(|id| format!("{id},file\n")).join("")));
    let loader = t.loader().args(&["slow.csv", "--as-of", as_of, "--rate", "10"]).spawn();
    eventually("the load writes", || t.rows().iter().any(|row| row["v"] == "file"));
    loader
}

fn listening(t: &Table) -> Process {
    t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn()
}

fn holds(consumer: &Process) -> bool {
    let (status, text) = consumer.get("/readyz");
    status == 503 && text.contains("holding for load")
}

fn signal(process: &Process, signal: Signal) {
    kill_process(Pid::from_raw(process.id() as i32).unwrap(), signal).unwrap();
}

/// The lease or the heartbeats, as they are stored.
fn documents(t: &Table, kind: &str) -> Vec<Value> {
    let cql = format!("SELECT JSON body FROM lastword_state WHERE table_name = 't' AND kind = '{kind}'");
    let rows = t.sandbox.cassandra.query_json(&cql);
    rows.iter().map(|row| serde_json::from_str(row["body"].as_str().unwrap()).unwrap()).collect()
}

fn lease_is_over(t: &Table) -> bool {
    documents(t, "lease")[0]["term"]["expires"] == 0
}

#[test]
fn no_consumer_writes_during_a_load_and_all_go_on_when_its_loader_is_killed() {
    let t = table(4);
    let round = |v: &str| t.topic.send((0..4).map(|id| change(5000 + id, v, 0).partition(id)));
    let all_are = |v: &str| (0..4).all(|id| t.value("v", 5000 + id) == v);
    let first = listening(&t);
    round("before");
    eventually("the stream runs", || all_are("before"));

    let loader = slow_load(&t, &from_now(-HOUR));
    eventually("the first holds", || holds(&first));
    round("during");
    let second = listening(&t);
    eventually("the second joins and holds", || t.topic.members(&t.group()) == 2 && holds(&second));
    let first_expiry = documents(&t, "lease")[0]["term"]["expires"].as_i64().unwrap();
    eventually("the lease has outlived a term", || micros(&from_now(-1)) > first_expiry);
    assert!(all_are("before") && holds(&first) && holds(&second));
    assert_eq!((t.committed(), t.topic.members(&t.group())), (vec![1; 4], 2));
    load(&t, "1,other\n", 0, &[]).exits(3).says(&["load 1", "holds the lease"]);

    loader.kill();
    eventually("every partition resumes", || all_are("during") && t.committed() == [2; 4]);
    // The first read one round before the load. After it, each read both rounds of two partitions.
    for (consumer, read) in [(first, 8), (second, 4)] {
        consumer.terminate().ok().counts(json!({"read": read})).says(&["rewinds"]);
    }
}

#[test]
fn a_late_file_does_not_undo_a_newer_change_under_a_running_consumer() {
    let t = table(1);
    let consumer = t.consumer().spawn();
    t.topic.send([change(1, "old", 3 * HOUR), change(1, "new", 0)]);
    eventually("the change is stored", || t.committed() == [2]);
    let streamed = t.value("WRITETIME(v)", 1).as_i64();
    load(&t, "1,old\n2,file\n3,file\n", HOUR, &[]).ok().counts(json!({"written": 3}));
    eventually("the change is back", || t.value("v", 1) == "new");

    let [again, loaded, also_loaded] = [1, 2, 3].map(|id| t.value("WRITETIME(v)", id).as_i64());
    assert!(streamed < loaded && loaded == also_loaded && loaded < again);
    consumer.terminate().ok().counts(json!({"read": 3}));
    assert_eq!(documents(&t, "heartbeat")[0]["term"]["expires"], 0);
}

#[test]
fn a_consumer_that_was_down_for_a_load_rewinds_once_and_by_the_margin() {
    let t = table(1);
    t.topic.send([change(1, "early", HOUR + 400), change(2, "margin", HOUR + 200), change(3, "new", 60)]);
    t.consume();
    load(&t, "1,early\n2,old\n3,old\n", HOUR, &[]).ok().counts(json!({"written": 2, "unchanged": 1}));
    assert_eq!(t.value("v", 3), "old");
    t.consume().counts(json!({"read": 2}));
    assert_eq!([t.value("v", 2), t.value("v", 3)], ["margin", "new"]);
    t.consume().counts(json!({"read": 0}));
}

#[test]
fn a_consumer_that_was_down_for_two_loads_rewinds_for_the_earlier_time() {
    for times in [[3 * HOUR, HOUR], [HOUR, 3 * HOUR]] {
        let t = table(1);
        t.topic.send([change(9, "early", 4 * HOUR), change(1, "new", 2 * HOUR), change(2, "new", 0)]);
        t.consume();
        for ago in times {
            load(&t, if ago == HOUR { "2,old\n" } else { "1,old\n" }, ago, &[]).ok();
        }
        t.consume().counts(json!({"read": 2}));
        assert_eq!([t.value("v", 1), t.value("v", 2)], ["new", "new"]);
    }
}

#[test]
fn a_partition_that_is_behind_is_not_moved_forwards() {
    let t = table(1);
    t.topic.send([change(1, "read", 5 * HOUR)]);
    t.consume();
    t.topic.send([change(2, "unread", 4 * HOUR), change(3, "unread", 0)]);
    load(&t, "4,file\n", HOUR, &[]).ok();
    t.consume().counts(json!({"read": 2}));
    assert_eq!(t.value("v", 2), "unread");
}

#[test]
fn the_rewind_undoes_the_sweep_of_a_newer_key_and_repeats_a_newer_delete() {
    let t = table(1);
    let delete = Message::json(&json!({"id": 3, "op": "D"}));
    t.topic.send([change(1, "gone", 2 * HOUR), change(2, "new", 60), delete]);
    t.consume();
    load(&t, "3,old\n4,file\n", HOUR, &["--sweep", "--max-deletes", "100%"]).ok().counts(json!({"swept": 2}));
    t.consume();
    assert_eq!(t.rows(), [json!({"id": 2, "v": "new"}), json!({"id": 4, "v": "file"})]);
}

#[test]
fn until_caught_up_waits_out_a_load_which_can_be_interrupted_and_resumed() {
    let (t, as_of) = (table(1), from_now(-HOUR));
    t.configure("lease = '10m'");
    t.topic.send((0..2000).step_by(10).map(|id| change(id, "new", 0)));
    t.consume();
    let loader = slow_load(&t, &as_of);
    let mut consumer = t.consumer().args(&["--until-caught-up", "--listen", "127.0.0.1:0"]).spawn();
    eventually("it holds", || holds(&consumer));
    assert!(consumer.is_running());
    loader.terminate().exits(4).says(&["interrupted", "--resume"]);
    consumer.wait().ok().counts(json!({"read": 200}));

    t.loader().args(&["slow.csv", "--as-of", &as_of, "--resume"]).run().ok().says(&["load 2"]);
    t.consume().counts(json!({"read": 200}));
    let expected = (0..2000).map(|id| json!({"id": id, "v": if id % 10 == 0 { "new" } else { "file" }}));
    assert_eq!(t.rows(), expected.collect_vec());
}

#[test]
fn a_load_waits_out_a_killed_consumer() {
    let t = table(1);
    let consumer = listening(&t);
    eventually("it is ready", || consumer.get("/readyz").0 == 200);
    consumer.kill();
    let expires = documents(&t, "heartbeat")[0]["term"]["expires"].as_i64().unwrap();
    load(&t, "1,file\n", HOUR, &[]).ok();
    assert!(micros(&from_now(0)) >= expires - 1000);
    assert_eq!(t.value("v", 1), "file");
}

#[test]
fn a_consumer_that_was_frozen_holds_when_it_wakes_during_a_load() {
    let t = table(1);
    let consumer = listening(&t);
    t.topic.send([change(5000, "before", 0)]);
    eventually("the stream runs", || t.committed() == [1]);
    signal(&consumer, Signal::STOP);
    t.topic.send([change(5000, "during", 0)]);
    let loader = slow_load(&t, &from_now(-HOUR));
    signal(&consumer, Signal::CONT);
    eventually("it holds, in its group", || holds(&consumer) && t.topic.members(&t.group()) == 1);
    assert_eq!(t.value("v", 5000), "before");
    loader.terminate().exits(4);
    eventually("it goes on", || t.value("v", 5000) == "during");
}

#[test]
fn a_loader_that_was_frozen_past_its_lease_undoes_nothing() {
    let t = table(1);
    let loader = slow_load(&t, &from_now(-HOUR));
    signal(&loader, Signal::STOP);
    t.topic.send((0..2000).map(|id| change(id, "new", 0)));
    t.consume().counts(json!({"read": 2000}));
    signal(&loader, Signal::CONT);
    loader.wait().exits(4).says(&["the lease is lost"]);
    assert_eq!(t.rows().iter().filter(|row| row["v"] == "new").count(), 2000);
}

#[test]
fn a_list_does_not_double_when_it_is_loaded_and_streamed_again() {
    let t = Table::new("id int PRIMARY KEY, v list<int>");
    t.configure("strategy = 'pause'");
    t.stream(&[json!({"id": 1, "v": [3]}), json!({"id": 2, "v": [4]})]);
    load(&t, "1,[2]\n1,[2]\n2,[4]\n", HOUR, &[]).ok();
    assert_eq!(t.value("v", 1), json!([2]));
    t.consume().counts(json!({"read": 2}));
    assert_eq!([t.value("v", 1), t.value("v", 2)], [json!([3]), json!([4])]);
}

#[test]
fn writers_keep_their_order_after_a_consumer_whose_clock_ran_ahead() {
    let t = table(1);
    t.topic.send([change(2, "new", 0)]);
    t.consume();
    // What such a consumer leaves behind.
    let ahead = micros(&from_now(600));
    let heartbeat = json!({"format": 1, "term": {"expires": 0, "ceiling": ahead}});
    t.cql(&format!("INSERT INTO t (id, v) VALUES (1, 'lost') USING TIMESTAMP {ahead}"));
    t.cql(&format!(
        "INSERT INTO lastword_state (table_name, kind, name, body) VALUES ('t', 'heartbeat', 'ahead', '{heartbeat}')"
    ));
    load(&t, "1,file\n2,old\n", HOUR, &[]).ok();
    t.consume();
    assert_eq!([t.value("v", 1), t.value("v", 2)], ["file", "new"]);
    // The next consumer learns the clock from the commit.
    t.stream(&[json!({"id": 2, "v": "newer"})]);
    assert_eq!(t.value("v", 2), "newer");
}

#[test]
fn a_loader_that_has_lost_its_lease_stops() {
    let t = table(1);
    let loader = slow_load(&t, &from_now(-HOUR));
    t.cql("DELETE FROM lastword_state WHERE table_name = 't' AND kind = 'lease' AND name = '' IF EXISTS");
    loader.wait().exits(4).says(&["the lease is lost", "--resume"]);
}

#[test]
fn a_rewind_past_retention_stops_the_table_until_it_is_accepted() {
    let t = table(1);
    t.topic.send([change(1, "new", 120), change(2, "new", 60)]);
    t.consume();
    t.topic.forget_before(1);
    load(&t, "1,old\n2,old\n", HOUR, &[]).ok();
    let consume = |args: &[&str]| t.consumer().args(&["--until-caught-up"]).args(args).run();
    t.untouched_by(|| consume(&[]).exits(2).says(&["retention has removed", "newer export"]));
    consume(&["--allow-missing"]).ok().counts(json!({"read": 1}));
    assert_eq!([t.value("v", 1), t.value("v", 2)], ["old", "new"]);
}

#[test]
fn refused_loads_and_dry_runs_leave_the_stream_alone() {
    let t = table(1);
    t.stream(&[json!({"id": 1, "v": "new"})]);
    t.try_load("a.csv", "id,v\n1,old\n", &[]).exits(2).says(&["pause", "--as-of"]);
    load(&t, "1,old\n", HOUR, &["--shard", "0/2"]).exits(2).says(&["pause", "--shard"]);
    load(&t, "one,old\n", HOUR, &[]).exits(3);
    load(&t, "1,old\n", HOUR, &["--dry-run"]).ok().counts(json!({"written": 1}));
    assert_eq!(documents(&t, "lease"), [Value::Null; 0]);

    load(&t, "2,old\n", HOUR, &["--sweep"]).exits(3).says(&["--max-deletes"]);
    assert!(lease_is_over(&t));
    t.consume().counts(json!({"read": 0}));
    assert_eq!(t.rows(), [json!({"id": 1, "v": "new"})]);

    t.configure("lease = '1s'");
    load(&t, "1,old\n", HOUR, &[]).exits(2).says(&["lease", "2s"]);
}

#[test]
fn verify_and_get_read_the_table_without_a_lease() {
    let t = table(1);
    load(&t, "1,file\n2,file\n", HOUR, &[]).ok();
    let verify = || t.sandbox.lastword(&["verify", &t.name, "a.csv", "--as-of", &from_now(-HOUR), "--json"]);
    assert_eq!(verify().ok().json()["equal"], 2);
    t.stream(&[json!({"id": 1, "v": "new"})]);
    assert_eq!(verify().ok().json()["newer"], 1);
    t.cql("DELETE FROM t WHERE id = 2");
    assert_eq!(verify().exits(1).json()["missing"], 1);
    assert_eq!(t.sandbox.lastword(&["get", &t.name, "id=1"]).ok().json(), json!({"id": 1, "v": "new"}));
    assert_eq!(documents(&t, "lease")[0]["loads"]["latest"], 1);
}

/// A stated limit: the rewind cannot know that the export has something later.
#[test]
fn a_repair_inside_the_margin_holds_only_from_the_next_export() {
    let t = table(1);
    t.topic.send([change(1, "old", HOUR + 60)]);
    t.consume();
    for (time, stays) in [(HOUR, "old"), (0, "new")] {
        load(&t, "1,new\n", time, &[]).ok();
        t.consume();
        assert_eq!(t.value("v", 1), stays);
    }
}
