//! A source changes at random, its stream loses messages, and its exports are loaded late, twice
//! and out of order while the consumer runs. A last, quiet export must make the table the source.
//!
//! The model is the source itself, a map that knows nothing of versions. `LASTWORD_SEED=N` tries
//! another history.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use rand::prelude::*;

use testkit::*;

const FIRST_ID: i32 = 7000;
const KEYS: i32 = 120;
const TICKS: i64 = 4;
const CHANGES_PER_TICK: i64 = 120;
const PARTITIONS: i32 = 3;
const DAY: i64 = 86_400_000_000;

/// A `precision` and the length of its tick.
#[derive(Clone, Copy)]
struct Precision(&'static str, i64);

const BY_DAY: Precision = Precision("day", DAY);
const BY_SECOND: Precision = Precision("s", 1_000_000);
const BY_MILLISECOND: Precision = Precision("ms", 1_000);

#[derive(Clone, Copy, PartialEq)]
enum Files {
    Dated,
    Undated,
}

/// The source's rows at one moment, each with its date in `at`.
#[derive(Clone, Default)]
struct Export {
    time: i64,
    rows: BTreeMap<i32, Value>,
}

impl Export {
    /// Saves the file, and returns its name.
    fn save(&self, t: &Table) -> String {
        let name = format!("{}.jsonl", self.time);
        t.sandbox.file(&name, self.rows.values().join("\n"));
        name
    }

    fn start_load(&self, t: &Table, sweep: bool, args: &[&str]) -> Process {
        let loader = t.loader().args(&[&self.save(t), "--as-of", &iso(self.time)]).args(args);
        loader.args(if sweep { super::SWEEP_ANY } else { &[] }).spawn()
    }

    /// The rows as the table should show them.
    fn content(&self) -> Vec<Value> {
        self.rows.values().map(|row| json!({"id": row["id"], "phone": row["phone"], "score": row["score"]})).collect()
    }
}

#[derive(Default)]
struct History {
    /// The messages that were not lost.
    messages: Vec<Message>,
    /// Whether the stream brought each key's last change.
    last_was_sent: BTreeMap<i64, bool>,
    /// One or two from the middle of each tick.
    exports: Vec<Export>,
    /// Taken in the tick after the last change.
    quiet: Export,
}

impl History {
    fn random(rng: &mut StdRng, tick: i64) -> Self {
        // Recent enough for the topic's retention and the table's grace period.
        let start = (micros(&from_now(0)) / DAY - TICKS - 1) * DAY;
        let mut history = Self::default();
        let mut source = Export::default();
        for n in 0..TICKS {
            let exports_after = (0..=n % 2).map(|_| rng.random_range(0..CHANGES_PER_TICK)).collect_vec();
            for step in 0..CHANGES_PER_TICK {
                source.time = start + n * tick + step * tick / CHANGES_PER_TICK;
                history.change(rng, &mut source);
                if exports_after.contains(&step) {
                    history.exports.push(source.clone());
                }
            }
        }
        history.quiet = Export { time: start + TICKS * tick + tick / 2, ..source };
        history
    }

    /// Values are few, so that a row often returns to content that it had before.
    fn change(&mut self, rng: &mut StdRng, source: &mut Export) {
        let (id, at) = (FIRST_ID + rng.random_range(0..KEYS), iso(source.time));
        let record = if rng.random_bool(0.25) && source.rows.remove(&id).is_some() {
            json!({"id": id, "op": "D", "at": at})
        } else {
            let [phone, score] = [(); 2].map(|()| rng.random_bool(0.8).then(|| rng.random_range(0..4)));
            let row = json!({"id": id, "phone": phone, "score": score, "at": at});
            source.rows.insert(id, row.clone());
            row
        };
        let sent = rng.random_bool(0.75);
        self.last_was_sent.insert(id.into(), sent);
        self.messages
            .extend(sent.then(|| Message::json(&record).key(id.to_string()).partition(id % PARTITIONS).stamped(&at)));
    }
}

fn play(rng: &mut StdRng, strategy: &str, Precision(precision, tick): Precision, files: Files) {
    let History { messages, last_was_sent, mut exports, quiet } = History::random(rng, tick);
    let t = Table::partitioned(strategy, "phone int, score int", PARTITIONS);
    t.configure(&format!("precision = '{precision}'"));
    if files == Files::Undated {
        t.configure("modified = {}\nstream.modified.field = 'at'");
        // Two undated files from one tick have one version, and so are a conflict.
        exports.dedup_by_key(|export| export.time / tick);
    }

    // Each export is loaded twice, in any order: ahead of the stream, or long after it.
    let mut loads = exports.iter().chain(&exports).collect_vec();
    loads.shuffle(rng);
    let consumer = t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn();
    eventually("the consumer is ready", || consumer.get("/readyz").0 == 200);
    let mut unsent = messages.iter().cloned();
    let by_arrival = ["pause", "eventual"].contains(&strategy);
    for export in &loads {
        let loader = export.start_load(&t, rng.random_bool(0.6), if by_arrival { &["--allow-old"] } else { &[] });
        // Messages trickle in while the load runs.
        let mut share = unsent.by_ref().take(messages.len().div_ceil(loads.len())).peekable();
        while share.peek().is_some() {
            t.topic.send(share.by_ref().take(3));
            std::thread::sleep(Duration::from_millis(15));
        }
        // Two exports from the middle of one tick can differ, and an older one can have keys that have been swept.
        let load = loader.wait().counts(json!({"read": export.rows.len(), "skipped": 0}));
        let conflicts = load.stderr.lines().filter(|line| line.contains("conflicts: ")).collect_vec();
        let is_expected = |line: &&str| line.contains("of the same date, and") || line.contains("loaded with --sweep");
        assert!(conflicts.iter().all(is_expected) && load.code == Some(i32::from(!conflicts.is_empty())), "{load}");
    }
    consumer.terminate().ok();
    t.consume().counts(json!({"rejected": 0}));
    assert_eq!(t.committed().iter().sum::<i64>(), messages.len() as i64);

    let expected = quiet.content();
    let stored = t.seen();
    let streamed =
        |rows: &[Value]| rows.iter().filter(|row| last_was_sent[&row["id"].as_i64().unwrap()]).cloned().collect_vec();
    if strategy == "eventual" {
        assert_ne!(streamed(&stored), streamed(&expected), "no late file undid a change");
    } else {
        assert_same_rows(&streamed(&stored), &streamed(&expected), "where the stream brought the last change");
    }

    let wrong = stored.iter().filter(|row| !expected.contains(row));
    let missing = expected.iter().filter(|row| !stored.contains(row));
    let to_mend = wrong.chain(missing).map(|row| row["id"].as_i64()).unique().count();
    assert!(to_mend > 0, "this history lost nothing that matters");
    let verifier = || t.verifier(&quiet.save(&t), &iso(quiet.time)).args(&["--whole"]);
    verifier().run().exits(1);
    quiet.start_load(&t, true, &[]).wait().ok().counts(json!({"mended": to_mend}));
    assert_same_rows(&t.seen(), &expected, "after the quiet export");

    // Where the last to arrive wins, a replay brings back what a lost message had replaced.
    if by_arrival {
        t.consume();
    } else {
        t.replay().counts(json!({"read": messages.len()}));
    }
    assert_same_rows(&t.seen(), &expected, "after the consumer's next run");
    verifier().args(&["--json"]).run().ok().reports(json!({"equal": expected.len(), "extra": 0}));

    let id = expected.choose(rng).unwrap()["id"].to_string();
    let both_rows = if strategy == "split-row" { "AND channel IN ('BATCH', 'STREAMING')" } else { "" };
    t.cql(&format!("UPDATE t SET phone = 99 WHERE id = {id} {both_rows}"));
    let found = verifier().run().exits(1).prints(&[&id, "phone"]);
    assert!(!found.stdout.contains("score"), "{found}");
}

#[test]
fn by_day() {
    for_each_seed(&[1], |rng| play(rng, "timestamp", BY_DAY, Files::Dated));
}

#[test]
fn by_second() {
    for_each_seed(&[2], |rng| play(rng, "timestamp", BY_SECOND, Files::Dated));
}

#[test]
fn by_millisecond() {
    for_each_seed(&[3], |rng| play(rng, "timestamp", BY_MILLISECOND, Files::Dated));
}

#[test]
fn with_undated_files() {
    for_each_seed(&[4], |rng| play(rng, "timestamp", BY_SECOND, Files::Undated));
}

#[test]
fn under_lwt() {
    for_each_seed(&[5], |rng| play(rng, "lwt", BY_SECOND, Files::Dated));
}

#[test]
fn under_split_row() {
    for_each_seed(&[6], |rng| play(rng, "split-row", BY_MILLISECOND, Files::Dated));
}

/// The last export lies more than `rewind-margin` after the last change, so its rewind reads nothing again.
#[test]
fn under_pause() {
    for_each_seed(&[7], |rng| play(rng, "pause", BY_DAY, Files::Dated));
}

#[test]
fn eventual_is_wrong_until_the_next_load() {
    for_each_seed(&[8], |rng| play(rng, "eventual", BY_SECOND, Files::Dated));
}

#[test]
fn under_split_row_with_undated_files() {
    for_each_seed(&[9], |rng| play(rng, "split-row", BY_SECOND, Files::Undated));
}
