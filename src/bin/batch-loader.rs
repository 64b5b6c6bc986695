//! The `batch-loader` program, with the strategies that come with lastword.

use std::process::ExitCode;

use lastword::strategy::Strategies;

fn main() -> ExitCode {
    lastword::cli::batch_loader(&Strategies::built_in())
}
