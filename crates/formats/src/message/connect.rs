//! Kafka Connect's JSON with schemas: `{"schema": ..., "payload": ...}`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::columns::SourceColumns;
use super::logical::{self, BITS, DECIMAL, Logical, VARIABLE_DECIMAL};
use super::raw::PlainJson;
use crate::json::syntax;
use crate::{LONGEST_RECORD, json_text};
use lastword_core::mapping::Members;
use lastword_core::model::{Cause, Reason, Reject, value};

/// How many schemas are remembered. Every message repeats its own, and a topic has few at a time.
const REMEMBERED: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapper<'a> {
    #[serde(borrow)]
    schema: &'a RawValue,
    #[serde(borrow)]
    payload: &'a RawValue,
}

#[derive(Clone)]
pub struct Connect {
    from_debezium: bool,
    /// The newest is last.
    shapes: RefCell<Vec<Arc<KnownSchema>>>,
}

struct KnownSchema {
    text: String,
    shape: Shape,
    columns: Option<Arc<SourceColumns>>,
}

impl Connect {
    pub fn new(from_debezium: bool) -> Self {
        Self { from_debezium, shapes: RefCell::default() }
    }

    /// The payload with its logical types written out, or the text itself if it has no wrapper.
    pub fn unwrap<'a>(&self, text: &'a str) -> Result<PlainJson<'a>, Reject> {
        let mut shapes = self.shapes.borrow_mut();
        for known in shapes.iter() {
            if let Some(payload) = known.payload_in(text) {
                return known.write_out(payload);
            }
        }
        let Some(Wrapper { schema, payload }) = wrapper(text) else { return Ok(text.into()) };
        let place = match shapes.iter().position(|known| known.text == schema.get()) {
            Some(place) => place,
            None => {
                let parsed: Value = serde_json::from_str(schema.get()).map_err(|error| syntax(&error))?;
                let shape = Shape::of(&parsed, self.from_debezium)?;
                if shapes.len() == REMEMBERED {
                    shapes.remove(0);
                }
                let columns = parsed.is_object().then(|| Arc::new(SourceColumns::of_connect(&parsed)));
                shapes.push(Arc::new(KnownSchema { text: schema.get().to_owned(), shape, columns }));
                shapes.len() - 1
            }
        };
        shapes[place].write_out(payload)
    }
}

impl KnownSchema {
    /// The payload of a message that has this schema and is written as Connect writes one. The schema is most of its
    /// bytes, and they are only compared.
    fn payload_in<'a>(&self, message: &'a str) -> Option<&'a RawValue> {
        let rest = message.strip_prefix("{\"schema\":")?.strip_prefix(self.text.as_str())?;
        serde_json::from_str(rest.strip_prefix(",\"payload\":")?.strip_suffix('}')?).ok()
    }

    fn write_out<'a>(&self, payload: &RawValue) -> Result<PlainJson<'a>, Reject> {
        // Logical types are longer when they are written out.
        let mut plain = String::with_capacity(payload.get().len() + payload.get().len() / 4);
        self.shape.write_json(payload.get(), &mut plain)?;
        Ok(PlainJson::new(plain.into(), self.columns.clone()))
    }
}

fn wrapper(text: &str) -> Option<Wrapper<'_>> {
    // A glance spares every other message a second parse.
    let first = text.trim_ascii_start().strip_prefix('{')?.trim_ascii_start();
    if !first.starts_with("\"schema\"") && !first.starts_with("\"payload\"") {
        return None;
    }
    let wrapper: Wrapper<'_> = serde_json::from_str(text).ok()?;
    // A row may have just these two fields, but then its `schema` is neither an object nor null.
    wrapper.schema.get().starts_with(['{', 'n']).then_some(wrapper)
}

/// As much of a schema as it takes to write its values out.
enum Shape {
    AsItIs,
    Logical(Logical),
    Bytes,
    Bits,
    Decimal(i32),
    VariableDecimal,
    /// It has only the fields that are not written as they are.
    Struct(HashMap<String, Self>),
    Array(Box<Self>),
    Map(Box<[Self; 2]>),
}

/// Why a payload cannot be written out.
enum Misfit {
    /// A value that is not what its schema says, and the field that holds it.
    Value { field: Option<String>, value: String },
    /// Writing it out makes a value longer, and keys within keys double their escapes at each level.
    TooLong,
}

impl Misfit {
    fn within(self, name: String) -> Self {
        match self {
            Self::Value { field: None, value } => Self::Value { field: Some(name), value },
            placed => placed,
        }
    }
}

impl From<Misfit> for Reject {
    fn from(misfit: Misfit) -> Self {
        let Misfit::Value { field, value } = misfit else {
            return Self::new(Cause::Size, "its payload is over 32 MiB as text, which is the limit; shorten it");
        };
        // Within a map, the name of the field is a key, and so a value too.
        let place = field.as_deref().map_or_else(|| "the payload".into(), value::excerpt);
        let found = Reason::new("the payload holds a value", format!("{place} holds {value}"));
        let fault = "which is not what the message's own schema says; fix its producer";
        Self::new(Cause::Syntax, found.map(|found| format!("{found}, {fault}")))
    }
}

impl Shape {
    fn of(schema: &Value, from_debezium: bool) -> Result<Self, Reject> {
        let of = |schema: &Value| Self::of(schema, from_debezium);
        let name = schema["name"].as_str().unwrap_or_default();
        if let Some(logical) = Logical::named(name, from_debezium) {
            return Ok(Self::Logical(logical));
        }
        Ok(match (name, schema["type"].as_str()) {
            (DECIMAL, _) => {
                let scale = schema["parameters"]["scale"].as_str().and_then(|scale| scale.parse().ok());
                let lacking =
                    || Reject::new(Cause::Syntax, "its schema has a decimal with no `scale`; fix its producer");
                Self::Decimal(scale.ok_or_else(lacking)?)
            }
            (VARIABLE_DECIMAL, _) => Self::VariableDecimal,
            (BITS, _) => Self::Bits,
            (_, Some("bytes")) => Self::Bytes,
            (_, Some("array")) => Self::Array(Box::new(of(&schema["items"])?)),
            (_, Some("map")) => Self::Map(Box::new([of(&schema["keys"])?, of(&schema["values"])?])),
            (_, Some("struct")) => {
                let fields = schema["fields"].as_array().into_iter().flatten();
                let named = fields.map(|field| Ok((field["field"].as_str().unwrap_or_default().into(), of(field)?)));
                let mut shapes: HashMap<String, Self> = named.collect::<Result<_, Reject>>()?;
                shapes.retain(|_, shape| !matches!(shape, Self::AsItIs));
                Self::Struct(shapes)
            }
            _ => Self::AsItIs,
        })
    }

    /// Appends a valid JSON value of this shape.
    fn write_json(&self, json: &str, out: &mut String) -> Result<(), Misfit> {
        let text = || serde_json::from_str::<String>(json).ok();
        let first = json.bytes().next().unwrap_or_default();
        let written = match (self, first) {
            // With `decimal.format=NUMERIC` a decimal is a number already.
            (Self::AsItIs, _) | (_, b'n') | (Self::Decimal(_), b'-' | b'0'..=b'9') => {
                out.push_str(json);
                Some(())
            }
            (Self::Logical(logical), b'"') => text().and_then(|text| logical.text(&text, out)),
            (Self::Logical(logical), _) => whole(json).and_then(|count| logical.count(count, out)),
            (Self::Decimal(scale), _) => text().and_then(|text| logical::decimal(&text, *scale, out)),
            (Self::VariableDecimal, _) => logical::variable_decimal(json, out),
            (Self::Bytes, _) => {
                text().and_then(|text| STANDARD.decode(text).ok()).map(|bytes| json_text::bytes(&bytes, out))
            }
            (Self::Bits, _) => {
                text().and_then(|text| STANDARD.decode(text).ok()).map(|bytes| logical::bits(&bytes, out))
            }
            (Self::Struct(fields), _) => object(json, |name| fields.get(name).unwrap_or(&Self::AsItIs), out)?,
            (Self::Map(parts), b'{') => object(json, |_| &parts[1], out)?,
            (Self::Map(parts), _) => pairs(json, parts, out)?,
            (Self::Array(element), _) => array(json, element, out)?,
        };
        if out.len() > LONGEST_RECORD {
            return Err(Misfit::TooLong);
        }
        written.ok_or_else(|| Misfit::Value { field: None, value: value::excerpt(json) })
    }
}

/// Older connectors send a duration as a float.
fn whole(json: &str) -> Option<i64> {
    let exact = |count: &f64| count.fract() == 0.0 && count.abs() < 2_f64.powi(53);
    json.parse().ok().or_else(|| json.parse().ok().filter(exact).map(|count: f64| count as i64))
}

/// Like [`json_text::sequence`], for items that may not fit.
fn sequence<T>(
    brackets: [char; 2],
    items: Vec<T>,
    out: &mut String,
    write: impl Fn(T, &mut String) -> Result<(), Misfit>,
) -> Result<(), Misfit> {
    let mut outcome = Ok(());
    json_text::sequence(brackets, items, out, |item, out| {
        if outcome.is_ok() {
            outcome = write(item, out);
        }
    });
    outcome
}

/// This and the two below answer `None` if the JSON is not of their kind.
fn object<'s>(json: &str, shape: impl Fn(&str) -> &'s Shape, out: &mut String) -> Result<Option<()>, Misfit> {
    let (mut outcome, mut is_first): (Result<(), Misfit>, bool) = (Ok(()), true);
    out.push('{');
    let members = Members(|name: &str, raw: &RawValue| {
        if outcome.is_err() {
            return;
        }
        if !is_first {
            out.push(',');
        }
        is_first = false;
        json_text::name(name, out);
        outcome = shape(name).write_json(raw.get(), out).map_err(|misfit| misfit.within(name.to_owned()));
    });
    if serde_json::Deserializer::from_str(json).deserialize_map(members).is_err() {
        return Ok(None);
    }
    out.push('}');
    outcome.map(Some)
}

fn array(json: &str, element: &Shape, out: &mut String) -> Result<Option<()>, Misfit> {
    let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) else { return Ok(None) };
    sequence(['[', ']'], items, out, |item, out| element.write_json(item.get(), out)).map(Some)
}

/// A map whose keys are not text comes as `[[key, value], ...]`.
fn pairs(json: &str, [keys, values]: &[Shape; 2], out: &mut String) -> Result<Option<()>, Misfit> {
    let Ok(entries) = serde_json::from_str::<Vec<(&RawValue, &RawValue)>>(json) else { return Ok(None) };
    let entry = |(key, value): (&RawValue, &RawValue), out: &mut String| {
        let start = out.len();
        keys.write_json(key.get(), out)?;
        let name = out.split_off(start);
        json_text::name(serde_json::from_str::<String>(&name).as_ref().unwrap_or(&name), out);
        values.write_json(value.get(), out)
    };
    sequence(['{', '}'], entries, out, entry).map(Some)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const START: &str =
        r#"{"schema":{"type":"struct","fields":[{"name":"io.debezium.time.Date","field":"d"}]},"payload":"#;

    fn unwrap(connect: &Connect, text: &str) -> Result<String, Reject> {
        connect.unwrap(text).map(|plain| plain.json.into_owned())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 512, ..ProptestConfig::default() })]

        #[test]
        fn a_message_reads_the_same_whether_or_not_its_schema_is_known(
            parts in prop::collection::vec(
                prop::sample::select(vec![r#"{"d":1,"e":[2]}"#, r#"{"d":"x"}"#, "null", "}", " ", r#","more":1"#]),
                0..4,
            ),
        ) {
            let (fresh, knowing) = (Connect::new(true), Connect::new(true));
            let first = unwrap(&knowing, &[START, r#"{"d":1,"e":2}}"#].concat());
            prop_assert_eq!(first.unwrap(), r#"{"d":"1970-01-02","e":2}"#);
            let text = [START, &parts.concat(), "}"].concat();
            prop_assert_eq!(unwrap(&knowing, &text), unwrap(&fresh, &text));
        }
    }
}
