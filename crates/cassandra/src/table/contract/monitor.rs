//! Lets a running writer notice that the contract has changed or that the table has lost its rows.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use lastword_core::error::{Error, Result};
use tokio::time::Instant;

use super::listing::check_unchanged;
use super::update::preview;
use crate::store::Store;
use crate::table::Table;

const REREAD_EVERY: Duration = Duration::from_secs(60);
/// Reads the contract every minute, and returns only when the table's settings no longer agree with it, or the table
/// has lost its rows.
pub async fn watch(store: &Store, table: &Table) -> Error {
    loop {
        tokio::time::sleep(REREAD_EVERY).await;
        match check_running_writer(store, table).await {
            Err(cause) if cause.is_retryable() => {
                tracing::warn!("table {}: cannot read the contract: {cause}", table.name)
            }
            Err(error) => return error,
            Ok(()) => {}
        }
    }
}

/// Fails if the table has changed in a way that a writer must stop for.
pub async fn check_running_writer(store: &Store, table: &Table) -> Result<()> {
    check_unchanged(store, table, &preview(store, table).await?).await
}

/// Repeats a check at most once a minute. It replaces [`watch`] in code that has no background task.
pub struct Recheck {
    since: Instant,
    /// When the last check passed, in seconds after `since`.
    passed: AtomicU64,
}

impl Default for Recheck {
    fn default() -> Self {
        Self { since: Instant::now(), passed: AtomicU64::new(0) }
    }
}

impl Recheck {
    /// Runs `check` unless it has passed within a minute.
    pub async fn if_due(&self, check: impl Future<Output = Result<()>>) -> Result<()> {
        let seconds = self.since.elapsed().as_secs();
        if seconds >= self.passed.load(Relaxed) + REREAD_EVERY.as_secs() {
            check.await?;
            self.passed.fetch_max(seconds, Relaxed);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use lastword_core::error::Code;

    use super::*;

    #[tokio::test]
    async fn a_failed_check_is_due_until_it_passes() {
        let differs = async || Err(Error::new(Code::Contract, "differs"));
        assert!(Recheck::default().if_due(differs()).await.is_ok());
        let old = Recheck { since: Instant::now() - REREAD_EVERY, ..Recheck::default() };
        assert!(old.if_due(differs()).await.is_err() && old.if_due(differs()).await.is_err());
        assert!(old.if_due(async { Ok(()) }).await.is_ok() && old.if_due(differs()).await.is_ok());
    }
}
