//! What a night is like, and the limits on that.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use lastword_core::error::Code;
use lastword_core::error::Error;
use lastword_core::error::Result;
use serde::Serialize;

/// The stream's history is held in memory, so its length is limited.
const MOST_CHANGES: u64 = 10_000_000;
/// The export is written to the temporary folder, so its size is limited.
const MOST_BYTES: u64 = 10_000_000_000;

/// Each field is the flag of its name. Shares are in percent.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Workload {
    pub rows: u32,
    pub row_size: u32,
    pub changed: f64,
    pub stream_rate: u32,
    pub collide: f64,
    pub skew: f64,
    pub deletes: f64,
    pub equal_dates: f64,
    /// In seconds.
    pub length: f64,
    pub load_rate: Option<NonZeroU32>,
    pub read_rate: u32,
    pub seed: u64,
}

impl Workload {
    pub fn check(&self) -> Result<()> {
        within("rows", self.rows, 100..=10_000_000, "")?;
        within("row-size", self.row_size, 16..=100_000, " bytes")?;
        within("changed", self.changed, 0.0..=100.0, "%")?;
        within("stream-rate", self.stream_rate, 10..=100_000, " a second")?;
        within("collide", self.collide, 0.001..=100.0, "%")?;
        within("skew", self.skew, 0.0..=2.0, "")?;
        within("deletes", self.deletes, 0.0..=50.0, "%")?;
        within("equal-dates", self.equal_dates, 0.0..=50.0, "%")?;
        within("length", self.length, 3.0..=3600.0, " seconds")?;
        within("read-rate", self.read_rate, 100..=5000, " a second")?;
        if self.changes() > MOST_CHANGES {
            let changes = self.changes();
            return Err(Error::new(
                Code::Arguments,
                format!(
                    "the stream would have {changes} changes, and the limit is {MOST_CHANGES}; lower --stream-rate or --length"
                ),
            ));
        }
        if (u64::from(self.rows) + self.changes()) * u64::from(self.row_size) > MOST_BYTES {
            return Err(Error::new(
                Code::Arguments,
                "the rows and the changes would take over 10 GB; lower --rows, --row-size or --stream-rate",
            ));
        }
        Ok(())
    }

    /// How many changes the stream has.
    pub fn changes(&self) -> u64 {
        (f64::from(self.stream_rate) * self.length) as u64
    }

    /// The flags that give this night again.
    pub fn flags(&self) -> String {
        let Self { rows, row_size, changed, stream_rate, collide, skew, deletes, equal_dates, length, .. } = self;
        let load_rate = self.load_rate.map(|rate| format!(" --load-rate {rate}")).unwrap_or_default();
        format!(
            "--rows {rows} --row-size {row_size} --changed {changed}% --stream-rate {stream_rate} --collide {collide}% \
             --skew {skew} --deletes {deletes}% --equal-dates {equal_dates}% --length {length}s{load_rate} \
             --read-rate {} --seed {}",
            self.read_rate, self.seed
        )
    }

    #[cfg(test)]
    pub fn small() -> Self {
        Self {
            rows: 1000,
            row_size: 20,
            changed: 50.0,
            stream_rate: 1000,
            collide: 20.0,
            skew: 0.5,
            deletes: 10.0,
            equal_dates: 10.0,
            length: 6.0,
            load_rate: None,
            read_rate: 100,
            seed: 1,
        }
    }
}

fn within<T: PartialOrd + Display>(flag: &str, value: T, limits: RangeInclusive<T>, unit: &str) -> Result<()> {
    if limits.contains(&value) {
        return Ok(());
    }
    let (least, most) = limits.into_inner();
    Err(Error::new(Code::Arguments, format!("--{flag} must be from {least} to {most}{unit}, not {value}")))
}
