//! The watermark of loads: the highest version that they have written, ignoring rows that were dated in the future.
//!
//! A write time above every loaded version must be another client's. But one row dated next year would put every other
//! client's write below the `LoadedMark` for a year. So this mark counts only versions that were not in the future when
//! they were written.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use lastword_core::config::CLOCK_SKEW;
use lastword_core::error::Result;
use lastword_core::model::{Channel, MICROS_PER_SECOND, Record, Version, now};
use serde::{Deserialize, Serialize};

use super::Table;
use super::generation::Generation;
use crate::store::{StateDocument, Store};

/// How far a clock may be ahead of ours, in microseconds.
pub const SKEW: i64 = CLOCK_SKEW.as_micros() as i64;

/// The mark is raised this far ahead, so that few writes have to raise it.
const HEADROOM: i64 = MICROS_PER_SECOND;

#[derive(Serialize, Deserialize)]
struct StoredWatermark {
    version: Version,
}

impl StateDocument for StoredWatermark {
    const KIND: &'static str = "timely";
    const FORMAT: u64 = 1;
}

/// Reads the watermark. The generation must have had a contract.
pub async fn read(store: &Store, table: &Table, generation: &Generation) -> Result<Option<Version>> {
    Ok(store.state(&table.name).get::<StoredWatermark>(&generation.name()).await?.map(|mark| mark.version))
}

/// Raises the watermark for one writer, and remembers how far it has done so.
#[derive(Default)]
pub struct LoadWatermark(AtomicI64);

impl LoadWatermark {
    /// Raises the watermark above those of the records that come from a file or from the library.
    pub async fn raise(&self, store: &Store, table: &Table, records: &[Record]) -> Result<()> {
        let latest = Version::from_micros(now() + SKEW);
        let loaded = records.iter().filter(|record| record.channel == Channel::Batch).map(|record| record.version);
        let highest = loaded.filter(|version| *version <= latest).max();
        let Some(highest) = highest.filter(|highest| highest.micros() > self.0.load(Relaxed)) else {
            return Ok(());
        };
        // The version is also the write time, so the highest stays whoever writes last.
        let mark = StoredWatermark { version: highest.raised_by(HEADROOM) };
        store.state(&table.name).put(&table.generation.name(), &mark, mark.version.micros()).await?;
        self.0.fetch_max(mark.version.micros(), Relaxed);
        Ok(())
    }
}
