//! The `stream-consumer` program, with the strategies that come with lastword.

use std::process::ExitCode;

use lastword::strategy::Strategies;

fn main() -> ExitCode {
    lastword::cli::stream_consumer(&Strategies::built_in())
}
