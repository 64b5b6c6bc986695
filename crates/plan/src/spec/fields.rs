//! Reading the keys of a map, and the small values that several maps share.

use std::str::FromStr;
use std::time::Duration;

use itertools::Itertools;

use crate::error::{Mistakes, Place, Result, hint};
use crate::template::{Template, Vars};
use crate::yaml::{Data, Node, Pairs};

/// A map with no unknown key.
pub struct Fields<'a> {
    at: &'a Place,
    pairs: &'a Pairs,
}

impl<'a> Fields<'a> {
    pub fn new(node: &'a Node, what: &str, known: &[&str]) -> Result<Self> {
        let (pairs, mut mistakes) = (node.pairs()?, Mistakes::default());
        for (key, (at, _)) in pairs.iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            let hint = hint(key, known.iter().copied());
            mistakes.keep::<()>(Err(at.invalid(format_args!("{what} has no key `{}`{hint}", key.escape_debug()))))?;
        }
        mistakes.finish().map(|()| Self { at: &node.at, pairs })
    }

    /// A key set to null is as good as absent, which is how a module opts out of a default.
    pub fn node(&self, key: &str) -> Option<&'a Node> {
        self.pairs.get(key).map(|(_, node)| node).filter(|node| !node.is_null())
    }

    pub fn get<T>(&self, key: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        self.node(key).map(read).transpose()
    }

    pub fn need<T>(&self, key: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<T> {
        self.get(key, read)?.ok_or_else(|| self.at.invalid(format_args!("the key `{key}` is missing")))
    }

    pub fn list<T>(&self, key: &str, read: impl FnMut(&'a Node) -> Result<T>) -> Result<Vec<T>> {
        self.node(key).map_or(&[][..], Node::items).iter().map(read).collect()
    }
}

pub fn parsed<T: FromStr>(node: &Node, what: &str) -> Result<T> {
    node.text().ok().and_then(|text| text.to_lowercase().parse().ok()).ok_or_else(|| node.expected(what))
}

/// A template that must give a `T`. If it has no variable, that is checked at once.
pub fn template_of<T: FromStr>(node: &Node, what: &str) -> Result<Template> {
    let text = Template::read(node)?;
    if text.is_literal() {
        text.parse::<T>(&Vars::new(), what)?;
    }
    Ok(text)
}

pub fn duration(node: &Node) -> Result<Duration> {
    const YEAR: Duration = Duration::from_secs(366 * 24 * 60 * 60);
    let read = node.text().ok().and_then(|text| humantime::parse_duration(text).ok()).filter(|read| *read <= YEAR);
    read.ok_or_else(|| node.expected("a length of time with its unit, such as 90s or 5m, of up to a year"))
}

pub fn positive_duration(node: &Node) -> Result<Duration> {
    Some(duration(node)?).filter(|read| !read.is_zero()).ok_or_else(|| node.expected("a length of time above zero"))
}

#[derive(Debug, Clone)]
pub enum Command {
    Shell(Template),
    /// Never empty.
    List(Vec<Template>),
}

impl Command {
    pub fn read(node: &Node) -> Result<Self> {
        match &node.data {
            Data::Scalar(..) => Template::read(node).map(Self::Shell),
            Data::List(words) if !words.is_empty() => words.iter().map(Template::read).try_collect().map(Self::List),
            _ => Err(node.expected("a command, as text for the shell or as a list of words")),
        }
    }

    pub fn templates(&self) -> &[Template] {
        match self {
            Self::Shell(text) => std::slice::from_ref(text),
            Self::List(words) => words,
        }
    }

    pub fn at(&self) -> &Place {
        &self.templates()[0].at
    }

    /// The program, and its arguments.
    pub fn words(&self, vars: &Vars) -> Result<Vec<String>> {
        match self {
            Self::Shell(text) => Ok(["/bin/sh".into()].into_iter().chain(text.shell(vars)?).collect()),
            Self::List(words) => words.iter().map(|word| word.words(vars)).flatten_ok().collect(),
        }
    }
}

/// What modules and entries do about failure.
#[derive(Debug, Clone, Default)]
pub struct FailurePolicy {
    pub retries: Option<u32>,
    pub retry_delay: Option<Duration>,
    pub timeout: Option<Duration>,
    pub on_failure: Option<Command>,
    pub finally: Option<Command>,
}

impl FailurePolicy {
    pub const KEYS: [&'static str; 5] = ["retries", "retry-delay", "timeout", "on-failure", "finally"];

    pub fn read(fields: &Fields<'_>) -> Result<Self> {
        Ok(Self {
            retries: fields.get("retries", |node| parsed(node, "a number of retries"))?,
            retry_delay: fields.get("retry-delay", duration)?,
            timeout: fields.get("timeout", positive_duration)?,
            on_failure: fields.get("on-failure", Command::read)?,
            finally: fields.get("finally", Command::read)?,
        })
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Command> {
        self.on_failure.iter().chain(&self.finally)
    }
}
