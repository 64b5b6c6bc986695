//! What a load does about the SSTables of earlier loads, which may still wait for their import.

use lastword_cassandra::table::imports::PendingImport;
use lastword_cassandra::table::marks::share_tokens;
use lastword_core::error::Result;
use lastword_core::model::show_date;

use crate::load::context::LoadContext;

/// Refuses the load while another's files wait. Its own earlier files do no harm, as they hold the same writes.
pub async fn check(load: &LoadContext<'_>, identity: &str) -> Result<()> {
    let LoadContext { store, table, options, .. } = load;
    for note in notes(load).await? {
        let is_waiting = note.is_waiting(store, table).await?;
        if is_waiting && !options.discard_sstables {
            if note.is_overdue() {
                let (written, deadline) = (show_date(note.written), show_date(note.deadline));
                tracing::warn!(
                    "the SSTables of {written} were not imported by {deadline}, and must not be; delete them"
                );
            } else if note.load == identity {
                continue;
            } else {
                return Err(note.refusal(table, "this load could not compare or sweep their rows"));
            }
        }
        match (options.dry_run, is_waiting) {
            (true, _) => {}
            (false, true) => note.settle(store, table).await?,
            (false, false) => note.settle_as_imported(store, table).await?,
        }
    }
    Ok(())
}

/// The load has stored all that its earlier files hold.
pub async fn settle_own(load: &LoadContext<'_>, identity: &str) -> Result<()> {
    let tokens = load.options.shard.slices().tokens();
    let is_covered = |note: &PendingImport| tokens.contains(note.tokens.start()) && tokens.contains(note.tokens.end());
    for note in notes(load).await?.iter().filter(|note| note.load == identity && is_covered(note)) {
        note.settle(load.store, load.table).await?;
    }
    Ok(())
}

/// Whether files of this same load wait, which were found to need no `--import`. The deletes that they hold are on
/// record by now, but are of other keys than their rows.
pub async fn is_repeated(load: &LoadContext<'_>, identity: &str) -> Result<bool> {
    let tokens = load.options.shard.slices().tokens();
    let notes = notes(load).await?;
    Ok(notes.iter().any(|note| note.stands_alone && note.load == identity && note.tokens == tokens))
}

/// The notes of the load's tokens. After [`check`], only those of its own files that wait are left.
pub async fn notes(LoadContext { store, table, options, .. }: &LoadContext<'_>) -> Result<Vec<PendingImport>> {
    let mut notes = PendingImport::read(store, table).await?;
    notes.retain(|note| share_tokens(&note.tokens, &options.shard.slices().tokens()));
    Ok(notes)
}
