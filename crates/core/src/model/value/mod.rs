//! CQL values: from a source's form to wire bytes, from wire bytes to JSON, and their order.
//!
//! A value is converted once. The CSV cell `[3, 1, 3]` for a `set<tinyint>` becomes
//!
//! ```text
//! 00000002   00000001 01   00000001 03
//! count      length   1    length   3
//! ```
//!
//! which is what Cassandra would answer with, so those bytes are staged, compared and sent as they are.

mod composite;
mod duration;
mod edges;
mod encode;
mod json;
mod literal;
mod notation;
mod number;
mod order;
#[cfg(any(test, feature = "samples"))]
pub mod samples;
mod scalar;
#[cfg(test)]
mod tests;
mod wire;

pub use super::excerpt::excerpt;
pub use encode::{encode, from_stored_json};
pub use json::to_json;
pub use notation::decimal_mark;
pub use number::SINGLE_PRECISION;
pub use order::{order, push_identity, same};
pub use wire::{DATE_BIAS, cell_count, has_parts, part, parts};
