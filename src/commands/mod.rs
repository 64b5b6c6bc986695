//! The commands. Each has its arguments beside its logic, and `args` has those that several share.

pub mod args;
pub mod check;
pub mod compare;
mod config_schema;
pub mod consumer;
pub mod demo;
pub mod erase;
mod explanation;
pub mod export;
pub mod get;
pub mod import;
pub mod init;
pub mod lastword;
pub mod loader;
mod logging;
pub mod manuals;
mod one_off;
mod open;
pub mod output;
pub mod plan;
pub mod preview;
pub mod program;
mod query;
pub mod rebuild;
pub mod rejects;
pub mod serve;
pub mod signals;
pub mod status;
pub mod summary;
pub mod unsweep;
pub mod verify;

/// The result of a command that ran to its end, which decides the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandOutcome {
    Clean,
    /// It has found, and reported, a difference or a problem.
    FoundProblems,
    /// What a step of a plan waits for is not there yet.
    NotYet,
}
