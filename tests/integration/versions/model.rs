//! Random histories, delivered in random order through crashes, must end as a simple model says.
//!
//! The model knows nothing of versions or write times. It sorts all changes by date, files before
//! the stream, then by position, and plays them on a map. `LASTWORD_SEED=N` tries another history.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::prelude::*;

use testkit::*;

const KEYS: i32 = 150;
const DATES: [&str; 4] = [T1, "2024-03-01T10:00:00.001Z", T2, T3];
const PARTITIONS: i32 = 3;
const FILES: usize = 4;
const ROUNDS: usize = 6;

#[derive(Clone, Debug)]
struct Change {
    id: i32,
    /// An index into `DATES`.
    date: usize,
    /// The cells that it sets or clears; `None` deletes the row.
    cells: Option<BTreeMap<&'static str, Option<u8>>>,
}

impl Change {
    /// Only the stream leaves fields out, since a CSV row cannot.
    fn random(rng: &mut StdRng, may_omit: bool) -> Self {
        let mut cells = BTreeMap::new();
        for column in ["a", "b"] {
            if !(may_omit && rng.random_bool(0.2)) {
                cells.insert(column, rng.random_bool(0.8).then(|| rng.random()));
            }
        }
        Self {
            id: rng.random_range(0..KEYS),
            date: rng.random_range(0..DATES.len()),
            cells: rng.random_bool(0.8).then_some(cells),
        }
    }

    fn record(&self) -> Value {
        let mut record = json!({"id": self.id, "at": DATES[self.date]});
        match &self.cells {
            Some(cells) => cells.iter().for_each(|(column, value)| record[column] = json!(value)),
            None => record["op"] = json!("D"),
        }
        record
    }
}

/// Changes in no order of date, one in ten of them a repeat.
fn history(rng: &mut StdRng, length: usize, may_omit: bool) -> Vec<Change> {
    let mut changes: Vec<_> = (0..length).map(|_| Change::random(rng, may_omit)).collect();
    changes.extend_from_within(..length / 10);
    changes.shuffle(rng);
    changes
}

fn model(file_rows: &[Change], stream: &[Change]) -> Vec<Value> {
    let mut changes: Vec<_> = file_rows.iter().chain(stream).collect();
    changes.sort_by_key(|change| change.date);
    let mut rows = BTreeMap::new();
    for Change { id, cells, .. } in changes {
        let Some(cells) = cells else {
            rows.remove(id);
            continue;
        };
        let row = rows.entry(*id).or_insert(json!({"id": id, "a": null, "b": null}));
        cells.iter().for_each(|(column, value)| row[column] = json!(value));
    }
    rows.into_values().collect()
}

fn play(rng: &mut StdRng, strategy: &str) {
    let file_rows = history(rng, 500, false);
    // The other strategies order whole records.
    let stream = history(rng, 1200, strategy == "timestamp");

    // Two plain loads cannot order a tie between them, so a key's rows of one date share a file.
    let mut files = vec![Vec::new(); FILES];
    for row in &file_rows {
        files[(row.id as usize + row.date / 2) % FILES].push(row.record());
    }
    // Every file is loaded once and two are loaded again, in random rounds.
    let loads = (0..FILES + 2).map(|n| (rng.random_range(0..ROUNDS), n % FILES));
    let loads: Vec<_> = loads.collect();

    let t = Table::partitioned(strategy, "a int, b int", PARTITIONS);
    let send = |changes: &[Change]| {
        let message = |c: &Change| Message::json(&c.record()).partition(c.id % PARTITIONS);
        t.topic.send(changes.iter().map(message));
    };
    for (round, changes) in stream.chunks(stream.len().div_ceil(ROUNDS)).enumerate() {
        let (early, late) = changes.split_at(rng.random_range(1..changes.len()));
        let consumer = t.consumer().args(&["--listen", "127.0.0.1:0"]).spawn();
        send(early);
        for (_, file) in loads.iter().filter(|(when, _)| *when == round) {
            t.deliver([Via::Csv, Via::JsonLines][file % 2], &files[*file]);
        }
        eventually("the consumer is at work", || {
            consumer.metric("lastword_records_total", &[]).is_some_and(|count| count > 0.0)
        });
        send(late);
        std::thread::sleep(Duration::from_millis(rng.random_range(0..20)));
        // A crash repeats what was not committed; a clean stop resumes in the middle of ties.
        if round % 2 == 0 {
            consumer.kill();
        } else {
            consumer.terminate().ok();
        }
    }
    t.consume().counts(json!({"rejected": 0}));

    let expected = model(&file_rows, &stream);
    assert_same_rows(&t.seen(), &expected, "after delivery");
    assert_eq!(t.committed().iter().sum::<i64>(), stream.len() as i64);
    t.replay().counts(json!({"read": stream.len()}));
    assert_same_rows(&t.seen(), &expected, "after a replay");
}

#[test]
fn the_table_equals_the_model() {
    for_each_seed(&[1, 2], |rng| play(rng, "timestamp"));
}

#[test]
fn under_lwt() {
    for_each_seed(&[3], |rng| play(rng, "lwt"));
}

#[test]
fn under_split_row() {
    for_each_seed(&[4], |rng| play(rng, "split-row"));
}
