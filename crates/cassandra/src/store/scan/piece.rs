//! A part of a scan that one query reads.
//!
//! Cassandra fails a page that crosses over 100,000 tombstones, however few rows it asks for, and does not say where
//! they are. So a piece that fails is split: by tokens until it is one partition, and then by each clustering column in
//! turn. This never needs the partition key, which could not be read from a partition that has only tombstones.

use std::ops::RangeInclusive;

use itertools::Itertools;
use lastword_core::model::{Cell, Cells, Column, ColumnKind, Layout, StoredRow, Token, quoted};

use super::points;
use crate::store::read::token_of;
use crate::store::token;
use crate::store::write::channel_name;

/// The limit on how often a piece is split recursively.
const MAX_SPLITS: usize = 1_000;

/// A range of tokens, or a range of clustering values within one token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    pub tokens: RangeInclusive<Token>,
    /// Within one token: the values of the first clustering columns.
    equal: Vec<Vec<u8>>,
    /// The next clustering column lies between these, in the table's order.
    after: Option<Vec<u8>>,
    before: Option<Vec<u8>>,
    splits: usize,
}

/// The clustering columns, including the channel column, which is not part of a record's key.
fn clustering(layout: &Layout) -> impl Iterator<Item = &Column> {
    layout.all_columns.iter().filter(|column| matches!(column.kind, ColumnKind::Clustering { .. }))
}

fn descends(column: &Column) -> bool {
    column.kind == ColumnKind::Clustering { descending: true }
}

impl Piece {
    pub fn of(tokens: RangeInclusive<Token>) -> Self {
        Self { tokens, equal: Vec::new(), after: None, before: None, splits: 0 }
    }

    /// The `WHERE` clause, and the values to bind to it.
    pub fn condition(&self, layout: &Layout) -> (String, Cells) {
        let mut columns = clustering(layout);
        let mut tests =
            self.equal.iter().zip(columns.by_ref()).map(|(value, column)| (column, '=', value)).collect_vec();
        if let Some(column) = columns.next() {
            let (later, earlier) = if descends(column) { ('<', '>') } else { ('>', '<') };
            tests.extend(self.after.iter().map(|value| (column, later, value)));
            tests.extend(self.before.iter().map(|value| (column, earlier, value)));
        }
        let mut cql = format!("{0} >= ? AND {0} <= ?", token_of(layout));
        let mut values = Cells::default();
        for bound in [self.tokens.start(), self.tokens.end()] {
            values.push(Cell::Value(&bound.get().to_be_bytes()));
        }
        for (column, sign, value) in &tests {
            cql += &format!(" AND {} {sign} ?", quoted(&column.name));
            values.push(Cell::Value(value));
        }
        // Cassandra demands ALLOW FILTERING here, although it reads only the slice.
        (if tests.is_empty() { cql } else { cql + " ALLOW FILTERING" }, values)
    }

    /// The pieces that hold all that comes after one of this piece's rows, in order.
    pub fn rest(&self, layout: &Layout, row: &StoredRow) -> Vec<Self> {
        let token = token(layout, &row.key);
        let values = row.key.iter().skip(layout.partition_len).filter_map(Cell::value);
        let values = values.chain(row.channel.map(|channel| channel_name(channel).as_bytes()));
        let values = values.map(<[u8]>::to_vec).collect_vec();
        let within = (self.equal.len()..values.len()).rev().map(|depth| Self {
            tokens: token..=token,
            equal: values[..depth].to_vec(),
            after: Some(values[depth].clone()),
            before: self.before.clone().filter(|_| depth == self.equal.len()),
            splits: self.splits,
        });
        let later = (token < *self.tokens.end()).then(|| Self::of(token.next()..=*self.tokens.end()));
        within.chain(later).collect()
    }

    /// Splits this into smaller pieces that hold the same rows, in order. Returns `None` if that is not possible.
    pub fn split(&self, layout: &Layout) -> Option<Vec<Self>> {
        let (first, last) = (self.tokens.start().get(), self.tokens.end().get());
        if first < last {
            // No partition has the lowest token, and as a range's end it would mean the end of the ring.
            let first = i128::from(first.max(i64::MIN + 1));
            let starts = [first].into_iter().chain(points::spread(first + 1, last.into()));
            let ranges = starts.chain([i128::from(last) + 1]).tuple_windows();
            return Some(
                ranges
                    .map(|(start, next)| Self::of(Token::new(start as i64)..=Token::new((next - 1) as i64)))
                    .collect(),
            );
        }
        let column = clustering(layout).nth(self.equal.len()).filter(|_| self.splits < MAX_SPLITS)?;
        let (low, high) = if descends(column) { (&self.before, &self.after) } else { (&self.after, &self.before) };
        let mut points = points::between(low.as_deref(), high.as_deref(), &column.cql_type);
        if descends(column) {
            points.reverse();
        }
        let (mut pieces, mut open) = (Vec::new(), Self { splits: self.splits + 1, ..self.clone() });
        for point in points {
            let equal = self.equal.iter().chain([&point]).cloned().collect();
            pieces.push(Self { before: Some(point.clone()), ..open.clone() });
            pieces.push(Self { equal, after: None, before: None, ..open.clone() });
            open.after = Some(point);
        }
        (!pieces.is_empty()).then(|| pieces.into_iter().chain([open]).collect())
    }
}
