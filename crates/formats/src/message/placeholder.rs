//! What Debezium sends in place of a large value that an update left unchanged, in each type that it can take.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use md5::{Digest, Md5};
use serde_json::value::RawValue;

use lastword_core::mapping::projection::{Projection, Slots};
use lastword_core::model::Datum;

const DEFAULT: &str = "__debezium_unavailable_value";

/// No form is longer, so a larger value is not parsed.
const LONGEST: usize = 8 << 10;

/// The default placeholder, and the one that the settings name.
#[derive(Clone)]
pub struct Placeholders(Vec<Placeholder>);

#[derive(Clone)]
struct Placeholder {
    bytes: Vec<u8>,
    text: String,
    base64: String,
    hex: String,
    /// The name-based UUID of the bytes.
    uuid: String,
}

impl Placeholders {
    /// `custom` is written as the connector's `unavailable.value.placeholder`.
    pub fn new(custom: Option<&str>) -> Self {
        Self([DEFAULT].into_iter().chain(custom).unique().map(Placeholder::new).collect())
    }

    pub fn is(&self, datum: &Datum<'_>) -> bool {
        self.0.iter().any(|one| match datum {
            Datum::Text(text) => one.is_scalar(text) || one.is_map(text),
            Datum::Json(raw) => one.is_array(raw.get()) || one.is_map(raw.get()),
            _ => false,
        })
    }

    /// Whether any field of a row is a placeholder or is named like one, even a field that is mapped to no column.
    pub fn any_in(&self, row: &str) -> bool {
        let members = serde_json::from_str::<HashMap<String, &RawValue>>(row).unwrap_or_default();
        let mut values = members.values().filter_map(|raw| Datum::from_json(raw).ok());
        values.any(|datum| self.is(&datum) || matches!(&datum, Datum::Text(text) if looks_like_one(text)))
    }

    /// The slots that hold only a placeholder, or are filled from inside an `hstore` of the row that has only that.
    pub fn slots(&self, row: &str, slots: &Slots<'_>, projection: &Projection) -> Vec<usize> {
        let mut found =
            slots.iter().positions(|datum| datum.as_ref().is_some_and(|datum| self.is(datum))).collect_vec();
        for one in self.0.iter().filter(|one| row.contains(&one.text)) {
            let members = serde_json::from_str::<HashMap<String, &RawValue>>(row).unwrap_or_default();
            let maps = members.iter().filter(|(_, raw)| one.is_map(raw.get()));
            let routes = maps.filter_map(|(name, _)| projection.find(name));
            found.extend(routes.flat_map(|route| &projection.route(route).inside).map(|(slot, _)| *slot));
        }
        found
    }
}

/// Whether a text is named as people name a placeholder of their own, such as `__toasted`.
pub fn looks_like_one(text: &str) -> bool {
    let has = |word: &&str| text.to_ascii_lowercase().contains(word);
    text.starts_with("__") && text.len() < 64 && ["unavailable", "unchanged", "toast"].iter().any(has)
}

impl Placeholder {
    fn new(setting: &str) -> Self {
        let bytes = setting.strip_prefix("hex:").and_then(|digits| hex::decode(digits).ok());
        let bytes = bytes.unwrap_or_else(|| setting.into());
        Self {
            text: String::from_utf8_lossy(&bytes).into_owned(),
            base64: STANDARD.encode(&bytes),
            hex: hex::encode(&bytes),
            uuid: uuid::Builder::from_md5_bytes(Md5::digest(&bytes).into()).into_uuid().to_string(),
            bytes,
        }
    }

    fn is_scalar(&self, text: &str) -> bool {
        let unmarked = text.strip_prefix("0x").or_else(|| text.strip_prefix("\\x")).unwrap_or(text);
        text == self.text || text == self.base64 || unmarked.eq_ignore_ascii_case(&self.hex)
    }

    /// An `hstore`, as an object or as its text.
    fn is_map(&self, json: &str) -> bool {
        let only_entry = |map: HashMap<&str, &str>| map.len() == 1 && map.get(&*self.text) == Some(&&*self.text);
        json.starts_with('{') && json.len() < LONGEST && serde_json::from_str(json).is_ok_and(only_entry)
    }

    fn is_array(&self, json: &str) -> bool {
        if !json.starts_with('[') || json.len() > LONGEST {
            return false;
        }
        // Most arrays have neither one element nor one for each byte, and need no parsing.
        let elements = memchr::memchr_iter(b',', json.as_bytes()).count() + 1;
        if ![1, self.bytes.len()].contains(&elements) && !json.contains('{') {
            return false;
        }
        match &serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default()[..] {
            [only] => {
                matches!(Datum::from_json(only), Ok(Datum::Text(text)) if self.is_scalar(&text) || text == self.uuid)
            }
            items => items.len() == self.bytes.len() && self.has_bytes_of(items),
        }
    }

    /// An array of numbers has an element for each byte, which may have become a day from 1970 or a packed decimal.
    fn has_bytes_of(&self, items: &[&RawValue]) -> bool {
        items.iter().zip(&self.bytes).all(|(item, &byte)| {
            // Java's bytes have a sign.
            let number = byte.cast_signed();
            let text = item.get().trim_matches('"');
            text.parse() == Ok(f64::from(number))
                || text.parse().is_ok_and(|day: chrono::NaiveDate| day.to_epoch_days() == i32::from(number))
                || text == STANDARD.encode([byte])
        })
    }
}
