//! Follows `include` and `plan` from file to file.

use std::collections::HashMap;
use std::io;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::draft::Draft;
use super::fields::{Command, Fields, parsed};
use super::keys::module_keys;
use super::layers::{layered, merged};
use super::scan::{Match, Rule};
use super::{Entry, Module, Plan, Script};
use crate::error::{Error, Origin, Place, Result};
use crate::template::{ValueTemplate, matches};
use crate::vars::{Binding, check_name};
use crate::yaml::{Data, Node, Pairs};

const KEYS: [&str; 9] = ["include", "vars", "shared", "defaults", "pools", "scan", "modules", "entries", "keep-runs"];
const DEEPEST: usize = 16;

pub struct PlanReader<'a> {
    loader: &'a clap::Command,
    /// Gives a file's text, of today or of another revision.
    text_of: &'a dyn Fn(&Path) -> io::Result<String>,
    /// The files that are being read, outermost first, each with its name in messages.
    open: Vec<(PathBuf, String)>,
    children: HashMap<PathBuf, Arc<Plan>>,
}

impl<'a> PlanReader<'a> {
    pub fn new(loader: &'a clap::Command, text_of: &'a dyn Fn(&Path) -> io::Result<String>) -> Self {
        Self { loader, text_of, open: Vec::new(), children: HashMap::new() }
    }

    pub fn read(mut self, file: &Path) -> Result<Arc<Plan>> {
        let name = file.display().to_string();
        let path = locate(file).map_err(|error| {
            Error::Invalid(format!("cannot read the plan {name}: {error}; name another with --file"))
        })?;
        self.plan(path, name)
    }

    fn plan(&mut self, path: PathBuf, name: String) -> Result<Arc<Plan>> {
        let mut draft = Draft::default();
        self.file(path, name, &Pairs::new(), &mut draft)?;
        draft.finish().map(Arc::new)
    }

    fn child(&mut self, node: &Node) -> Result<Arc<Plan>> {
        let (path, name) = self.follow(Path::new(node.text()?), &node.at)?;
        if !self.children.contains_key(&path) {
            let child = self.plan(path.clone(), name)?;
            self.children.insert(path.clone(), child);
        }
        Ok(self.children[&path].clone())
    }

    /// The file that is named at `at`, and what messages call it.
    fn follow(&self, file: &Path, at: &Place) -> Result<(PathBuf, String)> {
        let name = Path::new(&at.origin.name).with_file_name("").join(file).display().to_string();
        let path = locate(&at.folder().join(file));
        let path = path.map_err(|error| at.invalid(format_args!("cannot read {name}: {error}")))?;
        if let Some(first) = self.open.iter().position(|(open, _)| *open == path) {
            let circle = self.open[first..].iter().map(|(_, name)| name).chain([&name]).join(" -> ");
            return Err(at.invalid(format_args!("these files name each other in a cycle: {circle}")));
        }
        if self.open.len() >= DEEPEST {
            return Err(at.invalid(format_args!("plans and includes nest deeper than the limit of {DEEPEST}")));
        }
        Ok((path, name))
    }

    fn file(&mut self, path: PathBuf, name: String, defaults: &Pairs, draft: &mut Draft) -> Result<()> {
        let text = (self.text_of)(&path).map_err(|error| Error::Invalid(format!("cannot read {name}: {error}")))?;
        let origin = Arc::new(Origin { name: name.clone(), folder: path.parent().unwrap_or(&path).into() });
        let root = Node::parse(&text, &origin)?;
        self.open.push((path, name));
        let read = match &root.data {
            Data::List(modules) => self.modules(modules, defaults, draft),
            Data::Map(_) => self.sections(&root, defaults, draft),
            _ => Err(root.expected("a list of modules, or a map with `modules`")),
        };
        self.open.pop();
        read
    }

    fn sections(&mut self, root: &Node, inherited: &Pairs, draft: &mut Draft) -> Result<()> {
        let fields = Fields::new(root, "a plan", &KEYS)?;
        let own = fields.get("defaults", |node| {
            let known = module_keys().into_iter().filter(|key| *key != "module").collect_vec();
            Fields::new(node, "`defaults`", &known).and_then(|_| layered(inherited, node))
        })?;
        let defaults = own.as_ref().map_or(Ok(inherited), Node::pairs)?;
        for node in fields.node("include").map_or(&[][..], Node::items) {
            let included = self.include(node, defaults, draft);
            draft.mistakes.keep(included)?;
        }
        // What follows replaces what the included files have said.
        let alert = defaults.get("on-failure").map(|(_, node)| node).filter(|node| !node.is_null());
        draft.plan.alert = alert.map(Command::read).transpose()?;
        let vars = fields.get("vars", |node| Binding::read_all(node, ValueTemplate::read))?;
        draft.vars.extend(vars.into_iter().flatten().map(|binding| (binding.name.clone(), binding)));
        draft.plan.shared.extend(fields.list("shared", |node| {
            let name = node.text()?;
            check_name(name).map(|()| name.to_owned()).map_err(|cause| node.at.invalid(cause))
        })?);
        for (name, (_, node)) in fields.get("pools", Node::pairs)?.into_iter().flatten() {
            let slots: NonZeroU16 = parsed(node, "a number of slots, from 1 to 65535")?;
            draft.plan.pools.insert(name.clone(), slots.get().into());
        }
        draft.plan.keep_runs = fields.get("keep-runs", keep_runs)?.or(draft.plan.keep_runs);
        for (name, (at, node)) in fields.get("entries", Node::pairs)?.into_iter().flatten() {
            let Some(entry) = draft.mistakes.keep(Entry::read(at, node))? else { continue };
            if let Some(first) = draft.plan.entries.insert(name.clone(), entry) {
                return Err(at.invalid(format_args!("the entry `{name}` is also declared at {}", first.at)));
            }
        }
        for rule in fields.list("scan", Rule::read)? {
            self.scan(&Arc::new(rule), defaults, draft)?;
        }
        match fields.node("modules") {
            None => Ok(()),
            Some(Node { data: Data::List(modules), .. }) => self.modules(modules, defaults, draft),
            Some(other) => Err(other.expected("a list of modules, each starting with `- module: NAME`")),
        }
    }

    fn include(&mut self, node: &Node, defaults: &Pairs, draft: &mut Draft) -> Result<()> {
        let pattern = node.text()?;
        let found = matches(node.at.folder(), pattern).map_err(|cause| node.at.invalid(cause))?;
        if found.is_empty() {
            return Err(node.at.invalid(format_args!("there is no file `{pattern}` to include")));
        }
        for file in found {
            let own = self.open.last().map(|(path, _)| path);
            if pattern.contains('*') && locate(&node.at.folder().join(&file)).ok().as_ref() == own {
                continue;
            }
            let (path, name) = self.follow(&file, &node.at)?;
            if draft.included.insert(path.clone()) {
                self.file(path, name, defaults, draft)?;
            }
        }
        Ok(())
    }

    fn modules(&mut self, nodes: &[Node], defaults: &Pairs, draft: &mut Draft) -> Result<()> {
        for node in nodes {
            let added = self.declare(node, defaults, draft);
            draft.mistakes.keep(added)?;
        }
        Ok(())
    }

    fn declare(&mut self, node: &Node, defaults: &Pairs, draft: &mut Draft) -> Result<()> {
        let name = node.pairs()?.get("module").and_then(|(_, name)| name.text().ok()).unwrap_or_default();
        if let Some(first) = draft.declared.insert(name.into(), node.clone()).filter(|_| !name.is_empty()) {
            return Err(node.at.invalid(format_args!("the module `{name}` is also declared at {}", first.at)));
        }
        match draft.scanned.get(name).cloned() {
            Some((scanned, script)) => self.add(&merged(&scanned, node)?, Some(script), draft),
            None => self.add(&layered(defaults, node)?, None, draft),
        }
    }

    /// The first rule that fits a file takes it.
    fn scan(&mut self, rule: &Arc<Rule>, defaults: &Pairs, draft: &mut Draft) -> Result<()> {
        let (folder, found) = (rule.at.folder(), rule.find()?);
        if found.is_empty() {
            draft.idle_rules.push(rule.at.clone());
        }
        for found in found {
            if draft.understood.insert(folder.join(&found.file)) {
                let added = self.take(rule, &found, defaults, draft);
                draft.mistakes.keep(added)?;
            }
        }
        for file in rule.neighbours().into_iter().filter(|file| file.extension().is_none_or(|ending| ending != "md")) {
            if rule.ignores_file(&file) {
                draft.ignored.insert(folder.join(file));
            } else {
                draft.unclaimed.insert(folder.join(&file), rule.place(&file));
            }
        }
        Ok(())
    }

    fn take(&mut self, rule: &Arc<Rule>, found: &Match, defaults: &Pairs, draft: &mut Draft) -> Result<()> {
        let ((name, node), script) = (rule.declaration(found)?, Arc::new(Script::read(rule, found, self.text_of)?));
        draft.ignored.extend(script.paths.iter().cloned());
        let node = layered(defaults, &node)?;
        if let Some((first, _)) = draft.scanned.insert(name.clone(), (node.clone(), script.clone())) {
            let remedy = "put more of the path into the rule's `module`";
            return Err(node.at.invalid(format_args!("{} would be the module `{name}` too; {remedy}", first.at)));
        }
        let node = draft.declared.get(&name).map_or(Ok(node.clone()), |declared| merged(&node, declared))?;
        self.add(&node, Some(script), draft)
    }

    fn add(&mut self, node: &Node, script: Option<Arc<Script>>, draft: &mut Draft) -> Result<()> {
        let mut module = Module::read(node, self.loader, |to| self.child(to))?;
        if let Some(script) = script {
            module.adopt(script);
        }
        draft.modules.insert(module.name.clone(), module.into());
        Ok(())
    }
}

fn keep_runs(node: &Node) -> Result<NonZeroUsize> {
    match node.text() {
        Ok("all") => Ok(NonZeroUsize::MAX),
        _ => parsed(node, "a number of runs, 1 or more, or `all`"),
    }
}

/// An absolute path in canonical form. The file itself may be a link: its folder is still the one that it was named in.
pub fn locate(file: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(file)?;
    path.metadata()?;
    Ok(path.parent().unwrap_or(&path).canonicalize()?.join(path.file_name().unwrap_or_default()))
}
