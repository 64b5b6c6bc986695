//! Which tables each step reads and writes, with the groups of the graph flattened away.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use itertools::{Itertools, chain};

use crate::Table;
use crate::error::Place;
use crate::graph::{self, Graph, Id, Step};

pub struct Dataflow {
    /// Each after those that it needs.
    pub units: Vec<Unit>,
    /// Those of the configuration.
    pub(super) tables: Vec<Table>,
}

/// A module, or one instance of it.
pub struct Unit {
    pub name: String,
    pub at: Place,
    pub tags: Vec<String>,
    pub stage: String,
    pub reads: IndexMap<String, Place>,
    pub writes: IndexMap<String, Place>,
    pub guesses: Vec<(Place, String)>,
    /// By position in [`Dataflow::units`]; each with whether it is for order only, and where it is declared.
    pub parents: IndexMap<usize, (bool, Place)>,
}

impl Dataflow {
    /// With a selection, the configuration's other tables are left out.
    pub fn new(graph: &Graph, chosen: Option<&BTreeSet<Id>>, mut tables: Vec<Table>) -> crate::error::Result<Self> {
        let wanted = |step: &Id| graph.steps[*step].is_unit() && chosen.is_none_or(|chosen| chosen.contains(step));
        let order = graph.begun()?.filter(wanted).collect_vec();
        let positions: HashMap<_, _> = order.iter().copied().zip(0..).collect();
        // A late `for-each` has no instances yet, so its placeholder gives its tables.
        let placeholders = graph.steps.iter().positions(|step| step.placeholder);
        let placeholders = placeholders
            .filter_map(|placeholder| Some((graph.outward(placeholder).find(wanted)?, placeholder)))
            .into_group_map();
        let unit = |&id: &Id| {
            let steps = chain!(graph.outward(id), placeholders.get(&id).into_iter().flatten().copied());
            let parents =
                parents(graph, id).into_iter().filter_map(|(parent, how)| Some((*positions.get(&parent)?, how)));
            Unit::new(graph, &steps.map(|step| &graph.steps[step]).collect_vec(), parents.collect())
        };
        let mut units = order.iter().map(unit).collect_vec();
        assign_stages(&mut units);
        let used: HashSet<_> = units.iter().flat_map(|unit| chain!(unit.reads.keys(), unit.writes.keys())).collect();
        for table in &mut tables {
            table.name = crate::lineage::fold(&table.name);
        }
        tables.retain(|table| chosen.is_none() || used.contains(&table.name));
        Ok(Self { units, tables })
    }
}

impl Unit {
    /// `steps` has its own step first.
    fn new(graph: &Graph, steps: &[&Step], parents: IndexMap<usize, (bool, Place)>) -> Self {
        let reads = steps
            .iter()
            .flat_map(|step| &step.reads)
            .filter(|reference| !reference.order_only && graph.names_resource(reference));
        let named = |reference: &graph::Reference| (reference.name.clone(), reference.at.clone());
        Self {
            name: steps[0].name.clone(),
            at: steps[0].module.script.as_ref().map_or(&steps[0].module.at, |script| &script.at).clone(),
            tags: steps.iter().flat_map(|step| &step.tags).unique().cloned().collect(),
            stage: String::new(),
            reads: reads.map(named).collect(),
            writes: steps.iter().flat_map(|step| &step.writes).map(named).collect(),
            guesses: steps.iter().flat_map(|step| &step.guesses).cloned().collect(),
            parents,
        }
    }
}

/// The units that this one follows directly, through any groups and junctions.
fn parents(graph: &Graph, unit: Id) -> IndexMap<Id, (bool, Place)> {
    let edges = graph.outward(unit).flat_map(|outer| &graph.steps[outer].parents).sorted_by_key(|edge| edge.order_only);
    let mut found = IndexMap::new();
    for edge in edges {
        let mut next = vec![edge.step];
        while let Some(id) = next.pop() {
            match &graph.steps[id] {
                step if step.is_unit() => {
                    found.entry(id).or_insert_with(|| (edge.order_only, edge.at.clone()));
                }
                step if step.kind == graph::Kind::Junction => {
                    next.extend(step.parents.iter().rev().map(|edge| edge.step))
                }
                step => next.extend(step.members.iter().rev()),
            }
        }
    }
    found
}

/// A unit's stage is its first tag that not all units have. In a plan with no such tag, it is its depth.
fn assign_stages(units: &mut [Unit]) {
    let (counts, all) = (units.iter().flat_map(|unit| unit.tags.clone()).counts(), units.len());
    let mut depths = Vec::with_capacity(all);
    let tagged = counts.values().any(|count| *count < all);
    for unit in units {
        let depth = unit.parents.keys().filter_map(|&parent| depths.get(parent)).max().map_or(1, |deepest| deepest + 1);
        depths.push(depth);
        let untagged = || if tagged { "untagged".into() } else { format!("level {depth}") };
        unit.stage = unit.tags.iter().find(|tag| counts[*tag] < all).cloned().unwrap_or_else(untagged);
    }
}
