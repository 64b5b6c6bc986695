//! What a table makes of a message's fields, as far as that decides how they are written out.
//!
//! An enum has a name and a number, and JSON has room for one. So it is written as its readers want it.

use crate::message::raw::KEY;
use lastword_core::mapping::{Mapping, fold};
use lastword_core::model::CqlType;

/// The way to a value: the folded name of each field, or `None` for any key of a map. A list adds no step.
pub type Path<'a> = [Option<&'a str>];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Name,
    Number,
}

#[derive(Debug, Default)]
pub struct Uses {
    /// Each value that is read by itself, and not as a part of some text.
    reads: Vec<(Vec<Option<String>>, Form)>,
    /// The folded names of the fields that the table's key comes from.
    key_fields: Vec<String>,
    /// The same for `only`.
    only_fields: Vec<String>,
    /// Each slot that is null if a map on the way to it lacks the key, with the folded steps of that way.
    nested: Vec<(usize, Vec<String>)>,
    /// Whether a field that is not sent is left out, whatever it stands for.
    pub omits_unsent: bool,
    /// Whether the settings say that messages are partial.
    pub keeps_absent: bool,
    /// Whether a field that the schema lacks is written too, so that it is reported like any that is mapped to no
    /// column.
    pub reports_unknown: bool,
}

impl Uses {
    pub fn of_values(mapping: &Mapping) -> Self {
        Self { reports_unknown: true, ..Self::of(mapping, None) }
    }

    /// A key's fields are read under `$key`, and for a delete under their own names.
    pub fn of_keys(mapping: &Mapping) -> Self {
        Self::of(mapping, Some(KEY))
    }

    /// For finding out which fields were sent.
    pub fn of_sent_fields() -> Self {
        Self { omits_unsent: true, ..Self::default() }
    }

    fn of(mapping: &Mapping, prefix: Option<&str>) -> Self {
        let mut uses = Self { keeps_absent: mapping.keeps_absent(), ..Self::default() };
        let only_slots = mapping.only_slots().unwrap_or_default();
        for slot in 0..mapping.projection().slot_count() {
            for alias in mapping.projection().aliases(slot) {
                let steps = alias.split('.').skip_while(|step| Some(*step) == prefix);
                let path = Vec::from_iter(steps.map(|step| Some(fold(step))));
                if mapping.key_slots().any(|key| key == slot) {
                    uses.key_fields.extend(path.first().cloned().flatten());
                }
                // `only` has rules of its own for a field that is left out, which show up a misspelt one.
                if only_slots.contains(&slot) {
                    uses.only_fields.extend(path.first().cloned().flatten());
                } else if path.len() > 1 && !uses.keeps_absent {
                    uses.nested.push((slot, path.iter().flatten().cloned().collect()));
                }
                if let Some((_, equals)) = mapping.delete_mark().filter(|(mark, _)| *mark == slot) {
                    let form = if equals.trim().parse::<i32>().is_ok() { Form::Number } else { Form::Name };
                    uses.reads.push((path.clone(), form));
                }
                mapping.columns_of(slot).for_each(|(ty, _)| uses.add(&path, ty));
            }
        }
        uses
    }

    fn add(&mut self, path: &[Option<String>], ty: &CqlType) {
        use CqlType::*;
        let further = |step: Option<String>| [path, &[step]].concat();
        match ty {
            List { element, .. } | Set { element, .. } | Vector { element, .. } => self.add(path, element),
            Tuple(parts) => parts.iter().for_each(|part| self.add(path, part)),
            Map { value, .. } => self.add(&further(None), value),
            Udt { fields, .. } => fields.iter().for_each(|(name, ty)| self.add(&further(Some(fold(name))), ty)),
            TinyInt | SmallInt | Int | BigInt | VarInt | Decimal | Float | Double => {
                self.reads.push((path.to_vec(), Form::Number));
            }
            _ => self.reads.push((path.to_vec(), Form::Name)),
        }
    }

    /// Whether anything reads the value at `path` in this form.
    pub fn reads(&self, path: &Path<'_>, form: Form) -> bool {
        let is_same = |(read, step): (&Option<String>, &Option<&str>)| {
            read.as_deref().zip(*step).is_none_or(|(read, step)| read == step)
        };
        let mut of_form = self.reads.iter().filter(|(_, wanted)| *wanted == form);
        of_form.any(|(read, _)| read.len() == path.len() && read.iter().zip(path).all(is_same))
    }

    /// Each slot that reads from the map at `path`, with the folded key that it wants.
    pub fn keys_wanted(&self, path: &Path<'_>) -> impl Iterator<Item = (usize, &str)> {
        self.nested.iter().filter_map(move |(slot, steps)| {
            let key = steps.get(path.len())?;
            let is_inside =
                path.iter().zip(steps).all(|(step, wanted)| step.is_none_or(|step| step == wanted.as_str()));
            is_inside.then_some((*slot, key.as_str()))
        })
    }

    /// Whether a field helps to say which row of which table is meant.
    pub fn identifies_row(&self, folded: &str) -> bool {
        self.feeds_key(folded) || self.only_fields.iter().any(|field| field == folded)
    }

    pub fn feeds_key(&self, folded: &str) -> bool {
        self.key_fields.iter().any(|field| field == folded)
    }
}
