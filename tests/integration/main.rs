//! Black-box tests of the three binaries on real Cassandra and Kafka, one module for each subject.

#[path = "../support/mod.rs"]
mod support;

mod admin;
mod awkward;
mod changes;
mod compare;
mod connectors;
mod consumer;
mod contract;
mod dates;
mod debezium;
mod errors;
mod export;
mod exporters;
mod files;
mod flood;
mod layers;
mod loader;
mod log;
mod manual;
mod mirror;
mod model;
mod monitoring;
mod order;
mod outages;
mod pause;
mod plain;
mod pressure;
mod promised;
mod reading;
mod registry;
mod rejects;
mod s3;
mod sample;
mod schema;
mod servers;
mod snapshot;
mod stopping;
mod strategies;
mod stream_faults;
mod topics;
mod typed;
mod types;
