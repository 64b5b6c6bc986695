//! `plan graph`.

use super::launch::{Launch, RunFlags};
use super::output::print;
use super::project::Project;
use crate::Ending;
use crate::error::Result;
use crate::picture::Dataflow;
use crate::run::view::warn;

#[derive(clap::Args)]
pub struct Draw {
    /// Use the variables and the selection of this entry of the plan [default: the whole plan]
    entry: Option<String>,
    /// Show only the steps that this selector matches; may be repeated
    #[arg(short, long, value_name = "SELECTOR")]
    select: Vec<String>,
    /// What each node of the graph stands for
    #[arg(long, value_enum, default_value_t = View::Modules)]
    view: View,
    /// The output format [default: text, or json with --json]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    given: RunFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum View {
    Modules,
    Tables,
    Stages,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Dot,
    Mermaid,
    Json,
}

impl Draw {
    pub fn run(&self, project: &Project) -> Result<Ending> {
        let plan = project.plan()?;
        let launch = Launch::new(project, &plan, self.entry.as_deref(), &self.given);
        let (head, graph) = Launch { selectors: &self.select, lenient: true, ..launch }.prepare(0)?;
        graph.warnings.iter().for_each(warn);
        let chosen = head.selected.as_ref().map(|names| names.iter().filter_map(|name| graph.find(name)).collect());
        let flow = Dataflow::new(&graph, chosen.as_ref(), project.tables()?)?;
        let picture = match self.view {
            View::Modules => flow.by_module(),
            View::Tables => flow.by_table(),
            View::Stages => flow.by_stage(),
        };
        let by_island = self.view == View::Tables;
        match self.format.unwrap_or(if project.host.json { Format::Json } else { Format::Text }) {
            Format::Text => print(picture.text(by_island)),
            Format::Dot => print(picture.dot(by_island)),
            Format::Mermaid => print(picture.mermaid(by_island)),
            Format::Json => print(picture.json(&flow)),
        }?;
        Ok(Ending::Done)
    }
}
