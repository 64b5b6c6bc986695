//! The write times for strategies under which the last write wins.

use std::time::Duration;

use lastword_core::model::now;
use parking_lot::{Mutex, MutexGuard};

use crate::table::lease::Term;

const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(10);

/// Hands out write times, and holds back writes outside the writer's [`Term`].
///
/// A retry always gets a later write time, so that a non-frozen list replaces itself instead of doubling.
pub struct Clock {
    /// Whether it follows the wall clock and rises with every reading, so that two writes to a key
    /// never tie. If not, it moves only for a retry, which serves a writer that has each key once.
    follows_wall_clock: bool,
    state: Mutex<State>,
}

struct State {
    /// No write time so far lies above this.
    reading: i64,
    term: Term,
}

impl Default for Clock {
    /// A running clock whose term never ends.
    fn default() -> Self {
        Self::new(true, Term { expires: i64::MAX, ceiling: i64::MAX })
    }
}

impl Clock {
    /// A running clock that admits no write before [`Clock::allow`].
    pub fn running() -> Self {
        Self::new(true, Term::over(0))
    }

    /// A clock that moves only through [`Clock::raise`] and retries. It admits no write before [`Clock::allow`].
    pub fn standing() -> Self {
        Self::new(false, Term::over(0))
    }

    fn new(follows_wall_clock: bool, term: Term) -> Self {
        Self { follows_wall_clock, state: Mutex::new(State { reading: 0, term }) }
    }

    pub fn reading(&self) -> i64 {
        self.state().reading
    }

    /// Makes every later write time lie above `floor`.
    pub fn raise(&self, floor: i64) {
        let mut state = self.state();
        state.reading = state.reading.max(floor.saturating_add(1));
    }

    pub fn allow(&self, term: Term) {
        self.state().term = term;
    }

    /// Ends the term. Returns an ended term whose ceiling covers every write so far.
    pub fn shut(&self) -> Term {
        let mut state = self.state();
        state.term = Term::over(state.reading);
        state.term
    }

    pub fn is_open(&self) -> bool {
        self.state().term.runs_at(now())
    }

    /// Waits until a request may be sent.
    pub(super) async fn admit(&self) {
        while !self.admits() {
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
    }

    fn admits(&self) -> bool {
        let state = self.state();
        state.term.runs_at(now()) && state.reading < state.term.ceiling
    }

    /// The next write time. It never exceeds the ceiling, even if the process was suspended just after it was admitted.
    pub(super) fn next(&self) -> i64 {
        let mut state = self.state();
        if self.follows_wall_clock {
            state.reading = now().max(state.reading + 1);
        }
        state.reading.min(state.term.ceiling)
    }

    /// Notes that a request went unanswered, and may have been carried out.
    pub(super) fn retry(&self) {
        self.state().reading += 1;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000_000;

    #[test]
    fn a_running_clock_rises_from_a_floor_that_lies_ahead() {
        let (clock, floor) = (Clock::default(), now() + HOUR);
        clock.raise(floor);
        let (first, second) = (clock.next(), clock.next());
        assert!(floor < first && first < second);
    }

    #[test]
    fn a_standing_clock_moves_only_for_a_retry() {
        let clock = Clock::standing();
        clock.raise(99);
        clock.allow(Term { expires: now() + HOUR, ceiling: 102 });
        assert_eq!([clock.next(), clock.next()], [100, 100]);
        clock.retry();
        assert_eq!((clock.admits(), clock.next()), (true, 101));
        clock.retry();
        assert!(!clock.admits());
    }

    #[test]
    fn nothing_is_admitted_outside_a_term_or_stamped_above_it() {
        let clock = Clock::running();
        assert!(!clock.admits());
        clock.allow(Term { expires: now() - 1, ceiling: i64::MAX });
        assert!(!clock.admits());
        clock.allow(Term { expires: now() + HOUR, ceiling: i64::MAX });
        assert!(clock.admits());
        let (last, promised) = (clock.next(), clock.shut().ceiling);
        assert!(!clock.admits() && last <= promised && clock.next() <= promised);
    }
}
