//! What differs from a git revision.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use itertools::chain;

use crate::error::{Error, Result};
use crate::graph::{Graph, Kind, Step};
use crate::spec::{self, Body, Module, Plan, PlanReader};
use crate::template::Template;
use crate::yaml::decode;

pub struct Changes {
    /// Those that differ, are new, or are not yet tracked.
    files: HashSet<PathBuf>,
    /// The modules of that revision, each with its plan, by path.
    modules: HashMap<String, (Arc<Module>, Arc<Plan>)>,
}

impl Changes {
    pub fn since(revision: &str, file: &Path, loader: &clap::Command) -> Result<Self> {
        let wrong = |error: io::Error| Error::Usage(format!("git cannot compare with `{revision}`: {error}"));
        let folder = file.parent().unwrap_or(file);
        let top = git(folder, &["rev-parse", "--show-toplevel"]).map_err(wrong)?;
        let top = Path::new(top.trim_end_matches('\n'));
        let commit = git(top, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
            .map_err(wrong)?;
        let commit = commit.trim();
        let differing = git(top, &["diff", "--name-only", "--no-renames", "-z", commit, "--"]).map_err(wrong)?;
        let untracked = git(top, &["ls-files", "--others", "--exclude-standard", "-z"]).map_err(wrong)?;
        let files: HashSet<_> = chain!(differing.split_terminator('\0'), untracked.split_terminator('\0'))
            .map(|name| top.join(name))
            .collect();
        let text_of = |path: &Path| match path.strip_prefix(top) {
            Ok(name) if files.contains(path) => {
                git(top, &["show", &format!("{commit}:{}", name.display())]).or_else(|_| Ok("[]".into()))
            }
            _ => crate::yaml::read_text(path),
        };
        let mut modules = HashMap::new();
        // If the plan of that revision cannot be read, every module counts as changed.
        if let Ok(plan) = PlanReader::new(loader, &text_of).read(file) {
            gather(&plan, "", &mut modules);
        }
        Ok(Self { files, modules })
    }

    /// Whether the step's module, a variable that it uses, or a file that its commands name is changed.
    pub fn touch(&self, graph: &Graph, step: &Step) -> bool {
        let Some((module, plan)) = self.modules.get(&step.path) else { return step.kind != Kind::Shard };
        let declared = |plan: &Plan, name: &String| {
            plan.vars.iter().find(|binding| binding.name == *name).map(|binding| binding.definition.clone())
        };
        let used = step.module.templates().flat_map(|text| &text.names);
        let script = step.module.script.as_ref();
        let mut used = used.chain(script.iter().flat_map(|script| &script.names));
        script.is_some_and(|script| script.paths.iter().any(|path| self.files.contains(path)))
            || module.definition != step.module.definition
            || used.any(|name| declared(plan, name) != declared(&graph.scopes[step.scope].plan, name))
            || step.module.commands().flat_map(spec::Command::templates).any(|text| self.is_named_in(text, step))
    }

    fn is_named_in(&self, text: &Template, step: &Step) -> bool {
        let rendered = text.render(&step.known).unwrap_or_else(|_| text.source.clone());
        let words = rendered.split(|c: char| c.is_whitespace() || "\"'`;&|<>()=".contains(c));
        let mut paths =
            chain!([rendered.as_str()], words).filter_map(|word| spec::locate(&text.at.folder().join(word)).ok());
        paths.any(|path| self.files.contains(&path))
    }
}

fn gather(plan: &Arc<Plan>, prefix: &str, modules: &mut HashMap<String, (Arc<Module>, Arc<Plan>)>) {
    for module in &plan.modules {
        let path = format!("{prefix}{}", module.name);
        if let (Body::Plan(child), true) = (&module.body, modules.len() < 100_000) {
            gather(child, &format!("{path}/"), modules);
        }
        modules.insert(path, (module.clone(), plan.clone()));
    }
}

fn git(folder: &Path, arguments: &[&str]) -> io::Result<String> {
    let output = Command::new("git").args(arguments).current_dir(folder).stdin(Stdio::null()).output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default()));
    }
    decode(&output.stdout)
}
