//! Why each cell of a row has its value.

use std::fmt;

use indexmap::IndexMap;
use lastword_core::error::Result;
use lastword_core::model::{Channel, JsonRow, Precision, StoredRow, Version, show_date};
use serde::Serialize;

use super::{KeyRows, reason};
use crate::store::{self, Store};
use crate::table::Table;
use crate::table::provenance::{Author, LoadOrigin, Provenance};

/// Why a key has the row that it has. It serializes as `lastword get --explain --json` prints it, and displays as its reason.
#[derive(Debug, Serialize)]
pub struct Explanation {
    format: u32,
    strategy: &'static str,
    #[doc(hidden)]
    pub reason: String,
    /// Whether `lastword erase` has removed the key for good.
    erased: bool,
    #[doc(hidden)]
    pub row: Option<JsonRow>,
    #[doc(hidden)]
    pub cells: IndexMap<String, CellExplanation>,
    /// Empty unless the strategy keeps versions in a column.
    #[doc(hidden)]
    pub stored: Vec<RowExplanation>,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

/// One of a key's stored rows, and whether it is the one that readers see.
#[derive(Debug, Serialize)]
pub struct RowExplanation {
    pub wins: bool,
    /// `None` for a row that only records a delete or an expiry.
    pub row: Option<JsonRow>,
    #[serde(flatten)]
    pub story: CellExplanation,
}

/// Where a cell's value came from. Every field is null for a null cell, as Cassandra has no metadata for it.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct CellExplanation {
    pub version: Option<Version>,
    pub date: Option<String>,
    pub rank: Option<i64>,
    pub channel: Option<Channel>,
    /// Seconds left to live.
    pub ttl: Option<i32>,
    /// The source that owns the column, unless that is the main one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    pub writer: Option<Author>,
    pub load: Option<LoadOrigin>,
}

/// Explains the rows of one table, by what its writers had recorded at one moment.
pub struct Explainer<'a> {
    table: &'a Table,
    /// By the name of the source, which the main one lacks. It is empty where a version cannot tell its writer.
    provenance: IndexMap<Option<&'a str>, Provenance>,
}

impl<'a> Explainer<'a> {
    /// To be called after the rows have been read, so that the records are at least as new as they are.
    pub async fn read(store: &Store, table: &'a Table) -> Result<Self> {
        let mut provenance = IndexMap::new();
        // A follower's writers keep their records with its leader.
        if table.mode.uses_dates() && table.settings.follows.is_none() {
            let mut sources = vec![None];
            sources.extend(table.settings.sources.keys().map(|name| Some(name.as_str())));
            for source in sources {
                provenance.insert(source, Box::pin(Provenance::read(store, table, source)).await?);
            }
        }
        table.read_erasures(store).await?;
        Ok(Self { table, provenance })
    }

    pub fn explain(&self, found: &KeyRows<'_>) -> Result<Explanation> {
        let has_version_column = self.table.layout.own.version.is_some();
        let mut cells = IndexMap::new();
        if let Some((row, winner)) = found.live() {
            for (column, cell) in self.table.layout.data().iter().zip(&row.cells) {
                let source = self.table.source_owning(&column.name).map(|(name, _)| name.as_str());
                let version = if has_version_column { winner.version.map(Version::from_micros) } else { cell.written };
                let mut story = CellExplanation { ttl: cell.ttl, ..self.story(row, version, source) };
                // Where writes commute, lastword gives no cell a write time above its row's version.
                if self.table.mode.commutes() && cell.written > version {
                    (story.writer, story.channel, story.load) = (Some(Author::Other), None, None);
                }
                cells.insert(column.name.clone(), story);
            }
        }
        let mut stored = Vec::new();
        for (index, row) in found.rows.iter().enumerate().filter(|_| has_version_column) {
            stored.push(RowExplanation {
                wins: found.winner.is_some_and(|winner| winner.index == index),
                row: (row.deleted == Some(false) || row.version.is_none()).then(|| found.json(row)).transpose()?,
                story: self.story(row, row.column_version(), None),
            });
        }
        let erased = found.key().is_some_and(|key| self.table.erased_keys().has(&self.table.layout, key));
        let reason = if erased { reason::of_erased(found) } else { reason::of(found, &cells, &stored) };
        let strategy = self.table.strategy.name();
        Ok(Explanation { format: 1, strategy, reason, erased, row: found.row()?, cells, stored })
    }

    fn story(&self, row: &StoredRow, version: Option<Version>, source: Option<&str>) -> CellExplanation {
        let mut story =
            CellExplanation { version, channel: row.channel, source: source.map(String::from), ..Default::default() };
        let Some(version) = version else { return story };
        story.writer = Some(Author::Unknown);
        // Without dates the write time is the moment of arrival, which says nothing of the record.
        if !self.table.mode.uses_dates() {
            return story;
        }
        let of_source = source.and_then(|source| self.table.settings.sources.get(source));
        let ticks = of_source.map_or(self.table.ticks, |settings| settings.ticks());
        let tick = ticks.tick_of(version);
        story.date = Some(show_date(tick.micros()));
        story.rank = (ticks.precision != Precision::Us).then_some(version.rank_above(tick).get());

        let Some(provenance) = self.provenance.get(&source) else { return story };
        let token = store::token(&self.table.layout, &row.key);
        let writer = match row.channel {
            Some(Channel::Batch) => Author::Load,
            Some(Channel::Stream) => Author::Stream,
            None => provenance.author(version, token),
        };
        story.writer = Some(writer);
        match writer {
            Author::Load => (story.channel, story.load) = (Some(Channel::Batch), provenance.load(version, token)),
            Author::Stream => story.channel = Some(Channel::Stream),
            Author::Other | Author::Unknown => {}
        }
        story
    }
}
