//! One module, as its file declares it.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use itertools::{Itertools, chain};

use super::fields::{Care, Command, Fields, duration, parsed, positive_duration, template_of};
use super::script::{FILE, RENDERED};
use super::{Load, Plan, Script};
use crate::calendar::Moment;
use crate::error::{Place, Result};
use crate::template::{Shape, Text};
use crate::vars::Binding;
use crate::yaml::{Data, Node, Pairs};

const BODIES: [&str; 3] = ["run", "load", "plan"];
const KEYS: [&str; 14] = [
    "module",
    "tags",
    "vars",
    "depends-on-data",
    "depends-on-keys",
    "produces",
    "for-each",
    "parallel",
    "fail-fast",
    "if",
    "wait",
    "until",
    "pool",
    "priority",
];

#[derive(Debug)]
pub struct Module {
    pub name: String,
    pub at: Place,
    pub tags: Vec<Text>,
    pub vars: Vec<Binding>,
    pub body: Body,
    pub data: Vec<Text>,
    pub keys: Vec<Text>,
    pub produces: Vec<Text>,
    pub for_each: Vec<Binding>,
    /// The variables that differ from row to row.
    pub by_row: BTreeSet<String>,
    pub parallel: Option<Text>,
    pub fail_fast: bool,
    pub condition: Option<Text>,
    pub wait: Option<Wait>,
    pub until: Option<Wait>,
    pub pool: Option<Text>,
    pub priority: Option<Text>,
    pub care: Care,
    /// The file that `scan` has made it of.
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

#[derive(Debug, Clone)]
pub struct Wait {
    pub at: Option<Text>,
    pub files: Vec<Text>,
    /// How long the files must have been left alone.
    pub settle: Duration,
    pub probe: Option<Command>,
    pub every: Duration,
    pub timeout: Option<Duration>,
}

impl Module {
    pub const PARALLEL: &str = "a number of instances, 1 or more";
    pub const PRIORITY: &str = "a whole number";

    pub fn keys() -> Vec<&'static str> {
        chain!(KEYS, BODIES, Care::KEYS).collect()
    }

    /// `child` reads the plan that a `plan` key names.
    pub fn read(node: &Node, loader: &clap::Command, child: impl FnOnce(&Node) -> Result<Arc<Plan>>) -> Result<Self> {
        let fields = Fields::new(node, "a module", &Self::keys())?;
        let name = fields.need("module", name)?;
        let body = match BODIES.iter().filter_map(|key| Some((*key, fields.node(key)?))).collect_vec()[..] {
            [] => Body::None,
            [("run", node)] => Body::Run(Command::read(node)?),
            [("load", node)] => Body::Load(Load::read(node, loader)?.into()),
            [(_, node)] => Body::Plan(child(node)?),
            [(one, _), (other, node), ..] => {
                return Err(node
                    .at
                    .wrong(format_args!("`{name}` has both `{one}` and `{other}`; make them two modules")));
            }
        };
        let vars = fields.get("vars", |node| Binding::read_all(node, Shape::read))?.unwrap_or_default();
        let for_each = fields.get("for-each", loops)?.unwrap_or_default();
        Ok(Self {
            name,
            at: node.at.clone(),
            tags: fields.list("tags", Text::read)?,
            body,
            data: fields.list("depends-on-data", Text::read)?,
            keys: fields.list("depends-on-keys", Text::read)?,
            produces: fields.list("produces", Text::read)?,
            by_row: by_row(&for_each, &vars),
            vars,
            for_each,
            parallel: fields.get("parallel", |node| template_of::<NonZeroUsize>(node, Self::PARALLEL))?,
            fail_fast: fields.get("fail-fast", |node| parsed(node, "true or false"))?.unwrap_or(false),
            condition: fields.get("if", Text::expression)?,
            wait: fields.get("wait", |node| {
                Wait::read(node, "`wait`", &["at", "file", "probe", "every", "timeout", "settle"])
            })?,
            until: fields.get("until", Wait::until)?,
            pool: fields.get("pool", Text::read)?,
            priority: fields.get("priority", |node| template_of::<i64>(node, Self::PRIORITY))?,
            care: Care::read(&fields)?,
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
        let binding =
            |(name, value)| Binding { name, at: script.at.clone(), shape: Shape::Fixed(value), definition: ().into() };
        self.vars.splice(..0, given.map(binding).collect_vec());
        self.script = Some(script);
    }

    /// Its file, if a command needs a rendered copy of that.
    pub fn rendered(&self) -> Option<&Arc<Script>> {
        self.script
            .as_ref()
            .filter(|_| self.commands().flat_map(Command::texts).any(|text| text.names.contains(RENDERED)))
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
        chain!(body, chain!(&self.wait, &self.until).flat_map(|wait| &wait.probe), self.care.hooks())
    }

    /// The names of the modules and resources that it is tied to.
    pub fn ties(&self) -> impl Iterator<Item = &Text> {
        chain!(&self.data, &self.keys, &self.produces)
    }

    /// Every template in it.
    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        chain!(
            chain!(&self.vars, &self.for_each).flat_map(|binding| binding.shape.texts()),
            chain!(&self.tags, &self.parallel, &self.condition, &self.pool, &self.priority, self.ties()),
            self.wait.iter().flat_map(|wait| chain!(&wait.at, &wait.files)),
            self.commands().flat_map(Command::texts),
            self.load().into_iter().flat_map(Load::texts),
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
        Data::List(_) => Shape::read(grid),
        _ => Text::expression(grid).map(Shape::Text),
    })
}

/// The names of the loops, and of the `vars` that use them.
pub fn by_row(for_each: &[Binding], vars: &[Binding]) -> BTreeSet<String> {
    let mut names: BTreeSet<_> = for_each.iter().flat_map(|row| [row.name.clone(), "instance".into()]).collect();
    for binding in vars {
        if binding.shape.texts().iter().any(|text| text.uses(&names)) {
            names.insert(binding.name.clone());
        }
    }
    names
}

/// The keys of `over` on top of those of `under`. Tags add up, `vars` and `load` merge by key, and a body replaces any other.
pub fn layered(under: &Pairs, over: &Node) -> Result<Node> {
    let (mut merged, own) = (under.clone(), over.pairs()?);
    if BODIES.iter().any(|key| own.contains_key(*key)) {
        merged.retain(|key, _| !BODIES.contains(&key.as_str()) || own.contains_key(key));
    }
    for (key, (at, node)) in own {
        let data = match (key.as_str(), merged.get(key).map(|(_, below)| (below, &below.data)), &node.data) {
            ("vars" | "load", Some((_, Data::Map(below))), Data::Map(above)) => {
                Data::Map(chain!(below.clone(), above.clone()).collect())
            }
            ("tags", Some((below, _)), _) if !node.is_null() => Data::List([below.items(), node.items()].concat()),
            _ => node.data.clone(),
        };
        merged.insert(key.clone(), (at.clone(), Node { at: node.at.clone(), data }));
    }
    Ok(Node { at: over.at.clone(), data: Data::Map(merged) })
}

/// A module's own keys on top of those that `scan` has given it. Here its ties add up too.
pub fn merged(scanned: &Node, own: &Node) -> Result<Node> {
    let (under, mut pairs) = (scanned.pairs()?, layered(scanned.pairs()?, own)?.pairs()?.clone());
    for key in ["depends-on-data", "depends-on-keys", "produces"] {
        if let (Some((_, below)), Some((_, above))) =
            (under.get(key), own.pairs()?.get(key).filter(|(_, it)| !it.is_null()))
        {
            pairs[key].1.data = Data::List([below.items(), above.items()].concat());
        }
    }
    Ok(Node { at: own.at.clone(), data: Data::Map(pairs) })
}

impl Wait {
    const PROBE_EVERY: Duration = Duration::from_secs(10);
    const SETTLE: Duration = Duration::from_secs(10);

    fn read(node: &Node, what: &str, known: &[&str]) -> Result<Self> {
        let fields = Fields::new(node, what, known)?;
        let probe = fields.get("probe", Command::read)?;
        let every = if probe.is_some() { Self::PROBE_EVERY } else { Duration::from_secs(1) };
        let wait = Self {
            at: fields.get("at", |node| template_of::<Moment>(node, Moment::EXPECTED))?,
            files: fields.list("file", Text::read)?,
            settle: fields.get("settle", duration)?.unwrap_or(Self::SETTLE),
            probe,
            every: fields.get("every", positive_duration)?.unwrap_or(every),
            timeout: fields.get("timeout", positive_duration)?,
        };
        if wait.texts().next().is_none() {
            let needed = known.split(|key| *key == "every").next().unwrap_or(known).join("` or `");
            return Err(node.at.wrong(format_args!("{what} has nothing to wait for; give it `{needed}`")));
        }
        Ok(wait)
    }

    fn until(node: &Node) -> Result<Self> {
        if matches!(node.data, Data::Map(_)) {
            return Self::read(node, "`until`", &["probe", "every", "timeout"]);
        }
        let probe = Some(Command::read(node)?);
        Ok(Self { at: None, files: Vec::new(), settle: Self::SETTLE, probe, every: Self::PROBE_EVERY, timeout: None })
    }

    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        chain!(&self.at, &self.files, self.probe.iter().flat_map(Command::texts))
    }
}
