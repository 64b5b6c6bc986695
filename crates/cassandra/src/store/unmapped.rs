//! The cells that other clients keep in a row. Their values are never read.

use itertools::Itertools;
use lastword_core::error::Result;
use lastword_core::model::{Cell, Cells, Column, Layout, quoted};
use scylla::deserialize::row::ColumnIterator;

use super::read::{Key, equal_to};
use super::{Store, unreadable};

/// When the cells of one row were written.
#[derive(Default)]
pub struct WriteTimes<'a> {
    /// The latest of the mapped cells that have a value.
    pub mapped: Option<i64>,
    /// Each unmapped column that has a value.
    pub unmapped: Vec<(&'a Column, i64)>,
}

impl Store {
    /// Reads the write times of the row whose key starts `cells`. The table must have no channel column.
    pub async fn write_times<'a>(&self, layout: &'a Layout, cells: &Cells) -> Result<WriteTimes<'a>> {
        let columns = layout.data().iter().chain(layout.unmapped()).collect_vec();
        let Some(times) = self.times_of(layout, &columns, cells).await? else { return Ok(WriteTimes::default()) };
        let mut times = times.into_iter();
        let mapped = times.by_ref().take(layout.data().len()).flatten().max();
        let unmapped = layout.unmapped().zip(times).filter_map(|(column, time)| Some((column, time?))).collect();
        Ok(WriteTimes { mapped, unmapped })
    }

    /// The write time of each of some columns that has a value; `None` if there is no such row.
    pub(super) async fn times_of(
        &self,
        layout: &Layout,
        columns: &[&Column],
        cells: &Cells,
    ) -> Result<Option<Vec<Option<i64>>>> {
        let time_of = |column: &Column| {
            let function = if column.cql_type.is_multi_cell() { "MAXWRITETIME" } else { "WRITETIME" };
            format!("{function}({})", quoted(&column.name))
        };
        let selectors = columns.iter().copied().map(time_of).join(", ");
        let cql = format!("SELECT {selectors} FROM {} WHERE {}", layout.name.cql(), equal_to(layout.key()));
        let reply = Box::pin(self.execute(&cql, Key(cells.prefix(layout.key_len)))).await?;
        let reply = reply.into_rows_result().map_err(unreadable)?;
        let Some(row) = reply.maybe_first_row::<ColumnIterator<'_, '_>>().map_err(unreadable)? else { return Ok(None) };
        let times = row.map_ok(|column| column.slice?.as_slice().try_into().ok().map(i64::from_be_bytes));
        times.try_collect().map(Some).map_err(unreadable)
    }

    /// Deletes what was written to one column of that row up to a write time.
    pub async fn clear(&self, layout: &Layout, cells: &Cells, column: &Column, written: i64) -> Result<()> {
        let (name, table) = (quoted(&column.name), layout.name.cql());
        let cql = format!("DELETE {name} FROM {table} USING TIMESTAMP ? WHERE {}", equal_to(layout.key()));
        let written = written.to_be_bytes();
        let values: Cells = [Cell::Value(&written)].into_iter().chain(cells.iter().take(layout.key_len)).collect();
        Box::pin(self.execute(&cql, Key(values.as_bytes()))).await.map(drop)
    }
}
