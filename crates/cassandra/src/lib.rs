//! Everything that reads or writes Cassandra, for both writers and for readers.
//!
//! | Module | Job |
//! |---|---|
//! | [`strategy`] | How a record is written so that the newest wins. No I/O |
//! | [`store`] | The session, the schema and CQL. Only this names the driver |
//! | [`ring`] | Token ranges, and work that keeps every node busy |
//! | [`table`] | A table's settings, schema and strategy bound together, and its state in `lastword_state` |
//! | [`write`] | The one write path |
//! | [`merge`] | One record against its stored row: newer, stale, unchanged or in conflict |
//! | [`replay`] | Writing rejected records once they are corrected |
//! | [`read`] | The row that a reader should see |
//!
//! # Where a tie is settled
//!
//! - Between a file and the stream, the message wins on equal dates, unless a later snapshot overrules it.
//! - Between two files, different content of the same date is a conflict, unless a later snapshot overrules it.
//! - Between two messages, the later offset wins. `lastword-stream` gives it a higher rank before it gets here.
//!
//! `MergeRules::precedence` in `merge/rules.rs` decides the first two, and [`merge`] has the details.
//!
//! # Words
//!
//! - A *version* is a record's date, rounded down to a *tick* of the table's precision, plus its *rank*.
//! - A *snapshot* is a load with `--as-of`. It has every change up to a version, its *cutoff*.
//! - A *delete-flag row* (`marker` in the code) is the row that a delete leaves under strategies that have a version
//!   column.
//! - A *mark* is a document in `lastword_state` that records what loads have done.
//!
//! # Invariants
//!
//! - Every record reaches a user's table through [`write::Writer`], by CQL or in [SSTables](write::sstables).
//! - No writer writes before it has agreed the table's contract and raised its marks: see [`write::WritePermit`].
//! - A write may be sent twice, so each is safe to repeat.

pub mod merge;
pub mod read;
pub mod replay;
pub mod ring;
#[cfg(test)]
mod simulation;
pub mod store;
pub mod strategy;
pub mod table;
pub mod write;
