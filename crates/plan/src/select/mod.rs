//! Chooses the steps of a run.

mod changed;
mod parse;

use std::collections::BTreeSet;
use std::path::Path;

use itertools::{Itertools, chain};

use self::parse::{Selector, parse};
use crate::error::{Error, Result, hint};
use crate::graph::{Graph, Id, Kind, Step};
use crate::journal::{RunRecord, State};

/// A set of [units](Graph::units).
pub type Chosen = BTreeSet<Id>;

pub struct Chooser<'a> {
    pub graph: &'a Graph,
    /// The root plan, for `changed:`.
    pub file: &'a Path,
    pub loader: &'a clap::Command,
    /// The run that `state:` asks about, if there is one.
    pub last: &'a dyn Fn() -> Result<Option<RunRecord>>,
}

impl Chooser<'_> {
    pub fn choose(&self, text: &str) -> Result<Chosen> {
        let chosen = parse(text).map_err(Error::Usage).and_then(|selector| self.evaluate(&selector));
        chosen.map_err(|error| match error {
            Error::Usage(cause) => {
                Error::Usage(format!("in the selector `{}`: {cause}", text.chars().take(200).collect::<String>()))
            }
            other => other,
        })
    }

    fn evaluate(&self, selector: &Selector) -> Result<Chosen> {
        let parts = |parts: &[Selector]| parts.iter().map(|part| self.evaluate(part)).collect::<Result<Vec<_>>>();
        Ok(match selector {
            Selector::Word { text, quoted } => self.word(text, *quoted)?,
            Selector::Reach { from, before, after } => {
                let from = self.evaluate(from)?;
                chain!(
                    self.graph.reach(&from, false, *before),
                    self.graph.reach(&from, true, *after),
                    from.iter().copied()
                )
                .collect()
            }
            Selector::Not(inner) => &self.graph.units().collect() - &self.evaluate(inner)?,
            Selector::All(all) => parts(all)?.into_iter().reduce(|one, other| &one & &other).unwrap_or_default(),
            Selector::Any(any) => parts(any)?.into_iter().flatten().collect(),
        })
    }

    fn word(&self, text: &str, quoted: bool) -> Result<Chosen> {
        let steps = || self.graph.steps.iter().filter(|step| step.kind != Kind::Junction);
        let unknown = |what: &str, name: &str, known: Vec<&str>| {
            Error::Usage(format!("no module {what} `{name}`{}", hint(name, known)))
        };
        match text.split_once(':').filter(|_| !quoted) {
            Some(("tag", tag)) => {
                let fits = matcher(tag, false);
                // A `for-each` with no rows has the tags of its rows too, and chooses nothing by them.
                let declared = steps().any(|step| {
                    step.kind.is_fan_out()
                        && step.members.is_empty()
                        && step.module.tags.iter().any(|text| !text.is_literal())
                });
                let found = self.matching(|step| step.tags.iter().any(|own| fits(own)));
                let known = || steps().flat_map(|step| &step.tags).map(String::as_str).collect();
                if found.is_empty() && !declared { Err(unknown("has the tag", tag, known())) } else { Ok(found) }
            }
            Some(("state", name)) => {
                let wanted = State::ALL.into_iter().find(|state| state.word() == name).ok_or_else(|| {
                    Error::Usage(format!("there is no state `{name}`{}", hint(name, State::ALL.map(State::word))))
                })?;
                let last = (self.last)()?;
                let fits = |&unit: &Id| {
                    last.as_ref().is_some_and(|last| last.state_of(&self.graph.steps[unit].name) == Some(wanted))
                };
                Ok(self.graph.units().filter(fits).collect())
            }
            Some(("changed", revision)) => {
                let changed = changed::Changes::since(revision, self.file, self.loader)?;
                Ok(self.matching(|step| changed.touch(self.graph, step)))
            }
            _ => {
                let fits = matcher(text, quoted);
                let found = self.matching(|step| fits(&step.name) || fits(&step.path) || fits(&step.module.name));
                let known = || match text.split_once(':') {
                    _ if text.contains('[') => {
                        steps().filter(|step| !step.placeholder).map(|step| step.name.as_str()).collect()
                    }
                    Some(_) => vec!["tag:", "state:", "changed:"],
                    None => steps().filter(|step| step.kind != Kind::Shard).map(|step| step.path.as_str()).collect(),
                };
                if found.is_empty() { Err(unknown("is named", text, known())) } else { Ok(found) }
            }
        }
    }

    /// The units within the steps that fit, and around them.
    fn matching(&self, fits: impl Fn(&Step) -> bool) -> Chosen {
        let Graph { steps, .. } = self.graph;
        let fitting = steps.iter().map(|step| step.kind != Kind::Junction && fits(step)).collect_vec();
        let within = self.graph.units().filter(|&unit| self.graph.outward(unit).any(|outer| fitting[outer]));
        let around = fitting
            .iter()
            .positions(|fits| *fits)
            .filter_map(|step| self.graph.outward(step).find(|&outer| steps[outer].is_unit()));
        within.chain(around).collect()
    }
}

/// Only `*` and `?` are special, as square brackets are part of an instance's name.
fn matcher(pattern: &str, exact: bool) -> impl Fn(&str) -> bool {
    let escaped = pattern.chars().dedup_by(|one, other| (*one, *other) == ('*', '*')).map(|c| match c {
        '[' | ']' => format!("[{c}]"),
        _ => c.to_string(),
    });
    let glob = glob::Pattern::new(&escaped.collect::<String>()).ok().filter(|_| !exact && pattern.contains(['*', '?']));
    move |name| name == pattern || glob.as_ref().is_some_and(|glob| glob.matches(name))
}
