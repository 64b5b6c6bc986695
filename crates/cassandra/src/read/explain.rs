//! Why each cell of a row has its value.

use std::fmt;

use indexmap::IndexMap;
use lastword_core::error::Result;
use lastword_core::model::{Channel, JsonRow, Precision, Rank, StoredCell, StoredRow, Ticks, Version, show_date};
use serde::Serialize;

use super::KeyRows;

/// Why a key has the row that it has. It serializes as `lastword get --explain` prints it, and displays as its reason.
#[derive(Debug, Serialize)]
pub struct Explanation {
    format: u32,
    strategy: &'static str,
    #[doc(hidden)]
    pub reason: String,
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
    /// `None` for a marker.
    pub row: Option<JsonRow>,
    #[serde(flatten)]
    pub story: CellExplanation,
}

/// Where a cell's value came from. Every field is null for a null cell, as Cassandra has no metadata for it.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct CellExplanation {
    version: Option<Version>,
    date: Option<String>,
    rank: Option<i64>,
    channel: Option<Channel>,
    /// Seconds left to live.
    ttl: Option<i32>,
    /// The source that owns the column, unless that is the main one.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

impl KeyRows<'_> {
    pub fn explain(&self) -> Result<Explanation> {
        let cells = self.live().into_iter().flat_map(|(row, winner)| {
            let columns = self.table.layout.data().iter().zip(&row.cells);
            columns.map(move |(column, cell)| {
                let source = self.table.source_owning(&column.name);
                let ticks = source.map_or(self.table.ticks, |(_, settings)| settings.ticks());
                let story = self.explain_cell(row, winner.version.map(Version::from_micros), cell, ticks);
                (column.name.clone(), CellExplanation { source: source.map(|(name, _)| name.clone()), ..story })
            })
        });
        let rows = self.rows.iter().enumerate().filter(|_| self.table.layout.own.version.is_some());
        let stored = rows.map(|(index, row)| {
            Ok(RowExplanation {
                wins: self.winner.is_some_and(|winner| winner.index == index),
                row: (row.deleted == Some(false) || row.version.is_none()).then(|| self.json(row)).transpose()?,
                story: self.explain_cell(row, row.column_version(), &StoredCell::default(), self.table.ticks),
            })
        });
        let (cells, stored): (_, Vec<_>) = (cells.collect(), stored.collect::<Result<_>>()?);
        let reason = self.reason(&cells, &stored);
        Ok(Explanation { format: 1, strategy: self.table.strategy.name(), reason, row: self.row()?, cells, stored })
    }

    fn reason(&self, cells: &IndexMap<String, CellExplanation>, stored: &[RowExplanation]) -> String {
        if let Some(winner) = stored.iter().find(|row| row.wins && row.story.version.is_some()) {
            return winner.against(stored.iter().find(|row| !row.wins));
        }
        match cells.values().max_by_key(|cell| cell.version).filter(|cell| cell.date.is_some()) {
            _ if !stored.is_empty() && !self.is_live() => {
                "The stored row has no version, so it is hidden until a record replaces it.".into()
            }
            _ if !self.is_live() => "The key has no row: none was written, or it was deleted or has expired.".into(),
            _ if !self.table.mode.uses_dates() => {
                "The last write wins in this table, whatever the records' dates.".into()
            }
            Some(newest) if cells.values().any(|cell| cell.version.is_none()) => format!(
                "Each cell comes from the newest record that set it. The newest that has a value is {}; a null may be \
                 newer, but Cassandra tells no date for it.",
                newest.name("record")
            ),
            Some(newest) => format!(
                "Each cell comes from the newest record that set it. The newest of all is {}.",
                newest.name("record")
            ),
            None => "The row has nothing but its key and nulls, of which Cassandra tells no dates.".into(),
        }
    }

    fn explain_cell(
        &self,
        row: &StoredRow,
        of_row: Option<Version>,
        cell: &StoredCell,
        ticks: Ticks,
    ) -> CellExplanation {
        let mode = self.table.mode;
        let version = if self.table.layout.own.version.is_some() { of_row } else { cell.written };
        let mut story = match version {
            Some(version) if mode.uses_dates() => CellExplanation::of(version, ticks),
            // The write time is the moment of arrival, which says nothing of the record.
            _ => CellExplanation { version, ..CellExplanation::default() },
        };
        story.channel = row.channel.or(story.channel);
        story.ttl = cell.ttl;
        story
    }
}

impl RowExplanation {
    fn against(&self, rival: Option<&Self>) -> String {
        let name = |it: &Self| it.story.name(if it.row.is_some() { "record" } else { "delete or expiry" });
        let how = match rival {
            None => "is the newest that has come for this key".into(),
            Some(rival) if rival.story.date == self.story.date => {
                format!("ranks above {} in the same tick", name(rival))
            }
            Some(rival) => format!("is newer than {}", name(rival)),
        };
        format!("The winner, {}, {how}.", name(self))
    }
}

impl CellExplanation {
    /// Such as "a file's record of 2024-03-01T00:00:00Z".
    fn name(&self, what: &str) -> String {
        let whose = match self.channel {
            Some(Channel::Batch) => "a file's",
            Some(Channel::Stream) => "the stream's",
            None => "a",
        };
        let source = self.source.as_ref().map(|name| format!(", from the source `{name}`")).unwrap_or_default();
        format!("{whose} {what} of {}{source}", self.date.as_deref().unwrap_or("no date"))
    }

    fn of(version: Version, ticks: Ticks) -> Self {
        let tick = ticks.tick_of(version);
        let rank = version.rank_above(tick);
        let channel = match rank {
            // At microsecond precision a rank reaches into the next tick, so a message looks like a file's row.
            _ if ticks.precision == Precision::Us => None,
            Rank::ZERO => Some(Channel::Batch),
            // A snapshot writes at the end of a tick too.
            _ if version == ticks.last(version) => None,
            _ => Some(Channel::Stream),
        };
        let rank = (ticks.precision != Precision::Us).then_some(rank.get());
        Self { version: Some(version), date: Some(show_date(tick.micros())), rank, channel, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_channel_is_named_only_where_it_is_certain() {
        let channel = |version, precision| {
            CellExplanation::of(Version::from_micros(version), Ticks { precision, timezone: chrono_tz::UTC }).channel
        };
        assert_eq!(channel(5_000, Precision::Ms), Some(Channel::Batch));
        assert_eq!(channel(5_002, Precision::Ms), Some(Channel::Stream));
        assert_eq!(channel(5_999, Precision::Ms), None);
        assert_eq!(channel(5_000, Precision::Us), None);
    }
}
