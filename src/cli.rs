//! The three programs. Each takes the strategies to offer, so that another crate can add its own.

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::commands::signals::survive_file_size_limit;
use crate::commands::{self, Ending, consumer, loader};
use lastword_cassandra::strategy::Strategies;
use lastword_core::error::{Error, Result};

/// Runs `batch-loader` with this process's arguments.
pub fn batch_loader(strategies: &Strategies) -> ExitCode {
    finish(loader::Args::parse().run(strategies))
}

/// Runs `stream-consumer` with this process's arguments.
pub fn stream_consumer(strategies: &Strategies) -> ExitCode {
    finish(consumer::Args::parse().run(strategies))
}

/// Runs `lastword` with this process's arguments.
pub fn lastword(strategies: &Strategies) -> ExitCode {
    finish(commands::lastword::Args::read().run(strategies))
}

/// The one way out of every program.
fn finish(command: impl Future<Output = Result<Ending>>) -> ExitCode {
    // The driver logs each failed attempt and each server warning; our own messages say what counts.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    let log =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let _ = tracing_subscriber::registry().with(log).with(ours).try_init();

    // By default OpenSSL frees its state at exit, under any thread that is still closing a Kafka client. Not so after this.
    openssl::init();

    let runtime = tokio::runtime::Runtime::new().map_err(|error| Error::Failed(format!("cannot start: {error}")));
    let ended = runtime.and_then(|runtime| {
        let ended = runtime.block_on(async {
            survive_file_size_limit()?;
            command.await
        });
        runtime.shutdown_background();
        ended
    });
    if let Err(error) = &ended {
        let _ = writeln!(std::io::stderr(), "error: {error}");
    }
    ExitCode::from(match ended {
        Ok(Ending::Clean) => 0,
        Ok(Ending::Flawed) => 1,
        Ok(Ending::NotYet) => 75,
        Err(Error::Usage(_)) => 2,
        Err(Error::Refused(_)) => 3,
        Err(Error::Failed(_)) => 4,
    })
}
