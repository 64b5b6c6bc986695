//! Sorts the lineage into islands and columns. The browser does the measuring.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use crate::journal::{RunRecord, State};
use crate::picture::{Dataflow, Kind};

#[derive(Serialize)]
pub struct Layout {
    /// Each is a row of columns.
    islands: Vec<Vec<Vec<Node>>>,
    /// From, to, and whether it is for order only.
    edges: Vec<(usize, usize, bool)>,
    guesses: Vec<(String, String)>,
    modules: usize,
    tables: usize,
}

#[derive(Serialize)]
struct Node {
    id: usize,
    name: String,
    kind: Kind,
    guessed: bool,
    state: Option<State>,
    source: Option<String>,
}

pub fn lay_out(flow: &Dataflow, record: Option<&RunRecord>) -> Layout {
    let picture = flow.lineage();
    let forward = || picture.edges.keys().copied().filter(|(from, to)| from < to);
    let (before, after) = (forward().map(|(from, to)| (to, from)).into_group_map(), forward().into_group_map());
    let depths = depths(picture.nodes.len(), &before, &after);
    let sources: HashMap<_, _> = flow.units.iter().map(|unit| (&unit.name, &unit.at)).collect();
    let node = |id: usize| {
        let (kind, name) = picture.nodes.keys()[id].clone();
        let module = Some(&name).filter(|_| kind == Kind::Module);
        let state = record.zip(module).and_then(|(record, name)| record.state_of(name));
        let source = module.and_then(|name| sources.get(name)).map(ToString::to_string);
        Node { id, kind, guessed: picture.nodes[id], state, source, name }
    };
    let (mut islands, exclusively): (Vec<_>, Vec<_>) =
        picture.islands().into_iter().partition(|island| island.len() > 1);
    islands.sort_by_key(|island| std::cmp::Reverse(island.len()));
    let columns = |island: Vec<usize>| {
        let columns = island.into_iter().into_group_map_by(|&id| depths[id]).into_iter().sorted();
        untangled(columns.map(|(_, column)| column).collect(), &before, &after)
    };
    let exclusively = exclusively.concat();
    let exclusively = (!exclusively.is_empty())
        .then(|| exclusively.chunks(exclusively.len().div_ceil(6)).map(<[_]>::to_vec).collect_vec());
    let islands = islands.into_iter().map(columns).chain(exclusively);
    let guesses = flow.units.iter().flat_map(|unit| &unit.guesses).map(|(at, cause)| (at.to_string(), cause.clone()));
    Layout {
        islands: islands
            .map(|it| it.into_iter().map(|column| column.into_iter().map(node).collect()).collect())
            .collect(),
        edges: picture.edges.iter().map(|(&(from, to), edge)| (from, to, edge.order_only)).collect(),
        guesses: guesses.unique().collect(),
        modules: flow.units.len(),
        tables: picture.nodes.keys().filter(|(kind, _)| *kind == Kind::Table).count(),
    }
}

type Neighbours = HashMap<usize, Vec<usize>>;

/// A node stands right after the last that it needs; one that needs nothing, right before the first that needs it.
fn depths(count: usize, before: &Neighbours, after: &Neighbours) -> Vec<usize> {
    let mut depths = vec![0; count];
    for id in 0..count {
        depths[id] = before.get(&id).into_iter().flatten().map(|&other| depths[other] + 1).max().unwrap_or(0);
    }
    for (&id, others) in after.iter().filter(|(id, _)| !before.contains_key(id)) {
        depths[id] = others.iter().map(|&other| depths[other] - 1).min().unwrap_or(0);
    }
    depths
}

/// Moves each node towards the mean height of its neighbours, back and forth.
fn untangled(mut columns: Vec<Vec<usize>>, before: &Neighbours, after: &Neighbours) -> Vec<Vec<usize>> {
    let heights_of = |column: &[usize]| {
        column.iter().zip(0..).map(|(&id, row)| (id, (f64::from(row) + 0.5) / column.len() as f64)).collect_vec()
    };
    let mut heights: HashMap<_, _> = columns.iter().flat_map(|column| heights_of(column)).collect();
    for neighbours in [before, after, before, after, before] {
        let mut order = columns.iter_mut().collect_vec();
        if std::ptr::eq(neighbours, after) {
            order.reverse();
        }
        for column in order {
            let mean = |id: &usize| {
                neighbours
                    .get(id)
                    .map_or(heights[id], |near| near.iter().map(|id| heights[id]).sum::<f64>() / near.len() as f64)
            };
            column.sort_by_cached_key(|id| (mean(id) * 1e9) as u64);
            heights.extend(heights_of(column));
        }
    }
    columns
}
