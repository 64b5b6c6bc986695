//! Tries every template before anything runs.

use std::collections::{BTreeSet, HashSet};
use std::num::NonZeroUsize;

use itertools::{Itertools, chain};

use super::{Graph, Id, Kind, Vertex};
use crate::calendar::Moment;
use crate::error::{Mistakes, Result, nearest};
use crate::spec::{Body, Command, Module, RENDERED};
use crate::template::{Template, Value, Vars};
use crate::vars::{BUILT_IN, LOADED};

/// Renders the templates of one step with the variables that are known before the run.
struct TemplateCheck<'a> {
    graph: &'a Graph,
    step: Id,
    vars: Vars,
    /// Whether an earlier command could output more variables, so that a missing one is no certain mistake.
    follows_output: bool,
    /// Whether it is a load or comes after one, and so may use `loaded`.
    follows_load: bool,
    mistakes: &'a mut Mistakes,
    warnings: &'a mut Vec<String>,
}

impl Graph {
    pub(super) fn lint(&mut self, order: &[Vertex], late: bool, loader: &clap::Command) -> Result<()> {
        let (mut follows_output, mut mistakes, mut warnings) = (HashSet::new(), Mistakes::default(), Vec::new());
        let mut follows_load = HashSet::new();
        for &vertex in order {
            let step = &self.steps[vertex.step()];
            let outputs = matches!((vertex, &step.module.body), (Vertex::End(_), Body::Run(_)));
            if late
                || step.placeholder
                || outputs
                || self.neighbours(vertex, false, true).any(|earlier| follows_output.contains(&earlier))
            {
                follows_output.insert(vertex);
            }
            if step.module.load().is_some()
                || self.neighbours(vertex, false, true).any(|earlier| follows_load.contains(&earlier))
            {
                follows_load.insert(vertex);
            }
            if matches!(vertex, Vertex::Begin(_)) && !matches!(step.kind, Kind::Shard | Kind::Junction) {
                let (vars, follows_output) = (step.known.clone(), follows_output.contains(&vertex));
                TemplateCheck {
                    graph: self,
                    step: vertex.step(),
                    vars,
                    follows_output,
                    follows_load: follows_load.contains(&vertex),
                    mistakes: &mut mistakes,
                    warnings: &mut warnings,
                }
                .all(loader)?;
            }
        }
        self.warnings.extend(warnings.into_iter().unique());
        mistakes.finish()
    }
}

impl TemplateCheck<'_> {
    fn all(&mut self, loader: &clap::Command) -> Result<()> {
        let step = &self.graph.steps[self.step];
        let module = &*step.module;
        // What a false condition skips may well be absent.
        if let Some(text) = &module.condition
            && (step.decides() || !step.kind.is_fan_out())
            && self.text(text, Template::holds)? == Some(false)
        {
            return Ok(());
        }
        let bindings = if step.kind.is_fan_out() {
            module.vars_for_all_rows().collect_vec()
        } else {
            module.vars_of_one_row().collect()
        };
        let unset = bindings.into_iter().filter(|binding| self.vars[&binding.name].is_undefined());
        for text in unset.collect_vec().into_iter().flat_map(|binding| binding.shape.templates()) {
            self.text(text, Template::value)?;
        }
        if step.kind.is_fan_out() {
            if let Some(text) = &module.parallel {
                self.text(text, |text, vars| text.parse::<NonZeroUsize>(vars, Module::PARALLEL))?;
            }
            if step.kind == Kind::LateFanOut {
                for binding in &module.for_each {
                    for text in binding.shape.templates() {
                        self.text(text, Template::value)?;
                    }
                    self.vars.insert(binding.name.clone(), Value::UNDEFINED);
                }
            }
            return Ok(());
        }
        self.body(module, loader)
    }

    fn body(&mut self, module: &Module, loader: &clap::Command) -> Result<()> {
        self.vars.extend([("attempt".into(), 1.into()), ("log".into(), "log".into()), ("reason".into(), "".into())]);
        if let Some(script) = module.rendered() {
            self.vars.insert(RENDERED.into(), RENDERED.into());
            let open = self.follows_output
                || script.names.iter().any(|name| self.vars.get(name).is_some_and(Value::is_undefined));
            self.mistakes.keep(if open { script.template().map(drop) } else { script.render(&self.vars).map(drop) })?;
        }
        if let Some(wait) = &module.wait {
            if let Some(text) = &wait.at {
                self.text(text, |text, vars| text.parse::<Moment>(vars, Moment::EXPECTED))?;
            }
            for text in &wait.files {
                self.text(text, Template::words)?;
            }
        }
        // An `until` and the hooks also see what the module's own command has put out.
        let follows_output = self.follows_output;
        for command in module.commands() {
            let later = chain!(module.until.iter().flat_map(|until| &until.probe), module.policy.hooks());
            self.follows_output = follows_output
                || (matches!(module.body, Body::Run(_) | Body::Plan(_))
                    && later.into_iter().any(|other| std::ptr::eq(other, command)));
            let read = if matches!(command, Command::Shell(_)) { Template::shell } else { Template::words };
            for text in command.templates() {
                self.text(text, read)?;
            }
        }
        self.follows_output = follows_output;
        let Some(load) = module.load() else { return Ok(()) };
        let mut known = true;
        for text in load.templates() {
            known &= self.text(text, Template::words)?.is_some();
        }
        if known {
            let time = load.as_of.as_ref().map(|text| text.render(&self.vars)).transpose()?;
            let time = time.as_deref().or(load.as_of_file.as_ref().map(|_| "2000-01-01T00:00:00Z"));
            let tried = load.arguments(&self.vars, time, None, loader);
            let open = load.templates().any(|text| self.may_change(&text.names));
            self.mistakes.keep(if open { Ok(Vec::new()) } else { tried })?;
        }
        Ok(())
    }

    /// The value, if it can be had now.
    fn text<T>(&mut self, text: &Template, read: impl FnOnce(&Template, &Vars) -> Result<T>) -> Result<Option<T>> {
        if text.awaits(&self.vars) {
            // Names that are not there are still worth a look.
            let lacking = text.lacks(&self.vars).next().is_some()
                && !text.source.contains("default")
                && !text.source.contains("defined");
            if !lacking {
                return Ok(None);
            }
        }
        match read(text, &self.vars) {
            Err(_) if self.may_change(&text.names) => {
                for name in text.lacks(&self.vars).filter(|name| *name != LOADED) {
                    let near = nearest(name, self.vars.keys().map(String::as_str));
                    self.warnings.extend(near.map(|near| {
                        format!(
                            "{}: no variable `{name}` is declared, so a module must output it; did you mean `{near}`?",
                            text.at
                        )
                    }));
                }
                Ok(None)
            }
            result => self.mistakes.keep(result),
        }
    }

    fn may_change(&self, names: &BTreeSet<String>) -> bool {
        let step = &self.graph.steps[self.step];
        let constant =
            |name: &String| step.module.vars.iter().any(|own| own.name == *name && own.shape.templates().is_empty());
        let fixed = |name: &String| BUILT_IN.contains(&name.as_str()) || step.row.contains_key(name) || constant(name);
        let comes_later = |name: &String| {
            self.follows_output || (self.follows_load && name == LOADED) || self.graph.shares(self.step, name)
        };
        names.iter().any(|name| !fixed(name) && comes_later(name))
    }
}
