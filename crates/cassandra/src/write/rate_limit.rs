//! Limits the rate of writes. Unused time is not saved up, so no burst follows an outage.

use std::num::NonZeroU32;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Spaces requests evenly, at a number of rows per second.
pub struct RateLimit {
    rows_per_second: NonZeroU32,
    /// The end of the last turn that has been handed out.
    reserved_until: Mutex<Instant>,
}

impl RateLimit {
    pub fn new(rows_per_second: NonZeroU32) -> Self {
        Self { rows_per_second, reserved_until: Mutex::new(Instant::now()) }
    }

    /// How many rows take a sixteenth of a second, and at least one.
    pub fn rows_in_a_moment(&self) -> usize {
        (self.rows_per_second.get() as usize / 16).max(1)
    }

    /// Waits until it is the turn of this many rows.
    pub async fn admit(&self, rows: usize) {
        let turn = {
            let mut reserved_until = self.reserved_until.lock();
            *reserved_until =
                Instant::now().max(*reserved_until) + Duration::from_secs(rows as u64) / self.rows_per_second.get();
            *reserved_until
        };
        tokio::time::sleep_until(turn).await;
    }
}
