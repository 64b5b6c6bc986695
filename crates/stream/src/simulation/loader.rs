//! A loader that reads, writes and keeps its notes as the real one does, around the real [`MergeRules`].

use std::collections::BTreeMap;

use super::log::KEYS;
use super::table::{Row, Table, Value};
use lastword_cassandra::merge::{Action, Decision, MergeRules, Review, WinningRow};
use lastword_cassandra::table::Mode;
use lastword_cassandra::table::state::RangeState;
use lastword_core::model::{
    Cell, Cells, Channel, Column, ColumnKind, CqlType, Layout, OwnColumns, Precision, Record, StoredCell, StoredRow,
    Ticks, Version,
};

/// Each key's date and row. A cell that is `None` is a null.
pub type File = BTreeMap<u64, (Version, Row)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoadKind {
    Plain,
    /// With `--sweep`, and this `--as-of` time.
    Snapshot(Version),
    /// With `--restate` too.
    Restate(Version),
}

pub struct Loader {
    /// Whether it writes a plain file unread and keeps no notes, as release 0.1.0 did.
    is_blind: bool,
    layout: Layout,
    past: RangeState,
}

impl Loader {
    pub fn new(is_blind: bool) -> Self {
        let column = |kind| Column { name: String::new(), cql_type: CqlType::Blob, kind };
        let columns = [ColumnKind::Partition, ColumnKind::Regular, ColumnKind::Regular].map(column).to_vec();
        let layout = Layout::new("a.b".parse().unwrap(), columns, OwnColumns::default());
        Self { is_blind, layout, past: RangeState { has_stream: true, ..RangeState::default() } }
    }

    /// Whether the load exits with 0.
    pub fn load(&mut self, table: &mut Table, file: &File, kind_of_load: LoadKind) -> bool {
        if self.is_blind && kind_of_load == LoadKind::Plain {
            file.iter().for_each(|(key, (date, row))| write(table, *key, &record(*date, *row)));
            return true;
        }
        self.note_tombstones(table);
        let rules = self.rules(kind_of_load);
        let flaws = (0..KEYS).filter(|key| match file.get(key) {
            Some((date, row)) => !self.load_row(table, &rules, *key, &record(*date, *row)),
            None => !sweep(table, &rules, *key),
        });
        let is_clean = flaws.count() == 0;
        let blanks = file.values().filter(|(_, row)| *row == Row::default()).map(|(date, _)| *date);
        self.past.tombstone_times.blank = self.past.tombstone_times.blank.max(blanks.max());
        self.past.loaded = self.past.loaded.max(file.values().map(|(date, _)| *date).max()).max(rules.as_of);
        self.past.swept = self.past.swept.max(rules.as_of);
        is_clean
    }

    pub fn has_swept(&self) -> bool {
        self.past.swept.is_some()
    }

    /// Lets the grace period pass.
    pub fn forget_deletes(&mut self, table: &mut Table) {
        self.note_tombstones(table);
        (self.past.purgeable.by_stream, self.past.purgeable.nulls) =
            (self.past.tombstone_times.delete, table.highest_tombstones().1);
        table.purge();
    }

    fn note_tombstones(&mut self, table: &Table) {
        self.past.tombstone_times.delete = self.past.tombstone_times.delete.max(table.highest_tombstones().0);
    }

    fn rules(&self, kind_of_load: LoadKind) -> MergeRules {
        let ticks = Ticks { precision: Precision::Ms, timezone: chrono_tz::UTC };
        let plain = MergeRules::new(ticks, Mode::WriteTime { commutes: true });
        let rules = match kind_of_load {
            LoadKind::Plain => plain,
            LoadKind::Snapshot(as_of) => MergeRules { sweep: true, ..plain.up_to(as_of) },
            LoadKind::Restate(as_of) => MergeRules { sweep: true, restate: true, ..plain.up_to(as_of) },
        };
        rules.with_state(self.past)
    }

    /// Loads one row. Returns false if that is a conflict.
    fn load_row(&self, table: &mut Table, rules: &MergeRules, key: u64, file: &Record) -> bool {
        let decision = rules.decide(&self.layout, file, read(table, key).as_ref().map(stored), 0);
        let Decision::Do(action, version) = decision else { return !matches!(decision, Decision::Conflict(_)) };
        let mut attempt = |action: Action, record: &Record| {
            write(table, key, record);
            let seen = read(table, key);
            action.is_read_back().then(|| rules.review(&self.layout, action, record, seen.as_ref().map(stored), 0))
        };
        let mut review = attempt(action, &Record { version, ..file.clone() });
        if let Some(Review::Again(again)) = &review {
            review = attempt(Action::Revive, again);
        }
        !matches!(review, Some(Review::Conflict(_)))
    }
}

/// Sweeps one key. Returns false if that is a conflict.
fn sweep(table: &mut Table, rules: &MergeRules, key: u64) -> bool {
    let decision = read(table, key).map(|row| rules.sweep(stored(&row)));
    if let Some(Decision::Do(_, version)) = decision {
        table.write(key, None, version);
    }
    !matches!(decision, Some(Decision::Conflict(_)))
}

fn record(version: Version, row: Row) -> Record {
    let values =
        row.iter().map(|byte| byte.as_ref().map_or(Cell::Null, |byte| Cell::Value(std::slice::from_ref(byte))));
    let cells: Cells = [Cell::Value(b"k")].into_iter().chain(values).collect();
    Record {
        version,
        channel: Channel::Batch,
        delete: false,
        expires: None,
        cells,
        fails_filter: false,
        is_backdated: false,
        statics: None,
    }
}

fn write(table: &mut Table, key: u64, record: &Record) {
    let mut values = record.cells.iter().skip(1).map(|cell| match cell {
        Cell::Value(bytes) => Some(Value::Byte(bytes[0])),
        Cell::Null => Some(Value::Null),
        Cell::Unset => None,
    });
    table.insert(key, [(); 2].map(|()| values.next().flatten()), record.version);
}

fn read(table: &Table, key: u64) -> Option<StoredRow> {
    let cell = |cell: Option<(Version, u8)>| StoredCell {
        value: cell.map(|(_, byte)| vec![byte]),
        written: cell.map(|(written, _)| written),
        ttl: None,
    };
    Some(StoredRow { cells: table.read(key)?.map(cell).to_vec(), ..StoredRow::default() })
}

fn stored(row: &StoredRow) -> WinningRow<'_> {
    WinningRow { row, version: row.newest_cell(), live: true }
}
