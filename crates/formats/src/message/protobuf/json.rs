//! Writes a message as JSON, straight from its bytes.

use std::collections::BTreeMap;
use std::{mem, slice};

use itertools::Itertools;

use super::types::{EnumType, Field, Kind, MessageType, Shape, Types, Unset};
use super::uses::{Form, Uses};
use super::well_known::WellKnown;
use super::wire::{self, Occurrence, Sent, Value, WireType};
use crate::message::raw::PlainJson;
use crate::{LONGEST_RECORD, json_text};
use lastword_core::mapping::fold;
use lastword_core::model::{Cause, Reason, Reject};

/// How many messages may lie one inside the other. It is the limit of Protobuf's own libraries.
const DEEPEST: usize = 100;

/// How many fields a message and those inside it may have, sent or not. Two bytes can stand for a message of many.
const MOST_FIELDS: usize = if cfg!(fuzzing) { 2_000 } else { 2_000_000 };

/// From here on a double cannot count by ones.
const INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

pub fn write(types: &Types, message: usize, bytes: &[u8], uses: &Uses) -> Result<PlainJson<'static>, Reject> {
    let ty = &types.messages[message];
    let out = String::with_capacity(2 * bytes.len() + 16 * ty.fields.len());
    let mut writer = Writer {
        types,
        uses,
        root: ty,
        path: Vec::new(),
        depth: 1,
        fields_left: MOST_FIELDS,
        in_maps: Vec::new(),
        out,
    };
    let sent = writer.read(ty, &[Occurrence { field: 0, value: Value::Bytes(bytes) }])?;
    if let Some(number) = sent.unknown.filter(|_| seems_foreign(ty, &sent, uses)) {
        return Err(writer.misfit(&format!("it has the unknown field {number}, and none that names its row")));
    }
    writer.message(ty, &sent)?;
    if let Some(number) = sent.unknown.filter(|_| uses.reports_unknown && ty.well_known.is_none()) {
        writer.out.pop();
        writer.start_member(&format!("#{number}"));
        writer.out.push_str("null}");
    }
    writer.check_length()?;
    Ok(PlainJson { in_maps: writer.in_maps, ..PlainJson::new(writer.out.into(), None) })
}

/// Whether a message that has unknown fields would be a row of zeros, or have a key of zeros. A newer producer sends
/// unknown fields too, so by themselves they do not show that a message is of another type.
fn seems_foreign(ty: &MessageType, sent: &Sent<'_>, uses: &Uses) -> bool {
    let is_key = |field: &Field| field.shape == Shape::Single(Unset::Zero) && uses.feeds_key(&field.folded);
    let keys = || ty.fields.iter().positions(is_key);
    sent.count() == 0 || (keys().next().is_some() && keys().all(|key| sent.of(key).is_empty()))
}

/// JSON has one type of number, so a whole one in a `Value` has no fraction.
fn json_number(number: f64, out: &mut String) {
    if number.fract() == 0.0 && number.abs() < INEXACT {
        json_text::bare(number as i64, out);
    } else {
        json_text::double(number, out);
    }
}

struct Writer<'t> {
    types: &'t Types,
    uses: &'t Uses,
    root: &'t MessageType,
    /// The [way](super::uses::Path) to the value at hand.
    path: Vec<Option<&'t str>>,
    depth: usize,
    fields_left: usize,
    /// See [`PlainJson::in_maps`].
    in_maps: Vec<usize>,
    out: String,
}

impl<'t> Writer<'t> {
    fn read<'a>(&mut self, ty: &MessageType, parts: &[Occurrence<'a>]) -> Result<Sent<'a>, Reject> {
        self.check_length()?;
        let mut sent = Sent::read(ty, parts, self.fields_left).map_err(|cause| self.misfit(&cause))?;
        let too_many = || Reject::new(Cause::Size, "it has more than two million fields, which is the limit; split it");
        self.fields_left = self.fields_left.checked_sub(sent.count().max(ty.fields.len())).ok_or_else(too_many)?;
        sent.settle(ty);
        Ok(sent)
    }

    fn message(&mut self, ty: &'t MessageType, sent: &Sent<'_>) -> Result<(), Reject> {
        match ty.well_known {
            None => return self.object(ty, sent),
            Some(WellKnown::Wrapper) => return self.field(&ty.fields[0], sent.of(0)),
            // Its first member is the null.
            Some(WellKnown::JsonValue) => match sent.member_of(0) {
                None | Some(0) => self.out.push_str("null"),
                Some(member) if ty.fields[member].kind == Kind::Double => {
                    json_number(f64::from_bits(sent.last(member).bits()), &mut self.out);
                }
                Some(member) => return self.field(&ty.fields[member], sent.of(member)),
            },
            Some(WellKnown::Scalar(scalar)) => scalar.write(sent, &mut self.out).map_err(|cause| self.misfit(cause))?,
        }
        Ok(())
    }

    fn object(&mut self, ty: &'t MessageType, sent: &Sent<'_>) -> Result<(), Reject> {
        self.out.push('{');
        for (place, field) in ty.fields.iter().enumerate() {
            let occurrences = sent.of(place);
            let unset = match &field.shape {
                Shape::Single(unset) if occurrences.is_empty() => Some(unset),
                _ => None,
            };
            let is_replaced = || field.oneof.and_then(|oneof| sent.member_of(oneof)).is_some();
            match unset {
                _ if self.uses.omits_unsent && occurrences.is_empty() && !is_replaced() => continue,
                Some(Unset::Absent) => continue,
                Some(Unset::Null) if self.uses.keeps_absent && !is_replaced() => continue,
                Some(Unset::Required) => return Err(self.misfit(&format!("it lacks the required `{}`", field.name))),
                _ => {}
            }
            self.start_member(&field.name);
            self.path.push(Some(&field.folded));
            match unset {
                Some(Unset::Null) => self.out.push_str("null"),
                Some(Unset::Default(bytes)) => {
                    let (.., value) = wire::take_field(&mut bytes.as_slice()).map_err(|cause| self.misfit(cause))?;
                    self.scalar(field, value)?;
                }
                _ => self.field(field, occurrences)?,
            }
            self.path.pop();
        }
        self.out.push('}');
        Ok(())
    }

    /// Writes a field's value, which is its zero if it was not sent.
    fn field(&mut self, field: &'t Field, occurrences: &[Occurrence<'_>]) -> Result<(), Reject> {
        let types = self.types;
        match (&field.shape, field.kind) {
            (Shape::Single(_), _) => self.single(field, occurrences),
            (Shape::List, Kind::Message(entry)) if types.messages[entry].is_map_entry => {
                self.map(&types.messages[entry], occurrences)
            }
            (Shape::List, _) => self.list(field, occurrences),
        }
    }

    fn single(&mut self, field: &'t Field, occurrences: &[Occurrence<'_>]) -> Result<(), Reject> {
        let Kind::Message(message) = field.kind else {
            return self.scalar(field, occurrences.last().map_or(Value::ZERO, |last| last.value));
        };
        if self.depth == DEEPEST {
            return Err(Reject::new(Cause::Size, format!("its messages nest more than {DEEPEST} deep; flatten it")));
        }
        let types = self.types;
        let sent = self.read(&types.messages[message], occurrences)?;
        self.depth += 1;
        self.message(&types.messages[message], &sent)?;
        self.depth -= 1;
        Ok(())
    }

    fn list(&mut self, field: &'t Field, occurrences: &[Occurrence<'_>]) -> Result<(), Reject> {
        let wire_type = WireType::of(field.kind);
        self.out.push('[');
        for occurrence in occurrences {
            match occurrence.value {
                Value::Bytes(mut packed) if wire_type != WireType::Delimited => {
                    while !packed.is_empty() {
                        let value = wire::take_value(&mut packed, wire_type).map_err(|cause| self.misfit(cause))?;
                        self.start_element()?;
                        self.scalar(field, value)?;
                    }
                }
                _ => {
                    self.start_element()?;
                    self.single(field, slice::from_ref(occurrence))?;
                }
            }
        }
        self.out.push(']');
        Ok(())
    }

    /// The last entry of a key counts. Keys are sorted, so that equal maps give the same text.
    fn map(&mut self, entry: &'t MessageType, occurrences: &[Occurrence<'_>]) -> Result<(), Reject> {
        let mut entries = BTreeMap::new();
        for occurrence in occurrences {
            let sent = self.read(entry, slice::from_ref(occurrence))?;
            let outer = mem::take(&mut self.out);
            self.scalar(&entry.fields[0], sent.last(0))?;
            entries.insert(mem::replace(&mut self.out, outer), sent);
        }
        // What a message inside the map leaves out is for its own fields to say.
        let holds_messages =
            matches!(entry.fields[1].kind, Kind::Message(value) if self.types.messages[value].well_known.is_none());
        for (slot, wanted) in self.uses.keys_wanted(&self.path) {
            let has_message = holds_messages && entries.keys().any(|key| fold(key.trim_matches('"')) == wanted);
            if !has_message && !self.in_maps.contains(&slot) {
                self.in_maps.push(slot);
            }
        }
        self.out.push('{');
        self.path.push(None);
        for (key, sent) in entries {
            self.start_element()?;
            let quote = if key.starts_with('"') { "" } else { "\"" };
            self.out.extend([quote, &key, quote, ":"]);
            self.single(&entry.fields[1], sent.of(1))?;
        }
        self.path.pop();
        self.out.push('}');
        Ok(())
    }

    /// Other readers truncate a number to its field's width. That would be a wrong value, so here it is an error.
    fn scalar(&mut self, field: &Field, value: Value<'_>) -> Result<(), Reject> {
        let (bits, signed) = (value.bits(), value.bits().cast_signed());
        let fits = match field.kind {
            Kind::Int32 | Kind::Enum(_) => i32::try_from(signed).is_ok(),
            Kind::Uint32 | Kind::Sint32 => u32::try_from(bits).is_ok(),
            Kind::Bool => bits <= 1,
            _ => true,
        };
        if !fits {
            return Err(self.misfit(&format!("its `{}` has a number that is too large for its type", field.name)));
        }
        let (types, out) = (self.types, &mut self.out);
        match field.kind {
            Kind::Double => json_text::double(f64::from_bits(bits), out),
            Kind::Float => json_text::single(f32::from_bits(bits as u32), out),
            Kind::Int32 | Kind::Int64 | Kind::Sfixed64 => json_text::bare(signed, out),
            Kind::Sfixed32 => json_text::bare(bits as i32, out),
            Kind::Uint32 | Kind::Uint64 | Kind::Fixed32 | Kind::Fixed64 => json_text::bare(bits, out),
            Kind::Sint32 | Kind::Sint64 => json_text::bare(wire::zigzag(bits), out),
            Kind::Bool => out.push_str(if bits == 0 { "false" } else { "true" }),
            Kind::Bytes | Kind::Message(_) => json_text::bytes(value.bytes(), out),
            Kind::String => match str::from_utf8(value.bytes()) {
                Ok(text) => json_text::text(text, out),
                Err(_) => return Err(self.misfit(&format!("its `{}` is not UTF-8", field.name))),
            },
            Kind::Enum(ty) => return self.enum_value(field, &types.enums[ty], signed as i32),
        }
        Ok(())
    }

    fn enum_value(&mut self, field: &Field, ty: &EnumType, number: i32) -> Result<(), Reject> {
        let reject = |reason: Reason| Reject::in_field(Cause::Value, &field.name, reason);
        let [as_name, as_number] = [Form::Name, Form::Number].map(|form| self.uses.reads(&self.path, form));
        match ty.names.get(&number) {
            _ if as_name && as_number => {
                let fault = "it is an enum, and the settings read both its name and its number; read one, and compute \
                             the other from it with CASE";
                return Err(reject(fault.into()));
            }
            Some(name) if !as_number => json_text::text(name, &mut self.out),
            None if as_name => {
                let fault = format!("has no name in {}; bring the schema up to date, or use an int column", ty.name);
                return Err(reject(Reason::of_value(&number.to_string(), fault)));
            }
            _ => json_text::bare(number, &mut self.out),
        }
        Ok(())
    }

    fn start_member(&mut self, name: &str) {
        self.separate();
        json_text::name(name, &mut self.out);
    }

    fn start_element(&mut self) -> Result<(), Reject> {
        self.separate();
        self.check_length()
    }

    /// No value ends with an opening bracket.
    fn separate(&mut self) {
        if !self.out.ends_with(['{', '[']) {
            self.out.push(',');
        }
    }

    fn check_length(&self) -> Result<(), Reject> {
        if self.out.len() > LONGEST_RECORD {
            return Err(Reject::new(Cause::Size, "it is over 32 MiB as text, which is the limit; shorten it"));
        }
        Ok(())
    }

    fn misfit(&self, cause: &str) -> Reject {
        let remedy = "check that its producer has the same schema";
        Reject::new(Cause::Syntax, format!("it is not Protobuf of the type {}: {cause}; {remedy}", self.root.name))
    }
}
