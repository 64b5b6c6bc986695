//! lastword's three programs with a sixth strategy, added from outside the crate.
//!
//! One binary serves as all three: copy it under the names `batch-loader`, `stream-consumer` and `lastword`.

mod strategy;

use std::path::PathBuf;
use std::process::ExitCode;

use lastword::cli;
use lastword::strategy::Strategies;

fn main() -> ExitCode {
    let strategies = Strategies::built_in().with(strategy::SoftDelete);
    match std::env::args_os().next().map(PathBuf::from).unwrap_or_default() {
        program if program.ends_with("batch-loader") => cli::batch_loader(&strategies),
        program if program.ends_with("stream-consumer") => cli::stream_consumer(&strategies),
        _ => cli::lastword(&strategies),
    }
}
