//! A topic of Kafka Connect's JSON with schemas, which takes 10 MB in Kafka and nearly a gigabyte once it is unpacked.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use itertools::Itertools;

use testkit::*;

const PARTITIONS: i32 = 20;
const IN_EACH: i32 = 1_500;
const MESSAGES: i32 = PARTITIONS * IN_EACH;
const PATIENCE: Duration = Duration::from_secs(300);

/// In MiB, with the program itself. A reader that fetches 8 MiB at once takes over 700.
const BOUND: u64 = 256;

/// Some 30 KB. A wide schema makes the gigabyte of few messages, so that a debug build reads it quickly.
fn schema() -> String {
    let field = |number: i32| json!({"type": "string", "optional": true, "field": format!("column_{number}")});
    json!({"type": "struct", "fields": (0..550).map(field).collect_vec()}).to_string()
}

/// Its noise holds the compression to what real events get, about a hundredfold.
fn message(schema: &str, id: i32) -> Message {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let noise = (0..36).map(|part| format!("{:016x}", hasher.hash_one((id, part)))).join("");
    let payload = json!({"id": id, "v": "right", "w": "wrong", "at": T1, "noise": noise});
    Message::new(format!(r#"{{"schema":{schema},"payload":{payload}}}"#)).key(id.to_string())
}

/// Runs a program, which must succeed within the bound.
#[track_caller]
fn run_within_bound(what: &str, program: Program) -> Outcome {
    let mut process = program.spawn();
    let (deadline, mut peak) = (Instant::now() + PATIENCE, 0);
    while process.is_running() && Instant::now() < deadline {
        peak = peak.max(process.mebibytes().unwrap_or(0));
        assert!(peak < BOUND, "{what} took {peak} MiB");
        std::thread::sleep(Duration::from_millis(50));
    }
    eprintln!("{what} took {peak} MiB");
    process.wait().ok()
}

#[test]
fn every_reader_unpacks_a_compressed_backlog_in_bounded_memory() {
    let t = Table::create(&Sandbox::new(), "t", ID_AND_V, PARTITIONS);
    let (topic, schema) = (t.topic.compressing("zstd"), schema());
    for partition in 0..PARTITIONS {
        let ids = partition * IN_EACH..(partition + 1) * IN_EACH;
        topic.send(ids.map(|id| message(&schema, id).partition(partition)).collect_vec());
    }
    let consumer = || t.consumer().args(&["--until-caught-up"]);

    t.configure("stream.columns = { v = 'w' }");
    run_within_bound("catching up", consumer()).counts(json!({"written": MESSAGES}));
    run_within_bound("reading back at a start", consumer()).counts(json!({"read": 0}));

    t.configure("stream.columns = {}");
    let restate = consumer().args(&["--from", "2000-01-01T00:00:00Z", "--restate"]);
    run_within_bound("a restate", restate).counts(json!({"written": MESSAGES}));
    assert_eq!(t.count_of("right"), MESSAGES as usize);

    let rows = (0..MESSAGES).map(|id| format!("{id},right,{T1}")).join("\n");
    t.sandbox.file("night.csv", format!("id,v,at\n{rows}\n"));
    run_within_bound("verify", t.verifier("night.csv", NIGHT));

    let preview = t.sandbox.program("lastword").args(&["preview", &t.name, "--limit", "1000", "--json"]);
    let previewed = run_within_bound("preview", preview).json();
    assert_eq!(previewed["records"].as_array().unwrap().len(), 1000);
}
