//! Reads one consistent snapshot of a query.
//!
//! 1. [`Query::open`] connects, plans the query to learn which tables it reads, and then takes the export time
//!    (`time.rs`).
//! 2. [`Query::read`] locks those tables, takes its snapshot, and hands the rows of `COPY` to the CSV reader.
//! 3. The read counts only if the server has ended the `COPY`, and then answers that no table was replaced under it.

mod columns;
mod fault;
mod keys;
mod parameters;
mod password_file;
mod relations;
mod session;
mod time;
mod tls;

use std::pin::pin;

use futures::{FutureExt, TryStreamExt};
use lastword_core::error::{Code, Error, Result};
use lastword_formats::{Chunker, QueryChunker};
use tokio::runtime::Handle;
use tokio_postgres::Statement;

use self::fault::Step;
use self::relations::Relations;
use self::session::Session;
use super::{Purpose, QueryRequest, SourceShape};
use crate::input::sample::ROWS as SAMPLE_ROWS;

/// Sets, for one transaction, all that decides how values are printed. `DateStyle` keeps its order of day and month,
/// and `TimeZone` and `lc_monetary` stay as they are, because the meaning of the query depends on them. With
/// `row_security` off, a policy that would hide rows is an error. A setting that the server lacks is passed over.
const SETTINGS: &str = "
    SELECT set_config(name, wanted.value, true)
    FROM pg_settings JOIN (VALUES
        ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'), ('bytea_output', 'hex'),
        ('client_encoding', 'UTF8'), ('row_security', 'off'), ('statement_timeout', '0'),
        ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0')
    ) AS wanted (name, value) USING (name)";

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY";

/// How many semicolons the comments after a query may have.
const SEMICOLONS: usize = 20;

/// A query that the server has accepted.
pub struct Query {
    session: Session,
    runtime: Handle,
    sql: String,
    purpose: Purpose,
    /// The tables and views that its plan reads.
    relations: Relations,
    time: Option<i64>,
}

impl Query {
    pub async fn open(request: &QueryRequest, purpose: Purpose) -> Result<Self> {
        let session = Session::connect(&request.address, request.max_wait).await?;
        let sql = request.sql.trim_start_matches('\u{feff}');
        let sql = without_end(&session, sql).await?.to_owned();

        session.run(&format!("{BEGIN}; {SETTINGS}")).await?;
        columns::describe(&session, &sql).await?;
        // Planning locks all that the query reads, down to its partitions, and checks the role's rights.
        session.run(&format!("EXPLAIN SELECT * FROM (\n{sql}\n) AS query")).await?;
        let relations = Relations::locked_by(&session).await?;
        session.run("ROLLBACK").await?;

        let mut query = Self { session, runtime: Handle::current(), sql, purpose, relations, time: None };
        if query.takes_own_time() {
            query.relations.check_current()?;
        }
        if let Purpose::Snapshot(asked) = &query.purpose {
            query.time = Some(time::take(&query.session, request, asked).await?);
        }
        Ok(query)
    }

    /// A snapshot's export time: the rows have every change that is dated before it.
    pub fn time(&self) -> Option<i64> {
        self.time
    }

    pub async fn shape(&self) -> Result<SourceShape> {
        let statement = self.begin().await?;
        let mut shape = columns::shape(&self.session, statement.columns()).await?;
        if keys::repeats_in_sample(&self.session, &self.sql, statement.columns(), &shape.key).await? {
            shape.key.clear();
        }
        self.session.run("ROLLBACK").await?;
        Ok(shape)
    }

    /// Reads all the rows. A read that has failed cannot be repeated. This blocks.
    pub fn read(&self, chunker: &mut Chunker<'_>) -> Result<()> {
        self.runtime.block_on(async {
            let statement = self.begin().await?;
            let mut chunks = QueryChunker::new(chunker, &self.session.name, &columns::of_rows(statement.columns()))?;
            let list = columns::select_list(&self.session, statement.columns(), &chunks).await?;
            let limit = if matches!(self.purpose, Purpose::Sample) { SAMPLE_ROWS.to_string() } else { "ALL".into() };
            let select = format!("SELECT {list} FROM (\n{}\n) AS query LIMIT {limit}", self.sql);
            if !matches!(self.purpose, Purpose::Sample) {
                for key in chunks.keys() {
                    keys::check_kept_apart(&self.session, &self.sql, statement.columns(), &key).await?;
                }
            }
            self.copy(&select, &mut chunks).await?;

            // A function may have read further tables. The server answers only if the transaction is still valid.
            let read = Relations::locked_by(&self.session).await?;
            read.check_not_replaced()?;
            if self.takes_own_time() {
                read.without_partitions().check_current()?;
            }
            self.session.run("COMMIT").await?;
            chunks.finish()
        })
    }

    fn takes_own_time(&self) -> bool {
        matches!(&self.purpose, Purpose::Snapshot(asked) if asked.stated.is_none())
    }

    /// Takes the locks first, and then the snapshot: to an earlier one, a table that is truncated and filled again
    /// would look empty.
    async fn begin(&self) -> Result<Statement> {
        self.session.run(&format!("{BEGIN}; {} {SETTINGS}", self.relations.lock_statement())).await?;
        columns::describe(&self.session, &self.sql).await
    }

    /// The server sends one message for each row. The stream ends only at its word that there are no more.
    async fn copy(&self, select: &str, chunks: &mut QueryChunker<'_, '_>) -> Result<()> {
        let (session, copy) = (&self.session, format!("COPY ({select}) TO STDOUT (FORMAT csv)"));
        let mut rows = pin!(session.answer(Step::Reading, session.client.copy_out(copy.as_str())).await?);
        loop {
            // Most rows have arrived already, and need no timer.
            let next = match rows.try_next().now_or_never() {
                Some(next) => next.map_err(|error| fault::explain(&session.name, Step::Reading, &error))?,
                None => session.answer(Step::Reading, rows.try_next()).await?,
            };
            let Some(row) = next else { return Ok(()) };
            let torn = || Error::new(Code::SourceRefuses, format!("{} does not send whole rows", session.name));
            chunks.add(row.strip_suffix(b"\n").ok_or_else(torn)?)?;
        }
    }
}

/// The query without its closing semicolon and the comments after that, so that it can stand inside another. Only the
/// server knows which semicolons are in a string or a comment, so it is asked about each, from the last.
async fn without_end<'a>(session: &Session, sql: &'a str) -> Result<&'a str> {
    let sql = sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
    let mut ends: Vec<usize> = sql.rmatch_indices(';').take(SEMICOLONS).map(|(at, _)| at).collect();
    if ends.is_empty() {
        return Ok(sql);
    }
    // This refuses a second statement, which must not be dropped unnoticed.
    columns::describe(session, sql).await?;
    ends.insert(0, sql.len());
    for end in ends {
        let inside = format!("SELECT FROM (\n{}\n) AS query", &sql[..end]);
        match session.answer(Step::Preparing, session.client.prepare(&inside)).await {
            Ok(_) => return Ok(&sql[..end]),
            Err(error) if error.is_retryable() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(sql)
}
