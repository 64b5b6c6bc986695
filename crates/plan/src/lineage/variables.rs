//! The variables of a source file's own language, such as `${hivevar:db}` and `$DB`.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Traced;
use crate::template::pattern;

/// The value that a parameter file or the plan gives to a name.
pub type Lookup<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// `${name}`, with Hive's namespace or the shell's default. One that holds another is matched once that is replaced.
pub static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\$\{(?:(?<space>hivevar|hiveconf|var|spark):)?(?<name>[\w.:-]+?)(?::[-=](?<default>[^${}\n]*))?\}")
});

/// Values may hold variables to this depth, and grow a file by this much.
const DEEPEST: usize = 8;
const MOST_GROWTH: usize = 2 << 20;

/// Stands for a value that is not known. It passes for a word, or for part of one, in any language.
pub fn unknown(name: &str) -> String {
    format!("lwvar{}x", hex::encode(name.chars().take(60).collect::<String>()))
}

/// Writes each [`unknown`] as `${name}`, so that two files which use it name the same table.
pub fn with_unknowns_named(text: &str) -> String {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| pattern("lwvar((?:[0-9a-f]{2})*)x"));
    let name = |found: &Captures<'_>| String::from_utf8_lossy(&hex::decode(&found[1]).unwrap_or_default()).into_owned();
    UNKNOWN.replace_all(text, |found: &Captures<'_>| format!("${{{}}}", name(found))).into()
}

/// Replaces the matches for which `value` has a text, and then those that this brings in.
pub fn expand(text: &Traced, reference: &Regex, value: impl Fn(&Captures<'_>) -> Option<String>) -> Traced {
    expand_within(&Cell::new(MOST_GROWTH), text, reference, value)
}

fn expand_within(
    room: &Cell<usize>,
    text: &Traced,
    reference: &Regex,
    value: impl Fn(&Captures<'_>) -> Option<String>,
) -> Traced {
    let mut text = text.clone();
    for _ in 0..DEEPEST {
        let before = room.get();
        text = text.replace(reference, |found| {
            let value = (room.get() > 0).then(|| value(found)).flatten()?;
            room.set(room.get().saturating_sub(value.len() + 1));
            Some(value)
        });
        if room.get() == before {
            break;
        }
    }
    text
}

/// The `NAME=value` lines of a shell script or a properties file, each with its offset.
pub fn assignments(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"(?m)^[ \t]*(?:(?:export|readonly|local|va[lr])[ \t]+)?([\w.-]+)[ \t]*=[ \t]*";
        pattern(&format!(
            r#"{start}(?:(?:[sf]?"((?:[^"\\]|\\(?s:.))*)"|'([^']*)'|(\S*))[ \t;]*(?:[ \t]#.*)?|((?:.*\\\r?\n)*.*?))\r?$"#
        ))
    });
    ASSIGNMENT.captures_iter(text).map(|found| {
        let (_, [name, value]) = found.extract();
        (found.get_match().end(), name, value)
    })
}

/// What a file has set so far, over what it is given.
pub struct Scope<'a> {
    own: HashMap<String, String>,
    given: Lookup<'a>,
    room: Cell<usize>,
}

impl<'a> Scope<'a> {
    pub fn new(given: Lookup<'a>) -> Self {
        Self { own: HashMap::new(), given, room: MOST_GROWTH.into() }
    }

    /// `value` has been through [`Self::fill`]. If it is not known, as after `DB=$1`, a given one stands in.
    pub fn set(&mut self, written_name: &str, value: &str) {
        let name = ["hivevar:", "hiveconf:", "var:"]
            .iter()
            .find_map(|space| written_name.strip_prefix(space))
            .unwrap_or(written_name);
        let known =
            Some(value.to_owned()).filter(|value| with_unknowns_named(value) == *value).or_else(|| (self.given)(name));
        let value = known.unwrap_or_else(|| {
            if value.starts_with("lwvar") && value.ends_with('x') { unknown(name) } else { value.into() }
        });
        // Hive keeps its two kinds apart, and a bare name is a `hivevar` if there is one.
        if written_name.starts_with("hivevar:") || !self.own.contains_key(&format!("hivevar:{name}")) {
            self.own.insert(name.into(), value.clone());
        }
        self.own.insert(if name == written_name { format!("hiveconf:{name}") } else { written_name.into() }, value);
    }

    /// Replaces each match that has a group `name`, or one named `bare`.
    pub fn fill(&self, text: &Traced, reference: &Regex) -> Traced {
        let name =
            |found: &Captures<'_>| found.name("name").or(found.name("bare")).map(|name| name.as_str().to_owned());
        let filled = expand_within(&self.room, text, reference, |found| {
            let name = name(found)?;
            let exact = found.name("space").and_then(|space| self.own.get(&format!("{}:{name}", space.as_str())));
            let value = exact.or(self.own.get(&name)).cloned().or_else(|| (self.given)(&name));
            Some(
                value
                    .or(found.name("default").map(|default| default.as_str().into()))
                    .unwrap_or_else(|| unknown(&name)),
            )
        });
        filled.replace(reference, |found| name(found).map(|name| unknown(&name)))
    }
}
