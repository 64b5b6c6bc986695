//! Makes steps of modules.

use std::num::NonZeroUsize;
use std::sync::Arc;

use itertools::{Itertools, chain};

use super::limit::{MOST_STEPS, too_many};
use super::rows::{labels, rows};
use super::{Graph, Id, Kind, Reference, Scope, Step};
use crate::error::{Error, Mistakes, Result, hint};
use crate::lineage::fold;
use crate::spec::{Body, DEFAULT_POOL, Load, Module, Plan, Wait, by_row};
use crate::template::{Template, Value, Vars, is_list};
use crate::vars::{When, bind, complete, restore};

/// All rows are found at once, before any instance waits. So `glob('in/' ~ t)` is refused if the module waits for
/// something for each `t`: the files would not be there yet.
fn refuse_early_glob(module: &Module) -> Result<()> {
    let awaited = || chain!(&module.data, &module.keys, module.wait.iter().flat_map(Wait::templates));
    for (index, binding) in module.for_each.iter().enumerate() {
        let (own, outer) =
            (by_row(&module.for_each[index..], &module.vars), by_row(&module.for_each[..index], &module.vars));
        let globs = binding.shape.templates().iter().any(|text| text.names.contains("glob") && text.uses(&outer));
        if let Some(text) = awaited().find(|text| globs && text.uses(&outer) && !text.uses(&own)) {
            return Err(binding.at.invalid(format_args!(
                "this `glob` would look for files before `{}` is there; \
                 keep the outer loop here, and move the `glob` into a child plan",
                text.source
            )));
        }
    }
    Ok(())
}

impl Graph {
    pub(super) fn add_plan(
        &mut self,
        plan: &Arc<Plan>,
        call: Option<Id>,
        vars: &Vars,
        mistakes: &mut Mistakes,
    ) -> Result<()> {
        let prefix = call.map_or_else(String::new, |call| format!("{}/", self.steps[call].name));
        let scope = self.scopes.len();
        self.scopes.push(Scope { plan: plan.clone(), call, prefix });
        for module in &plan.modules {
            let mut step = self.blank(module, scope, call, &module.name);
            step.known = vars.clone();
            step.known.extend([
                ("module".into(), module.name.as_str().into()),
                ("instance".into(), step.name.as_str().into()),
            ]);
            if module.for_each.is_empty() { self.add_body(step, mistakes)? } else { self.add_fan(step, mistakes)? }
        }
        Ok(())
    }

    /// A step named `part` within its group.
    pub(super) fn blank(&self, module: &Arc<Module>, scope: usize, group: Option<Id>, part: &str) -> Step {
        let outer = group.map(|group| &self.steps[group]);
        let within =
            |field: fn(&Step) -> &String| outer.map_or_else(|| part.into(), |outer| format!("{}/{part}", field(outer)));
        Step {
            name: within(|outer| &outer.name),
            path: within(|outer| &outer.path),
            sort_key: within(|outer| &outer.sort_key),
            module: module.clone(),
            kind: Kind::Work,
            scope,
            group,
            members: Vec::new(),
            placeholder: outer.is_some_and(|outer| outer.placeholder),
            row: Vars::new(),
            known: Vars::new(),
            tags: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            guesses: Vec::new(),
            parents: Vec::new(),
            children: Vec::new(),
            locks: Vec::new(),
            pool: outer.and_then(|outer| outer.pool.clone()),
            declared_priority: outer.and_then(|outer| outer.declared_priority),
            priority: 0,
        }
    }

    pub(super) fn push(&mut self, step: Step) -> Result<Id> {
        let id = self.steps.len();
        if id >= MOST_STEPS {
            return Err(too_many(&step.module.at));
        }
        if let Some(group) = step.group.filter(|&group| self.steps[group].placeholder == step.placeholder) {
            self.steps[group].members.push(id);
        }
        self.by_name.insert(step.name.clone(), id);
        self.steps.push(step);
        Ok(id)
    }

    fn add_fan(&mut self, mut step: Step, mistakes: &mut Mistakes) -> Result<()> {
        let module = step.module.clone();
        bind(module.vars_for_all_rows(), &mut step.known, When::BeforeRun)?;
        let early = self.early_rows(&step);
        let Some(early) = mistakes.keep(early)? else { return Ok(()) };
        step.kind = if early { Kind::FanOut } else { Kind::LateFanOut };
        let declared = self.declare(&mut step);
        mistakes.keep(declared)?;
        let fan = self.push(step)?;
        if early {
            return self.add_instances(fan, mistakes);
        }
        let row = module.for_each.iter().map(|binding| (binding.name.clone(), Value::UNDEFINED)).collect();
        let placeholder = Step { placeholder: true, ..self.instance(fan, 0, "?", row) };
        self.add_body(placeholder, mistakes)
    }

    /// Whether the rows are known at the start, in which case they are put in `grids`.
    fn early_rows(&mut self, fan: &Step) -> Result<bool> {
        let (module, mut known) = (&fan.module, fan.known.clone());
        let loops = || module.for_each.iter().map(|binding| &binding.name);
        if self.grids.get(&fan.name).and_then(|rows| rows.first()).is_some_and(|row| !row.keys().eq(loops().sorted())) {
            self.grids.remove(&fan.name);
        }
        refuse_early_glob(module)?;
        known.extend(loops().map(|name| (name.clone(), Value::from(()))));
        let names =
            || module.for_each.iter().flat_map(|binding| binding.shape.templates()).flat_map(|text| &text.names);
        if module.for_each.iter().any(|binding| binding.is_unresolved(&known)) {
            return Ok(false);
        }
        // What comes before it may yet fill an empty grid, or make the files that it looks for.
        let follows = fan.scope > 0 || module.wait.is_some() || !(module.data.is_empty() && module.keys.is_empty());
        let may_wait = follows
            && !chain!(module.references(), module.load().into_iter().flat_map(|load| &load.tables))
                .any(|text| text.uses(&module.by_row));
        let shared =
            |name: &String| self.scopes_outward(fan.scope).any(|scope| self.scopes[scope].plan.shared.contains(name));
        let empty = |name: &String| known.get(name).is_some_and(|value| is_list(value) && value.len() == Some(0));
        if may_wait && names().any(|name| name == "glob" || shared(name) || empty(name)) {
            return Ok(false);
        }
        if !self.grids.contains_key(&fan.name) {
            self.grids.insert(fan.name.clone(), rows(module, &fan.known)?);
        }
        Ok(true)
    }

    pub(super) fn add_instances(&mut self, fan: Id, mistakes: &mut Mistakes) -> Result<()> {
        let rows = self.grids.get(&self.steps[fan].name).cloned().unwrap_or_default();
        for (index, (row, label)) in rows.iter().zip(labels(&self.steps[fan].module, &rows)).enumerate() {
            self.add_body(self.instance(fan, index, &label, restore(row)), mistakes)?;
        }
        Ok(())
    }

    fn instance(&self, fan: Id, index: usize, label: &str, row: Vars) -> Step {
        let Step { name, path, sort_key, module, scope, known, .. } = &self.steps[fan];
        let name = format!("{name}[{label}]");
        let sort_key =
            if module.parallel.is_some() { format!("{sort_key}[{index:06}]") } else { format!("{sort_key}[{label}]") };
        let instance = if row.values().any(Value::is_undefined) { Value::UNDEFINED } else { name.as_str().into() };
        let known = chain!(known.clone(), row.clone(), [("instance".into(), instance)]).collect();
        Step { name, path: path.clone(), sort_key, row, known, ..self.blank(module, *scope, Some(fan), "") }
    }

    fn add_body(&mut self, mut step: Step, mistakes: &mut Mistakes) -> Result<()> {
        let module = step.module.clone();
        bind(module.vars_of_one_row(), &mut step.known, When::BeforeRun)?;
        let declared = self.declare(&mut step);
        mistakes.keep(declared)?;
        match &module.body {
            Body::Plan(child) => {
                let own = |name: &String| module.templates().any(|text| text.names.contains(name));
                for binding in module.vars.iter().filter(|binding| !own(&binding.name)) {
                    mistakes.keep(child.expects(binding))?;
                }
                let mut vars = step.known.clone();
                let call = self.push(Step { kind: Kind::ChildPlan, ..step })?;
                let completed = complete(&child.vars, &mut vars, When::BeforeRun);
                match mistakes.keep(completed.map_err(|error| module.at.invalid(error)))? {
                    Some(()) => self.add_plan(child, Some(call), &vars, mistakes),
                    None => Ok(()),
                }
            }
            Body::Load(load) => {
                let count = self
                    .early(&step, load.shards.as_ref(), |text, vars| text.parse::<NonZeroUsize>(vars, Load::SHARDS));
                let count = mistakes.keep(count)?.flatten().map_or(1, NonZeroUsize::get);
                let whole = self.push(Step { kind: if count > 1 { Kind::Shards } else { Kind::Work }, ..step })?;
                if count == 1 {
                    return Ok(());
                }
                for index in 0..count {
                    let shard =
                        self.blank(&module, self.steps[whole].scope, Some(whole), &format!("shard-{index}-of-{count}"));
                    self.push(Step { kind: Kind::Shard, ..shard })?;
                }
                Ok(())
            }
            Body::Run(_) | Body::None => self.push(step).map(drop),
        }
    }

    /// Works out what shapes the graph. Names that are the same for all rows go to the `for-each`, the rest to its instances.
    fn declare(&self, step: &mut Step) -> Result<()> {
        let module = step.module.clone();
        let (fan, instance) = (step.kind.is_fan_out(), !step.row.is_empty());
        let here = |text: &&Template| if text.uses(&module.by_row) { !fan } else { !instance };
        for text in module.tags.iter().filter(here) {
            step.tags.extend(self.early(step, Some(text), Template::words)?.into_iter().flatten());
        }
        for text in module.data.iter().filter(here) {
            step.reads.extend(self.references(step, text, false)?);
        }
        for text in module.keys.iter().filter(here) {
            step.reads.extend(self.references(step, text, true)?);
        }
        for text in module.produces.iter().filter(here) {
            step.writes.extend(self.references(step, text, false)?);
        }
        for table in module.load().into_iter().flat_map(|load| &load.tables).filter(here) {
            let folded = |reference: Reference| Reference { name: fold(&reference.name), ..reference };
            let tables = self.references(step, table, false)?.into_iter().map(folded).collect_vec();
            // Another source needs the main source's rows, so it waits for the loads that bring them.
            if module.load().is_some_and(|load| load.sets("source")) {
                step.reads.extend(tables.iter().map(|table| Reference {
                    external: true,
                    order_only: true,
                    ..table.clone()
                }));
            }
            for table in tables {
                let followers = self.followers.get(&table.name).into_iter().flatten();
                step.writes.extend(
                    followers.map(|name| Reference { name: name.clone(), ..table.clone() }).chain([table.clone()]),
                );
            }
        }
        self.trace(step);
        let priority =
            self.early(step, module.priority.as_ref().filter(here), |text, vars| text.parse(vars, Module::PRIORITY))?;
        step.declared_priority = priority.or(step.declared_priority);
        let pool = self.early(step, module.pool.as_ref().filter(here), |text, vars| match text.render(vars)? {
            pool if self.plan().slots(&pool).is_some() => Ok(pool),
            pool => {
                let hint = hint(&pool, self.plan().pools.keys().map(String::as_str).chain([DEFAULT_POOL]));
                Err(text.at.invalid(format_args!("`pools` has no `{}`{hint}", pool.escape_debug())))
            }
        })?;
        step.pool = pool.or(step.pool.take());
        Ok(())
    }

    /// A setting that must be known when the step is made.
    fn early<T>(
        &self,
        step: &Step,
        text: Option<&Template>,
        read: impl FnOnce(&Template, &Vars) -> Result<T>,
    ) -> Result<Option<T>> {
        match text {
            Some(text) if !text.awaits(&step.known) => read(text, &step.known).map(Some),
            Some(text) if !step.placeholder && !self.partial => Err(self.too_late(step, text)),
            _ => Ok(None),
        }
    }

    fn references(&self, step: &Step, text: &Template, order_only: bool) -> Result<Vec<Reference>> {
        if text.awaits(&step.known) {
            return if self.partial { Ok(Vec::new()) } else { Err(self.too_late(step, text)) };
        }
        let reference = |word: String| {
            let name = word.strip_prefix("external:").unwrap_or(&word).trim();
            if name.is_empty() || name.contains(char::is_control) {
                return Err(text
                    .at
                    .invalid(format_args!("`{}` is no name of a module or resource", word.escape_debug())));
            }
            Ok(Reference {
                name: name.into(),
                at: text.at.clone(),
                external: word.starts_with("external:"),
                order_only,
                scanned: false,
            })
        };
        text.words(&step.known)?.into_iter().map(reference).collect()
    }

    fn too_late(&self, step: &Step, text: &Template) -> Error {
        // A variable also has no value if its own template is wrong, and then that is the error to report.
        let around = step.group.into_iter().flat_map(|group| self.outward(group)).map(|outer| &self.steps[outer]);
        let bindings =
            chain!([step], around).flat_map(|step| step.module.vars.iter().map(move |binding| (binding, step)));
        let mut faults = bindings
            .filter(|(binding, step)| text.names.contains(&binding.name) && !binding.is_unresolved(&step.known));
        faults.find_map(|(binding, step)| binding.shape.value(&step.known).err()).unwrap_or_else(|| {
            text.at.invalid(format_args!(
                "`{}` is needed to work out the order, but is known only during the run; \
                 a grid that is made during the run may not name resources",
                text.source.trim()
            ))
        })
    }
}
