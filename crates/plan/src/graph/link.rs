//! Draws the edges that the names of modules and resources imply.

use std::collections::{HashMap, HashSet};

use itertools::{Itertools, chain};

use super::sources::PossibleMatch;
use super::{Edge, Graph, Id, Kind, Reference, Step};
use crate::error::{Error, Mistakes, Result, hint};
use crate::vars::Binding;

/// With more writers than this, the readers of a resource share a junction.
const FEW_WRITERS: usize = 8;

impl Graph {
    pub(super) fn link(&mut self, from: Id, fan: Option<Id>) -> Result<()> {
        let (steps, mut mistakes) = (from..self.steps.len(), Mistakes::default());
        for step in steps.clone() {
            self.register(step, fan);
        }
        for step in steps {
            for reference in self.steps[step].reads.clone() {
                let module = !reference.scanned && self.link_module(step, &reference, fan);
                let resource = self.link_resource(step, &reference, fan)?;
                if !(module || resource || reference.external || self.partial) {
                    mistakes.keep::<()>(Err(self.unknown(step, &reference)))?;
                }
            }
        }
        // Two names may be one table. Waiting costs only time, so the reader waits, unless the writer depends on the
        // reader: then they must be two tables.
        for PossibleMatch { reader, read, written } in self.possible_matches(from) {
            let later = self.steps_after(reader);
            let scopes = self.writers.found.get(&written).into_iter().flat_map(HashMap::values);
            if !scopes.flat_map(|scope| &scope.all).any(|writer| later.contains(writer)) {
                self.link_resource(reader, &Reference { name: written, ..read }, fan)?;
            }
        }
        mistakes.finish()
    }

    fn register(&mut self, writer: Id, fan: Option<Id>) {
        let step = &self.steps[writer];
        // Outside a late `for-each`, its placeholder is already registered in place of the instances.
        let inside = |&scope: &usize| fan.is_none_or(|fan| scope > self.steps[fan].scope);
        let scopes = self.scopes_outward(step.scope).take_while(inside).collect_vec();
        let around = self.outward(writer).collect_vec();
        for name in step.writes.iter().map(|reference| &reference.name).unique() {
            self.writers.within.extend(around.iter().map(|&outer| (name.clone(), outer)));
            for &scope in &scopes {
                let found = self.writers.found.entry(name.clone()).or_default().entry(scope).or_default();
                found.all.push(writer);
                if scope == step.scope {
                    found.own.push(writer);
                }
            }
        }
    }

    /// Looks in the step's own plan, and then in those that call it.
    fn link_module(&mut self, step: Id, reference: &Reference, fan: Option<Id>) -> bool {
        let named = |scope: usize| self.find(&format!("{}{}", self.scopes[scope].prefix, reference.name));
        let Some(parent) = self.scopes_outward(self.steps[step].scope).find_map(named) else { return false };
        let (own, other) = (&self.steps[step], &self.steps[parent]);
        if parent == step
            && own.module.produces.iter().all(|text| text.source != reference.name)
            && !self.writes(step, &reference.name)
        {
            self.draw(step, step, reference);
        } else if own.kind == Kind::FanOut && other.kind == Kind::FanOut && parent != step {
            for (instance, parent) in self.pairs(step, parent) {
                self.join(parent, instance, reference, fan);
            }
        } else {
            self.join(parent, step, reference, fan);
        }
        true
    }

    /// Where two modules loop over one grid by one name, each instance needs only those with the same row.
    fn pairs(&self, fan: Id, parent: Id) -> Vec<(Id, Id)> {
        let loops = |fan: Id| self.steps[fan].module.for_each.iter();
        let grids = |binding: &Binding| -> HashSet<String> {
            binding
                .shape
                .templates()
                .iter()
                .flat_map(|text| &text.names)
                .filter(|name| *name != "glob")
                .cloned()
                .collect()
        };
        let alike = |own: &Binding, other: &Binding| {
            own.name == other.name && (own.definition == other.definition || !grids(own).is_disjoint(&grids(other)))
        };
        let common =
            loops(fan).filter(|own| loops(parent).any(|other| alike(own, other))).map(|own| &own.name).collect_vec();
        if common.is_empty() {
            return vec![(fan, parent)];
        }
        let key = |instance: Id| {
            common.iter().map(|name| self.steps[instance].row.get(*name).map(ToString::to_string)).collect_vec()
        };
        let by_row = self.steps[parent].members.iter().map(|&instance| (key(instance), instance)).into_group_map();
        let whole = vec![parent];
        let pairs =
            |&instance: &Id| by_row.get(&key(instance)).unwrap_or(&whole).iter().map(move |&parent| (instance, parent));
        let members = &self.steps[fan].members;
        if members.is_empty() { vec![(fan, parent)] } else { members.iter().flat_map(pairs).collect() }
    }

    /// A reader waits for the writers in the nearest plan that has any, and for those of the plans that call that one.
    fn link_resource(&mut self, reader: Id, reference: &Reference, fan: Option<Id>) -> Result<bool> {
        let Some(found) = self.writers.found.get(&reference.name) else { return Ok(false) };
        let step = &self.steps[reader];
        let holds = self.writers.within.contains(&(reference.name.clone(), reader));
        // Of two steps that both read and write a resource, neither comes first.
        let pure_only = holds || self.writes(reader, &reference.name);
        let nested = (holds && step.kind != Kind::Work)
            || self.outward(reader).skip(1).any(|outer| self.writes(outer, &reference.name));
        let scopes = self.scopes_outward(step.scope).filter(|scope| found.contains_key(scope)).collect_vec();
        let Some(&nearest) = scopes.first() else { return Ok(false) };
        let (key, plain) =
            ((reference.name.clone(), nearest, pure_only), !nested && !step.placeholder && fan.is_none());
        if let Some(&junction) = self.writers.junctions.get(&key).filter(|_| plain) {
            self.draw(junction, reader, reference);
            return Ok(true);
        }
        let writers = chain!(&found[&nearest].all, scopes[1..].iter().flat_map(|scope| &found[scope].own)).copied();
        let count = writers.clone().count();
        let writers = writers.filter(|&writer| !(pure_only && self.reads(writer, &reference.name))).collect_vec();
        let mut child = (reader, reference.clone());
        if plain && count > FEW_WRITERS {
            let name = format!("[{}writers of {}]", if pure_only { "first " } else { "" }, reference.name);
            let blank = self.blank(&self.steps[reader].module, nearest, self.scopes[nearest].call, &name);
            let junction = self.push(Step { kind: Kind::Junction, declared_priority: None, ..blank })?;
            self.writers.junctions.insert(key, junction);
            self.draw(junction, reader, reference);
            child = (junction, Reference { order_only: false, ..reference.clone() });
        }
        for writer in writers {
            self.join(writer, child.0, &child.1, fan);
        }
        Ok(true)
    }

    /// The step, and its `for-each` if it is an instance.
    fn with_fan(&self, step: Id) -> impl Iterator<Item = &Step> {
        self.outward(step).take(if self.steps[step].row.is_empty() { 1 } else { 2 }).map(|step| &self.steps[step])
    }

    pub fn names_resource(&self, reference: &Reference) -> bool {
        reference.external || self.writers.found.contains_key(&reference.name)
    }

    pub fn written(&self, step: Id) -> impl Iterator<Item = &String> {
        self.with_fan(step).flat_map(|step| &step.writes).map(|reference| &reference.name)
    }

    fn writes(&self, step: Id, name: &str) -> bool {
        self.written(step).any(|written| written == name)
    }

    fn reads(&self, step: Id, name: &str) -> bool {
        self.with_fan(step).flat_map(|step| &step.reads).any(|reference| reference.name == name)
    }

    /// An edge that would leave a late `for-each` is drawn from the `for-each` itself, before it has instances.
    fn join(&mut self, parent: Id, child: Id, reference: &Reference, fan: Option<Id>) {
        if self.is_within(parent, child)
            || self.is_within(child, parent)
            || fan.is_some_and(|fan| !self.is_within(parent, fan))
        {
            return;
        }
        let lifted = |step: Id, other: Id| {
            let apart = self.outward(step).take_while(|&outer| !self.is_within(other, outer));
            apart.filter(|&outer| self.steps[outer].kind == Kind::LateFanOut).last().unwrap_or(step)
        };
        let (parent, child) = (lifted(parent, child), lifted(child, parent));
        if self.steps[parent].placeholder == self.steps[child].placeholder {
            self.draw(parent, child, reference);
        }
    }

    fn draw(&mut self, parent: Id, child: Id, reference: &Reference) {
        self.add_edge(child, Edge { step: parent, order_only: reference.order_only, at: reference.at.clone() });
    }

    pub(super) fn add_edge(&mut self, child: Id, parent: Edge) {
        self.steps[parent.step].children.push(Edge { step: child, ..parent.clone() });
        self.steps[child].parents.push(parent);
    }

    fn unknown(&self, step: Id, reference: &Reference) -> Error {
        let plans = self.scopes_outward(self.steps[step].scope).map(|scope| &self.scopes[scope].plan);
        let modules = plans.flat_map(|plan| &plan.modules).map(|module| &module.name);
        let hint = hint(&reference.name, modules.chain(self.writers.found.keys()).map(String::as_str));
        let Reference { name, at, .. } = reference;
        at.invalid(format_args!("no module is named `{name}`, and none produces it (if it comes from outside, write `external:{name}`){hint}"))
    }
}
