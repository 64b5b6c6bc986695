//! The consumer: Kafka topics into tables.
//!
//! | Module | Job |
//! |---|---|
//! | [`kafka`] | Brokers and the schema registry. Only this names the client library |
//! | [`order`] | The version of each message, so that ties apply in offset order. No I/O |
//! | [`subscription`] | How far each partition has come, stored in Cassandra |
//! | [`decode`] | Messages to records with their versions |
//! | [`consumer`] | Polling, rebalances, writing and committing |
//! | [`dead_letters`] | The messages that could not be stored, and their replay |
//! | `pause` | Stopping writes during a load and rewinding after it, under the `pause` strategy |
//!
//! Invariants:
//!
//! - An offset is committed only when every message before it is in the table or among the dead letters.
//! - A message that is read again gets the version that it had, so delivery at least once is harmless.
//! - Memory is bounded, however long the backlog.

pub mod backlog;
pub mod consumer;
pub mod dead_letters;
pub mod decode;
pub mod kafka;
pub mod metrics;
pub mod order;
mod pause;
#[cfg(test)]
mod simulation;
pub mod subscription;
mod threads;
