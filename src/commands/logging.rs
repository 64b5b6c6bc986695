//! The log, which goes to standard error.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::args::unless_empty;

static IS_JSON: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct LogArgs {
    /// The lowest level of messages to log
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info", ignore_case = true)]
    #[arg(env = unless_empty("LASTWORD_LOG"), hide_env_values = true)]
    log: LogLevel,
    /// The format of the log
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    #[arg(env = unless_empty("LASTWORD_LOG_FORMAT"), hide_env_values = true)]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogArgs {
    /// Until this is called, nothing is logged.
    pub fn start(&self) {
        let level = match self.log {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
        };
        // At any level, only lastword's own crates: the lines of a driver may hold a value or a secret.
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).with_ansi(false);
        let lines = lines.log_internal_errors(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        // `try_init` would also take in what other crates write through `log`. A program that embeds these commands
        // may have its own log, which then stays.
        if tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(ours)).is_ok() {
            IS_JSON.store(self.log_format == LogFormat::Json, Relaxed);
        }
    }
}

/// Whether every line on standard error must be a JSON object.
pub fn is_json() -> bool {
    IS_JSON.load(Relaxed)
}
