//! `lastword plan`, which is a crate of its own, and knows the loader only by its command line.

use std::path::Path;

use clap::CommandFactory;
use lastword_plan::{Host, Table};

use super::args::Common;
use super::sibling::Sibling;
use super::{Ending, loader};
use lastword_core::config::Config;
use lastword_core::error::{Code, Error, Result};

/// Unless `--config` is given, a plan takes the one beside it.
pub fn run(plan: &lastword_plan::Args, common: &Common, config_is_given: bool) -> Result<Ending> {
    let host = Host {
        loader_program: Sibling::BatchLoader.path()?,
        loader: loader::Args::command(),
        config: config_is_given.then(|| common.config.clone()),
        tables,
        json: common.json,
    };
    match tokio::task::block_in_place(|| plan.run(host)) {
        Ok(lastword_plan::Ending::Done) => Ok(Ending::Clean),
        Ok(lastword_plan::Ending::Failed) => Ok(Ending::Flawed),
        Ok(lastword_plan::Ending::NotYet) => Ok(Ending::NotYet),
        Err(lastword_plan::Error::Wrong(message)) => Err(Error::new(Code::PlanInvalid, message)),
        Err(lastword_plan::Error::Refused(message)) => Err(Error::new(Code::PlanRefused, message)),
        Err(lastword_plan::Error::Failed(message)) => Err(Error::new(Code::PlanFailed, message)),
    }
}

fn tables(config: &Path) -> Result<Vec<Table>, String> {
    let tables = Config::load(config).map_err(|error| error.to_string())?.tables.into_iter();
    Ok(tables.map(|(name, table)| Table { name: name.to_string(), topic: table.stream.map(|it| it.topic) }).collect())
}
