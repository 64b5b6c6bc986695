//! The commands of `lastword plan`.

mod check;
mod export;
mod graph;
mod launch;
mod logs;
mod output;
mod project;
mod report;
mod resume;
mod start;
mod status;
mod step;

use std::path::PathBuf;

pub use self::output::has_printed;
use self::project::Project;
use crate::Ending;
use crate::error::{Error, Result};

/// The arguments of `lastword plan`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The plan file
    #[arg(long, global = true, value_name = "FILE", default_value = "plan.yaml")]
    file: PathBuf,
    /// The folder of journals, logs and locks [default: .lastword-plan beside the plan]
    #[arg(long, global = true, value_name = "DIR")]
    state: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check the plan for cycles, unknown names and other mistakes, without running anything
    Check(check::Check),
    /// Run the whole plan, one of its entries, or the entries that are due
    Run(start::Start),
    /// Continue a run by running the steps that it left unfinished
    Resume(resume::Resume),
    /// Show the state of each step of a run, and why it waits; exits with the run's code, or 0 while it is running
    Status(status::Show),
    /// Print the output of a module's steps
    Logs(logs::Logs),
    /// Draw the dataflow by module, by table or by stage
    Graph(graph::Draw),
    /// Write one HTML file with the lineage, a run's timeline, and trends
    Report(report::Write),
    /// Convert the plan for another scheduler, such as Airflow
    #[command(subcommand)]
    Export(export::Export),
    /// Do one step of a run, as one of many workers that share the state folder
    Step(step::Work),
}

impl Args {
    /// Carries out the command. It blocks, and must not be called from asynchronous code.
    pub fn run(&self, host: crate::Host) -> Result<Ending> {
        let project = Project::new(host, &self.file, self.state.as_deref())?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::Io(format!("cannot start: {error}")))?;
        match &self.command {
            Command::Check(check) => check.run(&project),
            Command::Run(start) => runtime.block_on(start.run(&project)),
            Command::Resume(resume) => runtime.block_on(resume.run(project)),
            Command::Status(show) => show.run(&project),
            Command::Logs(logs) => logs.run(&project),
            Command::Graph(draw) => draw.run(&project),
            Command::Report(write) => write.run(&project),
            Command::Export(export) => export.run(&project),
            Command::Step(work) => runtime.block_on(work.run(&project)),
        }
    }
}
