//! The two kinds of time in an SSTable, and how rows store them.
//!
//! A *timestamp* is a write time in microseconds, which decides what wins. A *local deletion time* is the second when
//! something expires or was deleted, from which the table's grace period counts. A row stores each as its distance
//! from a base that the header names. The distance wraps around, so a time below the base is right too, but takes
//! nine bytes.

use crate::{Error, Expiry, vint};

/// The local deletion time of what never expires.
pub(crate) const NEVER: i32 = i32::MAX;

/// The timestamp of a deletion that did not happen.
const NO_TIMESTAMP: i64 = i64::MIN;

/// The header stores its bases as distances from 2015-09-22, in seconds since 1970.
const HEADER_EPOCH: i64 = 1_442_880_000;

const LONGEST_TTL: i32 = 20 * 365 * 24 * 60 * 60;

#[derive(Clone, Copy)]
pub(crate) struct Times {
    base_timestamp: i64,
    /// The local deletion time of every tombstone, and the base of all others.
    pub now: i32,
}

impl Times {
    pub fn new(base_timestamp: i64, now: i64) -> Result<Times, Error> {
        if !(0..i64::from(NEVER)).contains(&now) {
            return Err(Error::TimeOutOfRange);
        }
        // Cassandra would read a base that means "none" as the header's epoch.
        Ok(Times { base_timestamp: base_timestamp.max(NO_TIMESTAMP + 1), now: now as i32 })
    }

    /// Writes the bases of timestamps, local deletion times and TTLs. That of TTLs is 0.
    pub fn put_bases(self, out: &mut Vec<u8>) {
        vint::put(out, self.base_timestamp.wrapping_sub(HEADER_EPOCH * 1_000_000) as u64);
        vint::put(out, (i64::from(self.now) - HEADER_EPOCH) as u64);
        vint::put(out, 0);
    }

    pub fn put_timestamp(self, out: &mut Vec<u8>, timestamp: i64) {
        vint::put(out, timestamp.wrapping_sub(self.base_timestamp) as u64);
    }

    pub fn put_local_deletion_time(self, out: &mut Vec<u8>, seconds: i64) {
        vint::put(out, (seconds - i64::from(self.now)) as u64);
    }

    /// Writes the deletion of a row, or of all elements of a column.
    pub fn put_deletion(self, out: &mut Vec<u8>, timestamp: i64) {
        self.put_timestamp(out, timestamp);
        self.put_local_deletion_time(out, self.now.into());
    }

    /// Whether and when a partition was deleted. This alone is stored in full, and always.
    pub fn partition_deletion(self, deleted_at: Option<i64>) -> [u8; 12] {
        let (local_deletion_time, timestamp) = deleted_at.map_or((NEVER, NO_TIMESTAMP), |at| (self.now, at));
        let mut bytes = [0; 12];
        bytes[..4].copy_from_slice(&local_deletion_time.to_be_bytes());
        bytes[4..].copy_from_slice(&timestamp.to_be_bytes());
        bytes
    }
}

pub(crate) fn check_timestamp(timestamp: i64) -> Result<(), Error> {
    if timestamp == NO_TIMESTAMP { Err(Error::ReservedTimestamp) } else { Ok(()) }
}

pub(crate) fn check_expiry(expiry: Expiry) -> Result<(), Error> {
    if !(1..=LONGEST_TTL).contains(&expiry.ttl) {
        return Err(Error::Ttl);
    }
    // Cassandra takes a TTL that began before 1970 for corruption.
    if !(i64::from(expiry.ttl)..i64::from(NEVER)).contains(&expiry.at) {
        return Err(Error::TimeOutOfRange);
    }
    Ok(())
}
