//! `format = "json"`: a row as JSON, with or without Kafka Connect's schema.

use lastword_core::model::{Cause, Reject};

use super::codecs::Codecs;
use super::value_format::ValueFormat;
use crate::message::frame::{self, Headers};
use crate::message::raw::{PlainJson, ReadError};

pub struct Json;

impl ValueFormat for Json {
    fn decode<'a>(&self, value: &'a [u8], headers: &Headers<'_>, codecs: &Codecs) -> Result<PlainJson<'a>, ReadError> {
        if !matches!(frame::VALUE.frame(value, headers), Ok(None)) {
            let remedy = "it starts with a zero byte or has a schema's id in a header, as Avro does; if it is Avro, \
                          set format = \"avro\"";
            return Err(Reject::new(Cause::Syntax, remedy).into());
        }
        codecs.json(value)
    }
}
