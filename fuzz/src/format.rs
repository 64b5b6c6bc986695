//! The formats, without the sources of their bytes, and with limits so low that short inputs reach them.

#[path = "../../src/format/array.rs"]
mod array;
#[path = "../../src/format/avro/mod.rs"]
pub mod avro;
#[path = "../../src/format/calendar.rs"]
mod calendar;
#[path = "../../src/format/chunk.rs"]
mod chunk;
#[allow(unused_imports)]
#[path = "../../src/format/csv/mod.rs"]
mod csv;
#[path = "../../src/format/dates.rs"]
mod dates;
#[path = "../../src/format/folders.rs"]
mod folders;
#[path = "../../src/format/json.rs"]
mod json;
#[path = "../../src/format/key.rs"]
mod key;
#[path = "../../src/format/lakes.rs"]
mod lakes;
#[path = "../../src/format/mapping.rs"]
mod mapping;
#[path = "../../src/format/markers.rs"]
mod markers;
#[allow(unused_imports)]
#[path = "../../src/format/message/mod.rs"]
mod message;
#[path = "../../src/format/notices.rs"]
mod notices;
#[path = "../../src/format/parquet/mod.rs"]
pub mod parquet;
#[path = "../../src/format/paths.rs"]
mod paths;
#[path = "../../src/format/projection.rs"]
mod projection;
#[path = "../../src/format/reread.rs"]
mod reread;
#[path = "../../src/format/rows.rs"]
mod rows;
#[path = "../../src/format/spell.rs"]
mod spell;
#[path = "../../src/format/text.rs"]
pub mod text;
#[path = "../../src/format/typed.rs"]
pub mod typed;
#[path = "../../src/format/unpack.rs"]
mod unpack;
#[path = "../../src/format/watch.rs"]
mod watch;

pub use chunk::{Chunk, Origin};
use json::MessageReader;
pub use mapping::{Demands, Mapping, Rejected};
pub use message::{Parts, Registered, SchemaId, Schemas, TopicReader, Unread};
pub use reread::Rereader;

pub const LONGEST_RECORD: usize = 2048;
const BLOCK: usize = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Makes every row of Parquet go by way of its JSON.
pub fn without_shortcuts(mut mapping: Mapping) -> Mapping {
    mapping.projection.want_all();
    mapping
}
