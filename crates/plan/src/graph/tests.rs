//! Runs the scripts in `testscripts/graph/`. Each block of a script has commands, `---`, and their output.
//! `UPDATE_GOLDENFILES=1 make test-unit` writes the output anew; read the difference before you commit it.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Graph, Grids, Id, Kind};
use crate::select::Chooser;
use crate::spec::PlanReader;
use crate::template::Vars;
use crate::vars::{When, complete};

#[derive(goldenscript::Command)]
enum Command {
    /// Builds the graph of a plan, which is given as YAML.
    Plan(String),
    /// Prints the steps that do work, in the order in which they would start.
    Order,
    /// Prints each edge, from the step that goes first.
    Edges,
    /// Prints each step that holds resources while it runs.
    Locks,
    /// Prints the steps that a selector chooses.
    Select(String),
}

struct Runner {
    /// The script stands in for the plan's file.
    script: PathBuf,
    graph: Graph,
}

impl goldenscript::Runner for Runner {
    type Command = Command;

    fn run(&mut self, command: &Command, _: &goldenscript::Context) -> Result<String, Box<dyn Error>> {
        let loader = clap::Command::new("batch-loader");
        let graph = &self.graph;
        let name = |id: Id| &graph.steps[id].name;
        let mut lines = Vec::new();
        match command {
            Command::Plan(yaml) => {
                let built = build(&self.script, yaml, &loader);
                let path = self.script.display().to_string();
                self.graph = built.map_err(|error| format!("{}: {error}", error.code()).replace(&path, "plan"))?;
            }
            Command::Order => {
                let works = |&id: &Id| matches!(graph.steps[id].kind, Kind::Work | Kind::LateFanOut);
                let steps = graph.begun()?.filter(works).filter(|&id| !graph.steps[id].placeholder);
                lines.push(steps.map(name).join(" "));
            }
            Command::Edges => {
                for step in &graph.steps {
                    for edge in &step.parents {
                        let remark = if edge.order_only { " (order only)" } else { "" };
                        lines.push(format!("{} -> {}{remark}", name(edge.step), step.name));
                    }
                }
            }
            Command::Locks => {
                for step in graph.steps.iter().filter(|step| !step.locks.is_empty()) {
                    lines.push(format!("{} holds {}", step.name, step.locks.join(", ")));
                }
            }
            Command::Select(selector) => {
                let chooser = Chooser { graph, file: &self.script, loader: &loader, last: &|| Ok(None) };
                lines.push(format!("{selector}: {}", chooser.choose(selector)?.into_iter().map(name).join(" ")));
            }
        }
        Ok(lines.join("\n"))
    }
}

fn build(file: &Path, yaml: &str, loader: &clap::Command) -> crate::error::Result<Graph> {
    let text_of = |_: &Path| io::Result::Ok(yaml.trim_start_matches('\n').to_owned());
    let plan = PlanReader::new(loader, &text_of).read(file)?;
    let mut vars = Vars::new();
    complete(&plan.vars, &mut vars, When::Now)?;
    Graph::build(&plan, &vars, Grids::new(), loader, &[])
}

#[test]
fn the_scripts_give_their_output() {
    // Cargo runs a test in the folder of its crate.
    let scripts = glob::glob("testscripts/graph/*").unwrap().map(Result::unwrap).collect_vec();
    assert!(!scripts.is_empty());
    for script in scripts {
        let mut runner = Runner { script: script.clone(), graph: Graph::default() };
        goldenscript::run(&mut runner, &script).unwrap_or_else(|error| panic!("{}: {error}", script.display()));
    }
}
