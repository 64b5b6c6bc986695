//! The encodings that formats and keys share, with the schemas that they remember.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use lastword_core::mapping::projection::{Projection, fold};
use serde::de::IgnoredAny;

use crate::limits::text_of;
use crate::message::connect::Connect;
use crate::message::frame::Frame;
use crate::message::raw::{PAYLOAD, PlainJson, ReadError};
use crate::message::registry::{self, Schemas};

#[derive(Clone)]
pub struct Codecs {
    pub connect: Connect,
    schemas: Option<Arc<dyn Schemas>>,
    from_debezium: bool,
    /// False if a wanted path leads into `payload`, and so means Connect's wrapper as it is.
    unwraps: bool,
    /// If `payload` is wanted whole, that means the row's own field of this name, where it has one.
    wants_payload: bool,
}

impl Codecs {
    pub fn new(from_debezium: bool, projection: &Projection, schemas: Option<Arc<dyn Schemas>>) -> Self {
        let payload = projection.find(PAYLOAD).filter(|_| !from_debezium).map(|route| projection.route(route));
        Self {
            connect: Connect::new(from_debezium),
            schemas,
            from_debezium,
            unwraps: payload.is_none_or(|route| route.inside.is_empty()),
            wants_payload: payload.is_some(),
        }
    }

    /// Reads JSON, and takes off Connect's wrapper if it has one.
    pub fn json<'a>(&self, value: &'a [u8]) -> Result<PlainJson<'a>, ReadError> {
        let text = text_of(value)?;
        let plain = if self.unwraps { self.connect.unwrap(text)? } else { text.into() };
        let wants_wrapper = self.wants_payload && matches!(&plain.json, Cow::Owned(row) if !has_payload(row));
        Ok(if wants_wrapper { text.into() } else { plain })
    }

    pub fn avro(&self, frame: &Frame<'_>) -> Result<PlainJson<'static>, ReadError> {
        registry::to_json(frame, self.schemas.as_deref(), self.from_debezium)
    }
}

fn has_payload(row: &str) -> bool {
    let members = serde_json::from_str::<HashMap<String, IgnoredAny>>(row);
    members.is_ok_and(|members| members.keys().any(|name| fold(name) == PAYLOAD))
}
