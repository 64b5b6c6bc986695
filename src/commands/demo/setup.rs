//! The demo's tables and configuration.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use lastword_cassandra::store::Store;
use lastword_core::error::{Code, Error, Result};

/// Each `.cql` file of a folder with its text, in order of name.
pub fn read_cql(dir: &Path) -> Result<Vec<(PathBuf, String)>> {
    let unreadable = |path: &Path, error: std::io::Error| {
        Error::new(
            Code::Arguments,
            format!("cannot read {}: {error}; --cql names lastword's folder `cql`", path.display()),
        )
    };
    let paths: Vec<PathBuf> = std::fs::read_dir(dir)
        .and_then(|entries| entries.map_ok(|entry| entry.path()).try_collect())
        .map_err(|error| unreadable(dir, error))?;
    let paths = paths.into_iter().filter(|path| path.extension().is_some_and(|end| end == "cql")).sorted();
    if paths.len() == 0 {
        return Err(Error::new(
            Code::Arguments,
            format!("{} has no .cql file; --cql names lastword's folder `cql`", dir.display()),
        ));
    }
    let read = |path: PathBuf| match std::fs::read_to_string(&path) {
        Ok(text) => Ok((path, text)),
        Err(error) => Err(unreadable(&path, error)),
    };
    paths.map(read).collect()
}

/// Runs each file as one statement.
pub async fn apply_cql(store: &Store, files: &[(PathBuf, String)]) -> Result<()> {
    for (path, statement) in files {
        store.define(statement).await.map_err(|error| error.within(path.display()))?;
    }
    Ok(())
}

/// The text of `lastword.toml`. `run` names both the topic and the consumer groups.
pub fn configuration(options: &DemoOptions, run: &str) -> String {
    let tables = TABLES.map(|(table, strategy)| {
        format!("[tables.'{table}']\nstrategy = '{strategy}'\nmodified.field = 'modified_at'\nstream.topic = '{run}'\n")
    });
    servers(options, run) + &tables.concat()
}

/// The lines of a configuration that name the servers.
pub fn servers(options: &DemoOptions, run: &str) -> String {
    let [cassandra, kafka] = [&options.cassandra, &options.kafka].map(|address| toml::Value::from(address.as_str()));
    format!("cassandra.nodes = [{cassandra}]\nkafka.brokers = [{kafka}]\nkafka.group = '{run}'\n")
}

pub fn write(folder: &Path, name: &str, text: &str) -> Result<()> {
    let path = folder.join(name);
    std::fs::write(&path, text)
        .map_err(|error| Error::new(Code::Disk, format!("cannot write {}: {error}", path.display())).caused_by(error))
}

/// Each table, with its strategy.
pub const TABLES: [(&str, &str); 2] = [("shop.person", "timestamp"), ("shop.person_eventual", "eventual")];

/// The servers and the CQL files that the demo uses.
pub struct DemoOptions {
    pub cassandra: String,
    pub kafka: String,
    pub cql: PathBuf,
}
