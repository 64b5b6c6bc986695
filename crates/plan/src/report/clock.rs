//! The time of a run, without the periods in which it lay idle.
//!
//! A run that fails at 02:10, after ten minutes, and is resumed at 09:00 has taken eleven minutes by 09:01.

use chrono::TimeDelta;

use crate::calendar::Time;
use crate::journal::RunRecord;

pub struct RunClock<'a>(pub &'a RunRecord);

impl RunClock<'_> {
    /// How many seconds the run had taken at this moment.
    pub fn seconds_at(&self, moment: Time) -> f64 {
        let idle: f64 = self.0.idle.iter().map(|spell| between(spell.start, spell.end.min(moment))).sum();
        (between(self.0.opened, moment) - idle).max(0.0)
    }

    /// The moment at which it had taken this many seconds.
    pub fn moment_of(&self, seconds: f64) -> Time {
        let mut moment = self.0.opened + TimeDelta::microseconds((seconds * 1e6) as i64);
        for spell in &self.0.idle {
            if moment > spell.start {
                moment += spell.end - spell.start;
            }
        }
        moment
    }
}

pub fn between(start: Time, end: Time) -> f64 {
    (end - start).as_seconds_f64().max(0.0)
}
