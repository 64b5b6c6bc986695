//! What Parquet and Avro files share: their rows come in batches, with types of their own.

pub mod calendar;
mod chunking;
mod rows;

pub use self::chunking::BatchChunker;
pub use self::rows::{Batch, Position, RowSink, TypedRows};
