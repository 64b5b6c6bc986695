//! Safety checks that refuse a whole load because its input is too old. Single rows are judged by the
//! [rules](lastword_cassandra::merge::MergeRules).

use lastword_cassandra::merge::MergeRules;
use lastword_cassandra::store::Store;
use lastword_cassandra::table::Table;
use lastword_cassandra::table::deletes::PurgeableDeletes;
use lastword_cassandra::table::state::RangeState;
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{MICROS_PER_SECOND, Version, now, show_date};

use super::guards::refuse;

/// Refuses an old snapshot that would overwrite the table regardless of the dates of its rows.
pub fn check_snapshot(table: &Table, rules: MergeRules, range_state: RangeState) -> Result<()> {
    let Some(cut) = rules.as_of.filter(|_| !rules.allow_old) else { return Ok(()) };
    let grace = table.shape.gc_grace_seconds;
    let cause = match range_state.swept.filter(|swept| *swept > cut) {
        Some(swept) if rules.restate || !table.mode.uses_dates() => {
            format!("a later export, as of {}, has been loaded with --sweep", show_date(swept.next().micros()))
        }
        // If the last write wins, the table keeps no dates of deletes, so only the snapshot's age can be checked.
        _ if !table.mode.uses_dates() && now() - cut.micros() > i64::from(grace).max(86_400) * MICROS_PER_SECOND => {
            format!("--as-of is older than the table's grace period (gc_grace_seconds = {grace})")
        }
        _ => return Ok(()),
    };
    let cause = format!("{cause}, so this one could bring back deleted rows");
    Err(refuse(&cause, "Load a newer export, or accept that with --allow-old"))
}

/// Fails if the stream deleted a row while the load ran, and Cassandra may already have purged the tombstone.
/// `oldest_written` is the oldest version that the load has written.
pub async fn check_afterwards(store: &Store, table: &Table, before: RangeState, oldest_written: Version) -> Result<()> {
    if PurgeableDeletes::read(store, table).await?.by_stream <= before.tombstone_times.delete.max(Some(oldest_written))
    {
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
