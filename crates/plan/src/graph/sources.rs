//! Ties a step to the tables that its scanned file names.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Graph, Id, Kind, Step, Tie};
use crate::error::Place;

/// A table that a step reads, and a written one that may be the same.
pub(super) struct Namesake {
    pub reader: Id,
    pub read: Tie,
    pub written: String,
}

impl Graph {
    /// Each instance has its own text. A late `for-each` has one for all, as its rows may not name resources.
    pub(super) fn trace(&self, step: &mut Step) {
        let late = step.group.is_some_and(|fan| !step.row.is_empty() && self.steps[fan].kind == Kind::LateFan);
        let Some(script) = step.module.script.as_ref().filter(|_| step.kind != Kind::Fan && !late) else { return };
        let lineage = script.lineage(&step.known);
        let at = |line: u32| Place { line: line.into(), ..script.at.clone() };
        let tie = |(name, line)| Tie { name, at: at(line), external: true, loose: false, found: true };
        step.reads.extend(lineage.reads.into_iter().map(tie));
        step.writes.extend(lineage.writes.into_iter().map(tie));
        step.guesses.extend(lineage.guesses.into_iter().map(|(line, cause)| (at(line), cause)));
    }

    /// The scanned tables that nothing writes by that name, with each written one that may be the same: `orders` and
    /// `dw.orders` are, if the client of one script starts in `dw`.
    pub(super) fn namesakes(&self, from: Id) -> Vec<Namesake> {
        let last = |name: &str| name.rsplit('.').next().unwrap_or(name).to_lowercase();
        let written = self.steps.iter().flat_map(|step| &step.writes).map(|tie| &tie.name).unique();
        let written: HashMap<_, _> = written.into_group_map_by(|name| last(name));
        let ends_in =
            |long: &str, short: &str| format!(".{long}").to_lowercase().ends_with(&format!(".{short}").to_lowercase());
        let mut found = Vec::new();
        for (reader, step) in self.steps.iter().enumerate().skip(from) {
            let is_named = |other: &str| step.reads.iter().chain(&step.writes).any(|tie| tie.name == other);
            for read in step.reads.iter().filter(|tie| tie.found) {
                let name = &read.name;
                let alike = written.get(&last(name)).filter(|alike| !alike.contains(&name)).into_iter().flatten();
                let alike = alike.filter(|other| (ends_in(name, other) || ends_in(other, name)) && !is_named(other));
                found.extend(alike.map(|other| Namesake { reader, read: read.clone(), written: (*other).clone() }));
            }
        }
        found
    }

    /// Guesses, and tables that nothing writes while something writes one that may be the same.
    pub(super) fn doubts_of_sources(&self) -> Vec<String> {
        let namesakes = self.namesakes(0).into_iter().unique_by(|it| (it.reader, it.read.name.clone()));
        let unmatched = namesakes.map(|Namesake { read: Tie { name, at, .. }, written, .. }| {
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
