//! Makes sure that a change of the contract, or an erasure, reaches every writer within seconds, with no list of them.
//!
//! A writer reports a write as done only if it began to read the contract at most [`VALID_FOR`] before. So
//! [`NOTICE_TIME`] after a change, every write that is still to succeed is one whose writer has read the change.

use std::time::Duration;

use lastword_core::error::Result;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::read::recorded;
use super::{Contract, FollowerList};
use crate::store::Store;
use crate::table::Table;
use crate::write::follow::ClaimHistory;

pub const VALID_FOR: Duration = Duration::from_secs(3);
/// A busy writer reads this often, beside its writes, so that it never has to wait for the contract.
const REFRESH_AFTER: Duration = Duration::from_secs(2);
/// It leaves time for the last writes that were sent under the old contract.
pub const NOTICE_TIME: Duration = VALID_FOR.saturating_mul(2);

/// When a writer last began a reading of the contract that agreed with its settings.
#[derive(Default)]
pub struct LastReading {
    began: parking_lot::Mutex<Option<Instant>>,
    reading: Mutex<()>,
    /// What it said of the table's claims.
    history: parking_lot::Mutex<ClaimHistory>,
}

impl LastReading {
    /// Runs something that reads and checks the contract.
    pub async fn by(&self, reading: impl Future<Output = Result<Option<Contract>>>) -> Result<()> {
        let began = Some(Instant::now());
        let list = reading.await?.and_then(|contract| contract.followers);
        let mut last = self.began.lock();
        if began > *last {
            *last = began;
            if let Some(FollowerList { since, unclaimed_up_to, .. }) = list {
                *self.history.lock() = ClaimHistory { since, unclaimed_up_to };
            }
        }
        Ok(())
    }

    pub fn claim_history(&self) -> ClaimHistory {
        *self.history.lock()
    }

    /// Fails if the contract has changed by more than a few seconds ago.
    pub async fn confirm(&self, store: &Store, table: &Table) -> Result<()> {
        let asked = Instant::now();
        if self.is_older(asked, VALID_FOR) {
            let _turn = self.reading.lock().await;
            if self.is_older(asked, VALID_FOR) {
                self.by(read(store, table)).await?;
            }
        }
        Ok(())
    }

    /// Reads the contract if that is soon due, unless another write is doing so.
    pub async fn refresh(&self, store: &Store, table: &Table) -> Result<()> {
        match self.reading.try_lock() {
            Ok(_turn) if self.is_older(Instant::now(), REFRESH_AFTER) => self.by(read(store, table)).await,
            _ => Ok(()),
        }
    }

    fn is_older(&self, at: Instant, age: Duration) -> bool {
        self.began.lock().is_none_or(|began| at.saturating_duration_since(began) > age)
    }
}

/// Another source must know all its table's sources too.
async fn read(store: &Store, table: &Table) -> Result<Option<Contract>> {
    let contract = Box::pin(recorded(store, table.main.as_deref().unwrap_or(table)));
    Ok(tokio::try_join!(contract, Box::pin(table.read_erasures(store)))?.0)
}
