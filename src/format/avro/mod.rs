//! Avro: schemas, values and container files.

mod container;
mod json;
mod names;
mod schema;

pub use container::read_container;
pub use json::to_json;
pub use schema::{AvroSchema, explain};
