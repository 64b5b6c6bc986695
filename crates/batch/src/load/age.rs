//! The guards against old input that concern a whole load. The [rules](lastword_cassandra::merge::MergeRules) judge each row.

use super::guards::refuse;
use lastword_cassandra::merge::MergeRules;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::deletes::PurgeableDeletes;
use lastword_cassandra::table::state::RangeState;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{MICROS_PER_SECOND, Version, now, show_date};

/// Refuses an old snapshot that would overrule the table whatever its rows' dates.
pub fn check_snapshot(table: &Table, rules: MergeRules, past: RangeState) -> Result<()> {
    let Some(cut) = rules.as_of.filter(|_| !rules.allow_old) else { return Ok(()) };
    let grace = table.shape.gc_grace_seconds;
    let cause = match past.swept.filter(|swept| *swept > cut) {
        Some(swept) if rules.restate || !table.mode.uses_dates() => {
            format!("a later export, as of {}, has been loaded with --sweep", show_date(swept.next().micros()))
        }
        // Where the last write wins, the table knows no date of any delete.
        _ if !table.mode.uses_dates() && now() - cut.micros() > i64::from(grace).max(86_400) * MICROS_PER_SECOND => {
            format!("--as-of is older than the table's grace period (gc_grace_seconds = {grace})")
        }
        _ => return Ok(()),
    };
    let cause = format!("{cause}, so this one could bring back deleted rows");
    Err(refuse(&cause, "Load a newer export, or accept that with --allow-old"))
}

/// Fails if the stream has deleted a row while the load ran, and Cassandra may have forgotten that already.
/// `true_at` is the oldest moment for which the load has written a row.
pub async fn check_afterwards(store: &Store, table: &Table, before: RangeState, true_at: Version) -> Result<()> {
    if PurgeableDeletes::read(store, table).await?.by_stream <= before.tombstone_times.delete.max(Some(true_at)) {
        return Ok(());
    }
    Err(Error::new(
        Code::LoadIncomplete,
        format!(
            "the load is written, but it took longer than the table's grace period (gc_grace_seconds = {}), so it may \
         have brought back rows that the stream deleted meanwhile. Raise gc_grace_seconds above the length of a \
         load, and load a fresh export with --as-of and --sweep",
            table.shape.gc_grace_seconds
        ),
    ))
}
