//! Puts steps in an order that they could run in, or finds a cycle.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};

use indexmap::IndexSet;
use itertools::{Itertools, chain};

use super::{Edge, Graph, Id, Kind};
use crate::error::{Error, Result};

/// A step is two vertices, its beginning and its end, so that its members fit between them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Vertex {
    Begin(Id),
    End(Id),
}

use Vertex::{Begin, End};

impl Vertex {
    pub fn step(self) -> Id {
        let (Begin(step) | End(step)) = self;
        step
    }

    pub fn index(self) -> usize {
        2 * self.step() + usize::from(matches!(self, End(_)))
    }
}

impl Graph {
    /// The vertices that directly follow this one, or with `forward` off, those that it follows.
    pub fn neighbours(
        &self,
        vertex: Vertex,
        forward: bool,
        order_only: bool,
    ) -> impl Iterator<Item = Vertex> + use<'_> {
        let step = &self.steps[vertex.step()];
        let [near, far]: [fn(Id) -> Vertex; 2] = if forward { [Begin, End] } else { [End, Begin] };
        let entering = vertex == near(vertex.step());
        let edges: &[Edge] = if entering {
            &[]
        } else if forward {
            &step.children
        } else {
            &step.parents
        };
        let members = if entering { &step.members[..] } else { &[] };
        let last = if entering {
            Some(vertex.step())
        } else {
            step.group.filter(|&group| self.steps[group].placeholder == step.placeholder)
        };
        let edges = edges.iter().filter(move |edge| order_only || !edge.order_only).map(|edge| edge.step);
        chain!(edges, members.iter().copied()).map(near).chain(last.map(far))
    }

    /// The units that are at most `depth` units away along data edges.
    pub fn reach(&self, from: &BTreeSet<Id>, forward: bool, depth: usize) -> BTreeSet<Id> {
        let leaving = if forward { Vertex::End } else { Vertex::Begin };
        let mut queue: VecDeque<_> = from.iter().filter(|_| depth > 0).map(|&unit| (leaving(unit), 0)).collect();
        let (mut seen, mut found) = (vec![false; 2 * self.steps.len()], BTreeSet::new());
        while let Some((vertex, distance)) = queue.pop_front() {
            if std::mem::replace(&mut seen[vertex.index()], true) {
                continue;
            }
            for next in self.neighbours(vertex, forward, false) {
                if !self.steps[next.step()].is_unit() || next == leaving(next.step()) {
                    queue.push_front((next, distance));
                } else if found.insert(next.step()) && distance + 1 < depth {
                    queue.push_back((leaving(next.step()), distance + 1));
                }
            }
        }
        found
    }

    /// The steps that cannot end before this one has begun, itself included.
    pub(super) fn steps_after(&self, step: Id) -> HashSet<Id> {
        let (mut seen, mut open) = (HashSet::new(), vec![Begin(step)]);
        while let Some(vertex) = open.pop() {
            if seen.insert(vertex) {
                open.extend(self.neighbours(vertex, true, true));
            }
        }
        seen.into_iter().map(Vertex::step).collect()
    }

    /// The vertices of the steps from `from` on, each after all that it follows. Priority and then name decide the rest.
    pub fn sorted(&self, from: Id) -> Result<Vec<Vertex>> {
        let vertices = || (from..self.steps.len()).flat_map(|step| [Begin(step), End(step)]);
        let near = |vertex, forward| self.neighbours(vertex, forward, true).filter(move |other| other.step() >= from);
        let mut unmet = vertices().map(|vertex| near(vertex, false).count()).collect_vec();
        let entry = |vertex: Vertex| {
            let step = &self.steps[vertex.step()];
            let starts_work = matches!((vertex, step.kind), (Begin(_), Kind::Work | Kind::Shard | Kind::LateFanOut));
            (!starts_work, step.priority, Reverse(&step.sort_key), vertex)
        };
        let mut ready: BinaryHeap<_> =
            vertices().filter(|vertex| unmet[vertex.index() - 2 * from] == 0).map(entry).collect();
        let mut order = Vec::with_capacity(unmet.len());
        while let Some((.., vertex)) = ready.pop() {
            order.push(vertex);
            for next in near(vertex, true) {
                let unmet = &mut unmet[next.index() - 2 * from];
                *unmet -= 1;
                if *unmet == 0 {
                    ready.push(entry(next));
                }
            }
        }
        let stuck = |vertex: &Vertex| unmet[vertex.index() - 2 * from] > 0;
        // A vertex that is left follows another that is left, so walking back from one must come round to a cycle.
        let mut path = IndexSet::new();
        for vertex in std::iter::successors(vertices().find(stuck), |&vertex| near(vertex, false).find(stuck)) {
            let (first, is_new) = path.insert_full(vertex);
            if !is_new {
                return Err(self.cycle(path.into_iter().skip(first).rev().collect()));
            }
        }
        Ok(order)
    }

    /// All steps, in an order that they could begin in.
    pub fn begun(&self) -> Result<impl Iterator<Item = Id> + use<>> {
        Ok(self.sorted(0)?.into_iter().filter(|vertex| matches!(vertex, Begin(_))).map(Vertex::step))
    }

    fn cycle(&self, mut circle: Vec<Vertex>) -> Error {
        let first = circle
            .iter()
            .position_min_by_key(|vertex| (self.steps[vertex.step()].kind == Kind::Junction, vertex.index()));
        circle.rotate_left(first.unwrap_or(0));
        let steps = circle.iter().map(|vertex| &self.steps[vertex.step()]).filter(|step| step.kind != Kind::Junction);
        let mut names = steps.map(|step| step.name.as_str()).dedup().collect_vec();
        if names.len() == 1 || names.first() != names.last() {
            names.push(names[0]);
        }
        let edges = circle.iter().circular_tuple_windows().filter_map(|(parent, child)| {
            self.steps[child.step()]
                .parents
                .iter()
                .find(|edge| End(edge.step) == *parent && *child == Begin(child.step()))
        });
        let places = edges.map(|edge| edge.at.to_string()).unique().take(20).join(", ");
        let at = &self.steps[circle[0].step()].module.at;
        at.invalid(format_args!(
            "each of these must end before the next, which is a cycle: {} (see {places})",
            names.join(" -> ")
        ))
    }

    /// A step with no priority of its own takes the highest of those that wait for it.
    pub(super) fn assign_priorities(&mut self, order: &[Vertex]) {
        let mut found = HashMap::<Vertex, Option<i64>>::with_capacity(order.len());
        for &vertex in order.iter().rev() {
            let step = &self.steps[vertex.step()];
            // Beyond the order lies only the late `for-each` around it, which has its priority.
            let of = |next: Vertex| found.get(&next).copied().unwrap_or(Some(self.steps[next.step()].priority));
            let highest = self.neighbours(vertex, true, true).filter_map(of).max();
            let priority = match vertex {
                End(_) => step.declared_priority.or(highest),
                Begin(_) => highest.or((step.kind != Kind::Junction).then_some(0)),
            };
            found.insert(vertex, priority);
            self.steps[vertex.step()].priority = priority.unwrap_or(0);
        }
    }
}
