//! One row that a main source with a `where` filter and a second source write at once.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use itertools::Itertools;
use lastword_core::config::Config;
use lastword_core::error::Result;
use lastword_core::mapping::{Mapping, Requirements};
use lastword_core::model::{
    Cell, Cells, Channel, Column, ColumnKind, CqlType, Datum, Layout, OwnColumns, Owners, Part, Record, Version, now,
};

use super::cluster::Cluster;
use super::table::Table;
use super::{assert_none, failures};
use crate::store::{RowNote, SharedRow};
use crate::write::sources::{SharedRows, SharedTable};

const HISTORIES: u64 = 5_000;
const KEY: &[u8] = b"";
const MAIN: usize = 0;
const SCORE: usize = 1;
const SETTINGS: &str = "cassandra.nodes = ['']
[tables.'k.t']
modified = { field = 'at', unit = 's' }
where = 'v < 70'
sources.s = { owns = ['score'], modified = { field = 'at', unit = 's' } }";

#[derive(Default)]
struct Stored {
    table: Table,
    note: Option<RowNote>,
}

impl SharedRows for Cluster<Stored> {
    async fn read<'a>(&self, layout: &Layout, owners: &'a Owners, cells: &Cells) -> Result<SharedRow<'a>> {
        let Some(row) = self.request(|stored, now| stored.table.read(KEY, 2, now)).await else {
            return Ok(SharedRow::default());
        };
        let (has_main_value, score) = (row.cells[MAIN].value.is_some(), row.cells[SCORE].written);
        Ok(SharedRow {
            is_visible: true,
            has_main_value,
            has_creating_value: score.is_some() && !owners.creating.is_empty(),
            dependent: owners.dependent.iter().zip(score.map(Version::micros)).collect(),
            note: if has_main_value { None } else { self.read_note(layout, owners, cells).await? },
        })
    }

    async fn read_note(&self, _: &Layout, _: &Owners, _: &Cells) -> Result<Option<RowNote>> {
        Ok(self.request(|stored, _| stored.note).await)
    }

    async fn write_note(&self, _: &Layout, _: &Owners, _: &Cells, note: RowNote, _: Duration) -> Result<()> {
        let newest =
            move |old: Option<RowNote>| old.into_iter().chain([note]).max_by_key(|it| (it.version, it.state as u8));
        self.request(move |stored, _| stored.note = newest(stored.note)).await;
        Ok(())
    }

    async fn delete_cell(&self, _: &Layout, _: &Cells, _: &Column, written: i64) -> Result<()> {
        let written = Version::from_micros(written);
        self.request(move |stored, _| stored.table.write(KEY, Some(SCORE), Cell::Null, written, None)).await;
        Ok(())
    }

    async fn delete_whole(&self, _: &Layout, _: &Cells, version: Version) -> Result<()> {
        self.request(move |stored, _| stored.table.delete(KEY, version)).await;
        Ok(())
    }
}

/// The mappings of the main source and of the other.
fn mappings(creates_rows: bool) -> [Mapping; 2] {
    let column = |name: &str, kind| Column { name: name.into(), cql_type: CqlType::TinyInt, kind };
    let (id, v, score) =
        (column("id", ColumnKind::Partition), column("v", ColumnKind::Regular), column("score", ColumnKind::Regular));
    let (creating, dependent) = [score.clone()].into_iter().partition(|_| creates_rows);
    let owners = Owners { main: vec![v.clone()], creating, dependent, generation: String::new() };
    let config = Config::parse(SETTINGS).unwrap();
    [("k.t", v, Part::Rows), ("k.t.s", score, Part::Source { creates_rows })].map(|(name, own, part)| {
        let layout = Layout::new(name.parse().unwrap(), vec![id.clone(), own], OwnColumns::default());
        let (layout, settings) =
            (Layout { part, owners: Some(owners.clone()), ..layout }, config.table(&name.parse().unwrap()).unwrap());
        Mapping::new(Arc::new(layout), settings, Channel::Batch, Requirements { dates: true, whole_rows: false })
            .unwrap()
    })
}

fn record(mapping: &Mapping, second: i64, value: i64) -> Record {
    let (at, value) = ((1_700_000_000 + second).to_string(), value.to_string());
    let field = |slot| match mapping.projection().name(slot) {
        "id" => "1",
        "at" => at.as_str(),
        _ => value.as_str(),
    };
    let slots = (0..mapping.projection().slot_count()).map(|slot| Some(Datum::Number(field(slot)))).collect_vec();
    mapping.record(&slots, now()).unwrap().unwrap()
}

/// Takes the writer's steps. Answers whether the record was written, and is no orphan.
async fn write(cluster: &Cluster<Stored>, layout: &Layout, record: &Record, tidies: bool) -> bool {
    let owners = layout.owners.as_ref().unwrap();
    let shared = SharedTable { store: cluster, layout, owners, default_life: Duration::ZERO };
    if !shared.needs_nothing(record) && shared.before(record).await.unwrap().is_some() {
        return false;
    }
    let (sent, whole) = (record.clone(), layout.deletes_whole_rows());
    let column = Some(if layout.part == Part::Rows { MAIN } else { SCORE });
    let send = move |Stored { table, .. }: &mut Stored, _| match (sent.cells.iter().nth(1), whole) {
        (None, true) => table.delete(KEY, sent.version),
        (cell, _) => {
            table.write(KEY, column, cell.unwrap_or(Cell::Null), sent.version, None);
            table.write(KEY, None, if whole { Cell::Value(&[]) } else { Cell::Unset }, sent.version, None);
        }
    };
    cluster.request(send).await;
    if tidies && !shared.needs_nothing(record) {
        shared.after(record).await.unwrap();
    }
    true
}

fn play(seed: u64, mappings: &[[Mapping; 2]; 2], tidies: bool) -> Result<(), String> {
    let creates_rows = seed.is_multiple_of(3);
    let (cluster, mappings) =
        (&Cluster::new(Stored::default(), seed, now(), 100), &mappings[usize::from(creates_rows)]);
    // Each is a source, its date and its value.
    let changes =
        (0..2 + cluster.below(5)).map(|second| (cluster.below(2) as usize, second, cluster.below(100))).collect_vec();
    let deliver = async |&(source, second, value): &(usize, i64, i64)| {
        let (layout, record) = (mappings[source].layout(), record(&mappings[source], second, value));
        cluster.sleep(cluster.below(60_000)).await;
        // A crashed writer sends its record again, after its last request has ended.
        while cluster.perhaps_crashing(write(cluster, layout, &record, tidies)).await.is_none() {
            cluster.sleep(100_000).await;
        }
    };
    cluster.run(changes.iter().map(|change| deliver(change).boxed_local()).collect());
    let was_visible = cluster.state.borrow().table.read(KEY, 2, 0).is_some();
    // The orphans are replayed.
    cluster
        .run(changes.iter().filter(|change| change.0 == SCORE).map(|change| deliver(change).boxed_local()).collect());

    let newest = |source| changes.iter().rfind(|change| change.0 == source).map(|change| change.2 as u8);
    let (v, score) = (newest(MAIN).filter(|v| *v < 70), newest(SCORE));
    let may_lose_score = !creates_rows && changes.iter().any(|change| change.0 == MAIN && change.2 >= 70);
    let found = cluster.state.borrow().table.read(KEY, 2, 0);
    let found = found.map(|row| [MAIN, SCORE].map(|column| row.cells[column].value.as_ref().map(|value| value[0])));
    let expected = (v.is_some() || (creates_rows && score.is_some())).then_some([v, score]);
    if was_visible != expected.is_some() {
        return Err(format!("the row is wrongly there or not, after {changes:?}"));
    }
    if found == expected || (may_lose_score && v.is_some() && found == Some([v, None])) {
        return Ok(());
    }
    Err(format!("the row is {found:?}, not {expected:?}, after {changes:?}"))
}

#[test]
fn a_row_lives_by_its_main_source_and_its_filter() {
    let mappings = [false, true].map(mappings);
    assert_none(&failures(HISTORIES, |seed| play(seed, &mappings, true)));
}

#[test]
fn the_judge_fails_writers_that_do_not_read_back() {
    let mappings = [false, true].map(mappings);
    assert!(!failures(HISTORIES / 2, |seed| play(seed, &mappings, false)).is_empty());
}
