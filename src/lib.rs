//! Bulk loads and Kafka streams into Cassandra, where the most recently modified record wins.
#![allow(dead_code, unused_imports)]

mod config;
mod error;
mod format;
mod kafka;
mod metrics;
mod model;
