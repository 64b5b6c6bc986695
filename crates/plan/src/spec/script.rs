//! A scanned file: its text for one step, and the tables in that text.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::scan::{Match, Rule};
use crate::error::{Place, Result};
use crate::lineage::{Lineage, REFERENCE, Traced, assignments, expand, unknown};
use crate::template::{Template, Vars, marked, pattern, plain};
use crate::yaml::Node;

/// The variable that holds the path of the file, and that of its rendered copy.
pub const FILE: &str = "file";
pub const RENDERED: &str = "rendered";

static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{\{#.*?#\}\}|\{\{.*?\}\}|\{%.*?%\}"));

#[derive(Debug)]
pub struct Script {
    pub at: Place,
    /// Absolute: the file itself, and then its parameter files.
    pub paths: Vec<PathBuf>,
    pub captures: Vars,
    /// The plan's variables that it may use.
    pub names: BTreeSet<String>,
    rule: Arc<Rule>,
    text: String,
    /// The text of each parameter file.
    param_texts: Vec<String>,
    params: HashMap<String, String>,
}

impl Script {
    pub fn read(rule: &Arc<Rule>, found: &Match, text_of: &dyn Fn(&Path) -> io::Result<String>) -> Result<Self> {
        let (at, mut paths) = (rule.place(&found.file), Vec::new());
        let mut read = |file: &Path| {
            paths.push(at.folder().join(file));
            let cannot = |error| rule.at.invalid(format_args!("cannot read {}: {error}", rule.place(file)));
            text_of(&at.folder().join(file)).map_err(cannot)
        };
        let (text, mut param_texts, mut params) = (read(&found.file)?, Vec::new(), HashMap::new());
        for name in &rule.params {
            let file = PathBuf::from(name.render(&found.captures)?);
            // A file for each module need not be there for all of them.
            if name.is_literal() || at.folder().join(&file).exists() {
                let text = read(&file)?;
                params.extend(parameters(&text, &rule.place(&file))?);
                param_texts.push(text);
            }
        }
        let templates = || param_texts.iter().chain([&text]);
        let references =
            templates().flat_map(|text| REFERENCE.captures_iter(text)).map(|found| found["name"].to_owned());
        let mut names: BTreeSet<_> = references.map(|name| name.split('.').next().unwrap_or_default().into()).collect();
        names.extend(Template::new(&text, &at).into_iter().flat_map(|template| template.names));
        Ok(Self { at, paths, captures: found.captures.clone(), names, rule: rule.clone(), text, param_texts, params })
    }

    pub fn lineage(&self, vars: &Vars) -> Lineage {
        let (mut lineage, Rule { dialect, patterns, .. }) = (Lineage::default(), &*self.rule);
        let text = self.traced(vars, &mut lineage);
        let given = |name: &str| self.params.get(name).cloned().or_else(|| plain(&variable(vars, name)?).ok());
        match patterns {
            None => {
                dialect.trace(&self.with_values(&text, vars).unwrap_or_else(|(text, _)| text), &given, &mut lineage)
            }
            Some(patterns) => {
                let mut text = text.replace(&MARK, |found| Some(value_of(&found[1])));
                // An options file may hold the very words that the patterns look for.
                for params in &self.param_texts {
                    text.push(&format!("\n{}", without_assignments(params)), 0);
                }
                if !patterns.trace(&text, *dialect, &given, &mut lineage) {
                    lineage.guess(0, "no pattern of its rule matches anything in it");
                }
            }
        }
        for tables in [&mut lineage.reads, &mut lineage.writes] {
            tables.retain(|name, _| !self.rule.ignores_table(name));
        }
        lineage
    }

    pub fn template(&self) -> Result<Template> {
        // Postgres writes an array of arrays with two braces.
        static ARRAY: LazyLock<Regex> = LazyLock::new(|| pattern(r"'\{\{[^'{}]*(?:\},|,[\d\s]*\}\})[^']*'"));
        Template::new(&ARRAY.replace_all(&self.text, "{% raw %}${0}{% endraw %}"), &self.at)
    }

    /// The file with the values of its templates, and in SQL those of each `${name}` that it does not set itself.
    pub fn render(&self, vars: &Vars) -> Result<String> {
        let text = Traced::new(&self.template()?.marked(&self.with_params(vars))?);
        let rendered = self.with_values(&text, vars).map_err(|(_, value)| {
            self.at.invalid(format_args!(
                "the value `{}` would not stay text there; in SQL put it in single quotes, or if it is code, add `| safe`",
                value.chars().take(60).collect::<String>().escape_debug()
            ))
        });
        Ok(rendered?.text)
    }

    fn with_params(&self, vars: &Vars) -> Vars {
        let params = self
            .params
            .iter()
            .map(|(name, value)| (name.clone(), crate::template::Value::from_safe_string(value.clone())));
        vars.clone().into_iter().chain(params).collect()
    }

    /// Renders as far as is possible. A file that is never `rendered` may be the template of another tool.
    fn traced(&self, vars: &Vars, lineage: &mut Lineage) -> Traced {
        static BREAK: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{}|\n", TAG.as_str())));
        let (source, vars) =
            (Traced::new(&self.text.replace("\r\n", "\n").replace('\r', "\n")), self.with_params(vars));
        let render = |text: &str| Template::new(text, &self.at).and_then(|text| text.marked(&vars)).ok();
        let each = |tag: &str| render(tag).unwrap_or_else(|| unknown(tag.trim_matches(['{', '}', ' '])));
        let tag_by_tag =
            || source.replace(&TAG, |tag| Some(if tag[0].starts_with("{%") { " ".into() } else { each(&tag[0]) }));
        let Some(first_block) = source.text.find("{%") else { return tag_by_tag() };
        // Each line is numbered, so that it is known after loops and conditions.
        let number = |found: &regex::Captures<'_>| format!("\n\u{1}{}\u{1}", source.line(found.get_match().end()));
        let numbered = source.replace(&BREAK, |found| (&found[0] == "\n").then(|| number(found)));
        let Some(rendered) = render(&numbered.text) else {
            lineage.guess(source.line(first_block), "its `{% %}` could not be worked out");
            return tag_by_tag();
        };
        let mut traced = Traced::default();
        for (line, piece) in ["1"].into_iter().chain(rendered.split('\u{1}')).tuples() {
            traced.push(piece, line.parse().unwrap_or(1));
        }
        traced
    }

    /// Puts in the values. It fails, with the text and the first such value, if one would not stay text.
    fn with_values(&self, text: &Traced, vars: &Vars) -> Result<Traced, (Traced, String)> {
        let sql = Some(self.rule.dialect).filter(|_| self.rule.patterns.is_none());
        let own = sql.map(|dialect| dialect.settings(text));
        let text = expand(text, &REFERENCE, |found| {
            let name = Some(&found["name"]).filter(|name| own.as_ref().is_some_and(|own| !own.contains(*name)))?;
            self.params.get(name).cloned().or_else(|| marked(&variable(vars, name)?).ok())
        });
        let (mut strings, mut unsafe_value) =
            (sql.iter().flat_map(|dialect| dialect.strings(&text.text)).peekable(), None);
        let filled = text.replace(&MARK, |found| {
            let (value, at) = (value_of(&found[1]), found.get_match().start());
            while strings.next_if(|string| string.end <= at).is_some() {}
            let string = strings.peek().filter(|string| string.start < at && !text.text[..at].ends_with('\\'));
            let escaped =
                sql.zip(string).and_then(|(dialect, string)| dialect.escaped(&value, &text.text[string.start..]));
            let word = value.chars().all(|c| c.is_alphanumeric() || "_.:@/+-".contains(c)) && !value.contains("--");
            if escaped.is_none() && !word {
                unsafe_value.get_or_insert_with(|| value.clone());
            }
            Some(escaped.unwrap_or(value))
        });
        match unsafe_value {
            None => Ok(filled),
            Some(value) => Err((filled, value)),
        }
    }
}

/// A value as [`marked`] prints it.
static MARK: LazyLock<Regex> = LazyLock::new(|| pattern("\0([0-9a-f]*)\0"));

fn value_of(hex: &str) -> String {
    String::from_utf8_lossy(&hex::decode(hex).unwrap_or_default()).into()
}

/// Such as `t.id`.
fn variable(vars: &Vars, name: &str) -> Option<crate::template::Value> {
    let mut parts = name.split('.');
    let first = vars.get(parts.next()?)?.clone();
    parts.try_fold(first, |value, part| value.get_attr(part).ok())
}

/// A YAML or JSON map, or `NAME=value` lines.
fn parameters(text: &str, at: &Place) -> Result<HashMap<String, String>> {
    if ![".yaml", ".yml", ".json"].iter().any(|ending| at.origin.name.to_lowercase().ends_with(ending)) {
        static COLON: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([\w.-]+)[ \t]*:[ \t]"));
        static BARE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(\w+)"));
        let (text, mut found) = (COLON.replace_all(text, "${1}="), HashMap::<String, String>::new());
        for (_, name, value) in assignments(&text) {
            let value = value.replace("\\\r\n", " ").replace("\\\n", " ").replace("\\\"", "\"");
            let earlier = |bare: &regex::Captures<'_>| {
                if found.contains_key(&bare[1]) { format!("${{{}}}", &bare[1]) } else { bare[0].into() }
            };
            found.insert(name.into(), BARE.replace_all(&value, earlier).into());
        }
        return Ok(found);
    }
    let node = Node::parse(text, &at.origin)?;
    node.pairs()?.iter().map(|(name, (_, value))| Ok((name.clone(), value.text()?.into()))).collect()
}

fn without_assignments(text: &str) -> String {
    if assignments(text).next().is_some() && !text.lines().any(|line| line.starts_with("--")) {
        String::new()
    } else {
        text.into()
    }
}
