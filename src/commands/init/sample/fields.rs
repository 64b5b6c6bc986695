//! A sample's fields, each with its values.

use indexmap::IndexMap;
use lastword_batch::input::RawRow;
use lastword_core::mapping::fold;
use lastword_core::model::{CqlType, Datum, Notation, ValueOptions, extended, value};
use lastword_formats::Partition;
use serde_json::value::RawValue;

use super::grid::CsvRow;

/// How deep objects are opened, and how many fields are looked at.
const DEEPEST: usize = 4;
const MOST_FIELDS: usize = 2_000;

/// The first rows of a file, arranged by field.
#[derive(Default)]
pub struct FileSample {
    /// The rows that could be taken apart.
    pub rows: usize,
    pub fields: Vec<Field>,
}

/// One field of a sample, with its values.
#[derive(Clone)]
pub struct Field {
    /// A name, or a dotted path.
    pub path: String,
    /// The path of the object that it lies in.
    pub parent: Option<String>,
    pub notation: Notation,
    values: Vec<Value>,
}

#[derive(Clone)]
enum Value {
    Csv(String),
    Json(Box<RawValue>),
}

type Members<'a> = IndexMap<String, &'a RawValue>;

impl FileSample {
    pub fn of_csv(names: &[String], rows: &[CsvRow], notation: Notation) -> Self {
        let mut fields = Fields::default();
        for (name, cell) in rows.iter().flat_map(|row| names.iter().zip(row)) {
            fields.add(name, None, cell.clone().map(Value::Csv));
        }
        Self { rows: rows.len(), fields: fields.0.values().map(|field| field.with_notation(notation)).collect() }
    }

    pub fn of_json(rows: &[RawRow]) -> Self {
        let (mut fields, mut count) = (Fields::default(), 0);
        for row in rows {
            if let RawRow::Json(text) = row
                && let Ok(members) = serde_json::from_str(text)
            {
                fields.add_members(members, None, 1);
                count += 1;
            }
        }
        Self { rows: count, fields: fields.0.into_values().collect() }
    }

    /// Adds the fields that only folders give.
    pub fn in_folders(mut self, folders: &[Partition]) -> Self {
        let mut fields = Fields::default();
        for (name, value) in folders {
            fields.add(name, None, value.clone().map(Value::Csv));
        }
        fields.0.retain(|name, _| self.fields.iter().all(|own| fold(&own.path) != fold(name)));
        self.fields.extend(fields.0.into_values());
        self
    }
}

#[derive(Default)]
struct Fields(IndexMap<String, Field>);

impl Fields {
    fn add(&mut self, path: &str, parent: Option<&str>, value: Option<Value>) {
        if !self.0.contains_key(path) && self.0.len() < MOST_FIELDS && !path.trim().is_empty() {
            let (parent, notation) = (parent.map(str::to_owned), Notation::default());
            let field = Field { path: path.to_owned(), parent, notation, values: Vec::new() };
            self.0.insert(path.to_owned(), field);
        }
        if let Some(field) = self.0.get_mut(path) {
            field.values.extend(value);
        }
    }

    fn add_members(&mut self, members: Members<'_>, parent: Option<&str>, depth: usize) {
        for (name, raw) in members {
            let path = parent.map_or_else(|| name.clone(), |parent| format!("{parent}.{name}"));
            self.add(&path, parent, (raw.get() != "null").then(|| Value::Json(raw.to_owned())));
            if depth < DEEPEST
                && let Ok(inner) = serde_json::from_str(raw.get())
            {
                self.add_members(inner, Some(&path), depth + 1);
            }
        }
    }
}

impl Field {
    /// Its values that are neither null nor blank.
    pub fn data(&self) -> impl Iterator<Item = Datum<'_>> {
        let data = self.values.iter().filter_map(|value| match value {
            Value::Csv(text) => Some(Datum::Field(text, self.notation)),
            Value::Json(raw) if let Some(bytes) = extended::legacy_uuid(raw.get()) => Some(Datum::Text(bytes.into())),
            Value::Json(raw) => Datum::from_json(raw).ok(),
        });
        data.filter(|datum| datum.as_text().is_some_and(|text| !text.trim().is_empty()))
    }

    pub fn texts(&self) -> impl Iterator<Item = String> {
        self.data().filter_map(|datum| Some(datum.as_text()?.trim().to_owned()))
    }

    /// Whether it has values, and each passes a test.
    pub fn all(&self, test: impl Fn(&str) -> bool) -> bool {
        self.data().next().is_some() && self.texts().all(|text| test(&text))
    }

    /// The same values, read by other rules.
    pub fn with_notation(&self, notation: Notation) -> Self {
        Self { notation, ..self.clone() }
    }

    pub fn fits(&self, cql_type: &CqlType) -> bool {
        self.fits_with(cql_type, &ValueOptions::default())
    }

    pub fn fits_with(&self, cql_type: &CqlType, options: &ValueOptions) -> bool {
        self.data().all(|datum| value::encode(&datum, cql_type, options, &mut Vec::new()).is_ok())
    }

    /// Whether a source that knows numbers from text has sent text.
    pub fn is_quoted(&self) -> bool {
        self.values.iter().any(|value| matches!(value, Value::Json(raw) if raw.get().starts_with('"')))
    }

    /// The last part of its path, as names are compared.
    pub fn name(&self) -> String {
        fold(&self.path[self.parent.as_ref().map_or(0, |parent| parent.len() + 1)..])
    }

    pub fn shown(&self) -> String {
        value::excerpt(&self.path)
    }
}
