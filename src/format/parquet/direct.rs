//! Columns straight into their slots, as the fields of a CSV row go. No JSON is made of the row, and text is not copied.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StringViewArray, StructArray};

use super::json::{Speller, speller};
use super::schema::Content;
use crate::error::Result;
use crate::format::Mapping;
use crate::format::projection::{Claims, Slots};
use crate::format::typed::{Partition, Transcript};
use crate::model::Datum;

enum Field<'a> {
    Text(&'a StringViewArray),
    /// With the spelling of its value in the row at hand.
    Spelled(Speller<'a>, String),
    Folder(Option<&'a str>),
}

pub struct Direct<'a> {
    fields: Vec<Field<'a>>,
    /// For each slot, the number of the field that fills it.
    sources: Vec<Option<usize>>,
}

impl<'a> Direct<'a> {
    /// `None` where only each row's JSON can tell what fills a slot: a path leads into a column, or a name is in doubt.
    pub fn new(
        rows: &'a StructArray,
        contents: &[Content],
        folders: &'a [Partition],
        mapping: &Mapping,
    ) -> Option<Self> {
        let (mut contents, mut fields) = (contents.iter().copied(), Vec::new());
        for column in rows.columns() {
            let spell = speller(column.as_ref(), &mut contents).ok()?;
            fields.push(column.as_string_view_opt().map_or(Field::Spelled(spell, String::new()), Field::Text));
        }
        fields.extend(folders.iter().map(|(_, value)| Field::Folder(value.as_deref())));

        let projection = &mapping.projection;
        let (mut claims, mut sources) = (Claims::default(), vec![None; projection.empty_slots().len()]);
        claims.reset(projection);
        let names = rows.fields().iter().map(|field| field.name()).chain(folders.iter().map(|(name, _)| name));
        for (number, name) in names.enumerate() {
            let route = projection.find(name).map(|route| projection.route(route)).filter(|r| r.inside.is_empty())?;
            for &(slot, fit) in &route.slots {
                if claims.claim(slot, fit, name) {
                    sources[slot] = Some(number);
                }
            }
        }
        claims.settle(projection).ok()?;
        mapping.report_unfed(|slot| sources[slot].is_some());
        Some(Self { fields, sources })
    }

    /// See [`Transcript::offer`].
    pub fn offer(&mut self, index: usize, rows: &mut Transcript<'_>) -> Result<bool> {
        for field in &mut self.fields {
            if let Field::Spelled(spell, text) = field {
                text.clear();
                spell(index, text);
            }
        }
        let slots: Slots<'_> = self.sources.iter().map(|source| Some(self.fields[(*source)?].datum(index))).collect();
        rows.offer(&slots)
    }
}

impl Field<'_> {
    fn datum(&self, index: usize) -> Datum<'_> {
        let text = |text| Datum::Text(Cow::Borrowed(text));
        match self {
            Self::Text(texts) if texts.is_null(index) => Datum::Null,
            Self::Text(texts) => text(texts.value(index)),
            Self::Folder(value) => value.map_or(Datum::Null, text),
            Self::Spelled(_, json) => match json.as_bytes() {
                b"null" => Datum::Null,
                [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => text(&json[1..=inner.len()]),
                [b'"', ..] => serde_json::from_str(json).map_or(text(json), |own: String| Datum::Text(own.into())),
                [b'[' | b'{', ..] => text(json),
                _ => Datum::Number(json),
            },
        }
    }
}
