//! Black-box tests of the three binaries on real Cassandra and Kafka, in one folder for each feature.

mod erase;
mod followers;
mod formats;
mod load;
mod manual;
mod mapping;
mod promises;
mod reading;
mod rejects;
mod setup;
mod snapshot;
mod sources;
mod sstables;
mod strategies;
mod stream;
mod versions;
