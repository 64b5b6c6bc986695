//! The same dataflow as nodes and edges: by module, by table, by stage, and with both modules and tables.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use itertools::{Itertools, chain};
use petgraph::unionfind::UnionFind;
use serde::Serialize;

use super::{Dataflow, Unit};
use crate::error::Place;

const CONSUMER: &str = "stream-consumer";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Module,
    Table,
    Topic,
    Stage,
}

#[derive(Default)]
pub struct Picture {
    /// In the order of the flow, each with whether it is a guess.
    pub nodes: IndexMap<(Kind, String), bool>,
    /// By the positions of their ends.
    pub edges: IndexMap<(usize, usize), Edge>,
}

pub struct Edge {
    /// What is handed on, or who does that.
    pub via: IndexSet<String>,
    pub order_only: bool,
    pub guessed: bool,
    pub at: Option<Place>,
}

impl Picture {
    fn node(&mut self, kind: Kind, name: &str) -> usize {
        let entry = self.nodes.entry((kind, name.into()));
        let index = entry.index();
        entry.or_default();
        index
    }

    fn module(&mut self, unit: &Unit) -> usize {
        self.nodes.insert_full((Kind::Module, unit.name.clone()), !unit.guesses.is_empty()).0
    }

    fn edge(&mut self, from: usize, to: usize, order_only: bool, at: Option<&Place>) -> &mut Edge {
        let new = || Edge { via: IndexSet::new(), order_only, guessed: false, at: at.cloned() };
        let edge = self.edges.entry((from, to)).or_insert_with(new);
        edge.order_only &= order_only;
        edge
    }

    /// The groups of nodes that no edge joins.
    pub fn islands(&self) -> Vec<Vec<usize>> {
        let mut sets = UnionFind::new(self.nodes.len());
        for &(from, to) in self.edges.keys() {
            sets.union(from, to);
        }
        let mut islands = IndexMap::<usize, Vec<usize>>::new();
        for node in 0..self.nodes.len() {
            islands.entry(sets.find_mut(node)).or_default().push(node);
        }
        islands.into_values().collect()
    }
}

impl Dataflow {
    pub fn by_module(&self) -> Picture {
        self.grouped(|picture, unit| picture.module(unit), false)
    }

    pub fn by_stage(&self) -> Picture {
        self.grouped(|picture, unit| picture.node(Kind::Stage, &unit.stage), true)
    }

    fn grouped(&self, node: impl Fn(&mut Picture, &Unit) -> usize, names_sources: bool) -> Picture {
        let mut picture = Picture::default();
        let topics = self.topics(&mut picture);
        let nodes = self.units.iter().map(|unit| node(&mut picture, unit)).collect_vec();
        for (unit, &to) in self.units.iter().zip(&nodes) {
            for (&parent, (order_only, at)) in unit.parents.iter().filter(|(parent, _)| nodes[**parent] != to) {
                let source = &self.units[parent];
                let handed = unit.reads.keys().filter(|name| source.writes.contains_key(*name)).collect_vec();
                let via = if handed.is_empty() && names_sources { vec![&source.name] } else { handed };
                picture.edge(nodes[parent], to, *order_only, Some(at)).via.extend(via.into_iter().cloned());
            }
            // A table's stream reaches its readers, and meets its loads.
            for (table, at) in chain!(&unit.reads, &unit.writes) {
                for &topic in topics.get(table).into_iter().flatten() {
                    picture.edge(topic, to, !unit.reads.contains_key(table), Some(at)).via.insert(table.clone());
                }
            }
        }
        picture
    }

    /// The nodes of each table's topics.
    fn topics(&self, picture: &mut Picture) -> HashMap<&String, Vec<usize>> {
        self.tables
            .iter()
            .map(|table| (&table.name, table.topics.iter().map(|topic| picture.node(Kind::Topic, topic)).collect()))
            .collect()
    }

    /// A module is an edge here, unless it only reads or only writes.
    pub fn by_table(&self) -> Picture {
        let is_end = |unit: &Unit| !(unit.reads.is_empty() && unit.writes.is_empty()) && unit.pairs().next().is_none();
        let mut picture = self.with_tables(is_end);
        for unit in &self.units {
            for ((read, at), written) in unit.pairs() {
                let [from, to] = [read, written].map(|name| picture.node(Kind::Table, name));
                let edge = picture.edge(from, to, false, Some(at));
                edge.via.insert(unit.name.clone());
                edge.guessed |= !unit.guesses.is_empty();
            }
        }
        picture
    }

    pub fn lineage(&self) -> Picture {
        let mut picture = self.with_tables(|_| true);
        for unit in &self.units {
            for (&parent, (order_only, at)) in &unit.parents {
                if !unit.reads.keys().any(|name| self.units[parent].writes.contains_key(name)) {
                    let (from, to) = (picture.module(&self.units[parent]), picture.module(unit));
                    picture.edge(from, to, *order_only, Some(at));
                }
            }
        }
        picture
    }

    /// All topics and tables, and the modules that are `shown`, with their edges. A table comes after its writers.
    fn with_tables(&self, shown: impl Fn(&Unit) -> bool) -> Picture {
        let mut picture = Picture::default();
        let topics = self.topics(&mut picture);
        let written =
            self.units.iter().enumerate().flat_map(|(index, unit)| unit.writes.keys().map(move |name| (name, index)));
        let last: HashMap<_, _> = written.collect();
        for (index, unit) in self.units.iter().enumerate() {
            let sources = unit.reads.keys().filter(|name| !unit.writes.contains_key(*name));
            for name in sources {
                picture.node(Kind::Table, name);
            }
            if shown(unit) {
                picture.module(unit);
            }
            for name in unit.writes.keys().filter(|name| last[name] == index) {
                picture.node(Kind::Table, name);
            }
        }
        for table in &self.tables {
            let to = picture.node(Kind::Table, &table.name);
            for &topic in &topics[&table.name] {
                picture.edge(topic, to, false, None).via.insert(CONSUMER.into());
            }
            for follower in &table.followers {
                let follower = picture.node(Kind::Table, follower);
                picture.edge(to, follower, false, None).via.insert("follows".into());
            }
        }
        for unit in self.units.iter().filter(|unit| shown(unit)) {
            let module = picture.module(unit);
            for (reads, (name, at)) in
                chain!(unit.reads.iter().map(|it| (true, it)), unit.writes.iter().map(|it| (false, it)))
            {
                let table = picture.node(Kind::Table, name);
                let (from, to) = if reads { (table, module) } else { (module, table) };
                picture.edge(from, to, false, Some(at)).guessed = !unit.guesses.is_empty();
            }
        }
        picture
    }
}

impl Unit {
    /// Each table that it reads, with each other one that it writes.
    fn pairs(&self) -> impl Iterator<Item = ((&String, &Place), &String)> {
        self.reads.iter().cartesian_product(self.writes.keys()).filter(|((read, _), written)| read != written)
    }
}
