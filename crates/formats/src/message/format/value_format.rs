//! What a message format has to do.

use super::codecs::Codecs;
use crate::message::frame::Headers;
use crate::message::raw::{PlainJson, ReadError};

/// Turns a message's value into plain JSON. It knows nothing of a table.
///
/// An implementation must:
///
/// - give the same JSON for the same bytes and headers, as a message may be read more than once;
/// - write each typed value so that it needs no setting to be read, as `json_text` does;
/// - reject bad bytes, and never panic or grow past the longest record;
/// - not reject a message because its schema registry did not answer.
pub trait ValueFormat: Sync {
    fn decode<'a>(&self, value: &'a [u8], headers: &Headers<'_>, codecs: &Codecs) -> Result<PlainJson<'a>, ReadError>;

    /// Whether the JSON is Debezium's envelope around a row, and not the row itself.
    fn holds_envelopes(&self) -> bool {
        false
    }
}
