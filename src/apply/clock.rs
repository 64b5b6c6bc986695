//! Write times for strategies that go by arrival.

use std::sync::atomic::{AtomicI64, Ordering};

use crate::model::now;

/// The wall clock, made to rise with every reading: two writes to a key never tie, and a list that
/// is sent again replaces itself and does not double.
#[derive(Default)]
pub struct Clock(AtomicI64);

impl Clock {
    pub fn next(&self) -> i64 {
        self.0.fetch_max(now(), Ordering::Relaxed);
        self.0.fetch_add(1, Ordering::Relaxed)
    }
}
