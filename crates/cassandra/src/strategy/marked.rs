//! The rows of strategies that keep a version column and a deleted column.
//!
//! A delete stays as a row with a delete flag, so its version is never forgotten. The version outlives a TTL for
//! the same reason: an expired row counts as deleted too, known by its null in the deleted column.

use lastword_core::model::{Channel, StoredRow};

use super::{Content, Expiry, Stamp, Statement, Winner, Write};

/// The statements that store a record as a row, or a delete as a row with a delete flag.
pub fn statements(write: &Write, stamp: Stamp, channel: Option<Channel>) -> Vec<Statement> {
    let lasting = |content| Statement {
        expiry: Expiry::Never,
        version: Some(write.version),
        channel,
        ..Statement::new(content, stamp)
    };
    let content = Statement { deleted: Some(false), channel, ..Statement::new(Content::Record, stamp) };
    match (write.removes, write.may_expire) {
        (true, _) => vec![Statement { deleted: Some(true), ..lasting(Content::Nulls) }],
        (false, true) => vec![content, lasting(Content::Untouched)],
        (false, false) => vec![Statement { version: Some(write.version), ..content }],
    }
}

/// The row of the highest version; a delete wins a tie.
pub fn winner(rows: &[StoredRow]) -> Option<Winner> {
    let all = rows.iter().enumerate();
    all.map(|(index, row)| Winner { index, version: row.version, live: row.deleted == Some(false) })
        .max_by_key(|winner| (winner.version, !winner.live))
}
