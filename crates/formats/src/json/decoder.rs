//! One JSON object to its fields: a Kafka message, or a line of a file.
//!
//! No tree is built. Each member stays a slice of the input, and only those on the way to a wanted field are opened.

use std::sync::Arc;

use serde::Deserializer;
use serde_json::value::RawValue;

use lastword_core::mapping::projection::{Claims, Projection, Slots};
use lastword_core::mapping::{Mapping, Members, Notices};
use lastword_core::model::{Cause, Datum, Reason, Reject, value};

/// The most levels of objects and arrays, counting the record itself.
const DEEPEST: usize = 64;

/// Bounds on the members, and on the length of the paths, that are remembered from one record to the next.
const REMEMBERED: usize = 512;

/// A field from outside the object, with its path.
pub type Extra = (String, Box<RawValue>);

pub fn syntax(error: &serde_json::Error) -> Reject {
    let cause = error.to_string().replace(" at line 1 column ", " at column ");
    Reject::new(Cause::Syntax, format!("not valid JSON: {cause}"))
}

/// Python writes `NaN` and `Infinity` without quotes, and pandas means a missing value by the first.
fn syntax_in(text: &str, error: &serde_json::Error) -> Reject {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    let Some(word) = ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word)) else { return syntax(error) };
    let message = format!(
        "not valid JSON: {word} at column {} has no quotes; write null for a missing value, or \"{word}\" for the float",
        error.column()
    );
    Reject::new(Cause::Syntax, message)
}

/// All that decoding needs to know: which fields are wanted, and whom to tell of the others.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub projection: &'a Projection,
    pub mappings: &'a [Arc<Mapping>],
}

impl<'a> Wanted<'a> {
    pub fn by(mapping: &'a Arc<Mapping>) -> Self {
        Self { projection: mapping.projection(), mappings: std::slice::from_ref(mapping) }
    }

    fn notices(self) -> impl Iterator<Item = &'a Notices> {
        self.mappings.iter().map(|mapping| mapping.notices())
    }
}

/// Decodes JSON objects, reusing its buffers from one to the next. It must be given the same projection each time.
#[derive(Debug, Clone, Default)]
pub struct JsonDecoder {
    claims: Claims,
    /// The dotted path of the member at hand.
    path: String,
    /// The paths and routes of the last record's members, in order: the next record mostly has the same.
    known: Vec<(String, Option<usize>)>,
    position: usize,
    /// The routes of the objects that were opened.
    opened: Vec<usize>,
}

impl JsonDecoder {
    /// Finds the wanted fields among an object's members and `extras`.
    pub fn fields<'a>(&mut self, wanted: Wanted<'_>, text: &'a str, extras: &'a [Extra]) -> Result<Slots<'a>, Reject> {
        if !text.trim_ascii_start().starts_with('{') {
            let found = Reason::new("something else", value::excerpt(text));
            let message =
                found.map(|found| format!("expected a JSON object, such as {{\"id\": 1}}, and found {found}"));
            return Err(Reject::new(Cause::Syntax, message));
        }
        self.claims.reset(wanted.projection);
        self.path.clear();
        self.opened.clear();
        self.position = 0;
        let mut slots = wanted.projection.empty_slots();
        self.object(wanted, text, &mut slots)?;
        for (path, raw) in extras {
            self.path.clone_from(path);
            self.member(wanted, raw, true, &mut slots)?;
        }
        self.claims.check_unambiguous(wanted.projection)?;
        Ok(slots)
    }

    fn object<'a>(&mut self, wanted: Wanted<'_>, text: &'a str, slots: &mut Slots<'a>) -> Result<(), Reject> {
        let parent = self.path.len();
        let mut outcome = Ok(());
        let mut parser = serde_json::Deserializer::from_str(text);
        let members = Members(|name: &str, raw: &'a RawValue| {
            if outcome.is_ok() {
                self.path.truncate(parent);
                self.path.push_str(name);
                outcome = self.member(wanted, raw, parent == 0, slots);
            }
        });
        parser.deserialize_map(members).and_then(|()| parser.end()).map_err(|error| syntax_in(text, &error))?;
        outcome
    }

    fn member<'a>(
        &mut self,
        wanted: Wanted<'_>,
        raw: &'a RawValue,
        top: bool,
        slots: &mut Slots<'a>,
    ) -> Result<(), Reject> {
        if top && nests_deeper(raw.get(), DEEPEST - 1) {
            let message =
                format!("{} is nested more than {DEEPEST} levels deep; flatten it", value::excerpt(&self.path));
            return Err(Reject::new(Cause::Size, message));
        }
        let Some(number) = self.find(wanted) else { return Ok(()) };
        let route = wanted.projection.route(number);
        for &(slot, fit) in &route.slots {
            if self.claims.claim(slot, fit, &self.path) {
                let broken = |error| Reject::in_field(Cause::Syntax, &self.path, syntax(&error).message);
                slots[slot] = Some(Datum::from_json(raw).map_err(broken)?);
            }
        }
        let Some(&(first, _)) = route.inside.first() else { return Ok(()) };
        if self.opened.contains(&number) {
            return Err(Reject::in_field(Cause::Syntax, &self.path, "it is there twice; remove or rename one"));
        }
        self.opened.push(number);
        match raw.get() {
            "null" => {
                for &(slot, fit) in &route.inside {
                    if self.claims.claim(slot, fit, &self.path) {
                        slots[slot] = Some(Datum::Null);
                    }
                }
                Ok(())
            }
            text if text.starts_with('{') => {
                self.path.push('.');
                self.object(wanted, text, slots)
            }
            _ if !route.slots.is_empty() => Ok(()),
            text => {
                let child = wanted.projection.name(first);
                Err(Reject::in_field(
                    Cause::Value,
                    &self.path,
                    Reason::of_value(text, format!("is not an object, so it has no `{child}`")),
                ))
            }
        }
    }

    /// The route of the member at hand.
    fn find(&mut self, wanted: Wanted<'_>) -> Option<usize> {
        let position = self.position;
        self.position += 1;
        if let Some((_, route)) = self.known.get(position).filter(|(path, _)| *path == self.path) {
            return *route;
        }
        let route = wanted.projection.find(&self.path);
        match route {
            None => wanted.notices().for_each(|notices| notices.unused_field(&self.path)),
            Some(route) if !wanted.projection.feeds_column(route) => {
                wanted.notices().for_each(|notices| notices.field_without_column(&self.path));
            }
            Some(_) => {}
        }
        if position < REMEMBERED && self.path.len() < REMEMBERED {
            match self.known.get_mut(position) {
                Some(known) => {
                    known.0.clone_from(&self.path);
                    known.1 = route;
                }
                None => self.known.push((self.path.clone(), route)),
            }
        }
        route
    }
}

/// Whether a valid JSON value has more than `levels` levels of objects and arrays.
fn nests_deeper(json: &str, levels: usize) -> bool {
    if json.len() <= 2 * levels || !json.starts_with(['{', '[']) {
        return false;
    }
    let (mut depth, mut in_string) = (0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string && depth == levels => return true,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
    }
    false
}
