//! Records a table's contract before any writer does.

pub mod args;
mod follower_cql;
mod sample;

use std::sync::Arc;

use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::adoption::{Unadopted, WHOLE_RING};
use lastword_cassandra::table::contract::{self, OnDifferentContract};
use lastword_cassandra::table::marks::{LoadedMark, ReplacedMark, RestatedMark};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Part, Version, now};

/// The options of `init`.
#[derive(Debug, Clone, Copy)]
pub struct InitOptions {
    /// Changes a contract that differs.
    pub replace: bool,
    /// The user's assurance that the write times of the stored rows are the source's dates.
    pub stamped_by_date: bool,
}

/// What `init` has done to a table's contract.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Initialised {
    Recorded,
    Unchanged,
    Replaced,
}

/// Adds lastword's own table to the keyspace, records the table's contract, and says what is left to adopt.
pub async fn init(store: &Arc<Store>, table: &Table, options: InitOptions) -> Result<(Initialised, Unadopted)> {
    // The mappings of a table cover its static columns.
    if table.layout.part != Part::Statics {
        table.check_mappings()?;
    }
    if options.stamped_by_date && !table.mode.has_cell_versions() {
        return Err(Error::new(
            Code::Arguments,
            format!(
                "table {}: under `{}` a row's version is not its write time; leave out --stamped-by-date",
                table.name,
                table.strategy.name()
            ),
        ));
    }
    let before = contract::stored(store, table).await?;
    let on_different = if options.replace { OnDifferentContract::Replace } else { OnDifferentContract::Keep };
    let mut after = contract::record(store, table, on_different).await?;
    if options.stamped_by_date {
        RestatedMark { tokens: WHOLE_RING, cut: Version::from_micros(now()) }
            .record(store, table, "stamped-by-date")
            .await?;
        contract::adopt(store, table, &WHOLE_RING).await?;
        after.unadopted = Unadopted::default();
    }
    if before.as_ref().is_some_and(|before| table.mode.uses_dates() && !after.keeps_terms_of(before)) {
        ReplacedMark::raise(
            store,
            table,
            LoadedMark::read(store, table).await?.unwrap_or_default().max(Version::from_micros(now())),
        )
        .await?;
    }
    let done = match before {
        Some(before) if before.has_same_terms(&after) => Initialised::Unchanged,
        Some(_) if options.replace => Initialised::Replaced,
        _ => Initialised::Recorded,
    };
    Ok((done, after.unadopted))
}
