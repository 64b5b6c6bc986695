//! Rows that a table had before its contract, and what it takes to adopt them.
//!
//! An ordinary client stamps a write with its clock. Say it wrote a row at 02:00, and a record dated 01:55 then
//! arrives: Cassandra takes the write, and keeps the old cell. Nothing in a write time says who chose it. So a table
//! that has rows when its contract is recorded is closed to every writer, until a snapshot has restated them all.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::generation::Generation;
use super::marks::{Inherited, LoadedMark, RestatedMark};
use super::{Table, timely};
use crate::store::Store;
use crate::table::Mode;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{StoredRow, Token};

/// Where rows have a version column, this many are searched for one that lastword cannot have written.
const SAMPLE: usize = 1_000;

pub const WHOLE_RING: RangeInclusive<Token> = Token::MIN..=Token::MAX;

/// The tokens whose rows are older than the contract, and have not been restated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unadopted(Vec<RangeInclusive<Token>>);

impl Unadopted {
    fn everything() -> Self {
        Self(vec![WHOLE_RING])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn remove(&mut self, adopted: &RangeInclusive<Token>) {
        let mut left = Vec::new();
        for range in &self.0 {
            if range.start() < adopted.start() {
                left.push(*range.start()..=adopted.start().previous().min(*range.end()));
            }
            if range.end() > adopted.end() {
                left.push(adopted.end().next().max(*range.start())..=*range.end());
            }
        }
        self.0 = left;
    }

    /// Looks at a table to which no writer has yet written under its present strategy. The loads of a `truncated`
    /// generation may have left rows in it.
    pub(super) async fn find(store: &Store, table: &Table, truncated: Option<&Generation>) -> Result<Self> {
        // Where the last write wins, an earlier client's rows are simply the earlier writes.
        if !table.mode.uses_dates() {
            return Ok(Self::default());
        }
        let loaded = match truncated {
            Some(generation) => timely::read(store, table, generation).await?,
            None => None,
        };
        let any_row_tells = table.mode.by_cell() && loaded.is_none();
        let sample = store.sample(&table.layout, if any_row_tells { 1 } else { SAMPLE }).await?;
        // A row of nulls counts too: they may be tombstones of any time.
        let is_loaded = |row: &StoredRow| {
            let mut times = row.cells.iter().filter_map(|cell| cell.written);
            row.last_written().is_some() && times.all(|written| LoadedMark::explains(loaded, table, written))
        };
        let is_foreign = |row| if table.mode.by_cell() { !is_loaded(row) } else { is_misversioned(table, row) };
        let has_rows = sample.rows.iter().any(is_foreign);
        match sample.failure {
            _ if has_rows => Ok(Self::everything()),
            None => Ok(Self::default()),
            // Another client's deletes outrank records just as its rows do.
            Some(cause) if cause.too_many_tombstones => Ok(Self::everything()),
            Some(cause) => Err(Error::new(
                Code::CassandraUnavailable,
                format!(
                    "table {}: cannot tell whether another client has written to it: {cause}; try again",
                    table.name
                ),
            )),
        }
    }

    /// What the notes beside a contract of format 1 come to.
    pub(super) async fn from_notes(store: &Store, table: &Table) -> Result<Self> {
        let state = store.state(&table.name);
        let Some(inherited) = state.get::<Inherited>("").await? else { return Ok(Self::default()) };
        if !table.mode.by_cell() {
            return Self::find(store, table, None).await;
        }
        let mut unadopted = Self::everything();
        for (_, restated) in state.all::<RestatedMark>().await? {
            if inherited.write_times.iter().all(|written| *written <= restated.cut) {
                unadopted.remove(&restated.tokens);
            }
        }
        Ok(unadopted)
    }

    /// Why the table is closed to writers and what to do about it, if it is.
    pub fn fault(&self, table: &Table) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let name = &table.name;
        let restate = "To adopt the table: stop the other writer, export the source, load the export with \
                       `--as-of TIME --restate --sweep`, and start the consumer once with `--from TIME`";
        let shards = if *self == Self::everything() { "" } else { "; only some shards have been restated" };
        Some(if table.mode.by_cell() {
            format!(
                "it has rows or deletes from before its contract{shards}. What was written by wall clock outranks \
                 every record that is dated before that write. {restate}. If their write times are already the \
                 source's dates, say so with `lastword init {name} --stamped-by-date`"
            )
        } else if can_restate(table) {
            format!(
                "it has rows with no version from before its contract, which lastword's readers do not \
                 show{shards}. {restate}"
            )
        } else {
            format!(
                "it has rows from before its contract that have no version or were written by wall clock, and so \
                 outrank records. {START_AFRESH}"
            )
        })
    }

    pub fn refuse(&self, table: &Table) -> Result<()> {
        let refusal = |fault| Error::new(Code::NotAdopted, format!("table {} is not adopted: {fault}", table.name));
        self.fault(table).map(refusal).map_or(Ok(()), Err)
    }
}

pub const START_AFRESH: &str = "No load can overrule them: drop the table, create it again, and load an export";

/// Whether a snapshot can overrule another client's row. It goes by the version that it reads, so it cannot where
/// that is in a column and yet write times decide.
pub fn can_restate(table: &Table) -> bool {
    table.mode != Mode::VersionColumn { commutes: true }
}

/// Where a column holds the version: whether the row has none, or has cells that would outrank a higher one.
pub fn is_misversioned(table: &Table, row: &StoredRow) -> bool {
    row.version.is_none() || (table.mode.commutes() && row.newest_cell() > row.column_version())
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_token_is_unadopted_until_a_range_has_covered_it() {
        let tokens: Vec<Token> =
            [i64::MIN, i64::MIN + 1].into_iter().chain(-4..4).chain([i64::MAX]).map(Token::new).collect();
        for seed in 0..500 {
            let mut random = StdRng::seed_from_u64(seed);
            let (mut unadopted, mut removed) = (Unadopted::everything(), Vec::new());
            for _ in 0..6 {
                let [a, b] = [(); 2].map(|()| *tokens.choose(&mut random).unwrap());
                unadopted.remove(&(a.min(b)..=a.max(b)));
                removed.push(a.min(b)..=a.max(b));
                let has = |ranges: &[RangeInclusive<Token>], token| ranges.iter().any(|range| range.contains(token));
                assert!(tokens.iter().all(|token| has(&unadopted.0, token) != has(&removed, token)), "seed {seed}");
                assert!(unadopted.0.iter().all(|range| !range.is_empty()), "seed {seed}");
            }
        }
    }
}
