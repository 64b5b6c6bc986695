//! Finds rows that another client has written.
//!
//! Cassandra does not record who wrote a cell. Rows that are older than the contract must be another client's. Later
//! rows can only be recognised if lastword cannot have made them: by their version column, or by their write time if
//! the table has no stream.

use lastword_cassandra::store::{Store, token};
use lastword_cassandra::table::Table;
use lastword_cassandra::table::adoption::{START_AFRESH, can_restate, is_misversioned};
use lastword_cassandra::table::contract::{self, Contract};
use lastword_cassandra::table::marks::{LoadedMark, RestatedMark};
use lastword_core::error::Result;
use lastword_core::model::{StoredRow, show_date};

const SAMPLE: usize = 1_000;

/// A message, if the table is not adopted, or a sample of it has rows that another client has written since.
pub async fn rows(store: &Store, table: &Table, recorded: Option<&Contract>) -> Result<Option<String>> {
    if !table.mode.uses_dates() {
        return Ok(None);
    }
    if let Some(fault) = contract::preview(store, table).await?.unadopted.fault(table) {
        return Ok(Some(format!("writers refuse it, as {fault}")));
    }
    if !table.mode.has_cell_versions() {
        return misversioned(store, table).await;
    }
    match recorded {
        Some(recorded) if !recorded.has_stream() => not_loaded(store, table).await,
        // A message's version can be any number. With no contract, the table has just been found empty.
        _ => store.try_reading(&table.layout).await.map(|()| None),
    }
}

async fn sample(store: &Store, table: &Table) -> Result<Vec<StoredRow>> {
    let sample = store.sample(&table.layout, SAMPLE).await?;
    if let Some(cause) = sample.failure {
        tracing::warn!("table {}: the search for other writers' rows ends early: {cause}", table.name);
    }
    Ok(sample.rows)
}

/// In a table that only loads write, finds rows with a write time that no load explains.
async fn not_loaded(store: &Store, table: &Table) -> Result<Option<String>> {
    let rows = sample(store, table).await?;
    let (loaded, restated) = (LoadedMark::read(store, table).await?, RestatedMark::read(store, table).await?);
    let unexplained = |row: &StoredRow| {
        let token = token(&table.layout, &row.key);
        let cut = restated.iter().filter(|part| part.tokens.contains(&token)).map(|part| part.cut).max();
        let mut times = row.cells.iter().filter_map(|cell| cell.written);
        times.find(|written| Some(*written) > cut && !LoadedMark::explains(loaded, table, *written))
    };
    let foreign: Vec<_> = rows.iter().filter_map(|row| Some((row, unexplained(row)?))).collect();
    let Some((row, written)) = foreign.first() else { return Ok(None) };
    // The message names the token, which locates the row without revealing its key.
    let token = token(&table.layout, &row.key);
    Ok(Some(format!(
        "at least {} of {} sampled rows were written by another client, such as that of token {token} at {}. A row \
         written by wall clock outranks every record that is dated before that write. Stop the other writer, export \
         the source, and load the export with `--as-of <EXPORT_TIME> --restate --sweep`",
        foreign.len(),
        rows.len(),
        show_date(written.micros())
    )))
}

/// In a table with a version column, finds rows whose version is missing or does not match their cells.
async fn misversioned(store: &Store, table: &Table) -> Result<Option<String>> {
    let rows = sample(store, table).await?;
    let count = rows.iter().filter(|row| is_misversioned(table, row)).count();
    let (fault, remedy) = if can_restate(table) {
        (
            "no version, so lastword's readers do not show them",
            "Load an export with `--as-of <EXPORT_TIME> --restate --sweep`",
        )
    } else {
        ("no version, or cells that outrank their version", START_AFRESH)
    };
    let sampled = rows.len();
    Ok((count > 0)
        .then(|| format!("{count} of {sampled} sampled rows have {fault}; another client wrote them. {remedy}")))
}
