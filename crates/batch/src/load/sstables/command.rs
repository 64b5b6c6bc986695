//! Runs the command of `--import`.

use std::path::Path;
use std::process::Stdio;

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::TableName;
use tokio::process::Command;

/// Its output goes to standard error, as standard output is the summary's. No message shows the command, which may hold
/// a password.
pub async fn import(command: &str, table: &TableName, folder: &Path) -> Result<()> {
    tracing::info!("importing {}", folder.display());
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true);
    shell
        .env("LASTWORD_KEYSPACE", &table.keyspace)
        .env("LASTWORD_TABLE", &table.table)
        .env("LASTWORD_SSTABLES", folder);
    let cause = match shell.status().await {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => format!("has failed ({status})"),
        Err(error) => format!("cannot start: {error}"),
    };
    Err(Error::new(
        Code::NotImported,
        format!(
            "the SSTables of {table} are not imported: the --import command {cause}. Fix the command, and run the load \
             again"
        ),
    ))
}
