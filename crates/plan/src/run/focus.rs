//! What one worker has been asked to do.

use crate::graph::Id;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// Run the step, with its retries and hooks
    Body,
    /// Look once at what its `wait` awaits; exit 75 for not yet
    Wait,
    /// End a child plan or a sharded load whose members have run
    Join,
    /// Fail a step that is still open, and run its hooks
    End,
    /// Count the step as done without running it
    Done,
    /// Alert if the run has missed its deadline; exit 75 while it still may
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
