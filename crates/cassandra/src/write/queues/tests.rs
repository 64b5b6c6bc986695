//! Plays random records against a model of the table, through the queues and one by one.

use std::collections::BTreeMap;

use itertools::Itertools;
use lastword_core::model::{Cause, Column, ColumnKind, CqlType, OwnColumns, Reject};
use rand::prelude::*;

use super::*;

const NOW: i64 = 1_000;
/// The model refuses a record that has this value, or a large one.
const REFUSED: &[u8] = b"refused";
static LARGE: [u8; LARGE_RECORD + 1] = [0; LARGE_RECORD + 1];

#[derive(Debug, Clone, Default, PartialEq)]
struct Row {
    /// Each value with its expiry.
    cells: [Option<(Vec<u8>, Option<i64>)>; 3],
    /// The expiry of the row itself, if it exists.
    marker: Option<Option<i64>>,
    version: Option<Version>,
    /// Another client's value has been deleted, or cleared up to this version.
    cleared: Option<Version>,
}

#[derive(Clone)]
struct Model {
    compares_versions: bool,
    is_shared: bool,
    rows: BTreeMap<Vec<u8>, Row>,
}

impl Model {
    fn write(&mut self, record: &Record) -> Answer {
        let row = self.rows.entry(record.cells.prefix(1).to_vec()).or_default();
        if self.compares_versions && Some(record.version) <= row.version {
            if self.is_shared && record.delete {
                row.cleared = row.cleared.max(Some(record.version));
            }
            return Answer { result: Ok(Outcome::Stale), stored: row.version };
        }
        if record.cells.iter().any(|cell| cell == Cell::Value(REFUSED) || cell == Cell::Value(&LARGE)) {
            return Answer { result: Err(Reject::new(Cause::Refused, "refused")), stored: None };
        }
        row.version = self.compares_versions.then_some(record.version);
        if record.removes(NOW) {
            *row = Row { version: row.version, cleared: self.is_shared.then_some(Version::MAX), ..Row::default() };
            return Answer { result: Ok(Outcome::Deleted), stored: None };
        }
        row.marker = Some(record.expires);
        for (stored, cell) in row.cells.iter_mut().zip(record.cells.iter().skip(1)) {
            if cell != Cell::Unset {
                *stored = cell.value().map(|value| (value.to_vec(), record.expires));
            }
        }
        Answer { result: Ok(Outcome::Written), stored: None }
    }

    /// Returns the results, and how many rounds they took.
    fn write_in_rounds(&mut self, records: &[Record], shortcut: Shortcut) -> (Vec<WriteResult>, usize) {
        let mut queues = KeyQueues::new(records, &layout(self.is_shared), shortcut);
        let mut rounds = 0;
        loop {
            let round = queues.next_round(NOW);
            if round.is_empty() {
                return (queues.into_results(), rounds);
            }
            assert!(round.iter().map(|write| write.record.cells.prefix(1)).all_unique());
            let answers = round.iter().map(|write| self.write(&write.record)).collect();
            queues.settle(round, answers);
            rounds += 1;
        }
    }
}

fn layout(is_shared: bool) -> Layout {
    let column = |name: &str, kind| Column { name: name.into(), cql_type: CqlType::Blob, kind };
    let mut columns = vec![column("id", ColumnKind::Partition)];
    columns.extend(["a", "b", "c"].map(|name| column(name, ColumnKind::Regular)));
    let mut layout = Layout::new("a.b".parse().unwrap(), columns, OwnColumns::default());
    layout.all_columns.extend(is_shared.then(|| column("other", ColumnKind::Regular)));
    layout
}

/// With no `values` it is a delete.
fn record(key: &[u8], version: i64, values: &[Cell<'_>]) -> Record {
    let cells = [Cell::Value(key)].into_iter().chain(values.iter().copied()).collect();
    Record { version: Version::from_micros(version), ..Record::of_key(cells, values.is_empty()) }
}

fn random_record(random: &mut StdRng, place: i64) -> Record {
    let (key, version) = ([random.random_range(0..2_u8)], place + random.random_range(0..6_i64));
    if random.random_ratio(1, 6) {
        return record(&key, version, &[]);
    }
    let value = place.to_be_bytes();
    let cells = [(); 3].map(|()| match random.random_range(0..60) {
        0 => Cell::Value(&LARGE),
        1..20 => Cell::Unset,
        20..26 => Cell::Null,
        _ => Cell::Value(&value),
    });
    let expires = *[None, None, None, None, Some(NOW - 1), Some(NOW + 1), Some(NOW + 2)].choose(random).unwrap();
    Record { expires, ..record(&key, version, &cells) }
}

#[test]
fn the_table_and_every_result_are_those_of_writing_one_by_one() {
    let shortcuts = [Shortcut::None, Shortcut::ByArrival, Shortcut::ByVersion];
    for (seed, shortcut) in (0..1_000).cartesian_product(shortcuts) {
        let mut random = StdRng::seed_from_u64(seed);
        let compares_versions = shortcut == Shortcut::ByVersion;
        let mut model = Model { compares_versions, is_shared: random.random(), rows: BTreeMap::new() };
        let stored = random.random_range(0..30);
        model.write(&random_record(&mut random, stored));

        let count = random.random_range(1..30);
        let mut records = (0..count).map(|place| random_record(&mut random, place)).collect_vec();
        if random.random_ratio(1, 3) {
            records.push(record(&[0], 100, &[Cell::Value(REFUSED), Cell::Null, Cell::Unset]));
        }
        let mut one_by_one = model.clone();
        let expected = records.iter().map(|record| one_by_one.write(record).result).collect_vec();
        assert_eq!(model.write_in_rounds(&records, shortcut).0, expected, "seed {seed}, {shortcut:?}");
        assert_eq!(model.rows, one_by_one.rows, "seed {seed}, {shortcut:?}");
    }
}

#[test]
fn a_thousand_changes_of_one_key_take_a_few_rounds() {
    let change = |version: i64| match version % 7 {
        0 => record(b"k", version, &[]),
        _ => record(b"k", version, &[Cell::Value(b"v"); 3]),
    };
    let records = (1..=1_000).map(change).collect_vec();
    for (shortcut, first, again) in
        [(Shortcut::None, 1_000, 1_000), (Shortcut::ByArrival, 2, 2), (Shortcut::ByVersion, 3, 1)]
    {
        let compares_versions = shortcut == Shortcut::ByVersion;
        let mut model = Model { compares_versions, is_shared: false, rows: BTreeMap::new() };
        assert_eq!(model.write_in_rounds(&records, shortcut).1, first, "{shortcut:?}");
        assert_eq!(model.write_in_rounds(&records, shortcut).1, again, "{shortcut:?}");
    }
}
