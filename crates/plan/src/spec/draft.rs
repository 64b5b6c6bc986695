//! A plan whose files are not all read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::chain;

use super::{Body, DEFAULT_POOL, Module, Plan, Script};
use crate::error::{Mistakes, Place, Result, nearest};
use crate::vars::Binding;
use crate::yaml::Node;

#[derive(Default)]
pub struct Draft {
    pub plan: Plan,
    pub vars: IndexMap<String, Binding>,
    pub modules: IndexMap<String, Arc<Module>>,
    /// The two halves of a module that is both scanned and declared, by name. The scanned one has its defaults.
    pub declared: HashMap<String, Node>,
    pub scanned: HashMap<String, (Node, Arc<Script>)>,
    pub included: HashSet<PathBuf>,
    /// The files that rules have taken; those that they ignore or use otherwise; and all that lie in their folders.
    pub understood: HashSet<PathBuf>,
    pub ignored: HashSet<PathBuf>,
    pub unclaimed: IndexMap<PathBuf, Place>,
    /// The rules that find no file.
    pub idle_rules: Vec<Place>,
    pub mistakes: Mistakes,
}

impl Draft {
    pub fn finish(mut self) -> Result<Plan> {
        self.plan.warnings = self.warnings().collect();
        let Self { mut plan, vars, modules, mistakes, .. } = self;
        mistakes.finish()?;
        (plan.vars, plan.modules) = (vars.into_values().collect(), modules.into_values().collect());
        let templates = plan.vars.iter().flat_map(|binding| binding.shape.templates());
        let templates = templates.chain(plan.modules.iter().flat_map(|module| module.templates()));
        let scripts = plan.modules.iter().flat_map(|module| &module.script).flat_map(|script| &script.names);
        plan.mentions = chain!(templates.flat_map(|text| &text.names), scripts).cloned().collect::<BTreeSet<_>>();
        for module in &plan.modules {
            let Body::Plan(child) = &module.body else { continue };
            plan.mentions.extend(child.mentions.iter().chain(child.vars.iter().map(|var| &var.name)).cloned());
            plan.warnings.extend(child.warnings.iter().cloned());
            for (pool, slots) in child.pools.iter().filter(|(pool, _)| *pool != DEFAULT_POOL) {
                plan.pools.entry(pool.clone()).or_insert(*slots);
            }
        }
        Ok(plan)
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        let unclaimed = self.unclaimed.iter().filter(|(path, _)| {
            ![&self.understood, &self.ignored, &self.included].iter().any(|known| known.contains(*path))
        });
        let unclaimed = unclaimed
            .map(|(_, at)| format!("{at}: no rule of `scan` takes this file; add a rule for it, or `ignore` it"));
        // Settings for a scanned file, under a name with a typo in it, would be a module that does nothing.
        let idle = self.modules.values().filter(|module| module.script.is_none() && matches!(module.body, Body::None));
        let rules = self.idle_rules.iter().map(|at| format!("{at}: this rule of `scan` finds no file"));
        rules.chain(unclaimed).chain(idle.filter_map(|module| {
            let near = nearest(&module.name, self.scanned.keys().map(String::as_str))?;
            Some(format!("{}: `{}` has no body, and no file; did you mean `{near}`?", module.at, module.name))
        }))
    }
}
