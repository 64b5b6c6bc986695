//! One JSON object to one record: a Kafka message, or a line of a file.
//!
//! No tree is built. Each member stays a slice of the input, and only those on the way to a wanted field are opened.

use std::sync::Arc;

use lastword_core::mapping::Members;
use serde::Deserializer;
use serde_json::value::RawValue;

use crate::folders::Folders;
use crate::{BYTE_ORDER_MARK, LONGEST_RECORD};
use lastword_core::mapping::projection::{Claims, Slots};
use lastword_core::mapping::{Change, Mapping, Rejected};
use lastword_core::model::{Cause, Datum, Reason, Record, Reject, value};

/// The most levels of objects and arrays, counting the record itself.
const DEEPEST: usize = 64;

/// After this many records, a column that none has fed is reported.
const SAMPLE: usize = 1_000;

/// Bounds on the members, and on the length of the paths, that are remembered from one record to the next.
const REMEMBERED: usize = 512;

/// A field from outside the object, with its path.
pub(super) type Extra = (String, Box<RawValue>);

/// Reads JSON objects, reusing its buffers from one to the next.
#[derive(Debug)]
pub struct MessageReader {
    mapping: Arc<Mapping>,
    walk: Walk,
    /// Which slots the first records filled.
    filled: Vec<bool>,
    sampled: usize,
}

impl MessageReader {
    pub fn new(mapping: Arc<Mapping>) -> Self {
        let filled = vec![false; mapping.projection.empty_slots().len()];
        Self { mapping, walk: Walk::default(), filled, sampled: 0 }
    }

    /// Reads one JSON object.
    pub fn read(&mut self, value: &[u8], now: i64) -> Result<Record, Rejected> {
        self.read_in(&Folders::default(), value, now)
    }

    /// Reads one JSON object of a file that lies in these folders.
    pub(super) fn read_in(&mut self, folders: &Folders, value: &[u8], now: i64) -> Result<Record, Rejected> {
        let mut slots = self.fields(text_of(value)?, &[])?;
        folders.fill(&mut slots);
        self.record(&slots, Change::default(), now)
    }

    /// Finds the wanted fields among an object's members and `extras`.
    pub(super) fn fields<'a>(&mut self, object: &'a str, extras: &'a [Extra]) -> Result<Slots<'a>, Reject> {
        let mut slots = self.mapping.projection.empty_slots();
        self.walk.record(&self.mapping, object, extras, &mut slots)?;
        Ok(slots)
    }

    /// Makes the record of some fields, and notes which there were.
    pub(super) fn record(&mut self, slots: &Slots<'_>, change: Change<'_>, now: i64) -> Result<Record, Rejected> {
        let record = self.mapping.change(slots, change, now);
        if self.sampled < SAMPLE && record.as_ref().is_ok_and(|record| !record.delete) {
            self.filled.iter_mut().zip(slots).for_each(|(filled, slot)| *filled |= slot.is_some());
            self.sampled += 1;
            if self.sampled == SAMPLE {
                self.mapping.report_unfed(|slot| self.filled[slot]);
            }
        }
        record
    }
}

impl Drop for MessageReader {
    fn drop(&mut self) {
        if (1..SAMPLE).contains(&self.sampled) {
            self.mapping.report_unfed(|slot| self.filled[slot]);
        }
    }
}

pub(super) fn check_length(bytes: usize) -> Result<(), Reject> {
    if bytes > LONGEST_RECORD {
        return Err(Reject::new(Cause::Size, format!("it has {bytes} bytes, and the limit is 32 MiB")));
    }
    Ok(())
}

pub(super) fn text_of(bytes: &[u8]) -> Result<&str, Reject> {
    check_length(bytes.len())?;
    crate::utf8(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))
}

pub(super) fn syntax(error: &serde_json::Error) -> Reject {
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

/// The state of a pass over one record's members.
#[derive(Debug, Default)]
struct Walk {
    claims: Claims,
    /// The dotted path of the member at hand.
    path: String,
    /// The paths and routes of the last record's members, in order: the next record mostly has the same.
    known: Vec<(String, Option<usize>)>,
    position: usize,
    /// The routes of the objects that were opened.
    opened: Vec<usize>,
}

impl Walk {
    fn record<'a>(
        &mut self,
        mapping: &Mapping,
        text: &'a str,
        extras: &'a [Extra],
        slots: &mut Slots<'a>,
    ) -> Result<(), Reject> {
        if !text.trim_ascii_start().starts_with('{') {
            let found = Reason::new("something else", value::excerpt(text));
            let message =
                found.map(|found| format!("expected a JSON object, such as {{\"id\": 1}}, and found {found}"));
            return Err(Reject::new(Cause::Syntax, message));
        }
        self.claims.reset(&mapping.projection);
        self.path.clear();
        self.opened.clear();
        self.position = 0;
        self.object(mapping, text, slots)?;
        for (path, raw) in extras {
            self.path.clone_from(path);
            self.member(mapping, raw, true, slots)?;
        }
        self.claims.settle(&mapping.projection)
    }

    fn object<'a>(&mut self, mapping: &Mapping, text: &'a str, slots: &mut Slots<'a>) -> Result<(), Reject> {
        let parent = self.path.len();
        let mut outcome = Ok(());
        let mut parser = serde_json::Deserializer::from_str(text);
        let members = Members(|name: &str, raw: &'a RawValue| {
            if outcome.is_ok() {
                self.path.truncate(parent);
                self.path.push_str(name);
                outcome = self.member(mapping, raw, parent == 0, slots);
            }
        });
        parser.deserialize_map(members).and_then(|()| parser.end()).map_err(|error| syntax_in(text, &error))?;
        outcome
    }

    fn member<'a>(
        &mut self,
        mapping: &Mapping,
        raw: &'a RawValue,
        top: bool,
        slots: &mut Slots<'a>,
    ) -> Result<(), Reject> {
        if top && nests_deeper(raw.get(), DEEPEST - 1) {
            let message =
                format!("{} is nested more than {DEEPEST} levels deep; flatten it", value::excerpt(&self.path));
            return Err(Reject::new(Cause::Size, message));
        }
        let Some(number) = self.find(mapping) else { return Ok(()) };
        let route = mapping.projection.route(number);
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
                self.object(mapping, text, slots)
            }
            _ if !route.slots.is_empty() => Ok(()),
            text => {
                let child = mapping.projection.name(first);
                Err(Reject::in_field(
                    Cause::Value,
                    &self.path,
                    Reason::of_value(text, format!("is not an object, so it has no `{child}`")),
                ))
            }
        }
    }

    /// The route of the member at hand.
    fn find(&mut self, mapping: &Mapping) -> Option<usize> {
        let position = self.position;
        self.position += 1;
        if let Some((_, route)) = self.known.get(position).filter(|(path, _)| *path == self.path) {
            return *route;
        }
        let route = mapping.projection.find(&self.path);
        match route {
            None => mapping.notices.unused_field(&self.path),
            Some(route) if !mapping.projection.feeds_column(route) => mapping.notices.field_without_column(&self.path),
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
