//! The events of MongoDB, whose documents and keys are Extended JSON inside a string.

use serde::Deserialize;
use serde_json::value::RawValue;

use lastword_core::model::{Cause, Reject, extended};

pub const OTHER_ID: &str = "a document has both `_id` and `id`, and the table's key takes `id`, which a delete does \
    not tell; map the key's column from `_id`";

/// The document in `before` or `after`, as `mongoexport` would write it.
pub fn document(sent: &RawValue) -> Result<Box<RawValue>, Reject> {
    let text = serde_json::from_str::<String>(sent.get());
    let relaxed = extended::relaxed(text.as_deref().unwrap_or(sent.get()));
    relaxed.and_then(|json| RawValue::from_string(json).ok()).ok_or_else(|| {
        Reject::new(Cause::Syntax, "its document is not Extended JSON of at most 100 levels; check the connector")
    })
}

/// The key `{"id": "5"}` as the part of the document that it stands for, `{"_id":5}`.
pub fn key(sent: &str) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Key {
        id: String,
    }
    let Key { id } = serde_json::from_str(sent).ok()?;
    Some(format!("{{\"_id\":{}}}", extended::relaxed(&id)?))
}
