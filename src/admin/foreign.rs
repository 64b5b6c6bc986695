//! Finds rows that another client has written by wall clock.
//!
//! Cassandra does not record who wrote a cell, so this goes by write times that lastword cannot
//! have made: those from before its first write, and those that no load and no rank explains.

use crate::error::{Error, Result};
use crate::model::{Precision, StoredRow, Version, show_date};
use crate::store::{Store, token};
use crate::table::Table;
use crate::table::contract::Contract;
use crate::table::marks::{Inherited, Loaded, Restated};

const SAMPLE: usize = 1_000;
/// More changes to one key than a source makes in a millisecond.
const UNLIKELY_RANK_AT_MS: i64 = 50;

/// What lastword knows of its own writes to a table.
#[derive(Default)]
struct Known {
    inherited: Vec<i64>,
    loaded: Option<Version>,
    restated: Vec<(String, Restated)>,
    has_stream: bool,
}

impl Known {
    fn explains(&self, token: i64, written: i64, table: &Table) -> bool {
        if self.restated.iter().any(|(_, part)| written <= part.cut && part.tokens.contains(&token)) {
            return true;
        }
        if self.inherited.contains(&written) {
            return false;
        }
        let ticks = table.settings.ticks();
        let rank = written - ticks.floor(written);
        let ranked = match ticks.precision {
            Precision::Ms => rank < UNLIKELY_RANK_AT_MS,
            Precision::S => rank <= i64::from(table.settings.tie_window),
            Precision::Day | Precision::Us => true,
        };
        let at_edge_of_tick = rank == 0 || written == ticks.last(written);
        (self.has_stream && ranked) || (at_edge_of_tick && Some(written) <= self.loaded)
    }
}

/// A message, if a sample of the table has such rows and they would outrank records.
pub async fn rows(store: &Store, table: &Table, contract: Option<&Contract>) -> Result<Option<String>> {
    if !table.needs.dates {
        return Ok(None);
    }
    if table.needs.version_columns {
        return unversioned(store, table).await;
    }
    let known = match contract {
        None => Known::default(),
        Some(contract) => Known {
            inherited: store.state(&table.name).get::<Inherited>("").await?.unwrap_or_default().write_times,
            loaded: Loaded::read(store, table).await?,
            restated: store.state(&table.name).all().await?,
            has_stream: contract.has_stream(),
        },
    };
    let rows = store.sample(&table.layout, SAMPLE).await?;
    let unexplained = |row: &StoredRow| {
        row.cells
            .iter()
            .filter_map(|cell| cell.written)
            .find(|written| !known.explains(token(&table.layout, &row.key), *written, table))
    };
    let foreign: Vec<_> = rows.iter().filter_map(|row| Some((row, unexplained(row)?))).collect();
    let Some((row, written)) = foreign.first() else { return Ok(None) };
    let key = serde_json::to_string(&table.layout.key_to_json(&row.key).map_err(Error::Failed)?).unwrap_or_default();
    Ok(Some(format!(
        "at least {} of {} sampled rows were written by another client, such as {key} at {}. A row written by wall \
         clock outranks every record that is dated before that write. To adopt the table: stop the other writer, \
         export the source, load the export with `--as-of TIME --restate`, and start the consumer with `--from TIME`",
        foreign.len(),
        rows.len(),
        show_date(*written)
    )))
}

/// Where a column holds the version, a row without one is not lastword's.
async fn unversioned(store: &Store, table: &Table) -> Result<Option<String>> {
    let rows = store.sample(&table.layout, SAMPLE).await?;
    let count = rows.iter().filter(|row| row.version.is_none()).count();
    Ok((count > 0).then(|| {
        format!(
            "{count} of {} sampled rows have no version, so another client or strategy wrote them, and lastword's \
             readers do not show them. Load an export with `--as-of TIME --restate --sweep`",
            rows.len()
        )
    }))
}
