//! Reducing the partial rows of one key. The rate is in cells, so it should not fall as the table gets wider.

use std::sync::Arc;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput};
use lastword_batch::stage::{Entry, Groups, Place, RowKind};
use lastword_core::model::{
    Cell, Cells, Column, ColumnKind, CqlType, Layout, OwnColumns, Record, TableName, Token, Version,
};

const ROWS: usize = 2_000;

pub fn partial_rows(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("partial-rows");
    group.sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    for columns in [10, 100, 1_000] {
        let (layout, entries) = (layout(columns), Vec::from_iter((0..ROWS).rev().map(|row| entry(row, columns))));
        let reduce = |entries: Vec<Entry>| {
            let mut key = Groups::new(entries.into_iter().map(Ok), layout.clone(), false).next().unwrap().unwrap();
            assert_eq!(key.leftovers.len(), columns - 1);
            key.flatten();
            key
        };
        group.throughput(Throughput::Elements((ROWS * columns) as u64));
        group.bench_function(format!("{columns}-columns"), |bencher| {
            bencher.iter_batched(|| entries.clone(), reduce, BatchSize::PerIteration);
        });
    }
}

/// A key and so many other columns.
fn layout(columns: usize) -> Arc<Layout> {
    let column = |index: usize| {
        let kind = if index == 0 { ColumnKind::Partition } else { ColumnKind::Regular };
        Column { name: format!("c{index}"), cql_type: CqlType::Text, kind }
    };
    Arc::new(Layout::new(TableName::new("bench", "wide"), (0..=columns).map(column).collect(), OwnColumns::default()))
}

/// A row that sets one column. The rows take the columns in turn.
fn entry(row: usize, columns: usize) -> Entry {
    let cell = |index: usize| if index == 0 || index == 1 + row % columns { Cell::Value(b"x") } else { Cell::Unset };
    let cells: Cells = (0..=columns).map(cell).collect();
    let record = Record { version: Version::from_micros(row as i64 * 1_000), ..Record::of_key(cells, false) };
    Entry { token: Token::new(0), place: Place { row: row as u64, line: 0 }, kind: RowKind::Row, record }
}
