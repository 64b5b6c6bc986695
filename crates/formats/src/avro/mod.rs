//! Avro: schemas, values and container files.

#[cfg(feature = "files")]
mod container;
mod json;
mod names;
mod schema;

#[cfg(feature = "files")]
pub use container::read_container;
pub use json::to_json;
pub use schema::{AvroSchema, explain};
