//! Protobuf to plain JSON.
//!
//! `compiler/` turns a schema into [`Types`], once. For each message, `wire.rs` finds the fields in its bytes and
//! `json.rs` writes them out, with no tree of values in between. `well_known.rs` has the types that stand for one
//! value.
//!
//! Protobuf leaves out much, and what that means depends on the field:
//!
//! | A field that is not sent | Is |
//! |---|---|
//! | `int32 n`, `string s`, an enum | its zero |
//! | `repeated`, `map` | empty |
//! | `optional` | absent, or its `default` if proto2 gives one |
//! | a message, or a member of a `oneof` | null. Under `absent = "keep"` it is absent, unless another member is set |
//! | `required` | an error |

#![cfg_attr(not(feature = "protobuf"), allow(dead_code, reason = "without the compiler there are no types"))]

#[cfg(feature = "protobuf")]
mod compiler;
mod enum_names;
mod indexes;
mod json;
#[cfg(test)]
mod tests;
mod types;
mod uses;
mod well_known;
mod wire;

use std::collections::BTreeMap;

#[cfg(feature = "protobuf")]
pub use self::compiler::compile;
use self::enum_names::EnumNames;
pub use self::types::Types;
use self::uses::Uses;
use super::frame::{Frame, Place};
use super::raw::{PlainJson, ReadError};
use crate::limits::check_length;
use lastword_core::config::{MessageFormat, StreamSettings};
use lastword_core::error::{Code, Error};
use lastword_core::mapping::Mapping;
use lastword_core::model::{Cause, Reject};

pub const FROM_APICURIO: &str = "it has Apicurio's headers, and Protobuf is read only in Confluent's framing or bare; \
                                 give its producer Confluent's serializer";

const NOT_BUILT: &str = "this program was built without Protobuf; build it with the feature `protobuf`";

#[cfg(not(feature = "protobuf"))]
pub fn compile(_: &lastword_core::config::ProtoFiles) -> Result<Types, String> {
    Err(NOT_BUILT.into())
}

/// Reads the Protobuf of one table's topic.
pub struct ProtobufCodec {
    bare: Result<Option<Bare>, Error>,
    /// The `message` setting.
    expected: Option<String>,
    in_values: Uses,
    in_keys: Uses,
    enum_names: EnumNames,
}

/// The schema that `proto` and `message` name.
struct Bare {
    types: Types,
    message: usize,
}

impl Bare {
    fn of(stream: &StreamSettings) -> Result<Option<Self>, Error> {
        let (Some(path), Some(files), Some(name)) = (&stream.proto, &stream.proto_files, &stream.message) else {
            return Ok(None);
        };
        let mistake = |cause: String| Error::new(Code::Config, format!("`proto` {path}: {cause}"));
        let types = files.clone().and_then(|files| compile(&files)).map_err(mistake)?;
        let message = types.find(name).map_err(mistake)?;
        Ok(Some(Self { types, message }))
    }
}

/// Fails if the settings ask for Protobuf that cannot be read.
pub fn check(stream: &StreamSettings) -> Result<(), Error> {
    if stream.format == MessageFormat::Protobuf && cfg!(not(feature = "protobuf")) {
        return Err(Error::new(Code::Config, NOT_BUILT));
    }
    Bare::of(stream).map(drop)
}

/// See [`Types::terms`]. There are none for a registry's schemas, which never change.
pub fn terms(stream: &StreamSettings) -> BTreeMap<String, String> {
    Bare::of(stream).ok().flatten().map(|bare| bare.types.terms(bare.message)).unwrap_or_default()
}

impl ProtobufCodec {
    pub fn new(mapping: &Mapping) -> Self {
        let enum_names = EnumNames::of(mapping);
        let checked = |bare: Option<Bare>| {
            let mistake = bare.as_ref().and_then(|bare| enum_names.mistake(&bare.types, bare.message));
            mistake.map_or(Ok(bare), |mistake| Err(Error::new(Code::Config, mistake)))
        };
        let bare = mapping.stream().map_or(Ok(None), Bare::of).and_then(checked);
        Self {
            bare,
            enum_names,
            expected: mapping.stream().and_then(|stream| stream.message.clone()),
            in_values: Uses::of_values(mapping),
            in_keys: Uses::of_keys(mapping),
        }
    }

    /// Fails if the settings do not fit their `.proto` file.
    pub fn check(&self) -> Result<(), Error> {
        self.bare.as_ref().map(drop).map_err(Error::clone)
    }

    pub fn bare_value(&self, value: &[u8]) -> Result<PlainJson<'static>, ReadError> {
        self.bare_as(value, &self.in_values)
    }

    /// Only the fields that were sent.
    pub fn sent_in_bare_value(&self, value: &[u8]) -> Result<PlainJson<'static>, ReadError> {
        self.bare_as(value, &Uses::of_sent_fields())
    }

    fn bare_as(&self, value: &[u8], uses: &Uses) -> Result<PlainJson<'static>, ReadError> {
        check_length(value.len())?;
        // A mistake in the settings is not an error in the message.
        let bare = self.bare.as_ref().map_err(|mistake| ReadError::NoAnswer(mistake.clone()))?;
        let unframed = "it has no schema's id, after a zero byte or in a header; if it is bare Protobuf, set `proto` \
                        and `message` in the stream section";
        let Bare { types, message } = bare.as_ref().ok_or_else(|| Reject::new(Cause::Syntax, unframed))?;
        Ok(json::write(types, *message, value, uses)?)
    }

    pub fn framed_value(&self, types: &Types, frame: &Frame<'_>) -> Result<PlainJson<'static>, Reject> {
        let (message, body) = open(types, frame, self.expected.as_deref())?;
        let hazard = self.enum_names.mistake(types, message);
        Ok(PlainJson { hazard, ..json::write(types, message, body, &self.in_values)? })
    }

    /// Only the fields that were sent.
    pub fn sent_in_framed_value(&self, types: &Types, frame: &Frame<'_>) -> Result<PlainJson<'static>, Reject> {
        let (message, body) = open(types, frame, self.expected.as_deref())?;
        json::write(types, message, body, &Uses::of_sent_fields())
    }

    pub fn framed_key(&self, types: &Types, frame: &Frame<'_>) -> Result<PlainJson<'static>, Reject> {
        let (message, body) = open(types, frame, None)?;
        json::write(types, message, body, &self.in_keys)
    }

    /// The fields that were sent, if the key's type has more than a key needs, as that of the value has. Its producer
    /// then fills in only some, so a zero may be no value at all.
    pub fn sent_in_wide_key(&self, types: &Types, frame: &Frame<'_>) -> Result<Option<PlainJson<'static>>, Reject> {
        let (message, body) = open(types, frame, None)?;
        let ty = &types.messages[message];
        let is_wide =
            ty.well_known.is_none() && ty.fields.iter().any(|field| !self.in_keys.identifies_row(&field.folded));
        is_wide.then(|| json::write(types, message, body, &Uses::of_sent_fields())).transpose()
    }
}

/// The type of a framed message, and its own bytes.
fn open<'a>(types: &Types, frame: &Frame<'a>, expected: Option<&str>) -> Result<(usize, &'a [u8]), Reject> {
    let mut body = frame.body;
    let message = match &frame.place {
        Place::Prefix => indexes::take_type(&mut body, types, expected),
        Place::ConfluentHeader(rest) => indexes::take_type(&mut rest.as_slice(), types, expected),
        Place::ApicurioHeader => Err(FROM_APICURIO.into()),
    };
    Ok((message.map_err(|cause| Reject::new(Cause::Syntax, format!("with schema {}, {cause}", frame.id)))?, body))
}
