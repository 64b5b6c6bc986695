//! Bytes to records, and [back](print).
//!
//! A format knows only its own syntax. It finds the fields that a [`Mapping`] wants and puts each in its slot;
//! the mapping makes the record. Files are cut into [`Chunk`]s of whole rows on one thread and converted on many.

mod array;
mod avro;
mod calendar;
mod chunk;
mod csv;
mod dates;
mod folders;
mod inputs;
mod json;
mod key;
mod lakes;
mod manifest;
mod mapping;
mod markers;
mod message;
mod notices;
mod parquet;
mod paths;
mod print;
mod projection;
mod reread;
mod rows;
mod s3;
mod spell;
mod survey;
#[cfg(test)]
mod tests;
mod text;
mod typed;
mod unpack;
mod watch;

pub use chunk::{Chunk, Origin, Row};
pub use csv::check_escapes;
pub use folders::Partition;
pub use inputs::Inputs;
pub use json::{Members, MessageReader};
pub use key::check_key;
pub use mapping::{Demands, Mapping, Rejected};
pub use message::{EventOrigin, Parts, Registered, Remarks, SchemaId, Schemas, TopicReader, Unread};
pub use print::{Form, Output, Printer};
pub use projection::fold;
pub use reread::Rereader;
pub use survey::{Plain, Survey, first_rows};
pub use watch::Fed;

/// The longest row or message, in bytes. It bounds memory when a quote is left open.
const LONGEST_RECORD: usize = 32 << 20;

/// The size of a read of text, and so how much of a file is searched for its header.
const BLOCK: usize = 1 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
