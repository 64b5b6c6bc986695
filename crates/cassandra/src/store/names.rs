//! The name of the table that lastword creates for itself.

/// Each keyspace has one table of this name.
pub(super) const STATE_TABLE: &str = "lastword_state";
