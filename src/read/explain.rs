//! Why each cell of a row has its value.

use indexmap::IndexMap;
use serde::Serialize;

use super::Found;
use crate::error::Result;
use crate::model::{Channel, JsonRow, Precision, StoredCell, StoredRow, Ticks, Version, show_date};
use crate::strategy::Winner;

#[derive(Serialize)]
pub struct Explanation {
    format: u32,
    strategy: &'static str,
    row: Option<JsonRow>,
    cells: IndexMap<String, CellStory>,
}

/// All null for a null cell, of which Cassandra tells nothing.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
struct CellStory {
    version: Option<Version>,
    date: Option<String>,
    rank: Option<i64>,
    channel: Option<Channel>,
    /// Seconds left to live.
    ttl: Option<i32>,
}

impl Found<'_> {
    pub fn explain(&self) -> Result<Explanation> {
        let cells = self.live().into_iter().flat_map(|(row, winner)| {
            let columns = self.table.layout.data().iter().zip(&row.cells);
            columns.map(move |(column, cell)| (column.name.clone(), self.story(row, winner, cell)))
        });
        Ok(Explanation { format: 1, strategy: self.table.strategy.name(), row: self.row()?, cells: cells.collect() })
    }

    fn story(&self, row: &StoredRow, winner: Winner, cell: &StoredCell) -> CellStory {
        let needs = self.table.needs;
        let version = if needs.version_columns { winner.version } else { cell.written };
        let mut story = match version {
            Some(version) if needs.dates => CellStory::of(version, self.table.settings.ticks()),
            // The write time is the moment of arrival, which says nothing of the record.
            _ => CellStory { version, ..CellStory::default() },
        };
        story.channel = row.channel.or(story.channel);
        story.ttl = cell.ttl;
        story
    }
}

impl CellStory {
    fn of(version: Version, ticks: Ticks) -> Self {
        let tick = ticks.floor(version);
        let channel = match version - tick {
            // A rank runs on into the next tick, where it looks like a file row's.
            _ if ticks.precision == Precision::Us => None,
            0 => Some(Channel::Batch),
            // A snapshot writes at the end of a tick too.
            _ if version == ticks.last(version) => None,
            _ => Some(Channel::Stream),
        };
        let rank = (ticks.precision != Precision::Us).then_some(version - tick);
        Self { version: Some(version), date: Some(show_date(tick)), rank, channel, ttl: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_channel_is_named_only_where_it_is_certain() {
        let channel =
            |version, precision| CellStory::of(version, Ticks { precision, timezone: chrono_tz::UTC }).channel;
        assert_eq!(channel(5_000, Precision::Ms), Some(Channel::Batch));
        assert_eq!(channel(5_002, Precision::Ms), Some(Channel::Stream));
        assert_eq!(channel(5_999, Precision::Ms), None);
        assert_eq!(channel(5_000, Precision::Us), None);
    }
}
