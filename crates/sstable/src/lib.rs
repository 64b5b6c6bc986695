//! Writes Cassandra's SSTables in the format `nb` BIG, which releases 4.0, 4.1 and 5.0 read, for the Murmur3 partitioner.
//!
//! A [`Writer`] takes partitions in token order, and their rows in clustering order. It makes one SSTable of eight files:
//!
//! | File | Holds | Module |
//! |---|---|---|
//! | `Data.db` | The partitions and their rows, compressed in chunks | `partition`, `encode`, `data` |
//! | `CompressionInfo.db`, `Digest.crc32` | Where each chunk starts, and the checksum of them all | `data` |
//! | `Index.db`, `Summary.db` | Where each partition starts, and a sample of that | `index` |
//! | `Filter.db` | A Bloom filter of the partition keys | `filter` |
//! | `Statistics.db` | The columns and their types, and what reads and compactions know without the data | `statistics`, `header` |
//! | `TOC.txt` | The names of the files | `files` |
//!
//! Invariants:
//!
//! - A row reads back as if CQL had written it with the same timestamps.
//! - No file has its final name before all of them are whole and on disk.
//! - A writer keeps one row in memory, beside the filter, every 128th key, and a few bytes for each chunk and block.
//! - No error holds a key or a value.

mod data;
mod encode;
mod error;
mod files;
mod filter;
mod hash;
mod header;
mod index;
mod partition;
mod row;
mod schema;
mod statistics;
#[cfg(test)]
mod tests;
mod times;
mod vint;
mod writer;

pub use error::Error;
pub use files::{Finished, is_component};
pub use row::{Cell, Content, Element, Expiry, Row, Stamp, list_path};
pub use schema::{ClusteringColumn, Column, Schema, Type};
pub use writer::{Options, Writer};
