//! Bulk loads and Kafka streams into Cassandra, where the most recently modified record wins.
//!
//! A service reads and writes the tables with [`client`]. The three programs are in [`cli`], and the trait with
//! which another crate can give them a strategy of its own in [`strategy`]. `docs/code.md` follows a record
//! through the rest.

mod admin;
mod apply;
mod batch;
pub mod cli;
pub mod client;
mod compare;
mod config;
mod decode;
mod demo;
mod error;
mod format;
mod kafka;
mod merge;
mod metrics;
mod model;
mod order;
mod panics;
mod read;
// For the benchmarks alone; nothing in it is promised.
#[doc(hidden)]
pub mod rehearsal;
mod serve;
mod sibling;
mod signals;
#[cfg(test)]
mod simulation;
mod stage;
mod store;
pub mod strategy;
mod stream;
mod table;
mod tls;
