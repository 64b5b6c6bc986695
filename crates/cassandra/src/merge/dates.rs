//! Summarises the versions of an input's rows.

use lastword_core::model::{MICROS_PER_SECOND, Version};

/// The range of some rows' versions, and how round they are. The latter shows the precision of the source's dates.
#[derive(Debug, Clone, Copy)]
pub struct DateSummary {
    pub oldest: Version,
    pub newest: Version,
    pub rows: u64,
    /// The longest of a few round lengths of which every version is a multiple, in microseconds.
    pub step: i64,
}

impl DateSummary {
    /// Midnight is a multiple of a quarter of an hour in every zone.
    pub const LONGEST_STEP: i64 = 15 * 60 * MICROS_PER_SECOND;

    pub fn of(version: Version) -> Self {
        let steps = [Self::LONGEST_STEP, 60 * MICROS_PER_SECOND, MICROS_PER_SECOND];
        let step = steps.into_iter().find(|step| version.micros() % step == 0).unwrap_or(1);
        Self { oldest: version, newest: version, rows: 1, step }
    }

    /// Adds one row. That costs one division, unless the row makes the step shorter.
    pub fn add(&mut self, version: Version) {
        self.oldest = self.oldest.min(version);
        self.newest = self.newest.max(version);
        self.rows += 1;
        if self.step > 1 && version.micros() % self.step != 0 {
            self.step = Self::of(version).step;
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            oldest: self.oldest.min(other.oldest),
            newest: self.newest.max(other.newest),
            rows: self.rows + other.rows,
            step: self.step.min(other.step),
        }
    }
}
