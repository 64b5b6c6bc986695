//! Bulk loads and Kafka streams into Cassandra, where the most recently modified record wins.
#![allow(dead_code, unused_imports)]

mod apply;
mod batch;
mod config;
mod decode;
mod error;
mod format;
mod kafka;
mod metrics;
mod model;
mod read;
mod stage;
mod store;
mod strategy;
mod stream;
mod table;
