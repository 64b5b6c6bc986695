//! Bulk loads and Kafka streams into Cassandra, where the most recently modified record wins.
//!
//! A service reads and writes the tables with [`client`]. The three programs are in `cli`, and the trait with which
//! another crate can give them a strategy of its own in [`strategy`]. `docs/internals/architecture.md` describes the crates below this.
//!
//! The feature `cli` is on by default. Without it, neither librdkafka nor Parquet is built.

#![warn(missing_docs)]

#[cfg(feature = "cli")]
pub mod cli;
pub mod client;
#[cfg(feature = "cli")]
mod commands;

pub use lastword_cassandra::strategy;
