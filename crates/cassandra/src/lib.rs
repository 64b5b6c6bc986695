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
//! Invariants:
//!
//! - Every record reaches a user's table through [`write::Writer`].
//! - No writer writes before it has agreed the table's contract and raised its marks: see [`write::WritePermit`].
//! - A write may be sent twice, so each is safe to repeat.

pub mod merge;
pub mod read;
pub mod replay;
pub mod ring;
pub mod store;
pub mod strategy;
pub mod table;
pub mod write;
