//! `lastword serve`.

use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::PathBuf;

use lastword_cassandra::strategy::Strategies;
use lastword_core::config::{Config, SecretSource};
use lastword_core::error::Result;
use lastword_core::model::TableName;

use super::{Access, ServeOptions};
use crate::commands::signals::stop_on_signal;
use crate::commands::{CommandOutcome, open};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The address to listen on. A token, or --no-token, is required unless this is a loopback address and Cassandra is
    /// used without a login
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// A table to serve; may be repeated [default: every configured table]
    #[arg(long = "table", value_name = "KS.T")]
    tables: Vec<TableName>,
    /// The file that holds the bearer token
    #[arg(long, value_name = "FILE", group = "access")]
    token_file: Option<PathBuf>,
    /// The environment variable that holds the bearer token
    #[arg(long, value_name = "NAME", group = "access")]
    token_env: Option<String>,
    /// Let everybody who can reach the address read the tables
    #[arg(long, group = "access")]
    no_token: bool,
    /// Refuse new requests while this many are being answered
    #[arg(long, value_name = "N", default_value = "256")]
    max_requests: NonZeroU16,
}

impl ServeArgs {
    pub async fn run(&self, config: Config, strategies: &Strategies) -> Result<CommandOutcome> {
        let token = SecretSource::of("--token", self.token_env.as_deref(), self.token_file.as_deref())?;
        let token = token.map(|source| source.read()).transpose()?;
        let access = Access::choose(self.listen, token, self.no_token, config.cassandra.has_login())?;
        let tables = open::table_names(&config, strategies, &self.tables)?;
        let options =
            ServeOptions { listen: self.listen, access, tables, max_requests: self.max_requests.get().into() };
        super::serve(config, strategies.clone(), options, stop_on_signal()?).await.map(|()| CommandOutcome::Clean)
    }
}
