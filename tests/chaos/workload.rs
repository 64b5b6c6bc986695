//! What the source does: its changes up to the export, the file, and the changes that follow.
//!
//! Every record has content of its own, so a stored row names the record that it came from.

use std::collections::{BTreeMap, HashMap};

use rand::prelude::*;

use testkit::{Value, iso, json};

pub const PARTITIONS: usize = 4;
/// The start of every `name`, by which the proxies know the write of a record.
pub const TAG: &str = "rec-";
pub const TAG_DIGITS: usize = 6;

/// The keys below this are older than the export.
const OLD_KEYS: i32 = 1_000;
/// More than any night gets through.
const RECORDS: usize = 70_000;
const MILLISECOND: i64 = 1_000;
const HOUR: i64 = 3_600_000 * MILLISECOND;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub key: i32,
    /// Microseconds after the export's TIME.
    pub date: i64,
    pub delete: bool,
    /// In the key's partition; `None` if the stream never carries it.
    pub offset: Option<i64>,
    pub in_file: bool,
}

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
pub struct Row {
    pub name: Option<String>,
    pub number: Option<i32>,
    pub note: Option<String>,
}

impl Row {
    /// The content of the record at `index`. Names rise and numbers do not, so a tie that Cassandra settles blends.
    pub fn of(index: usize) -> Self {
        let number = (index as i32).wrapping_mul(1_640_531_527) & i32::MAX;
        let note = (number % 4 != 0).then(|| format!("note {number}"));
        Self { name: Some(format!("{TAG}{index:0TAG_DIGITS$}")), number: Some(number), note }
    }

    /// The index of the record that gave the name.
    pub fn index(&self) -> Option<usize> {
        self.name.as_ref()?.strip_prefix(TAG)?.parse().ok()
    }
}

pub fn partition(key: i32) -> usize {
    key as usize % PARTITIONS
}

pub struct Workload {
    /// In the order in which the source makes them.
    pub records: Vec<Record>,
    /// How many come before the export.
    pub exported: usize,
    /// The export's TIME, in microseconds.
    pub time: i64,
    ends: [i64; PARTITIONS],
}

impl Workload {
    pub fn new(random: &mut StdRng, time: i64) -> Self {
        let mut workload = Self { records: Vec::new(), exported: 0, time, ends: [0; PARTITIONS] };
        (0..OLD_KEYS).for_each(|key| workload.add_old_key(random, key));
        workload.exported = workload.records.len();
        let mut dates: HashMap<_, _> = workload.records.iter().map(|record| (record.key, record.date)).collect();
        for step in 0..(RECORDS - workload.exported) as i32 {
            let key = match random.random_range(0..20) {
                0 => 2 * random.random_range(0..20),
                // The odd old keys are left to the file.
                1..6 => 2 * random.random_range(0..OLD_KEYS / 2),
                6..8 => 1_000_000 + step,
                // These are busy for a moment and then never change again, so no later record hides a loss.
                _ => OLD_KEYS + step / 5 + random.random_range(0..30),
            };
            let now = i64::from(step) * 10 * MILLISECOND;
            let date = match (random.random_range(0..10), dates.get(&key)) {
                (0..4, Some(last)) if *last >= 0 => *last,
                (4..6, _) => (now - random.random_range(0..3_000) * MILLISECOND).max(0),
                // Older than all that the file knows of the key, so the export's TIME stays true.
                (6, _) if key < OLD_KEYS => -3 * HOUR,
                _ => now,
            };
            dates.insert(key, date);
            workload.stream(key, date, random.random_ratio(1, 6));
        }
        workload
    }

    /// Up to two messages, and then perhaps a change that only the file has.
    fn add_old_key(&mut self, random: &mut StdRng, key: i32) {
        let (messages, mut date) = (random.random_range(0..3), -2 * HOUR);
        for _ in 0..messages {
            date += random.random_range(0..2) * MILLISECOND;
            self.stream(key, date, random.random_ratio(1, 6));
        }
        let last = self.records.last_mut().filter(|last| last.key == key);
        let is_live = last.as_ref().is_some_and(|last| !last.delete);
        if let Some(last) = last.filter(|_| random.random_ratio(1, 3)) {
            last.in_file = true;
            return;
        }
        let delete = is_live && random.random_ratio(1, 4);
        // An export takes time, so some of its rows are newer than TIME. The stream ties with those.
        let date =
            if !delete && random.random_ratio(1, 4) { random.random_range(0..5_000) * MILLISECOND } else { -HOUR };
        self.records.push(Record { key, date, delete, offset: None, in_file: true });
    }

    fn stream(&mut self, key: i32, date: i64, delete: bool) {
        let end = &mut self.ends[partition(key)];
        self.records.push(Record { key, date, delete, offset: Some(*end), in_file: false });
        *end += 1;
    }

    pub fn message(&self, index: usize) -> Value {
        let Record { key, date, delete, .. } = self.records[index];
        let (Row { name, number, note }, at) = (Row::of(index), iso(self.time + date));
        if delete {
            json!({"id": key, "at": at, "op": "D"})
        } else {
            json!({"id": key, "name": name, "number": number, "note": note, "at": at, "op": "U"})
        }
    }

    /// The late file. A snapshot leaves its deletes to the sweep.
    pub fn file(&self, is_snapshot: bool) -> String {
        let is_listed = |record: &Record| record.in_file && !(is_snapshot && record.delete);
        self.csv((0..self.exported).filter(|index| is_listed(&self.records[*index])))
    }

    /// A snapshot of the source after `count` changes, each of which replaced the one before.
    pub fn next_file(&self, count: usize) -> String {
        let last: BTreeMap<_, _> = (0..count).map(|index| (self.records[index].key, index)).collect();
        self.csv(last.into_values().filter(|index| !self.records[*index].delete))
    }

    fn csv(&self, indexes: impl Iterator<Item = usize>) -> String {
        let fields = ["id", "name", "number", "note", "at", "op"];
        let line = |index| {
            let message = self.message(index);
            let cell = |field| if message[field].is_null() { String::new() } else { message[field].to_string() };
            fields.map(cell).join(",") + "\n"
        };
        format!("{}\n{}", fields.join(","), indexes.map(line).collect::<String>())
    }
}

#[test]
fn a_short_night_has_every_kind_of_collision() {
    let workload = Workload::new(&mut StdRng::seed_from_u64(1), 0);
    let (mut last, mut seen) = (HashMap::<i32, &Record>::new(), std::collections::HashSet::new());
    for record in &workload.records[..workload.exported + 1_000] {
        if let Some(before) = last.insert(record.key, record).filter(|_| record.offset.is_some()) {
            seen.insert((record.date.cmp(&before.date), record.delete, before.offset.is_some()));
        }
    }
    // Older, equal and newer; a delete or not; after a message or a row of the file.
    assert_eq!(seen.len(), 3 * 2 * 2, "{seen:?}");
}
