//! A table's `columns`, from a tool's mapping and the types that the cluster gives.
//!
//! Those tools write only the columns that a mapping lists, and have one date format for all. lastword fills every
//! column that has a field of its name, and has settings for each. So the translation needs the table's columns.

use indexmap::IndexMap;
use itertools::Itertools;
use lastword_core::model::{Column, CqlType, TableName, TableShape, quoted};

use super::codec::Codec;
use super::job::Section;
use super::notes::Effect;
use super::options::Options;

/// Which field is mapped to which column.
#[derive(Clone, Default, PartialEq)]
pub struct Mapping {
    /// The field of each column that is listed.
    pub fields: IndexMap<String, String>,
    /// Whether the others are filled from the fields of their names, except those in `not_by_name`.
    pub by_name: bool,
    pub not_by_name: Vec<String>,
    /// The field that gives the write time.
    pub write_time: Option<String>,
    /// The field that gives the time to live.
    pub ttl: Option<String>,
}

impl Mapping {
    /// Both tools have two names of columns that stand for the write time and the time to live.
    pub fn add(&mut self, column: String, field: String) -> Option<()> {
        let earlier = match column.as_str() {
            "__timestamp" => self.write_time.replace(field),
            "__ttl" => self.ttl.replace(field),
            _ => self.fields.insert(column, field),
        };
        earlier.is_none().then_some(())
    }

    fn field_of<'m>(&'m self, column: &'m str) -> Option<&'m str> {
        let is_fed_by_name = self.by_name && self.not_by_name.iter().all(|name| name != column);
        self.fields.get(column).map(String::as_str).or(is_fed_by_name.then_some(column))
    }
}

#[derive(Clone, PartialEq)]
pub struct Columns {
    pub mapping: Mapping,
    pub codec: Codec,
    /// Whether a record that has nothing but its key is a delete.
    pub empty_is_delete: bool,
}

impl Columns {
    pub fn section(
        &self,
        table: &TableName,
        shape: Option<&TableShape>,
        is_dated: bool,
        options: &mut Options,
    ) -> Section {
        let mut section = Section::default();
        let Some(shape) = shape else {
            self.mapping.fields.iter().for_each(|(column, field)| section.set(column, field.as_str()));
            if !self.mapping.by_name || !self.mapping.not_by_name.is_empty() || self.codec.depends_on_types() {
                let remedy = "without its columns, those that the job leaves out, their formats and their nulls are \
                              not set. Run this again where the cluster can be reached";
                options.differs(&table.to_string(), remedy);
            }
            return section;
        };
        for name in self.mapping.fields.keys().filter(|name| shape.columns.iter().all(|it| it.name != **name)) {
            options.differs(&format!("{table}.{name}"), "the mapping names this column, and the table lacks it");
        }
        for column in &shape.columns {
            let place = format!("{table}.{}", column.name);
            let Some(field) = self.mapping.field_of(&column.name) else {
                if column.is_key() {
                    options.differs(&place, "no field is mapped to this key column; give it one in `columns`");
                }
                continue;
            };
            note_limits(column, is_dated, &place, options);
            let entry = self.entry(column, field, &place, options);
            if !entry.is_empty() {
                section.set(&column.name, entry);
            }
        }
        section
    }

    /// The columns that the job never writes.
    pub fn unmapped(&self, shape: &TableShape) -> Section {
        let mut section = Section::default();
        for column in &shape.columns {
            if !column.is_key() && self.mapping.field_of(&column.name).is_none() {
                section.set(&column.name, false);
            }
        }
        section
    }

    fn entry(&self, column: &Column, field: &str, place: &str, options: &mut Options) -> Section {
        let (codec, mut entry) = (&self.codec, Section::default());
        // The setting `null` passes over a field in quotes. In a column of another type, such a field is rejected.
        if matches!(column.cql_type, CqlType::Text | CqlType::Ascii) && !codec.null_strings.is_empty() {
            let null_if = |sql: String, text: &String| format!("nullif({sql}, '{}')", text.replace('\'', "''"));
            entry.set("sql", codec.null_strings.iter().fold(in_sql(field), null_if));
        } else if field != column.name {
            entry.set("field", field);
        }
        let has = |part: &CqlType| column.cql_type.has(std::slice::from_ref(part));
        let times =
            [(CqlType::Timestamp, &codec.timestamp), (CqlType::Date, &codec.date), (CqlType::Time, &codec.time)];
        let spellings = times.iter().filter(|(part, _)| has(part)).map(|(_, spelling)| *spelling).dedup().collect_vec();
        match spellings[..] {
            [] | [None] => {}
            [Some((key, value))] => entry.set(key, value.as_str()),
            _ => options.differs(place, "its parts have dates in several formats, and a column takes only one"),
        }
        if let Some((key, value)) = codec.blob.as_ref().filter(|_| has(&CqlType::Blob)) {
            entry.set(key, value.as_str());
        }
        entry
    }

    /// The sink deletes only if its mapping has every column of the table.
    pub fn add_deletes(&self, shape: &TableShape, stream: &mut Section, options: &mut Options) {
        let fields = |is_key: bool| -> Option<Vec<&str>> {
            let columns = shape.columns.iter().filter(|column| column.is_key() == is_key);
            columns.map(|column| self.mapping.field_of(&column.name)).collect()
        };
        let (Some(keys), Some(others)) = (fields(true), fields(false)) else { return };
        if !self.empty_is_delete || others.is_empty() {
            return;
        }
        if keys.iter().all(|field| field.starts_with("$key")) && others.iter().all(|field| !field.starts_with('$')) {
            stream.set("on-null", "delete");
            let meaning = "a message with no value is a delete, as before. It has its record's date and not the \
                           clock's, so it leaves a newer row alone";
            options.note(Effect::Changed, "deletesEnabled", meaning);
        }
        let condition = others.iter().map(|field| format!("{} IS NULL", in_sql(field))).join(" AND ");
        let remedy = format!(
            "the sink deletes a row if all its fields beyond the key are null, and rejects a message that leaves them \
             out. `delete-when` cannot tell these apart, so it is not set. If no message leaves them all out, add to \
             the stream section of {}: delete-when = {}",
            shape.name,
            toml::Value::from(condition)
        );
        options.differs("deletesEnabled", remedy);
    }
}

fn note_limits(column: &Column, is_dated: bool, place: &str, options: &mut Options) {
    if is_dated && matches!(column.cql_type, CqlType::List { frozen: false, .. }) {
        options.differs(place, "a list that is not frozen doubles if a record is written twice; see `lastword check`");
    }
    if column.cql_type == CqlType::Duration {
        options.note(
            Effect::Changed,
            place,
            "\"\" in a CSV file is a duration of zero, as DSBulk unloads one, not null",
        );
    }
}

fn in_sql(field: &str) -> String {
    match field.split_once('.') {
        Some((part @ ("$key" | "$header"), name)) => format!("{part}.{}", quoted(name)),
        _ if field == "$key" => field.to_owned(),
        _ => quoted(field),
    }
}
