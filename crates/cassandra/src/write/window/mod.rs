//! Limits the number of requests in flight. Each needs a slot, and [`limit`] decides how many slots there are.

mod limit;

use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Semaphore;

use self::limit::Limit;

pub use self::limit::QueueDelay;

/// A semaphore whose size follows the adaptive limit.
pub struct Window {
    free: Semaphore,
    state: Mutex<State>,
}

struct State {
    limit: Limit,
    /// The number of slots, free or taken. It is adjusted to the limit whenever one is released.
    slots: usize,
}

/// The right to have one request in flight. It is kept during a back-off, so a struggling cluster is sent less.
pub struct Slot<'a>(&'a Window);

impl Window {
    pub fn new(queue: QueueDelay, latency_target: Option<Duration>) -> Self {
        let limit = Limit::new(queue, latency_target, Instant::now());
        let slots = limit.slots();
        Self { free: Semaphore::new(slots), state: Mutex::new(State { limit, slots }) }
    }

    /// Waits for a slot, first come first served.
    pub async fn enter(&self) -> Slot<'_> {
        // The semaphore is never closed.
        if let Ok(permit) = self.free.acquire().await {
            permit.forget();
        }
        Slot(self)
    }

    pub fn is_idle(&self) -> bool {
        let state = self.state();
        self.free.available_permits() == state.slots
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl Slot<'_> {
    /// Records an answer, and keeps the slot empty for a while if even one request at a time is too many.
    pub async fn answered(&self, sent: Instant) {
        let rest = self.0.state().limit.answered(sent, Instant::now());
        if let Some(rest) = rest {
            tokio::time::sleep(rest).await;
        }
    }

    /// Notes a time-out, a refusal for overload, or any other outage.
    pub fn failed(&self, sent: Instant) {
        self.0.state().limit.failed(sent, Instant::now());
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        let (wanted, others) = (state.limit.slots(), state.slots - 1);
        if wanted > others {
            self.0.free.add_permits(wanted - others);
            state.slots = wanted;
        } else {
            state.slots = others - self.0.free.forget_permits(others - wanted);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn all_free(window: &Window) -> Vec<Slot<'_>> {
        std::iter::from_fn(|| window.enter().now_or_never()).collect()
    }

    #[test]
    fn places_follow_the_limit_as_they_are_given_back() {
        let window = Window::new(QueueDelay::PLAIN, None);
        let mut taken = all_free(&window);
        let before = taken.len();
        taken[0].failed(Instant::now());
        taken.truncate(before / 2);
        assert!(all_free(&window).is_empty() && !window.is_idle());
        taken.clear();
        assert!(window.is_idle());
        assert_eq!(all_free(&window).len(), before / 2);
    }
}
