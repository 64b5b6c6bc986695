//! The `batch-loader` program, with the strategies that come with lastword.

use std::process::ExitCode;

use lastword::strategy::Strategies;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    lastword::cli::batch_loader(&Strategies::built_in())
}
