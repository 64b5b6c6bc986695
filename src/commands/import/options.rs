//! The options of a job that are still to be translated, and the notes on those that have been.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::notes::{Effect, Note};
use super::syntax;

#[derive(Default)]
pub struct Options {
    values: IndexMap<String, Value>,
    /// How each option was typed, such as `-k` for `schema.keyspace`.
    spellings: HashMap<String, String>,
    notes: Vec<Note>,
}

impl Options {
    /// The later of two values wins.
    pub fn set(&mut self, name: &str, spelling: &str, value: Value) {
        if self.values.insert(name.to_owned(), value).is_some() {
            self.note(Effect::Unneeded, name, format!("{spelling} overrides it"));
        }
        self.spellings.insert(name.to_owned(), spelling.to_owned());
    }

    /// The names of those that are left.
    pub fn names(&self) -> Vec<String> {
        self.values.keys().cloned().collect()
    }

    /// Takes out a secret without reading it, and answers whether there was one.
    pub fn secret(&mut self, name: &str) -> bool {
        self.values.shift_remove(name).is_some_and(|value| !value.is_null() && value != "")
    }

    fn take(&mut self, name: &str) -> Option<Value> {
        let value = self.values.shift_remove(name).filter(|value| !value.is_null())?;
        if value.to_string().contains("${") {
            self.differs(name, "its value is filled in from elsewhere; put the value itself in its place");
            return None;
        }
        // The parser has turned -999.90 into -999.9, and the tools go by the text.
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if items.iter().any(|item| item.is_number() && !item.is_i64() && !item.is_u64()) {
            self.differs(
                name,
                "a number with a fraction, an exponent or 20 digits is not kept as it is written; put it in quotes",
            );
            return None;
        }
        Some(value)
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        let value = self.take(name)?;
        if value.is_array() {
            self.differs(name, "it takes one value, and not a list");
            return None;
        }
        Some(text_of(&value))
    }

    /// An empty value counts as none.
    pub fn word(&mut self, name: &str) -> Option<String> {
        self.text(name).map(|text| text.trim().to_owned()).filter(|word| !word.is_empty())
    }

    pub fn list(&mut self, name: &str) -> Vec<String> {
        match self.take(name) {
            Some(Value::Array(items)) => items.iter().map(text_of).collect(),
            Some(value) => syntax::list(&text_of(&value)),
            None => Vec::new(),
        }
    }

    pub fn flag(&mut self, name: &str, default: bool) -> bool {
        let meanings = [("true", true), ("yes", true), ("on", true), ("false", false), ("no", false), ("off", false)];
        self.choice(name, &meanings, "it takes true or false").unwrap_or(default)
    }

    /// What the value means, in any letter case. One that is not listed gives other rows, for the reason `otherwise`.
    pub fn choice<T: Copy>(&mut self, name: &str, meanings: &[(&str, T)], otherwise: &str) -> Option<T> {
        let text = self.text(name)?;
        let found = meanings.iter().find(|(word, _)| word.eq_ignore_ascii_case(&text));
        if found.is_none() {
            self.differs(name, otherwise);
        }
        found.map(|(_, meaning)| *meaning)
    }

    /// For an option of which lastword has only one value.
    pub fn only(&mut self, name: &str, value: &str, otherwise: &str) {
        self.choice(name, &[(value, ())], otherwise);
    }

    /// Takes out every option that begins with one of `prefixes`, with a note on each.
    pub fn dismiss(&mut self, prefixes: &[&str], effect: Effect, text: &str) {
        for name in self.names() {
            if prefixes.iter().any(|prefix| name.starts_with(prefix)) && self.secret(&name) {
                self.note(effect, &name, text);
            }
        }
    }

    /// Names all that are left. Even an empty value may mean something to an option that is not known.
    pub fn dismiss_the_rest(&mut self) {
        for (name, _) in std::mem::take(&mut self.values) {
            self.differs(&name, "lastword does not know this option, or has nothing like it");
        }
    }

    pub fn differs(&mut self, name: &str, text: impl Into<String>) {
        self.note(Effect::Differs, name, text);
    }

    pub fn note(&mut self, effect: Effect, name: &str, text: impl Into<String>) {
        let option = self.spellings.get(name).map_or(name, String::as_str).to_owned();
        let note = Note { effect, option, text: text.into() };
        if !self.notes.contains(&note) {
            self.notes.insert(self.notes.partition_point(|earlier| earlier.effect <= effect), note);
        }
    }

    /// The gravest come first.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    pub fn rows_differ(&self) -> bool {
        self.notes.iter().any(|note| note.effect == Effect::Differs)
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
