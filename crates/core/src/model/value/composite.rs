//! Collections, tuples, user types and vectors, from JSON.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::encode::Encoder;
use super::{excerpt, order, wire};
use crate::model::{CqlType, Datum, NullElements, Reason};

const NULL: [u8; 4] = (-1_i32).to_be_bytes();

/// Where an element of a set, or a map's key and value, lies in the buffer.
struct Entry<'a> {
    /// The element or key, without its length.
    key: Range<usize>,
    end: usize,
    written: &'a RawValue,
}

impl Encoder<'_> {
    pub(super) fn composite(self, text: &str, ty: &CqlType, out: &mut Vec<u8>) -> Result<(), Reason> {
        let array = || parse::<Vec<&RawValue>>(text, "array", ty);
        let object = || parse::<Members>(text, "object", ty).map(|members| members.0);
        let exactly = |count: usize| match array()? {
            items if items.len() == count => Ok(items),
            items => Err(Reason::of_value(text, format!("has {} elements, and {ty} needs {count}", items.len()))),
        };
        match ty {
            CqlType::List { element, .. } => self.list(&array()?, element, out),
            CqlType::Set { element, .. } => self.set(&array()?, element, out),
            CqlType::Map { key, value, .. } => self.map(&object()?, key, value, out),
            CqlType::Tuple(parts) if text.starts_with('{') => {
                let unfit = || Reason::of_value(text, format!("is not the JSON array that {ty} needs"));
                self.tuple(&by_position(&object()?, parts.len()).ok_or_else(unfit)?, parts, out)
            }
            CqlType::Tuple(parts) => self.tuple(&exactly(parts.len())?, parts, out),
            CqlType::Udt { name, fields, .. } => self.user_type(&object()?, name, fields, out),
            CqlType::Vector { element, dimensions } => self.vector(&exactly(*dimensions)?, element, out),
            _ => Err(format!("{ty} has no parts").into()),
        }
    }

    fn list(self, items: &[&RawValue], element: &CqlType, out: &mut Vec<u8>) -> Result<(), Reason> {
        let start = reserve_i32(out);
        let mut count = 0;
        for (index, item) in items.iter().enumerate() {
            count += usize::from(self.element(item, element, out).map_err(in_element(index))?);
        }
        fill_i32(out, start, count)
    }

    fn set(self, items: &[&RawValue], element: &CqlType, out: &mut Vec<u8>) -> Result<(), Reason> {
        let start = reserve_i32(out);
        let mut entries = Vec::with_capacity(items.len());
        for (index, &item) in items.iter().enumerate() {
            let at = out.len();
            if self.element(item, element, out).map_err(in_element(index))? {
                entries.push(Entry { key: at + 4..out.len(), end: out.len(), written: item });
            }
        }
        arrange(entries, element, None, start, out)
    }

    fn map(self, members: &[Member], key: &CqlType, value: &CqlType, out: &mut Vec<u8>) -> Result<(), Reason> {
        let start = reserve_i32(out);
        let mut entries = Vec::with_capacity(members.len());
        for (index, &(name, item)) in members.iter().enumerate() {
            let in_key = |fault: Reason| {
                fault.within(&Reason::new(format!("entry {}", index + 1), format!("key {}", excerpt(name.get()))))
            };
            let at = out.len();
            let has_key = self.element(name, key, out).map_err(in_key)?;
            let key = at + 4..out.len();
            if has_key && self.element(item, value, out).map_err(in_key)? {
                entries.push(Entry { key, end: out.len(), written: name });
            } else {
                out.truncate(at);
            }
        }
        arrange(entries, key, Some(value), start, out)
    }

    fn tuple(self, items: &[&RawValue], parts: &[CqlType], out: &mut Vec<u8>) -> Result<(), Reason> {
        for (index, (item, ty)) in items.iter().zip(parts).enumerate() {
            if !self.with_length(item, ty, out).map_err(in_element(index))? {
                out.extend(NULL);
            }
        }
        Ok(())
    }

    fn user_type(
        self,
        members: &[Member],
        type_name: &str,
        fields: &[(String, CqlType)],
        out: &mut Vec<u8>,
    ) -> Result<(), Reason> {
        let mut items = vec![None; fields.len()];
        for &(name, item) in members {
            let name = self.datum(name)?;
            let index = field_index(name.as_text().unwrap_or_default(), type_name, fields)?;
            if items[index].replace(item).is_some() {
                return Err(format!("the field {} is given twice; keep one", excerpt(&fields[index].0)).into());
            }
        }
        for (item, (name, ty)) in items.into_iter().zip(fields) {
            let written = self.with_length(item.unwrap_or(RawValue::NULL), ty, out);
            if !written.map_err(|fault| fault.within(&format!("in {}", excerpt(name)).into()))? {
                out.extend(NULL);
            }
        }
        Ok(())
    }

    fn vector(self, items: &[&RawValue], element: &CqlType, out: &mut Vec<u8>) -> Result<(), Reason> {
        let packed = wire::packed_length(element).is_some();
        for (index, item) in items.iter().enumerate() {
            let start = out.len();
            if !self.value(&self.datum(item)?, element, out).map_err(in_element(index))? {
                return Err(in_element(index)("a vector cannot hold a null; give every element".into()));
            }
            if !packed {
                let length = out.len() - start;
                wire::push_vint(length as u64, out);
                out[start..].rotate_left(length);
            }
        }
        Ok(())
    }

    pub(super) fn datum(self, item: &RawValue) -> Result<Datum<'_>, Reason> {
        // A stored map may have a key such as `$date`, and is no Extended JSON for that.
        if self.is_stored && item.get().starts_with('{') {
            return Ok(Datum::Text(item.get().into()));
        }
        Datum::from_json(item).map_err(|_| Reason::of_value(item.get(), "has a \\u escape that is not a character"))
    }

    /// Appends a part of a collection, and answers whether it is kept.
    fn element(self, item: &RawValue, ty: &CqlType, out: &mut Vec<u8>) -> Result<bool, Reason> {
        let written = self.with_length(item, ty, out)?;
        if !written && self.options.null_elements == NullElements::Reject {
            return Err("a collection cannot hold a null; set `null-elements = \"drop\"` to leave such out".into());
        }
        Ok(written)
    }

    /// Appends a value after its length, or nothing for a null.
    fn with_length(self, item: &RawValue, ty: &CqlType, out: &mut Vec<u8>) -> Result<bool, Reason> {
        let start = reserve_i32(out);
        if !self.value(&self.datum(item)?, ty, out)? {
            out.truncate(start);
            return Ok(false);
        }
        let length = out.len() - start - 4;
        fill_i32(out, start, length).map(|()| true)
    }
}

/// Puts the entries of the set or map at `start` in Cassandra's order, and keeps the first of equal ones.
fn arrange(
    mut entries: Vec<Entry>,
    key: &CqlType,
    value: Option<&CqlType>,
    start: usize,
    out: &mut Vec<u8>,
) -> Result<(), Reason> {
    let by_key = |a: &Entry, b: &Entry| order(&out[a.key.clone()], &out[b.key.clone()], key);
    if !entries.is_sorted_by(|a, b| by_key(a, b).is_lt()) {
        entries.sort_by(by_key);
        let value_of = |entry: &Entry| &out[entry.key.end + 4..entry.end];
        for (a, b) in entries.iter().tuple_windows() {
            if value.is_some_and(|ty| by_key(a, b).is_eq() && order(value_of(a), value_of(b), ty).is_ne()) {
                let key = Reason::new("a key", format!("the key {}", excerpt(b.written.get())));
                return Err(key.map(|key| format!("{key} is given twice, with different values")));
            }
        }
        entries.dedup_by(|a, b| by_key(a, b).is_eq());
        let unsorted = start + 4..out.len();
        entries.iter().for_each(|entry| out.extend_from_within(entry.key.start - 4..entry.end));
        out.drain(unsorted);
    }
    fill_i32(out, start, entries.len())
}

/// The values of a struct that stands for a tuple: its `count` fields are `_1`, `_2` and so on, or `0`, `1` and so on.
fn by_position<'a>(members: &[Member<'a>], count: usize) -> Option<Vec<&'a RawValue>> {
    let numbered = |mark: &str, first: usize| {
        members.iter().zip(first..).all(|((name, _), number)| name.get() == format!("\"{mark}{number}\""))
    };
    (members.len() == count && (numbered("_", 1) || numbered("", 0))).then(|| members.iter().map(|m| m.1).collect())
}

/// The field of exactly that name, or else the only one that differs from it in letter case alone.
fn field_index(name: &str, type_name: &str, fields: &[(String, CqlType)]) -> Result<usize, Reason> {
    let names = || fields.iter().map(|(field, _)| field);
    let in_any_case = || names().positions(|field| field.to_lowercase() == name.to_lowercase()).exactly_one().ok();
    names().position(|field| field == name).or_else(in_any_case).ok_or_else(|| {
        let name = Reason::new("of that name", excerpt(name));
        name.map(|name| format!("the type {type_name} has no field {name}; its fields are {}", names().join(", ")))
    })
}

fn reserve_i32(out: &mut Vec<u8>) -> usize {
    out.extend([0; 4]);
    out.len() - 4
}

fn fill_i32(out: &mut [u8], at: usize, number: usize) -> Result<(), Reason> {
    let number = i32::try_from(number).map_err(|_| "the value is larger than CQL can carry")?;
    out[at..at + 4].copy_from_slice(&number.to_be_bytes());
    Ok(())
}

fn in_element(index: usize) -> impl Fn(Reason) -> Reason {
    move |fault| fault.within(&format!("element {}", index + 1).into())
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str, shape: &str, ty: &CqlType) -> Result<T, Reason> {
    serde_json::from_str(text).map_err(|error| {
        // The other kind of error quotes the whole value.
        let detail = if error.is_data() { String::new() } else { format!(" ({error} of the value)") };
        let is_literal = text.starts_with('(') || text.contains('\'') || (shape == "array" && text.starts_with('{'));
        let hint = if is_literal { "; for CSV from PostgreSQL or cqlsh, set `dialect`" } else { "" };
        Reason::of_value(text, format!("is not the JSON {shape} that {ty} needs{detail}{hint}"))
    })
}

type Member<'a> = (&'a RawValue, &'a RawValue);

/// A JSON object's names and values, with repeated names kept.
struct Members<'a>(Vec<Member<'a>>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
