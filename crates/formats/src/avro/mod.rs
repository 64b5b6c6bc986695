//! Avro's schemas and values, which its files and its messages share.

mod json;
mod names;
mod schema;

pub use json::to_json;
#[cfg(feature = "files")]
pub use schema::LARGEST;
pub use schema::{AvroSchema, explain};
