//! Links a step to the tables that its scanned file names.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Graph, Id, Kind, Reference, Step};
use crate::error::Place;

/// A table that a step reads, and a written one that may be the same.
pub(super) struct PossibleMatch {
    pub reader: Id,
    pub read: Reference,
    pub written: String,
}

impl Graph {
    /// Each instance has its own text. A late `for-each` has one for all, as its rows may not name resources.
    pub(super) fn trace(&self, step: &mut Step) {
        let late = step.group.is_some_and(|fan| !step.row.is_empty() && self.steps[fan].kind == Kind::LateFanOut);
        let Some(script) = step.module.script.as_ref().filter(|_| step.kind != Kind::FanOut && !late) else { return };
        let lineage = script.lineage(&step.known);
        let at = |line: u32| Place { line: line.into(), ..script.at.clone() };
        let reference =
            |(name, line)| Reference { name, at: at(line), external: true, order_only: false, scanned: true };
        step.reads.extend(lineage.reads.into_iter().map(reference));
        step.writes.extend(lineage.writes.into_iter().map(reference));
        step.guesses.extend(lineage.guesses.into_iter().map(|(line, cause)| (at(line), cause)));
    }

    /// The scanned tables that nothing writes by that name, with each written one that may be the same: `orders` and
    /// `dw.orders` are, if the client of one script starts in `dw`.
    pub(super) fn possible_matches(&self, from: Id) -> Vec<PossibleMatch> {
        let last = |name: &str| name.rsplit('.').next().unwrap_or(name).to_lowercase();
        let written = self.steps.iter().flat_map(|step| &step.writes).map(|reference| &reference.name).unique();
        let written: HashMap<_, _> = written.into_group_map_by(|name| last(name));
        let ends_in =
            |long: &str, short: &str| format!(".{long}").to_lowercase().ends_with(&format!(".{short}").to_lowercase());
        let mut found = Vec::new();
        for (reader, step) in self.steps.iter().enumerate().skip(from) {
            let is_named = |other: &str| step.reads.iter().chain(&step.writes).any(|reference| reference.name == other);
            for read in step.reads.iter().filter(|reference| reference.scanned) {
                let name = &read.name;
                let alike = written.get(&last(name)).filter(|alike| !alike.contains(&name)).into_iter().flatten();
                let alike = alike.filter(|other| (ends_in(name, other) || ends_in(other, name)) && !is_named(other));
                found.extend(alike.map(|other| PossibleMatch {
                    reader,
                    read: read.clone(),
                    written: (*other).clone(),
                }));
            }
        }
        found
    }

    /// Guesses, and tables that nothing writes while something writes one that may be the same.
    pub(super) fn warnings_about_sources(&self) -> Vec<String> {
        let possible_matches = self.possible_matches(0).into_iter().unique_by(|it| (it.reader, it.read.name.clone()));
        let unmatched = possible_matches.map(|PossibleMatch { read: Reference { name, at, .. }, written, .. }| {
            format!("{at}: nothing writes `{name}`; if it is `{written}`, add that to the module's `depends-on-data`")
        });
        let guesses = self.steps.iter().flat_map(|step| &step.guesses);
        guesses
            .map(|(at, cause)| format!("{at}: the tables here are a guess: {cause}"))
            .chain(unmatched)
            .unique()
            .collect()
    }
}
