//! Verifies and rebuilds whole query tables, in bounded memory and beside live writers.
//!
//! A scan of the leader gives the rows that a follower should have. They are sorted on disk, and merged with a scan of
//! the follower. The two scans are of different moments, so what differs is only a [suspect](suspects), which is then
//! read again by its key.

mod compare;
mod leader;
mod rebuild;
mod suspects;
mod verify;

pub use self::leader::Leader;
pub use self::rebuild::{RebuildOptions, Rebuilt};
pub use self::verify::FollowerVerification;
