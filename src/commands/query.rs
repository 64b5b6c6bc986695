//! The arguments with which a command reads a query of PostgreSQL in place of files.

use std::time::Duration;

use lastword_batch::input::Inputs;
use lastword_batch::input::postgres::{Purpose, Query, QueryRequest, is_address, refuse_addresses};
use lastword_core::error::{Code, Error, Result};

#[derive(clap::Args)]
pub struct QueryArgs {
    /// Read the rows of this SELECT from PostgreSQL; give the address postgresql://USER@HOST/DB instead of files
    #[arg(long, value_name = "SQL", allow_hyphen_values = true)]
    query: Option<String>,
    /// If the query runs on a replica: the address of its primary, from which the export time is taken
    #[arg(long, value_name = "ADDRESS", requires = "query")]
    primary: Option<String>,
    /// The longest wait for PostgreSQL: for a row, a lock, a transaction or a replica
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = humantime::parse_duration, requires = "query")]
    max_wait: Duration,
}

impl QueryArgs {
    pub fn is_given(&self) -> bool {
        self.query.is_some()
    }

    /// `None` if the `paths` are files.
    pub fn request(&self, paths: &[String]) -> Result<Option<QueryRequest>> {
        match (&self.query, paths) {
            (None, _) => refuse_addresses(paths).map(|()| None),
            (Some(sql), [address]) if is_address(address) && self.primary.as_deref().is_none_or(is_address) => {
                let (address, sql, primary) = (address.clone(), sql.clone(), self.primary.clone());
                Ok(Some(QueryRequest { address, sql, primary, max_wait: self.max_wait }))
            }
            (Some(_), _) => Err(Error::new(
                Code::Arguments,
                "--query needs one address in place of the files; write it, and that of --primary, as \
                 postgresql://USER@HOST/DB",
            )),
        }
    }
}

/// The rows of a query, with their export time if they are a snapshot.
pub async fn open(request: &QueryRequest, purpose: Purpose) -> Result<(Inputs, Option<i64>)> {
    let query = Box::pin(Query::open(request, purpose)).await?;
    let time = query.time();
    Ok((Inputs::of_query(query), time))
}
