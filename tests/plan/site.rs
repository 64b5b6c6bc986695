//! A folder with a plan in it.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use testkit::*;

/// As a plan's `defaults`: each step adds its name to the file `trace`, and fails if there is a file `NAME.broken`.
pub const TRACED: &str = "defaults: {run: 'echo {{ instance }} >> trace; ! test -e {{ instance }}.broken'}\n";

pub struct Site(TempDir);

impl Site {
    pub fn new(plan: &str) -> Self {
        let site = Self(TempDir::with_prefix("lastword plan's-").unwrap());
        site.file("plan.yaml", plan);
        // `./await FILE` lets a test hold a step for as long as it likes.
        site.script("await", "until test -e \"$1\"; do sleep 0.02; done");
        site
    }

    /// With [`TRACED`], and one step at a time.
    pub fn traced(plan: &str) -> Self {
        Self::new(&format!("{TRACED}pools: {{default: 1}}\n{}", unindent(plan)))
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub fn file(&self, name: &str, text: &str) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), unindent(text)).unwrap();
        self
    }

    pub fn script(&self, name: &str, text: &str) -> &Self {
        // Written by another process, as a file that any thread here has had open for writing may be "busy".
        self.file(&format!("{name}.text"), &format!("#!/bin/sh\n{}\n", unindent(text)));
        Program::at("cp".as_ref(), self.folder()).args(&[&format!("{name}.text"), name]).run().ok();
        self.remove(&format!("{name}.text"));
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    pub fn touch(&self, name: &str) -> &Self {
        self.file(name, "")
    }

    pub fn remove(&self, name: &str) -> &Self {
        std::fs::remove_file(self.path(name)).unwrap();
        self
    }

    pub fn remove_folder(&self, name: &str) -> &Self {
        std::fs::remove_dir_all(self.path(name)).unwrap();
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The lines of `trace` since the last call, joined by spaces.
    pub fn trace(&self) -> String {
        let trace = self.read("trace").lines().collect::<Vec<_>>().join(" ");
        self.touch("trace");
        trace
    }

    pub fn program(&self, args: &[&str]) -> Program {
        Program::new("lastword", self.folder()).args(&["plan"]).args(args)
    }

    #[track_caller]
    pub fn plan(&self, args: &[&str]) -> Outcome {
        self.program(args).run()
    }

    #[track_caller]
    pub fn run(&self) -> Outcome {
        self.plan(&["run"])
    }

    /// The steps that `run` would run, joined by spaces.
    #[track_caller]
    pub fn dry_run(&self, args: &[&str]) -> String {
        self.program(&["run", "--dry-run"]).args(args).run().ok().stdout.lines().collect::<Vec<_>>().join(" ")
    }

    /// The steps of the latest run, by name.
    pub fn steps(&self) -> BTreeMap<String, Value> {
        let status = self.plan(&["status", "--json"]);
        let steps = status.json()["steps"].as_array().cloned().unwrap_or_default();
        steps.into_iter().map(|step| (step["name"].as_str().unwrap().into(), step)).collect()
    }

    /// Such as `a:done b:failed`.
    pub fn states(&self) -> String {
        let states = self.steps().into_iter().map(|(name, step)| format!("{name}:{}", step["state"].as_str().unwrap()));
        states.collect::<Vec<_>>().join(" ")
    }

    /// Waits until `status` gives a step this state, and a reason that holds these words.
    #[track_caller]
    pub fn sees(&self, step: &str, state: &str, reason: &str) {
        eventually(&format!("{step} is {state}: {reason}"), || {
            self.steps()
                .get(step)
                .is_some_and(|step| step["state"] == state && step["reason"].as_str().unwrap().contains(reason))
        });
    }

    #[track_caller]
    pub fn awaits(&self, name: &str) {
        eventually(&format!("there is a file {name}"), || self.has(name));
    }

    /// Whether the process whose number is in this file is alive.
    pub fn lives(&self, name: &str) -> bool {
        let listed =
            Program::at("ps".as_ref(), self.folder()).args(&["-o", "stat=", "-p", self.read(name).trim()]).run();
        assert!(listed.stderr.is_empty(), "{listed}");
        listed.code == Some(0) && !listed.stdout.trim().starts_with('Z')
    }
}

/// A text that starts with a line break loses that, and the indentation of its first line.
fn unindent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else { return text.into() };
    let margin = &text[..text.len() - text.trim_start().len()];
    text.lines().map(|line| format!("{}\n", line.strip_prefix(margin).unwrap_or(line.trim_start()))).collect()
}
