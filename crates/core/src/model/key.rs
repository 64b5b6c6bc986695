//! Keys and rows of a layout: their order on the ring, and their form in JSON.

use std::cmp::Ordering;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{Cell, Cells, Column, ColumnKind, Layout, Token, value};

/// Values by column name, in the layout's order.
pub type JsonRow = IndexMap<String, Option<Box<RawValue>>>;

impl Layout {
    /// The order in which a scan returns two keys, each given with its token.
    pub fn order_on_ring(&self, a: (Token, &Cells), b: (Token, &Cells)) -> Ordering {
        a.0.cmp(&b.0).then_with(|| self.order_keys(a.1.as_bytes(), b.1.as_bytes()))
    }

    /// The order in which Cassandra returns two keys of the same token. Cells after the key are ignored.
    pub fn order_keys(&self, a: &[u8], b: &[u8]) -> Ordering {
        let parts = self.key().iter().zip(Cells::read(a).zip(Cells::read(b)));
        let mut orders = parts.map(|(column, (a, b))| {
            let (a, b) = (a.value().unwrap_or_default(), b.value().unwrap_or_default());
            match column.kind {
                ColumnKind::Clustering { descending: false } => value::order(a, b, &column.cql_type),
                ColumnKind::Clustering { .. } => value::order(b, a, &column.cql_type),
                _ if self.partition_len > 1 => (a.len(), a).cmp(&(b.len(), b)),
                _ => a.cmp(b),
            }
        });
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// Whether two stored rows are of one key: never, in a table that has one row for each.
    pub fn shares_key(&self, a: &Cells, b: &Cells) -> bool {
        self.own.channel.is_some() && self.order_keys(a.as_bytes(), b.as_bytes()).is_eq()
    }

    /// The cells as JSON, without those that are unset.
    pub fn to_json<'a>(&self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<JsonRow, String> {
        let set = self.columns.iter().zip(cells).filter(|(_, cell)| *cell != Cell::Unset);
        set.map(|(column, cell)| {
            let json = cell.value().map(|bytes| value::to_json(bytes, &column.cql_type)).transpose();
            Ok((column.name.clone(), json.map_err(|cause| format!("column `{}`: {cause}", column.name))?))
        })
        .collect()
    }

    /// The key at the start of `cells`, as JSON.
    pub fn key_to_json(&self, cells: &Cells) -> Result<JsonRow, String> {
        self.to_json(cells.iter().take(self.key_len))
    }

    /// The reverse of [`Layout::key_to_json`]. Other members of `row` are ignored.
    pub fn key_from_json(&self, row: &JsonRow) -> Result<Cells, String> {
        let mut key = Cells::default();
        for column in self.key() {
            let value =
                column.value_in(row)?.ok_or_else(|| format!("the key column `{}` has no value", column.name))?;
            key.push(Cell::Value(&value));
        }
        Ok(key)
    }
}

impl Column {
    /// Its value in a row that [`Layout::to_json`] has made. The error does not show the value.
    pub fn value_in(&self, row: &JsonRow) -> Result<Option<Vec<u8>>, String> {
        let Some(json) = row.get(&self.name).and_then(Option::as_deref) else { return Ok(None) };
        value::from_stored_json(json, &self.cql_type).map_err(|reason| format!("column `{}`: {reason}", self.name))
    }
}
