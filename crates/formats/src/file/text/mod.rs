//! Text files, CSV or JSON: unpacked, and split at the ends of their rows.

mod array;
mod chunking;
pub mod rows;
pub mod unpack;
