//! Columns straight into their slots, as the fields of a CSV row go. No JSON is made of the row, and text is not
//! copied.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StringViewArray, StructArray};
use arrow_schema::DataType;

use super::json::{JsonWriter, json_writer};
use super::schema::Content;
use super::wire::{self, Clock, Encoder};
use crate::file::typed::RowSink;
use crate::folders::Partition;
use lastword_core::error::Result;
use lastword_core::mapping::MappingSet;
use lastword_core::mapping::projection::{Claims, Slots};
use lastword_core::model::Datum;

/// What fills a slot. Some keep the value of the row at hand.
enum Source<'a> {
    Text(&'a StringViewArray),
    Wire(&'a dyn Array, Encoder<'a>, Vec<u8>),
    Date(&'a dyn Array, Clock<'a>, i64),
    JsonText(JsonWriter<'a>, String),
    Folder(Option<&'a str>),
}

/// The source of each slot.
pub struct Direct<'a>(Vec<Option<Source<'a>>>);

impl<'a> Direct<'a> {
    /// `None` where only each row's JSON can tell what fills a slot: a path leads into a column, or a name is
    /// ambiguous.
    pub fn new(
        rows: &'a StructArray,
        contents: &[Content],
        folders: &'a [Partition],
        mappings: &MappingSet,
    ) -> Option<Self> {
        let projection = mappings.projection();
        let mut sources: Vec<_> = projection.empty_slots().iter().map(|_| None).collect();
        let mut claims = Claims::default();
        claims.reset(projection);
        let mut slots_won_by = |name: &str| {
            let route = projection.find(name).map(|route| projection.route(route)).filter(|r| r.inside.is_empty())?;
            let won = route.slots.iter().filter(|(slot, fit)| claims.claim(*slot, *fit, name));
            Some(won.map(|(slot, _)| *slot).collect::<Vec<_>>())
        };
        let mut contents = contents.iter().copied();
        for (field, column) in rows.fields().iter().zip(rows.columns()) {
            for slot in slots_won_by(field.name())? {
                let write_json = json_writer(column.as_ref(), &mut contents.clone()).ok()?;
                // Here an array would pass for text.
                if column.data_type().is_nested() && mappings.is_key(slot) {
                    return None;
                }
                let is_legacy = matches!(contents.clone().next(), Some(Content::LegacyTime(_)));
                let typed = Source::typed(column.as_ref(), slot, mappings).filter(|_| !is_legacy);
                sources[slot] = Some(typed.unwrap_or(Source::JsonText(write_json, String::new())));
            }
            // This moves `contents` on, past the column's leaves.
            drop(json_writer(column.as_ref(), &mut contents));
        }
        for (name, value) in folders {
            for slot in slots_won_by(name)? {
                sources[slot] = Some(Source::Folder(value.as_deref()));
            }
        }
        claims.check_unambiguous(projection).ok()?;
        mappings.report_unfilled(|slot| sources[slot].is_some());
        Some(Self(sources))
    }

    /// See [`RowSink::offer`].
    pub fn offer(&mut self, index: usize, rows: &mut RowSink<'_>) -> Result<bool> {
        if !self.0.iter_mut().flatten().all(|source| source.go_to(index).is_some()) {
            return Ok(false);
        }
        rows.offer(&self.0.iter().map(|source| Some(source.as_ref()?.datum(index))).collect::<Slots<'_>>())
    }
}

impl<'a> Source<'a> {
    /// `None` if the array's values have to be written as JSON for this slot.
    fn typed(array: &'a dyn Array, slot: usize, mappings: &MappingSet) -> Option<Self> {
        if let Some(texts) = array.as_string_view_opt() {
            Some(Self::Text(texts))
        } else if mappings.takes_instant(slot) && matches!(array.data_type(), DataType::Timestamp(_, Some(_))) {
            Some(Self::Date(array, wire::clock(array)?, 0))
        } else {
            let (ty, options) = mappings.only_column(slot)?;
            Some(Self::Wire(array, wire::encoder(array, ty, options)?, Vec::new()))
        }
    }

    fn go_to(&mut self, index: usize) -> Option<()> {
        match self {
            Self::Wire(array, encode, bytes) if array.is_valid(index) => {
                bytes.clear();
                encode(index, bytes)?;
            }
            Self::Date(array, clock, micros) if array.is_valid(index) => *micros = clock(index)?,
            Self::JsonText(write_json, json) => {
                json.clear();
                write_json(index, json);
            }
            _ => {}
        }
        Some(())
    }

    fn datum(&self, index: usize) -> Datum<'_> {
        let text = |text| Datum::Text(Cow::Borrowed(text));
        match self {
            Self::Text(texts) if texts.is_valid(index) => text(texts.value(index)),
            Self::Wire(array, _, bytes) if array.is_valid(index) => Datum::Wire(bytes),
            Self::Date(array, _, micros) if array.is_valid(index) => Datum::Instant(*micros),
            Self::Folder(Some(value)) => text(value),
            Self::JsonText(_, json) => match json.as_bytes() {
                b"null" => Datum::Null,
                [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => text(&json[1..=inner.len()]),
                [b'"', ..] => serde_json::from_str(json).map_or(text(json), |own: String| Datum::Text(own.into())),
                [b'[' | b'{', ..] => text(json),
                _ => Datum::Number(json),
            },
            _ => Datum::Null,
        }
    }
}
