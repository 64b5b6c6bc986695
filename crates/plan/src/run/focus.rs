//! What one worker has been asked to do.

use crate::graph::Id;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// Run the step, with its retries and hooks
    Body,
    /// Check the step's `wait` condition once; exit 75 if it is not met yet
    Wait,
    /// Finish a child plan or a sharded load after all its steps have run
    Join,
    /// Mark an unfinished step as failed, and run its hooks
    End,
    /// Count the step as done without running it
    Done,
    /// Alert if the run has missed its deadline; exit 75 while it could still miss it
    Deadline,
    /// End the run, and run the entry's hooks
    Close,
}

#[derive(Clone, Copy)]
pub struct Focus {
    /// None to close the run.
    pub step: Option<Id>,
    pub part: Part,
}
