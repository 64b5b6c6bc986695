//! The tables and views that a query reads, which the locks of its transaction show.

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use serde::Deserialize;

use super::session::Session;

/// `pg_class` is read as of the snapshot, while the two functions answer as of now. Users' objects begin at 16384.
const LOCKED: &str = "
    SELECT DISTINCT l.relation::regclass::text AS name,
        coalesce(c.relispartition, false) AS is_partition,
        coalesce(c.relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'SELECT')
            AND has_schema_privilege(n.oid, 'USAGE'), false) AS may_lock,
        CASE WHEN c.relkind = 'm' THEN 'a materialized view'
             WHEN c.relkind = 'f' THEN 'a foreign table'
             WHEN c.oid IN (SELECT srrelid FROM pg_subscription_rel) THEN 'filled by a subscription'
        END AS lags_as,
        c.oid IS NULL OR c.relfilenode <> coalesce(pg_relation_filenode(c.oid), 0)
            OR (pg_identify_object_as_address('pg_class'::regclass, c.oid, 0)).object_names
                <> ARRAY[n.nspname::text, c.relname::text] AS is_replaced
    FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.relation >= 16384
        AND coalesce(c.relkind, 'r') NOT IN ('i', 'I', 't')";

#[derive(Deserialize)]
struct Relation {
    /// As SQL writes it.
    name: String,
    is_partition: bool,
    may_lock: bool,
    /// What it is, if it is a copy whose rows may be older than the snapshot.
    lags_as: Option<String>,
    /// Whether it was created, truncated, rewritten or renamed after the snapshot.
    is_replaced: bool,
}

pub struct Relations(Vec<Relation>);

impl Relations {
    pub async fn locked_by(session: &Session) -> Result<Self> {
        session.rows(LOCKED).await.map(Self)
    }

    /// The lock on a table takes in its partitions, even those that the query does not read.
    pub fn without_partitions(mut self) -> Self {
        self.0.retain(|relation| !relation.is_partition);
        self
    }

    /// It ends in a semicolon, or is empty. [`Self::check_not_replaced`] covers what the role may not lock.
    pub fn lock_statement(&self) -> String {
        let lockable = self.0.iter().filter(|relation| relation.may_lock && !relation.is_partition);
        match lockable.map(|relation| &relation.name).join(", ") {
            names if names.is_empty() => names,
            names => format!("LOCK TABLE {names} IN ACCESS SHARE MODE;"),
        }
    }

    /// Refuses a copy, as the server's clock says nothing of its age.
    pub fn check_current(&self) -> Result<()> {
        let copy = self.0.iter().find_map(|relation| Some((&relation.name, relation.lags_as.as_ref()?)));
        let Some((name, kind)) = copy else { return Ok(()) };
        let message = format!(
            "the export time cannot be known: {name} is {kind}, so its rows may be older than the snapshot. Query the \
             tables that it copies, or give --as-of a time up to which it has every change"
        );
        Err(Error::new(Code::UnknownTime, message))
    }

    pub fn check_not_replaced(&self) -> Result<()> {
        let Some(Relation { name, .. }) = self.0.iter().find(|relation| relation.is_replaced) else { return Ok(()) };
        let message = format!(
            "{name} was truncated, rewritten or renamed after the snapshot, which may therefore lack its rows. Nothing \
             was written; run again"
        );
        Err(Error::new(Code::SourceUnavailable, message))
    }
}
