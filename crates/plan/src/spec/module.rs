//! A plan and its modules, as their files declare them. Each can hold the other, as a module may call a child plan.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::{Itertools, chain};

use super::fields::{Command, FailurePolicy, Fields, parsed, template_of};
use super::keys::{BODIES, module_keys};
use super::script::{FILE, RENDERED};
use super::{Entry, Load, Script, Wait};
use crate::error::{Place, Result, nearest};
use crate::template::{Template, ValueTemplate};
use crate::vars::Binding;
use crate::yaml::{Data, Node};

pub const DEFAULT_POOL: &str = "default";
const DEFAULT_SLOTS: usize = 4;
const DEFAULT_RUNS_KEPT: NonZeroUsize = NonZeroUsize::new(100).unwrap();

/// One file, with those that it includes.
#[derive(Debug, Default)]
pub struct Plan {
    pub vars: Vec<Binding>,
    pub shared: BTreeSet<String>,
    /// Those of its child plans too.
    pub pools: IndexMap<String, usize>,
    pub modules: Vec<Arc<Module>>,
    pub entries: IndexMap<String, Entry>,
    pub(super) keep_runs: Option<NonZeroUsize>,
    /// The `on-failure` of its `defaults`, which tells of a missed deadline if the entry has none.
    pub alert: Option<Command>,
    /// Every variable that a template in it, or in a child plan, names.
    pub mentions: BTreeSet<String>,
    /// Those of its child plans too.
    pub warnings: BTreeSet<String>,
}

impl Plan {
    /// The command that alerts when the run itself is in trouble, as when it has missed its deadline.
    pub fn alert_of<'a>(&'a self, entry: &'a Entry) -> Option<&'a Command> {
        entry.policy.on_failure.as_ref().or(self.alert.as_ref())
    }

    /// Refuses a value whose name nothing here uses, and that is likely a typo for a declared one.
    pub fn expects(&self, given: &Binding) -> Result<()> {
        let (name, declared) = (&given.name, || self.vars.iter().map(|binding| binding.name.as_str()));
        let known = self.mentions.contains(name) || self.shared.contains(name) || declared().any(|own| own == name);
        match nearest(name, declared()).filter(|_| !known) {
            Some(near) => {
                Err(given.at.invalid(format_args!("the plan has no variable `{name}`; did you mean `{near}`?")))
            }
            None => Ok(()),
        }
    }

    /// How many runs of each entry are kept.
    pub fn runs_kept(&self) -> NonZeroUsize {
        self.keep_runs.unwrap_or(DEFAULT_RUNS_KEPT)
    }

    pub fn slots(&self, pool: &str) -> Option<usize> {
        self.pools.get(pool).copied().or((pool == DEFAULT_POOL).then_some(DEFAULT_SLOTS))
    }
}

#[derive(Debug)]
pub struct Module {
    pub name: String,
    pub at: Place,
    pub tags: Vec<Template>,
    pub vars: Vec<Binding>,
    pub body: Body,
    /// `depends-on-data`: these must end well before it begins.
    pub data: Vec<Template>,
    /// `depends-on-keys`: these only go first, if they are in the run.
    pub keys: Vec<Template>,
    pub produces: Vec<Template>,
    pub for_each: Vec<Binding>,
    /// The variables that differ from row to row.
    pub by_row: BTreeSet<String>,
    pub parallel: Option<Template>,
    pub fail_fast: bool,
    pub condition: Option<Template>,
    pub wait: Option<Wait>,
    pub until: Option<Wait>,
    pub pool: Option<Template>,
    pub priority: Option<Template>,
    pub policy: FailurePolicy,
    /// The file from which `scan` made this module.
    pub script: Option<Arc<Script>>,
    /// All its keys, defaults included, to compare with another revision.
    pub definition: serde_json::Value,
}

#[derive(Debug)]
pub enum Body {
    None,
    Run(Command),
    Load(Box<Load>),
    Plan(Arc<Plan>),
}

impl Module {
    pub const PARALLEL: &str = "a number of instances, 1 or more";
    pub const PRIORITY: &str = "a whole number";

    /// `child` reads the plan that a `plan` key names.
    pub fn read(node: &Node, loader: &clap::Command, child: impl FnOnce(&Node) -> Result<Arc<Plan>>) -> Result<Self> {
        let fields = Fields::new(node, "a module", &module_keys())?;
        let name = fields.need("module", name)?;
        let body = match BODIES.iter().filter_map(|key| Some((*key, fields.node(key)?))).collect_vec()[..] {
            [] => Body::None,
            [("run", node)] => Body::Run(Command::read(node)?),
            [("load", node)] => Body::Load(Load::read(node, loader)?.into()),
            [(_, node)] => Body::Plan(child(node)?),
            [(one, _), (other, node), ..] => {
                return Err(node
                    .at
                    .invalid(format_args!("`{name}` has both `{one}` and `{other}`; make them two modules")));
            }
        };
        let vars = fields.get("vars", |node| Binding::read_all(node, ValueTemplate::read))?.unwrap_or_default();
        let for_each = fields.get("for-each", loops)?.unwrap_or_default();
        Ok(Self {
            name,
            at: node.at.clone(),
            tags: fields.list("tags", Template::read)?,
            body,
            data: fields.list("depends-on-data", Template::read)?,
            keys: fields.list("depends-on-keys", Template::read)?,
            produces: fields.list("produces", Template::read)?,
            by_row: by_row(&for_each, &vars),
            vars,
            for_each,
            parallel: fields.get("parallel", |node| template_of::<NonZeroUsize>(node, Self::PARALLEL))?,
            fail_fast: fields.get("fail-fast", |node| parsed(node, "true or false"))?.unwrap_or(false),
            condition: fields.get("if", Template::expression)?,
            wait: fields.get("wait", |node| {
                Wait::read(node, "`wait`", &["at", "file", "probe", "every", "timeout", "settle"])
            })?,
            until: fields.get("until", Wait::until)?,
            pool: fields.get("pool", Template::read)?,
            priority: fields.get("priority", |node| template_of::<i64>(node, Self::PRIORITY))?,
            policy: FailurePolicy::read(&fields)?,
            script: None,
            definition: node.json(),
        })
    }

    /// The captures of the file's path, and the path itself, come before the module's own `vars`.
    pub fn adopt(&mut self, script: Arc<Script>) {
        let folder = self.commands().next().map_or(script.at.folder(), |command| command.at().folder());
        let file = script.paths[0].strip_prefix(folder).unwrap_or(&script.paths[0]).to_string_lossy();
        // A command would take it for an option.
        let file = if file.starts_with('-') { format!("./{file}") } else { file.into() };
        let given = chain!(script.captures.clone(), [(FILE.into(), file.into())]);
        let binding = |(name, value)| Binding {
            name,
            at: script.at.clone(),
            shape: ValueTemplate::Fixed(value),
            definition: ().into(),
        };
        self.vars.splice(..0, given.map(binding).collect_vec());
        self.script = Some(script);
    }

    /// Its file, if a command needs a rendered copy of that.
    pub fn rendered(&self) -> Option<&Arc<Script>> {
        self.script
            .as_ref()
            .filter(|_| self.commands().flat_map(Command::templates).any(|text| text.names.contains(RENDERED)))
    }

    pub fn load(&self) -> Option<&Load> {
        if let Body::Load(load) = &self.body { Some(load) } else { None }
    }

    /// Those of its `vars` that a `for-each` can work out before it has rows.
    pub fn vars_for_all_rows(&self) -> impl Iterator<Item = &Binding> {
        self.vars.iter().filter(|binding| !self.by_row.contains(&binding.name))
    }

    /// The rest of its `vars`, which without a `for-each` is all of them.
    pub fn vars_of_one_row(&self) -> impl Iterator<Item = &Binding> {
        self.vars.iter().filter(|binding| self.for_each.is_empty() || self.by_row.contains(&binding.name))
    }

    /// The body, the probes and the hooks.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        let body = if let Body::Run(command) = &self.body { Some(command) } else { None };
        chain!(body, chain!(&self.wait, &self.until).flat_map(|wait| &wait.probe), self.policy.hooks())
    }

    /// The names of the modules and resources that it depends on or produces.
    pub fn references(&self) -> impl Iterator<Item = &Template> {
        chain!(&self.data, &self.keys, &self.produces)
    }

    /// Every template in it.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        chain!(
            chain!(&self.vars, &self.for_each).flat_map(|binding| binding.shape.templates()),
            chain!(&self.tags, &self.parallel, &self.condition, &self.pool, &self.priority, self.references()),
            self.wait.iter().flat_map(|wait| chain!(&wait.at, &wait.files)),
            self.commands().flat_map(Command::templates),
            self.load().into_iter().flat_map(Load::templates),
        )
    }
}

pub fn name(node: &Node) -> Result<String> {
    let name = node.text()?;
    if name.is_empty() || name.len() > 200 || name.contains(|c: char| c.is_control() || "/[]{}".contains(c)) {
        return Err(node.expected("a name of up to 200 bytes, without `/`, square brackets or braces"));
    }
    Ok(name.into())
}

fn loops(node: &Node) -> Result<Vec<Binding>> {
    if !matches!(node.data, Data::Map(_)) {
        return Err(node.expected("a name for the row and its grid, such as `{t: tenants}`"));
    }
    Binding::read_all(node, |grid| match grid.data {
        Data::List(_) => ValueTemplate::read(grid),
        _ => Template::expression(grid).map(ValueTemplate::Template),
    })
}

/// The names of the loops, and of the `vars` that use them.
pub fn by_row(for_each: &[Binding], vars: &[Binding]) -> BTreeSet<String> {
    let mut names: BTreeSet<_> = for_each.iter().flat_map(|row| [row.name.clone(), "instance".into()]).collect();
    for binding in vars {
        if binding.shape.templates().iter().any(|text| text.uses(&names)) {
            names.insert(binding.name.clone());
        }
    }
    names
}
