//! Holds writes to a rate. Time that went unused is not made up for, so an outage ends in no burst.

use std::num::NonZeroU32;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub struct Pace {
    rows_per_second: NonZeroU32,
    /// The end of the last turn that has been handed out.
    booked: Mutex<Instant>,
}

impl Pace {
    pub fn new(rows_per_second: NonZeroU32) -> Self {
        Self { rows_per_second, booked: Mutex::new(Instant::now()) }
    }

    /// Waits until it is the turn of this many rows.
    pub async fn admit(&self, rows: usize) {
        let turn = {
            let mut booked = self.booked.lock();
            *booked = Instant::now().max(*booked) + Duration::from_secs(rows as u64) / self.rows_per_second.get();
            *booked
        };
        tokio::time::sleep_until(turn).await;
    }
}
