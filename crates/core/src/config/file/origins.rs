//! Where each setting was typed, so that a message can name its file, line and key.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use toml::de::DeTable;

use crate::error::{Code, Error, Result};
use crate::model::TableName;

/// The places of settings. No message quotes a line, as it may hold a secret.
#[derive(Default)]
pub struct Origins {
    /// Such as `lastword.toml: line 3`, by the keys that lead to the setting. No keys lead to the file itself.
    places: HashMap<Vec<String>, String>,
    /// Each value that has a variable: what it became, and how it was typed.
    expansions: Vec<(String, String)>,
}

/// A key of a document, with its value's position in the text.
struct Entry {
    path: Vec<String>,
    key: Range<usize>,
    value: Range<usize>,
}

impl Origins {
    /// Parses one file.
    pub(super) fn of(file: Option<&Path>, text: &str) -> Result<(toml::Table, Self)> {
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).collect_vec();
        let place = |offset: usize| {
            let line = line_ends.partition_point(|end| *end < offset) + 1;
            file.map_or_else(|| format!("line {line}"), |file| format!("{}: line {line}", file.display()))
        };
        let settings = text.parse().map_err(|error: toml::de::Error| {
            Error::new(Code::Config, without_value(error.message()))
                .within(place(error.span().map_or(0, |span| span.start)))
        })?;
        let mut places: HashMap<_, _> =
            entries(text).into_iter().map(|entry| (entry.path, place(entry.key.start))).collect();
        places.extend(file.map(|file| (Vec::new(), file.display().to_string())));
        Ok((settings, Self { places, expansions: Vec::new() }))
    }

    pub(super) fn note_expansion(&mut self, expanded: &str, typed: &str) {
        self.expansions.push((expanded.into(), typed.into()));
    }

    /// Takes in another file's places. `table_names` has each of its tables' typed names, and what that became.
    pub(super) fn add(&mut self, other: Self, table_names: &HashMap<String, String>) {
        for (mut path, place) in other.places {
            if let [section, table, ..] = path.as_mut_slice()
                && section.as_str() == "tables"
                && let Some(name) = table_names.get(table.as_str())
            {
                table.clone_from(name);
            }
            self.places.entry(path).or_insert(place);
        }
        self.expansions.extend(other.expansions);
    }

    /// The place of a setting, or else of the nearest section around it.
    pub(super) fn place(&self, path: &[String]) -> Option<&String> {
        (0..=path.len()).rev().find_map(|length| self.places.get(&path[..length]))
    }

    fn within(&self, path: &[String], error: Error) -> Error {
        match self.place(path) {
            Some(place) => error.within(place),
            None => error,
        }
    }

    /// Says where a section such as `[kafka]` is.
    pub fn within_section(&self, section: &str, error: Error) -> Error {
        self.within(&[section.to_owned()], error.within(format_args!("[{section}]")))
    }

    /// Says where the section of a table, or of its source's table, is.
    pub fn within_table(&self, name: &TableName, error: Error) -> Error {
        let is_its = |path: &&Vec<String>| match path.as_slice() {
            [section, table] => {
                section == "tables" && table.parse::<TableName>().is_ok_and(|it| it == name.without_source())
            }
            _ => false,
        };
        let path = self.places.keys().find(is_its).cloned().unwrap_or_default();
        self.within(&path, error.within(format_args!("table {name}")))
    }

    /// An error in the setting that `path` leads to.
    pub(super) fn fault(&self, path: &[String], cause: impl Display) -> Error {
        let is_bare = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let keys = path.iter().map(|key| if is_bare(key) { key.clone() } else { format!("{key:?}") }).join(".");
        let message = if path.is_empty() { cause.to_string() } else { format!("{keys}: {cause}") };
        self.within(path, Error::new(Code::Config, message))
    }

    /// Gives settings their meaning. A message shows a value from the environment as it was typed.
    pub fn interpret<T: DeserializeOwned>(&self, settings: &toml::Table) -> Result<T> {
        // The parser tells where an error is only by a position in a text.
        let text = toml::to_string(settings).map_err(Error::internal)?;
        toml::from_str(&text).map_err(|error: toml::de::Error| {
            let mut cause = without_value(error.message());
            for (expanded, typed) in &self.expansions {
                // What follows the first two backticks lists the values that would be right.
                if cause.split('`').nth(1) == expanded.split('`').next() {
                    cause = cause.replacen(&format!("`{expanded}`"), &format!("`{typed}`"), 1);
                }
            }
            self.fault(&error.span().and_then(|span| path_at(&text, &span)).unwrap_or_default(), cause)
        })
    }
}

/// The innermost setting whose key or value holds `span`.
fn path_at(text: &str, span: &Range<usize>) -> Option<Vec<String>> {
    let holds = |outer: &Range<usize>| !span.is_empty() && outer.start <= span.start && span.end <= outer.end;
    let holding = entries(text).into_iter().filter_map(|Entry { path, key, value }| {
        let length = [key, value].iter().filter(|outer| holds(outer)).map(|outer| outer.len()).min()?;
        Some((length, path))
    });
    holding.min_by_key(|(length, _)| *length).map(|(_, path)| path)
}

fn entries(text: &str) -> Vec<Entry> {
    fn collect(table: &DeTable<'_>, parent: &[String], found: &mut Vec<Entry>) {
        for (key, value) in table.iter() {
            let path = [parent, &[key.get_ref().to_string()]].concat();
            if let Some(inner) = value.get_ref().as_table() {
                collect(inner, &path, found);
            }
            found.push(Entry { path, key: key.span(), value: value.span() });
        }
    }
    let mut found = Vec::new();
    if let Ok(document) = DeTable::parse(text) {
        collect(document.get_ref(), &[], &mut found);
    }
    found
}

/// serde quotes a value of the wrong type, as in `invalid type: string "x", expected a map`.
pub fn without_value(message: &str) -> String {
    let message = message.trim_end();
    match message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid type: ")) {
        Some((found, expected)) => {
            format!("{}, expected {expected}", found.split(['"', '`']).next().unwrap_or_default().trim_end())
        }
        None => message.into(),
    }
}
