//! The sequencer behind `lastword plan`: it runs a night's commands and loads in the order of their dependencies.
//!
//! Its manual is `docs/plans/reference.md`. The commands and files are promised; this crate's items are only for `lastword`
//! itself, and may change with any release. It depends on no other crate of lastword, and knows of loads only through
//! its [`Host`].
//!
//! # From a file to a run
//!
//! 1. `spec` reads the YAML into a plan of *modules*, as the user wrote them. `lineage` finds the tables that a scanned
//!    SQL or shell file reads and writes.
//! 2. `graph` expands the modules into *steps*, one for each row of a `for-each`, and puts those in order.
//! 3. `select` narrows the graph to the steps that were asked for.
//! 4. `run` runs them, and writes all that happens to the `journal`.
//!
//! `cli` has the commands. `picture`, `report` and `airflow` show a plan in other forms.
//!
//! # Invariants
//!
//! - Nothing runs until the whole graph is built and has no cycle. Only a `for-each` whose rows come from an earlier
//!   step is expanded during the run.
//! - The journal is the only state of a run. It is only appended to, and `status` and `resume` work by replaying it.
//! - Steps run at least once: a resume repeats no step that is journalled as finished, and may repeat any other.
//! - A load's `--as-of` time is journalled before the load starts, and every retry uses the same time.
//! - Pool slots and resources are file locks, so they hold against other runs, and a crash frees them.
//! - A running command is killed if its sequencer dies.
//! - A variable's value reaches a shell as an argument, and is never pasted into the script.

mod airflow;
mod calendar;
mod cli;
mod error;
mod graph;
mod journal;
mod lineage;
mod picture;
mod report;
mod run;
mod select;
mod spec;
mod template;
mod vars;
mod yaml;

use std::path::{Path, PathBuf};

pub use self::cli::{Args, has_printed};
pub use self::error::Error;

/// What the sequencer needs from the program that it is part of.
#[derive(Debug, Clone)]
pub struct Host {
    /// The program that a `load` runs.
    pub loader_program: PathBuf,
    /// Its command line, which says what keys a `load` has.
    pub loader: clap::Command,
    /// The configuration for loads. With none, it is `lastword.toml` beside the plan.
    pub config: Option<PathBuf>,
    /// Reads the tables of a configuration, or tells why it cannot. It needs no server.
    pub tables: fn(&Path) -> Result<Vec<Table>, String>,
    /// Whether to print JSON.
    pub json: bool,
}

impl Host {
    /// A configuration that cannot be read has none. The loads that need it report its error.
    fn known_tables(&self, config: Option<&Path>) -> Vec<Table> {
        config.and_then(|config| (self.tables)(config).ok()).unwrap_or_default()
    }
}

/// A table of the configuration.
#[derive(Debug, Clone)]
pub struct Table {
    /// As CQL writes it, with its keyspace.
    pub name: String,
    /// The topics that its stream comes from.
    pub topics: Vec<String>,
    /// The query tables that its writers also write.
    pub followers: Vec<String>,
}

/// How a command that has run to its end came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// All is done.
    Done,
    /// A module has failed.
    Failed,
    /// What a step waits for is not there yet.
    NotYet,
}
