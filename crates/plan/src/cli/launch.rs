//! From a plan, an entry and the command line to the variables, the graph and the selection of a run.

use std::sync::Arc;

use chrono::{NaiveDate, Utc};
use itertools::{Itertools, chain};
use serde_json::json;

use super::project::{Project, names};
use crate::calendar::Time;
use crate::error::{Error, Origin, Place, Result, hint};
use crate::graph::{Graph, Grids};
use crate::journal::{FORMAT, Head, RunRecord};
use crate::select::Chosen;
use crate::spec::{Entry, Plan};
use crate::template::{Value, Vars, from_json};
use crate::vars::{When, bind, check_name, check_type, complete, from_argument, store};

/// The flags that `check` and `run` share.
#[derive(clap::Args, Default)]
pub struct RunFlags {
    /// Set a variable; write a list of values as in the plan, such as 'tenants=[{id: acme}]'
    #[arg(long = "var", value_name = "K=V", value_parser = pair)]
    vars: Vec<(String, String)>,
    /// The day that the run is for [default: the day of the entry's latest scheduled time, or today]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = day)]
    date: Option<NaiveDate>,
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    check_name(name).map(|()| (name.into(), value.into()))
}

fn day(text: &str) -> Result<NaiveDate, &'static str> {
    text.parse().ok().filter(|_| text.len() == 10).ok_or("write a day as 2024-03-01")
}

pub struct Launch<'a> {
    pub project: &'a Project,
    pub plan: &'a Arc<Plan>,
    pub entry: Option<&'a str>,
    pub given: &'a RunFlags,
    /// They replace those of the entry.
    pub selectors: &'a [String],
    pub due: bool,
    /// Whether variables with no default may stay without a value.
    pub lenient: bool,
    pub now: Time,
    pub key: Option<&'a str>,
}

impl<'a> Launch<'a> {
    pub fn new(project: &'a Project, plan: &'a Arc<Plan>, entry: Option<&'a str>, given: &'a RunFlags) -> Self {
        Self { project, plan, entry, given, selectors: &[], due: false, lenient: false, now: Utc::now(), key: None }
    }

    pub fn entry(&self) -> Result<Option<&Entry>> {
        let Some(name) = self.entry else { return Ok(None) };
        self.plan.entries.get(name).map(Some).ok_or_else(|| {
            let is_module = self.plan.modules.iter().any(|module| module.name == name);
            let hint = if is_module {
                format!("; to run the module, write -s {name}")
            } else {
                hint(name, self.plan.entries.keys().map(String::as_str))
            };
            Error::Usage(format!("{} has no entry `{name}`{hint}", self.project.named.display()))
        })
    }

    /// The run as it would be with this number.
    pub fn prepare(&self, run: u64) -> Result<(Head, Graph)> {
        let (entry, Project { host, folder, file, .. }) = (self.entry()?, self.project);
        let night = entry.map(|entry| entry.schedule.clone()).unwrap_or_default().night(self.now, self.given.date);
        let about =
            json!({ "id": run, "date": night.date, "time": night.tick, "entry": self.entry.unwrap_or_default() });
        let vars = self.vars(Vars::from([("run".into(), from_json(&about))]))?;
        let mut graph = Graph::build(
            self.plan,
            &vars,
            Grids::new(),
            &host.loader,
            &host.known_tables(self.project.config().as_deref()),
        )?;
        if let Some(entry) = entry {
            check_hooks(entry, self.plan, &vars)?;
        }
        let head = Head {
            format: FORMAT,
            run,
            file: folder.relative(file),
            config: self.project.config().map(|config| folder.relative(&config)),
            entry: self.entry.map(Into::into),
            due: self.due,
            key: self.key.map(Into::into),
            night,
            vars: store(&vars),
            selected: self.selected(&mut graph, entry)?,
        };
        Ok((head, graph))
    }

    /// From weakest to strongest: the plan's defaults, the entry's and the command line's.
    fn vars(&self, mut vars: Vars) -> Result<Vars> {
        let own = self.entry()?.map_or(&[][..], |entry| &entry.vars);
        let used = |name: &String| {
            own.iter().flat_map(|binding| binding.shape.templates()).any(|text| text.names.contains(name))
        };
        own.iter().filter(|binding| !used(&binding.name)).try_for_each(|binding| self.plan.expects(binding))?;
        let with_defaults = |mut vars: Vars| {
            for binding in self.plan.vars.iter().filter(|binding| binding.is_required()) {
                vars.entry(binding.name.clone()).or_insert(Value::UNDEFINED);
            }
            let lacking = self.plan.vars.iter().filter(|binding| !vars.contains_key(&binding.name)).collect_vec();
            bind(lacking, &mut vars, When::BeforeRun).map(|()| vars)
        };
        let mut defaults = with_defaults(vars.clone())?;
        bind(
            own.iter().filter(|binding| {
                !self.plan.vars.iter().any(|other| other.name == binding.name && !other.is_required())
            }),
            &mut defaults,
            When::BeforeRun,
        )?;
        let at = Place {
            origin: Arc::new(Origin { name: "--var".into(), folder: self.project.file.as_path().into() }),
            line: 0,
        };
        let known = || chain!(defaults.keys(), &self.plan.mentions, &self.plan.shared).map(String::as_str);
        for (name, text) in &self.given.vars {
            if !known().contains(name.as_str()) {
                return Err(at.invalid(format_args!("the plan has no variable `{name}`{}", hint(name, known()))));
            }
            let value = from_argument(text, defaults.get(name), &at)?;
            if let Some(default) = defaults.get(name) {
                check_type(name, default, &value).map_err(|cause| at.invalid(cause))?;
            }
            vars.insert(name.clone(), value);
        }
        let mut seen = with_defaults(vars.clone())?;
        for binding in own.iter().filter(|binding| !self.given.vars.iter().any(|(name, _)| *name == binding.name)) {
            let (name, before) = (&binding.name, seen.get(&binding.name).cloned().unwrap_or_default());
            let when = if self.lenient && binding.is_unresolved(&seen) { When::BeforeRun } else { When::Now };
            bind([binding], &mut seen, when)?;
            check_type(name, &before, &seen[name]).map_err(|cause| binding.at.invalid(cause))?;
            vars.insert(name.clone(), seen[name].clone());
        }
        for binding in &self.plan.vars {
            let open = binding.is_required() || binding.shape.templates().iter().any(|text| text.awaits(&vars));
            if self.lenient && open {
                vars.entry(binding.name.clone()).or_insert(Value::UNDEFINED);
            }
            complete(std::slice::from_ref(binding), &mut vars, When::Now)?;
        }
        Ok(vars)
    }

    /// The run that `state:` asks about. One that chose nothing does not count.
    fn last(&self) -> Result<Option<RunRecord>> {
        let Project { folder, file, .. } = self.project;
        let ours = |head: &Head| self.entry.is_none() || head.entry.as_deref() == self.entry;
        let head = folder.latest(file, |head| ours(head) && head.has_steps())?;
        Ok(head.map(|head| folder.run(head.run).look()).transpose()?.flatten())
    }

    /// Warns of the outputs that chosen steps had in the last run, and will lack in this one.
    fn lost_outputs(&self, graph: &Graph, chosen: &Chosen) -> Result<Vec<String>> {
        let Some(last) = self.last()? else { return Ok(Vec::new()) };
        let lost = graph.reach(chosen, false, usize::MAX).into_iter().filter(|unit| !chosen.contains(unit));
        let warning = |unit: usize| {
            let name = &graph.steps[unit].name;
            let outputs = last.steps.get(name)?.output.keys().join("`, `");
            (!outputs.is_empty()).then(|| {
                format!(
                    "{name} is not selected, so nothing gets its `{outputs}`; `resume {}` would keep that",
                    last.head.run
                )
            })
        };
        Ok(lost.filter_map(warning).take(5).collect())
    }

    fn selected(&self, graph: &mut Graph, entry: Option<&Entry>) -> Result<Option<Vec<String>>> {
        let last = || self.last();
        let own = entry.map_or(&[][..], |entry| &entry.select);
        let chosen = match (self.selectors, own) {
            ([], []) => return Ok(None),
            ([], [(_, at), ..]) => {
                let selectors = own.iter().map(|(text, _)| text.clone()).collect_vec();
                self.project.choose(graph, &selectors, &last).map_err(|error| at.invalid(error))?
            }
            (selectors, _) => self.project.choose(graph, selectors, &last)?,
        };
        graph.warnings.extend(self.lost_outputs(graph, &chosen)?);
        Ok(Some(names(graph, &chosen)))
    }
}

/// A hook with a mistake would show it only on the night that it is needed.
fn check_hooks(entry: &Entry, plan: &Plan, vars: &Vars) -> Result<()> {
    let mut vars = vars.clone();
    vars.extend(["module", "instance", "attempt", "log", "reason"].map(|name| (name.into(), 1.into())));
    let open = |text: &crate::template::Template| text.awaits(&vars) || text.uses(&plan.shared);
    let alert = plan.alert.as_ref().filter(|_| entry.deadline.is_some() && entry.policy.on_failure.is_none());
    entry
        .policy
        .hooks()
        .chain(alert)
        .filter(|hook| !hook.templates().iter().any(open))
        .try_for_each(|hook| hook.words(&vars).map(drop))
}
