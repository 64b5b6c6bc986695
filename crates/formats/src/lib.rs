//! Bytes to records, and back: CSV, JSON, Avro and Parquet files, and the messages of a topic.
//!
//! A format knows only its own syntax. It finds the fields that a [`Mapping`](lastword_core::mapping::Mapping) wants
//! and puts each in its slot, and the mapping makes the record. Files are cut into chunks of whole rows on one thread,
//! and converted on many.
//!
//! Invariants:
//!
//! - Nothing here opens a file or a connection. The caller hands over bytes.
//! - The same values give the same record in every format.
//! - Bad input is a rejected row or a refused file, and never a panic. Memory is bounded by the longest record.
//!
//! With no feature, only JSON objects are read. `files` adds the file formats, and `messages` those of a topic.

#![cfg_attr(not(all(feature = "files", feature = "messages")), allow(dead_code, reason = "each feature uses a part"))]

#[cfg(feature = "files")]
mod array;
#[cfg(any(feature = "files", feature = "messages"))]
mod avro;
#[cfg(feature = "files")]
mod calendar;
#[cfg(feature = "files")]
mod chunk;
#[cfg(feature = "files")]
mod csv;
#[cfg(feature = "files")]
mod file;
mod folders;
mod json;
pub mod lakes;
#[cfg(feature = "messages")]
mod message;
#[cfg(feature = "files")]
mod parquet;
#[cfg(feature = "files")]
mod print;
#[cfg(feature = "files")]
mod reread;
#[cfg(feature = "files")]
mod rows;
#[cfg(any(feature = "files", feature = "messages"))]
mod spell;
#[cfg(test)]
mod tests;
#[cfg(feature = "files")]
mod text;
#[cfg(feature = "files")]
mod typed;
#[cfg(feature = "files")]
mod unpack;

use lastword_core::model::{Cause, Reject};

pub use self::folders::Partition;
pub use self::json::MessageReader;
#[cfg(feature = "messages")]
pub use self::message::{EventOrigin, Parts, Registered, Remarks, SchemaId, Schemas, TopicReader, Unread};
#[cfg(feature = "files")]
pub use self::{
    chunk::{Chunk, Origin, Row, Syntax},
    csv::{Grammar, Splitter, check_escapes},
    file::{FileBytes, FileMapping, format_of},
    parquet::Ranges,
    print::{Form, Output, Printer},
    reread::Rereader,
    text::Cutter,
};

/// The longest row or message, in bytes. It bounds memory when a quote is left open. A fuzzer's short inputs must
/// reach this limit and the next.
pub const LONGEST_RECORD: usize = if cfg!(fuzzing) { 2048 } else { 32 << 20 };

/// The size of a read of text, and so how much of a file is searched for its header.
const BLOCK: usize = if cfg!(fuzzing) { 64 } else { 1 << 20 };

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A row or message as text.
pub fn utf8(bytes: &[u8]) -> Result<&str, Reject> {
    str::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to();
        let message =
            format!("byte {} (0x{:02X}) is not UTF-8; send UTF-8, or set a file's `encoding`", at + 1, bytes[at]);
        Reject::new(Cause::Syntax, message)
    })
}
