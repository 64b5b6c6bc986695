//! What every other crate speaks of: records, versions, CQL values, settings, and the mapping from fields to records.
//!
//! Invariants:
//!
//! - Nothing here talks to a server. The only files that it reads are the configuration and those that it names.
//! - A value is converted once, to the bytes that Cassandra stores. Those bytes are staged, compared and sent.
//! - No error or log line holds a row's value. A [`model::Reason`] keeps the wording that has one apart.

pub mod config;
pub mod error;
pub mod expression;
pub mod follow;
pub mod mapping;
pub mod metrics;
pub mod model;
pub mod panics;
pub mod tls;
